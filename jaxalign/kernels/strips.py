"""What the DP of dp.py takes and gives: a strip of diagonals, and the best alignment in it.

A strip is narrow (a *band* round a seed's diagonal) or wide (a *window* beside a mate). The DP finds where
its winner begins and ends without a traceback. For that, a cell's value carries a *tag* in its low bits:

    value = score << tag_bits | tag        tag = row << diagonal_bits | nearness

The tag names the cell where the value's path began, and is handed on unchanged as scores are added. Only a
local band's tags have a row, since other paths begin in the first. Nearness is greatest on the strip's
favoured diagonal. So of equal scores the later row wins, and then the diagonal nearer the favoured one. The
winner's last cell is named by a tag of the same form.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

NARROWEST_BAND = 64
WIDEST_BAND = 256
WINDOW = 512
# A window's cells have no tags. Costs are still shifted this far, clear of dp.py's mark on a text column.
WINDOW_TAG_BITS = 4
_ROW_BITS = 10


class Strip(NamedTuple):
    """One strand of a read, and the text that it is aligned to. Places and diagonals count from `origin`."""

    strand: Array
    length: Array
    origin: Array  # uint32
    favoured: Array  # the diagonal that wins ties
    reach: Array  # how far from it an alignment in a narrowed band may go
    # An alignment covers the text from its start up to its end, and these bounds are inclusive.
    least_start: Array
    most_start: Array  # this and the next bind end-to-end alignments only
    least_end: Array
    most_end: Array


class Shape(NamedTuple):
    """The kind of strip that a DP is compiled for."""

    diagonals: int
    local: bool
    narrowed: bool = False  # to the diagonals within a strip's `reach` of the favoured one
    charges_clips: bool = False  # as under --split, where an end that gains nothing is clipped too

    @property
    def is_band(self) -> bool:
        return self.diagonals < WINDOW

    @property
    def is_local_band(self) -> bool:
        return self.local and self.is_band

    @property
    def is_local_window(self) -> bool:
        return self.local and not self.is_band

    @property
    def diagonal_bits(self) -> int:
        """The bits of a nearness. A window's favoured diagonal may lie at its edge, which takes one more."""
        bits = (self.diagonals - 1).bit_length()
        return bits if self.is_band else bits + 1

    @property
    def end_bits(self) -> int:
        """The bits of the tag that names the winner's last cell."""
        return self.diagonal_bits + _ROW_BITS if self.is_local_band else self.diagonal_bits

    @property
    def tag_bits(self) -> int:
        """The bits under a cell's score. A window does not track starts, so that it can run in int16."""
        return self.end_bits if self.is_band else WINDOW_TAG_BITS

    def end_tag(self, start_tag: Array) -> Array:
        """Turns a cell's tag as a start into its tag as an end, and back.

        Where clips are charged the earlier row must win a tie, so the row's bits are inverted.
        """
        if self.charges_clips and self.is_local_band:
            return start_tag ^ (_mask(_ROW_BITS) << self.diagonal_bits)
        return start_tag

    def nearness(self, diagonal: Array, strip: Strip) -> Array:
        return _mask(self.diagonal_bits) - zigzag(diagonal - strip.favoured)


class Winner(NamedTuple):
    """The best alignment of a strip, as the DP leaves it."""

    end: Array  # its score, above the tag of its last cell
    start: Array  # the tag of its first cell


class Found(NamedTuple):
    """The best alignment of a strip, unpacked. Of a window, only the score and last diagonal are known."""

    score: Array
    first_diagonal: Array
    last_diagonal: Array
    first_row: Array
    end_row: Array  # the one after its last


def unpack(shape: Shape, winner: tuple[Array, Array], strip: Strip) -> Found:
    end, start = winner

    def diagonal_of(tag: Array) -> Array:
        return strip.favoured + unzigzag(~tag & _mask(shape.diagonal_bits))

    def row_of(tag: Array) -> Array:
        return (tag >> shape.diagonal_bits) & _mask(_ROW_BITS)

    return Found(
        score=end >> shape.end_bits,
        first_diagonal=diagonal_of(start),
        last_diagonal=diagonal_of(end),
        first_row=row_of(start) if shape.is_local_band else jnp.zeros_like(end),
        end_row=row_of(shape.end_tag(end)) if shape.is_local_band else strip.length,
    )


def widest_local_band(perfect_score: int) -> int:
    """The most diagonals whose tags leave room in a cell for this score."""
    return min(1 << (30 - _ROW_BITS - perfect_score.bit_length()), WIDEST_BAND)


def zigzag(offset: Array) -> Array:
    """Numbers the offsets 0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    return (offset << 1) ^ (offset >> 31)


def unzigzag(code: Array) -> Array:
    return (code >> 1) ^ -(code & 1)


def _mask(bits: int) -> int:
    return (1 << bits) - 1
