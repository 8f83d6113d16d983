"""Shares the pieces of a gzip file among threads, and checks their text as it leaves in order."""

import io
import struct
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from isal import isal_zlib

from jaxalign.io.gunzip import cutting
from jaxalign.io.gunzip.cutting import Cutter, Piece
from jaxalign.io.gunzip.framing import WINDOW
from jaxalign.io.gunzip.pieces import Inflated, inflate, inflate_early
from jaxalign.io.gunzip.streaming import Stream
from jaxalign.support.ahead import Ahead
from jaxalign.support.buffers import BufferPool

OWN_PIECES = 3  # that the front inflates in a round; a helper needs nearly as long for one
MOST_HELPERS = 8
ROOM_FOR_GROWTH = 4  # times the text that a piece should hold; what is never filled takes no memory

# Some text, and the CRC-32 of its head and of its tail. The text is true once those are there.
Finishing = tuple[Inflated, Future[tuple[int, int]]]


def inflate_gzip(head: bytes, file: io.RawIOBase, threads: int) -> Generator[memoryview, None, None]:
    """Yields, in order, the content of a gzip stream that begins with `head` and goes on in `file`."""
    front = _Front(Cutter(head, file), min(max(threads - 2, 0), MOST_HELPERS))
    crc = size = 0  # of the current member so far
    try:
        for part, finishing in front.parts:
            head_crc, tail_crc = finishing.result()
            crc = isal_zlib.crc32_combine(crc, head_crc, part.head_end)
            size += part.head_end
            if part.trailer:
                if part.trailer != struct.pack("<II", crc, size % 2**32):
                    raise OSError("a gzip member fails its check")
                crc, size = tail_crc, len(part.text) - part.tail_start
            yield part.text.data
    finally:
        front.close()


def helpers_next(room: int, most: int) -> int:
    """Returns how many work in the next round, given the room for finished pieces.

    Their pieces cost double, so they are as few as keep the reader supplied.
    """
    return min(max(room - OWN_PIECES, 0) // 2, most)


class _Front:
    """Goes through the pieces in order, on a thread of its own, so it always knows the window.

    It works in rounds: it inflates a few pieces itself, while each helper takes one of those that follow.
    """

    def __init__(self, cutter: Cutter, most_helpers: int) -> None:
        self._cutter = cutter
        self._most_helpers = most_helpers
        self._window = b""
        self._stream: Stream | None = None  # while the last cut was not a true one
        self._rooms = BufferPool(2 * WINDOW + ROOM_FOR_GROWTH * cutting.PIECE_TEXT_BYTES)
        self._pool = ThreadPoolExecutor(most_helpers + 1, "inflate")
        self._pieces: Ahead[Piece] = Ahead(OWN_PIECES + most_helpers, "cut")
        self._pieces.start(cutter.pieces(lambda: self._pieces.stopped))
        self.parts: Ahead[Finishing] = Ahead(2 * (OWN_PIECES + most_helpers), "inflate")
        self.parts.start(self._rounds())

    def close(self) -> None:
        self.parts.stop()
        self._pieces.stop()
        self.parts.join()
        self._pieces.join()
        self._pool.shutdown(cancel_futures=True)

    def _rounds(self) -> Generator[Finishing, None, None]:
        for first in self._pieces:
            helpers = 0 if self._stream else helpers_next(self.parts.room, self._most_helpers)
            own = deque([first, *self._pieces.ready(OWN_PIECES - 1)])
            early = deque(
                (piece, self._pool.submit(inflate_early, piece, self._rooms))
                for piece in self._pieces.ready(helpers)
            )
            while own:
                yield from self._take(own.popleft(), None)
            while early:
                yield from self._take(*early.popleft())
        if self._stream:
            raise EOFError("the file ends inside a gzip member")

    def _take(self, piece: Piece, early: Future[Inflated | None] | None) -> Iterator[Finishing]:
        text_bytes = 0
        for part in self._inflate(piece, early):
            window, self._window = self._window, part.window_after(self._window)
            text_bytes += len(part.text)
            yield part._replace(second_head=None), self._pool.submit(part.finish, window)
        self._cutter.learn(piece, text_bytes)

    def _inflate(self, piece: Piece, early: Future[Inflated | None] | None) -> Iterator[Inflated]:
        whole = early.result() if early else None  # which also waits until the helper has let go of the piece
        if not self._stream:
            # Early in a member, a made-up window would hide a copy from before the member's start.
            if not whole or (whole.second_head is not None and len(self._window) < WINDOW):
                whole = inflate(piece, self._window, self._rooms)
            if whole:
                yield whole
                return
            self._stream = Stream(piece, self._window)
        yield from self._stream.inflate(piece)
        if self._stream.at_true_cut:
            self._stream = None
