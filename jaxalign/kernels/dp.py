"""Affine-gap DP of a whole read over a strip of diagonals: a seed's band, or a mate's window.

Cell (r, k) sets read base r against text base origin + r + k. With s the score of that pair:

    I[r, k] = max(H[r-1, k+1] - insertion_first, I[r-1, k+1] - insertion_extend)
    D[r, k] = max(H[r, k-1] - deletion_first, D[r, k-1] - deletion_extend)
    H[r, k] = max(H[r-1, k] + s, I[r, k], D[r, k])

Lane l owns diagonals l * cells to (l + 1) * cells, and at step t fills row t - l. Its first cell needs
the lane before at that row, filled a step ago; its last needs the first cell of the lane after at the
row above, filled earlier in this step. Rows outside the read cost nothing and allow no gap, so scores
pass through them unchanged and no edge needs a case of its own.

A value is score * 64 + a code for the diagonal that its path began on, so a band yields both ends of
its alignment without a traceback. Ties go to the end, and then the start, nearest a favoured diagonal.
"""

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

BAND, WINDOW = 64, 512
START_BITS, END_BITS = 6, 10
START_MASK, END_MASK = (1 << START_BITS) - 1, (1 << END_BITS) - 1
# Values stop falling at a floor, and a step off the sequence costs as much, so twice it must fit the type.
LOWEST_INT16_SCORE, LOWEST_SCORE = -250, -30_000
# A cell's four recorded bits: where its H came from, and whether a gap that leaves it ran through it.
FROM_INSERTION, FROM_DELETION, INSERTION_EXTENDS, DELETION_EXTENDS = 1, 2, 4, 8
RECORDED_CELLS = 2  # a lane's record is one byte a step
_REFERENCE_N = 8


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
    least_start: Array
    most_start: Array
    least_end: Array
    most_end: Array


def zigzag(offset: Array) -> Array:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    return (offset << 1) ^ (offset >> 31)


def unzigzag(code: Array) -> Array:
    return (code >> 1) ^ -(code & 1)


def unpack(winner: Array, strip: Strip) -> tuple[Array, Array, Array]:
    """The score, start and end that `align_strip` found. The start holds for a band alone."""
    start = strip.favoured + unzigzag(START_MASK - (winner & START_MASK))
    end = strip.favoured + unzigzag(END_MASK - ((winner >> START_BITS) & END_MASK)) + strip.length
    return winner >> (START_BITS + END_BITS), start, end


def align_strip(layout: Layout, diagonals: int, ops: LaneOps, shared: Shared, strip: Strip) -> Array:
    cells, costs = diagonals // ops.lanes, shared.costs
    floor = (LOWEST_INT16_SCORE if ops.cell_type == jnp.int16 else LOWEST_SCORE) - 1 << START_BITS

    def cell(value: Array) -> Array:
        return value.astype(ops.cell_type)

    def read_row(row: Array) -> tuple[Array, ...]:
        """The base, its mismatch cost, a mask that is clear outside the read, and a ceiling on gaps."""
        code = read_code(ops, layout, shared.strands, strip.strand, row)
        inside = -signed((row >= 0) & (row < strip.length))
        may_gap = (row >= costs.gap_barrier) & (row < strip.length - costs.gap_barrier)
        mismatch = (code >> PENALTY_SHIFT << START_BITS) & inside
        ceiling = jnp.where(may_gap, jnp.int32(START_MASK), jnp.int32(floor))
        return cell(code & 7), cell(mismatch), cell(inside), cell(ceiling)

    def text_column(place: Array) -> Array:
        """The base; or, for an N or a place out of bounds, its cost with _REFERENCE_N set."""
        at = strip.origin + unsigned(place)
        low, high, n = (
            signed((word >> (at & 31)) & 1) for word in text_words(ops, shared.text, signed(at >> 5))
        )
        base = jnp.where(n != 0, (costs.n_penalty << START_BITS) | _REFERENCE_N, low + 2 * high)
        allowed = (place >= strip.least_start) & (place < strip.most_end)
        return cell(jnp.where(allowed, base, jnp.int32(-floor | _REFERENCE_N)))

    rows, columns = ops.stream(read_row, -1, 1), ops.stream(text_column, cells - 1, cells)
    insertion_costs = [cell(cost << START_BITS) for cost in (costs.insertion_first, costs.insertion_extend)]
    deletion_costs = [cell(cost << START_BITS) for cost in (costs.deletion_first, costs.deletion_extend)]

    def fill_row(step: Array, state: Tree) -> tuple[Tree, Array]:
        """A cell offers the cell below and the one to its right their I and D, short of the ceiling."""
        above, offered_down, last_offered_right, row_state, column_state = state
        [(base, mismatch, inside, ceiling)], row_state = rows.at(step, row_state)
        text, column_state = columns.at(step, column_state)

        def offer(best: Array, in_gap: Array, first: Array, extend: Array) -> tuple[Array, Array]:
            opened, extended = best - first, in_gap - extend
            return jnp.maximum(opened, extended), extended > opened

        bests: list[Array] = []
        downs: list[Array] = []
        right, record = ops.from_lower(last_offered_right, floor), jnp.zeros_like(base)
        for k in range(cells):
            down = offered_down[k] if k + 1 < cells else ops.from_higher(downs[0], floor)
            insertion, deletion = jnp.minimum(down, ceiling), jnp.minimum(right, ceiling)
            plain = jnp.where(text[k] == base, jnp.zeros_like(mismatch), mismatch)
            diagonal = above[k] - jnp.where(text[k] > N_CODE, text[k] & inside & ~START_MASK, plain)
            best = jnp.maximum(jnp.maximum(diagonal, floor), jnp.maximum(insertion, deletion))
            down, insertion_extends = offer(best, insertion, *insertion_costs)
            right, deletion_extends = offer(best, deletion, *deletion_costs)
            bests.append(best)
            downs.append(down)
            if cells == RECORDED_CELLS:
                bits = (
                    FROM_INSERTION * cell((insertion > diagonal) & (insertion >= deletion))
                    | FROM_DELETION * cell((deletion > diagonal) & (deletion > insertion))
                    | INSERTION_EXTENDS * cell(insertion_extends)
                    | DELETION_EXTENDS * cell(deletion_extends)
                )
                record |= bits << (4 * k)
        return (bests, downs[1:], right, row_state, column_state), record

    own = [ops.lane * cells + k for k in range(cells)]

    def initial(diagonal: Array) -> Array:
        code = START_MASK - zigzag(diagonal - strip.favoured) if diagonals == BAND else jnp.int32(0)
        return cell(jnp.where(diagonal <= strip.most_start, code, jnp.int32(floor)))

    def final(diagonal: Array, value: Array) -> Array:
        value = jnp.where(diagonal + strip.length >= strip.least_end, signed(value), jnp.int32(floor))
        nearness = END_MASK - zigzag(diagonal - strip.favoured)
        return ((value >> START_BITS << END_BITS | nearness) << START_BITS) | (value & START_MASK)

    unreached = cell(jnp.full_like(ops.lane, floor))
    state = (
        [initial(diagonal) for diagonal in own],
        [unreached] * (cells - 1),
        unreached,
        rows.state,
        columns.state,
    )
    bests, *_ = ops.loop(shared.longest + (ops.lanes - 1), fill_row, state)
    winner = final(own[0], bests[0])
    for diagonal, value in zip(own[1:], bests[1:], strict=True):
        winner = jnp.maximum(winner, final(diagonal, value))
    return ops.maximum(winner)
