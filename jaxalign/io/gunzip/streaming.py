"""Inflates pieces that libdeflate could not take, a little at a time, until a cut proves true."""

import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from isal import isal_zlib

from jaxalign.io.gunzip import framing
from jaxalign.io.gunzip.cutting import At, Piece
from jaxalign.io.gunzip.framing import SEAL_TEXT, WINDOW
from jaxalign.io.gunzip.headers import INCOMPLETE, INVALID, TRAILER_BYTES, after_header
from jaxalign.io.gunzip.pieces import Inflated
from jaxalign.native.codecs import FUNCTIONS

PART_BYTES = 1 << 22  # of text
LONGEST_HEADER = 1 << 20
# A codec copies the input that it leaves unused, so a member that may be tiny is fed little at first.
FIRST_FEED_BYTES, LARGEST_FEED_BYTES = 1 << 12, 1 << 20


class Stream:
    """Takes the pieces from `first` on, which starts at a true cut and follows `window`."""

    def __init__(self, first: Piece, window: bytes) -> None:
        self.at_true_cut = False
        self._codec: Any = None  # while inside a member's blocks
        self._lacks_trailer = False
        self._held = np.empty(0, np.uint8)  # the beginning of a header or a trailer
        self._feed_bytes = FIRST_FEED_BYTES
        self._taken = 0  # bytes of the coming piece
        if first.start.at is At.BLOCK:
            self._codec = zlib.decompressobj(-15)
            lead = framing.lead(window, int(first.data[0]), first.start.bit)
            # Only the window comes out, as a block takes more than a byte to begin.
            self._codec.decompress(lead)
            self._taken = 1

    def inflate(self, piece: Piece) -> Iterator[Inflated]:
        data = piece.data[self._taken :]
        if len(self._held):
            data = np.concatenate([self._held, data])
        self._taken = 0
        while len(data):
            if self._codec:
                used = yield from self._inflate_blocks(data[: self._feed_bytes].data)
                self._feed_bytes = min(2 * self._feed_bytes, LARGEST_FEED_BYTES)
            elif self._lacks_trailer:
                if len(data) < TRAILER_BYTES:
                    break
                used = TRAILER_BYTES
                self._lacks_trailer = False
                yield Inflated(data[:0], 0, 0, data[:used].tobytes())
            elif data[0] == 0:  # gzip allows such padding
                some = data[:FIRST_FEED_BYTES].tobytes()
                used = len(some) - len(some.lstrip(b"\0"))
            elif (used := self._begin_member(data, piece)) == INCOMPLETE:
                break
            data = data[used:]
        self._held = data.copy()
        if piece.end.at is At.MEMBER:
            self.at_true_cut = not (self._codec or self._lacks_trailer or len(data))
        elif piece.end.at is At.BLOCK and hasattr(self._codec, "copy"):
            trial = self._codec.copy()
            with suppress(zlib.error):
                text = trial.decompress(framing.seal(piece.byte_after, piece.end.bit), WINDOW)
                self.at_true_cut = trial.eof and text.endswith(SEAL_TEXT)
            if self.at_true_cut:
                yield _part(text.removesuffix(SEAL_TEXT))  # from the bits before the cut, in its byte

    def _begin_member(self, data: np.ndarray, piece: Piece) -> int:
        """Returns the size of the header that `data` begins with, or INCOMPLETE."""
        size = after_header(FUNCTIONS, data, 0)
        if size == INVALID or (size == INCOMPLETE and len(data) > LONGEST_HEADER):
            raise OSError("a gzip member has no valid header")
        if size != INCOMPLETE:
            # ISA-L is twice as fast, but only zlib can be copied, to try a cut.
            self._codec = (isal_zlib if piece.end.at is At.LIMIT else zlib).decompressobj(-15)
            self._feed_bytes = FIRST_FEED_BYTES
        return size

    def _inflate_blocks(self, data: memoryview) -> Generator[Inflated, None, int]:
        """Yields all the text that `data` completes, and returns how many bytes belong to the blocks."""
        codec = self._codec
        text = codec.decompress(data, PART_BYTES)
        yield _part(text)
        while not codec.eof and (codec.unconsumed_tail or len(text) == PART_BYTES):
            text = codec.decompress(codec.unconsumed_tail, PART_BYTES)
            yield _part(text)
        if codec.eof:
            self._codec = None
            self._lacks_trailer = True
        return len(data) - len(codec.unused_data)


def _part(text: bytes) -> Inflated:
    return Inflated(np.frombuffer(bytearray(text), np.uint8), len(text), len(text))
