"""Affine-gap DP of a read over a strip of diagonals: a seed's band, or a mate's window.

Cell (r, k) sets read base r against text base origin + r + k. With s the score of that pair:

    I[r, k] = max(H[r-1, k+1] - insertion_first, I[r-1, k+1] - insertion_extend)
    D[r, k] = max(H[r, k-1] - deletion_first, D[r, k-1] - deletion_extend)
    H[r, k] = max(H[r-1, k] + s, I[r, k], D[r, k]), and in local mode 0

End-to-end, the best cell of the last row wins; in local mode, the best of any row.

Lane l owns diagonals l * cells to (l + 1) * cells, and at step t fills row t - l. Its first cell needs
the lane before at that row, filled a step ago; its last needs the first cell of the lane after at the
row above, filled earlier in this step. Rows outside the read cost nothing and allow no gap, so scores
pass through them unchanged and no edge needs a case of its own.

Below its score, a value carries a tag for the cell that its path began in, so a band yields both ends
of its alignment without a traceback. Ties go to the end, and then the start, with the greater tag: the
later row, and then the diagonal nearer a favoured one.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import LaneOps, Tree
from jaxalign.kernels.tables import (
    N_CODE,
    PENALTY_SHIFT,
    Costs,
    Layout,
    Strands,
    read_code,
    signed,
    text_words,
    unsigned,
)

NARROWEST_BAND, WIDEST_BAND, WINDOW = 64, 256, 512
LOWEST_INT16_SCORE, LOWEST_SCORE = -250, -16_000
HIGHEST_INT16_SCORE = 1000  # of a local window
# A cell's four recorded bits: where its H came from, and whether a gap that leaves it ran through it.
FROM_INSERTION, FROM_DELETION, INSERTION_EXTENDS, DELETION_EXTENDS = 1, 2, 4, 8
RECORDING_LANES = 32
_REFERENCE_N = 8
_ROW_BITS = 10


class Shared(NamedTuple):
    text: Array
    strands: Strands
    costs: Costs
    longest: Array  # of the reads in this chunk


class Strip(NamedTuple):
    """Places count from `origin`. An alignment covers the text from its start up to its end."""

    strand: Array
    length: Array
    origin: Array  # uint32
    favoured: Array  # a diagonal
    reach: Array  # how far from it an alignment in a narrowed band may go
    least_start: Array
    most_start: Array  # this and the next bind end-to-end alignments only
    least_end: Array
    most_end: Array


class Found(NamedTuple):
    """The winner, as the cells that it spans. Of a window, only the score and last diagonal are known."""

    score: Array
    first_diagonal: Array
    last_diagonal: Array
    first_row: Array
    end_row: Array


class Shape(NamedTuple):
    diagonals: int
    local: bool
    narrowed: bool = False  # to the diagonals within a strip's `reach` of the favoured one

    @property
    def is_band(self) -> bool:
        return self.diagonals < WINDOW

    @property
    def tags_rows(self) -> bool:
        return self.local and self.is_band

    @property
    def diagonal_bits(self) -> int:
        return self.diagonals.bit_length() - self.is_band

    @property
    def end_bits(self) -> int:
        """Of the tag for the cell where a path ends."""
        return self.diagonal_bits + _ROW_BITS * self.tags_rows

    @property
    def tag_bits(self) -> int:
        """Under a cell's score. A window needs no start, and leaves room for int16."""
        return self.end_bits if self.is_band else _REFERENCE_N.bit_length()

    def nearness(self, diagonal: Array, strip: Strip) -> Array:
        return (1 << self.diagonal_bits) - 1 - zigzag(diagonal - strip.favoured)


def widest_local_band(perfect_score: int) -> int:
    """The most diagonals whose tags leave room in a cell for this score."""
    return min(1 << (30 - _ROW_BITS - perfect_score.bit_length()), WIDEST_BAND)


def zigzag(offset: Array) -> Array:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    return (offset << 1) ^ (offset >> 31)


def unzigzag(code: Array) -> Array:
    return (code >> 1) ^ -(code & 1)


def unpack(shape: Shape, winner: tuple[Array, Array], strip: Strip) -> Found:
    """What `align_strip` returned."""
    end, start = winner
    first, last = (strip.favoured + unzigzag(~tag & (1 << shape.diagonal_bits) - 1) for tag in (start, end))
    first_row, end_row = ((tag >> shape.diagonal_bits) & (1 << _ROW_BITS) - 1 for tag in (start, end))
    if not shape.tags_rows:
        first_row, end_row = jnp.zeros_like(end), strip.length
    return Found(end >> shape.end_bits, first, last, first_row, end_row)


def align_strip(
    layout: Layout, shape: Shape, ops: LaneOps, shared: Shared, strip: Strip
) -> tuple[Array, Array]:
    """The winner's score above its end's tag; and its start's tag."""
    cells, costs, bits = shape.diagonals // ops.lanes, shared.costs, shape.tag_bits
    tag_mask = (1 << bits) - 1
    # Values stop falling at a floor, and no step costs more than that, so twice it must fit the type.
    lowest = max(LOWEST_SCORE, 6 - (1 << jnp.iinfo(ops.cell_type).bits - 2 - bits)) - 1
    floor = lowest << bits

    def cell(value: Array) -> Array:
        return value.astype(ops.cell_type)

    def scaled(cost: Array) -> Array:
        return jnp.minimum(cost, -lowest) << bits

    def gap_costs(first: Array, extend: Array) -> tuple[Array, Array]:
        """A gap's offer may have paid both since the floor, so together they are held to one step."""
        return cell(scaled(first)), cell(jnp.minimum(scaled(extend), -floor - scaled(first)))

    def read_row(row: Array) -> tuple[Array, ...]:
        """The base, its mismatch cost, a mask that is clear outside the read, and a ceiling on gaps."""
        code = read_code(ops, layout, shared.strands, strip.strand, row)
        inside = -signed((row >= 0) & (row < strip.length))
        may_gap = (row >= costs.gap_barrier) & (row < strip.length - costs.gap_barrier)
        mismatch = scaled((code >> PENALTY_SHIFT) - costs.match) & inside
        ceiling = jnp.where(may_gap, jnp.int32(-floor), jnp.int32(floor))
        return cell(code & 7), cell(mismatch), cell(inside), cell(ceiling)

    def text_column(place: Array) -> Array:
        """The base; or, for an N or a place out of bounds, its cost with _REFERENCE_N set."""
        at = strip.origin + unsigned(place)
        low, high, n = (
            signed((word >> (at & 31)) & 1) for word in text_words(ops, shared.text, signed(at >> 5))
        )
        base = jnp.where(n != 0, scaled(costs.n_penalty) | _REFERENCE_N, low + 2 * high)
        allowed = (place >= strip.least_start) & (place < strip.most_end)
        return cell(jnp.where(allowed, base, jnp.int32(-floor | _REFERENCE_N)))

    def within_reach(diagonal: Array) -> Array | bool:
        return jnp.abs(diagonal - strip.favoured) <= strip.reach if shape.narrowed else True

    def tag(diagonal: Array, allowed: Array | bool = True) -> Array:
        """For a path that starts or ends on a diagonal; the floor where none may."""
        return jnp.where(allowed & within_reach(diagonal), shape.nearness(diagonal, strip), jnp.int32(floor))

    rows, columns = ops.stream(read_row, -1, 1), ops.stream(text_column, cells - 1, cells)
    insertion_costs = gap_costs(costs.insertion_first, costs.insertion_extend)
    deletion_costs = gap_costs(costs.deletion_first, costs.deletion_extend)
    own = [ops.lane * cells + k for k in range(cells)]
    tags = [tag(diagonal) for diagonal in own] if shape.tags_rows else []

    def fill_row(step: Array, state: Tree) -> tuple[Tree, Array]:
        """A cell offers the cell below and the one to its right their I and D, short of the ceiling."""
        above, offered_down, last_offered_right, leader, peaks, row_state, column_state = state
        [(base, mismatch, inside, ceiling)], row_state = rows.at(step, row_state)
        text, column_state = columns.at(step, column_state)
        match = cell(-costs.match << bits) & inside if shape.local else jnp.zeros_like(mismatch)
        row_tag = jnp.clip(step - ops.lane + 1, 0, strip.length) << shape.diagonal_bits

        def offer(best: Array, in_gap: Array, first: Array, extend: Array) -> tuple[Array, Array]:
            opened, extended = best - first, in_gap - extend
            # A tie opens a gap, as in Bowtie2's CIGARs; but if opening is free, that would split every gap.
            return jnp.maximum(opened, extended), (extended > opened) | (
                (extended == opened) & (first == extend)
            )

        bests: list[Array] = []
        downs: list[Array] = []
        right, record = ops.from_lower(last_offered_right, floor), jnp.zeros_like(base)
        for k in range(cells):
            down = offered_down[k] if k + 1 < cells else ops.from_higher(downs[0], floor)
            insertion, deletion = jnp.minimum(down, ceiling), jnp.minimum(right, ceiling)
            plain = jnp.where(text[k] == base, match, mismatch)
            diagonal = above[k] - jnp.where(text[k] > N_CODE, text[k] & inside & ~tag_mask, plain)
            least = tags[k] + row_tag if tags else 0 if shape.local else floor
            best = jnp.maximum(jnp.maximum(diagonal, least), jnp.maximum(insertion, deletion))
            if shape.narrowed:
                best = jnp.where(within_reach(own[k]), best, floor)
            if leader:
                leader = _better(leader, ((best & ~tag_mask) + least, best))
            down, insertion_extends = offer(best, insertion, *insertion_costs)
            right, deletion_extends = offer(best, deletion, *deletion_costs)
            bests.append(best)
            downs.append(down)
            if ops.recording:
                origins = (
                    FROM_INSERTION * cell((insertion > diagonal) & (insertion >= deletion))
                    | FROM_DELETION * cell((deletion > diagonal) & (deletion > insertion))
                    | INSERTION_EXTENDS * cell(insertion_extends)
                    | DELETION_EXTENDS * cell(deletion_extends)
                )
                record |= origins << (4 * k)
        peaks = list(map(jnp.maximum, peaks, bests))
        return (bests, downs[1:], right, leader, peaks, row_state, column_state), record

    def initial(diagonal: Array) -> Array:
        start = tag(diagonal, diagonal <= strip.most_start)
        return cell(start if shape.is_band else jnp.minimum(start, 0))

    def final(diagonal: Array, value: Array) -> tuple[Array, Array]:
        end = tag(diagonal, shape.local or diagonal + strip.length >= strip.least_end)
        score = jnp.where(end >= 0, signed(value) >> bits, lowest)
        return score << shape.end_bits | jnp.maximum(end, 0), signed(value)

    unreached = jnp.full_like(ops.lane, floor)
    # A local window has no tags in its cells, so each diagonal keeps its own best.
    peaks = [cell(jnp.zeros_like(ops.lane))] * cells if shape.local and not shape.is_band else []
    state = (
        tags or peaks or [initial(diagonal) for diagonal in own],
        [cell(unreached)] * (cells - 1),
        cell(unreached),
        (unreached, unreached) if tags else (),
        peaks,
        rows.state,
        columns.state,
    )
    bests, _, _, leader, peaks, *_ = ops.loop(shared.longest + (ops.lanes - 1), fill_row, state)
    end, value = leader or functools.reduce(_better, map(final, own, peaks or bests))
    winner = ops.maximum(end)
    return winner, ops.maximum(jnp.where(end == winner, value & tag_mask, 0))


def _better(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
    return jnp.maximum(one[0], other[0]), jnp.where(other[0] > one[0], other[1], one[1])
