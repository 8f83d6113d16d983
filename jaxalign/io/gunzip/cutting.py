"""Reads a gzip file in pieces, each of which ends where a member or a block seems to start."""

import io
import select
from collections.abc import Callable, Generator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from jaxalign.io.gunzip.framing import LONGEST_LEAD, SEAL_BYTES
from jaxalign.io.gunzip.headers import BLOCK_HEADER_BYTES, last_block_start, last_member_start
from jaxalign.support.buffers import BufferPool

PIECE_TEXT_BYTES = 12 << 20  # aimed at; large, since a thread waits for the GIL after each piece
SMALLEST_PIECE = 1 << 14
LARGEST_PIECE = 1 << 22
LONGEST_SEARCH = 1 << 19  # for a block; compressors make shorter ones, or else only one
IDLE_MILLISECONDS = 50


class At(Enum):
    """Says what a cut is thought to lie at."""

    MEMBER = auto()  # the start of one, or the end of the file
    BLOCK = auto()
    PAUSE = auto()  # wherever a pipe fell silent
    LIMIT = auto()  # wherever the largest piece ended, since it has no place to cut


class Cut(NamedTuple):
    at: At
    bit: int = 0  # of a block, within its first byte


class Piece(NamedTuple):
    """Holds the bytes between two cuts. A byte that a cut divides is the next piece's first."""

    buffer: np.ndarray  # LONGEST_LEAD spare bytes, the piece, the byte after it, SEAL_BYTES spare bytes
    size: int
    start: Cut
    end: Cut

    @property
    def data(self) -> np.ndarray:
        return self.buffer[LONGEST_LEAD : LONGEST_LEAD + self.size]

    @property
    def byte_after(self) -> int:
        return int(self.buffer[LONGEST_LEAD + self.size])


class Cutter:
    """Cuts a stream that begins with `head` and goes on in `file`."""

    def __init__(self, head: bytes, file: io.RawIOBase) -> None:
        self._head = head
        self._file = file
        self._is_pipe = not file.seekable()
        self._arrivals = select.poll()
        self._arrivals.register(file, select.POLLIN)
        self._piece_bytes = max(PIECE_TEXT_BYTES // 16, SMALLEST_PIECE)

    def learn(self, piece: Piece, text_bytes: int) -> None:
        """Sizes the coming pieces by how much text this one held. They grow gently, as it may be odd."""
        fitting = PIECE_TEXT_BYTES * piece.size // max(text_bytes, 1)
        self._piece_bytes = min(max(fitting, SMALLEST_PIECE), 2 * self._piece_bytes, LARGEST_PIECE)

    def pieces(self, is_stopped: Callable[[], bool]) -> Generator[Piece, None, None]:
        buffers = BufferPool(LONGEST_LEAD + LARGEST_PIECE + SEAL_BYTES)
        rest = memoryview(self._head)
        start = Cut(At.MEMBER)
        while True:
            buffer = buffers.take()
            data = buffer[LONGEST_LEAD:][:LARGEST_PIECE]
            data.data[: len(rest)] = rest
            size = len(rest)
            # What follows a pause is inflated slowly, so it is kept short.
            wanted = SMALLEST_PIECE if start.at is At.PAUSE else self._piece_bytes
            searched = 0
            found = None
            while not found:
                wanted = min(max(wanted, 2 * size), LARGEST_PIECE)
                size, ended = self._fill(data[:wanted], size, is_stopped)
                if is_stopped():
                    return
                if ended:
                    yield Piece(buffer, size, start, Cut(At.MEMBER))
                    return
                found = _last_cut(data[:size], max(searched - 2 * BLOCK_HEADER_BYTES, 1))
                searched = size
                if not found and size == LARGEST_PIECE:
                    found = size, Cut(At.LIMIT)
                elif not found and 0 < size < wanted:
                    # To wait with text in hand could stall a writer that feeds both mates.
                    found = size, Cut(At.PAUSE)
            place, end = found
            rest = memoryview(data[place:size].tobytes())  # a copy, as the seal will overwrite it
            yield Piece(buffer, place, start, end)
            start = end

    def _fill(self, data: np.ndarray, size: int, is_stopped: Callable[[], bool]) -> tuple[int, bool]:
        """Reads into data[size:] unless a pipe falls silent. Returns the new size, and if the file ended."""
        while size < len(data) and not is_stopped():
            if self._is_pipe and not self._arrivals.poll(IDLE_MILLISECONDS):
                break
            more = self._file.readinto(data.data[size:])
            if not more:
                return size, True
            size += more
        return size, False


def _last_cut(data: np.ndarray, first: int) -> tuple[int, Cut] | None:
    """Returns a late cut and the byte that it lies in. Members are preferred, as they need no window."""
    if (place := last_member_start(data, max(first, len(data) // 2))) >= 0:
        return place, Cut(At.MEMBER)
    if (bit := last_block_start(data, max(first, len(data) - LONGEST_SEARCH))) >= 0:
        return bit // 8, Cut(At.BLOCK, bit % 8)
    return None
