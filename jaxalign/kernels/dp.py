"""Affine-gap DP of a read over a strip of diagonals. strips.py describes strips, and the tags on scores.

Cell (r, k) sets read base r against text base origin + r + k. With s the score of that pair:

    I[r, k] = max(H[r-1, k+1] - insertion_first, I[r-1, k+1] - insertion_extend)
    D[r, k] = max(H[r, k-1] - deletion_first, D[r, k-1] - deletion_extend)
    H[r, k] = max(H[r-1, k] + s, I[r, k], D[r, k]), and in local mode 0

There are three ways to find the winner. End-to-end, it is the best cell of the last row. In a local band,
each lane keeps its best cell so far. A local window keeps each diagonal's best score, and so learns only the
last diagonal. Where clips are charged, the first and last rows earn a bonus of that size instead, and the
caller takes both off again.

Several *lanes* (not a sequencer's) share a strip: threads of a GPU's warp, or turns of a loop on a CPU. The
code below is what one lane does. It owns `cells` diagonals, and runs one row behind the lane before it:

                 lane 0    lane 1    lane 2
    row t - 2    filled    filled    step t
    row t - 1    filled    step t
    row t        step t

So the D that enters its first cell was made by the lane before, a step ago. The I that enters its last cell
comes from the first cell of the lane after, which made it earlier in this same step. Rows outside the read
cost nothing and allow no gap, so scores pass through them unchanged and no edge needs a case of its own.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import LaneKernel, LaneOps, Table, Tree
from jaxalign.kernels.strips import WINDOW_TAG_BITS, Shape, Strip, Winner
from jaxalign.kernels.tables import (
    BASE_MASK,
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

LOWEST_SCORE = -16_000
LOWEST_INT16_SCORE = -250  # of an end-to-end band or window
HIGHEST_INT16_SCORE = 1000  # of a local window
# A sweep that records for the traceback keeps four bits of each cell: where its H came from, and whether
# the insertion or deletion that leaves it had already begun.
FROM_INSERTION, FROM_DELETION, INSERTION_EXTENDS, DELETION_EXTENDS = 1, 2, 4, 8
RECORDED_BITS = 4
RECORDING_LANES = 32
# Set in a text column that holds no base but a cost: that of an N, or of a place out of bounds.
_NO_BASE = 1 << (WINDOW_TAG_BITS - 1)


class DpTables(NamedTuple):
    """What all the strips of one launch share."""

    text: Table
    strands: Strands
    costs: Costs
    longest: Array  # of their reads


class _Row(NamedTuple):
    """What the cells of one row need to know of its read base."""

    base: Array
    match: Array | None  # its cost, where that differs from row to row
    mismatch: Array  # its cost
    inside: Array  # all ones within the read, and 0 outside it
    gap_ceiling: Array  # caps I and D: very high where the row may have a gap, and the floor where not


class _GapCosts(NamedTuple):
    first: Array
    extend: Array


class _Leader(NamedTuple):
    """The best cell that a lane has seen."""

    end: Array  # its score, above the tag that names it
    value: Array  # its H, whose tag names the start of its path


class _State(NamedTuple):
    """What a lane carries from one row to the next. A list has a value for each of its cells."""

    bests: list[Array]  # H
    insertions: list[Array]  # I of the next row, for all cells but the last, which gets it from the next lane
    deletion: Array  # D for the first cell of the next lane
    leader: _Leader | None  # in a local band
    peaks: list[Array] | None  # in a local window, which has no tags: the best H of each diagonal
    # These two never change. They are kept here so that no back end works them out again in each row.
    diagonal_tags: list[Array] | None  # in a local band
    ceilings: list[Array] | None  # in a narrowed band: the floor where a diagonal is out of reach
    read_stream: Tree
    text_stream: Tree


def align_strip(layout: Layout, shape: Shape) -> LaneKernel:
    """Returns the kernel that finds a `Strip`'s best alignment, as a `Winner` for `strips.unpack`."""
    return LaneKernel(functools.partial(_Lane, layout, shape))


class _Lane:
    """One lane's part of a strip. Its methods run once, as JAX traces them, and their loops are unrolled."""

    def __init__(self, layout: Layout, shape: Shape, ops: LaneOps, tables: DpTables, strip: Strip) -> None:
        self.layout = layout
        self.shape = shape
        self.ops = ops
        self.tables = tables
        self.strip = strip
        # The last lane finishes the last row that many steps after the first lane does.
        self.steps = tables.longest + (ops.lanes - 1)
        self.tag_mask = (1 << shape.tag_bits) - 1
        # The floor stands for minus infinity. No step costs more than it is deep, so twice it must fit the
        # type. Six points are kept spare, which in an int16 band leaves LOWEST_INT16_SCORE.
        score_bits = jnp.iinfo(ops.cell_type).bits - 2 - shape.tag_bits
        self.lowest_score = max(LOWEST_SCORE, 6 - (1 << score_bits)) - 1
        self.floor = self.lowest_score << shape.tag_bits

        cells = shape.diagonals // ops.lanes
        self.diagonals = [ops.lane * cells + k for k in range(cells)]
        self.rows = ops.stream(self._read_row, stride=-1, width=1)
        self.columns = ops.stream(self._text_column, stride=cells - 1, width=cells)
        costs = tables.costs
        self.insertion_costs = self._gap_costs(costs.insertion_first, costs.insertion_extend)
        self.deletion_costs = self._gap_costs(costs.deletion_first, costs.deletion_extend)

    def first_state(self) -> _State:
        """The state above the first row, where every allowed diagonal starts a path of score 0."""
        unreached = jnp.full_like(self.ops.lane, self.floor)
        leader = peaks = diagonal_tags = ceilings = None
        if self.shape.is_local_band:
            bests = diagonal_tags = [self._tag(diagonal) for diagonal in self.diagonals]
            leader = _Leader(unreached, unreached)
        elif self.shape.is_local_window:
            bests = peaks = [self._cell(jnp.zeros_like(self.ops.lane))] * len(self.diagonals)
        else:
            starts = [self._tag(diagonal, diagonal <= self.strip.most_start) for diagonal in self.diagonals]
            # A window drops the tag, and keeps 0 where a path may start and the floor where not.
            bests = [self._cell(tag if self.shape.is_band else jnp.minimum(tag, 0)) for tag in starts]
        if self.shape.narrowed:
            ceilings = [self._ceiling(self._within_reach(diagonal)) for diagonal in self.diagonals]
        return _State(
            bests=bests,
            insertions=[self._cell(unreached)] * (len(self.diagonals) - 1),
            deletion=self._cell(unreached),
            leader=leader,
            peaks=peaks,
            diagonal_tags=diagonal_tags,
            ceilings=ceilings,
            read_stream=self.rows.state,
            text_stream=self.columns.state,
        )

    def step(self, step: Array, state: _State) -> tuple[_State, Array]:
        """Fills the lane's cells from left to right. Returns the new state, and the cells' recorded bits."""
        [row], read_stream = self.rows.at(step, state.read_stream)
        text, text_stream = self.columns.at(step, state.text_stream)
        # A path that starts afresh in this row takes its first base in the next.
        row_tag = jnp.clip(step - self.ops.lane + 1, 0, self.strip.length) << self.shape.diagonal_bits
        leader = state.leader
        bests: list[Array] = []
        insertions: list[Array] = []  # the one that cell k makes enters cell k - 1 of the next row
        deletion = self.ops.from_lower(state.deletion, self.floor)
        record = jnp.zeros_like(row.base)
        for k in range(len(self.diagonals)):
            is_last = k == len(state.insertions)
            insertion = self.ops.from_higher(insertions[0], self.floor) if is_last else state.insertions[k]
            insertion = jnp.minimum(insertion, row.gap_ceiling)
            deletion = jnp.minimum(deletion, row.gap_ceiling)
            aligned = state.bests[k] - self._pair_cost(row, text[k])
            fresh = self._fresh_start(state, k, row_tag)
            best = jnp.maximum(jnp.maximum(aligned, fresh), jnp.maximum(insertion, deletion))
            if state.ceilings is not None:
                best = jnp.minimum(best, state.ceilings[k])
            if leader is not None:  # the tag of a fresh start also names this cell as an end
                leader = _better(leader, _Leader((best & ~self.tag_mask) + self.shape.end_tag(fresh), best))

            next_insertion, insertion_extends = _next_gap(best, insertion, self.insertion_costs)
            next_deletion, deletion_extends = _next_gap(best, deletion, self.deletion_costs)
            if self.ops.recording:
                bits = (
                    (FROM_INSERTION * self._cell((insertion > aligned) & (insertion >= deletion)))
                    | (FROM_DELETION * self._cell((deletion > aligned) & (deletion > insertion)))
                    | (INSERTION_EXTENDS * self._cell(insertion_extends))
                    | (DELETION_EXTENDS * self._cell(deletion_extends))
                )
                record |= bits << (RECORDED_BITS * k)
            bests.append(best)
            insertions.append(next_insertion)
            deletion = next_deletion
        peaks = None if state.peaks is None else list(map(jnp.maximum, state.peaks, bests))
        state = state._replace(bests=bests, insertions=insertions[1:], deletion=deletion, leader=leader)
        return state._replace(peaks=peaks, read_stream=read_stream, text_stream=text_stream), record

    def result(self, state: _State) -> Winner:
        """The lane's best alignment, given its state after the last row."""
        leader = self._leader_of(state)
        return Winner(leader.end, start=leader.value & self.tag_mask)

    def _leader_of(self, state: _State) -> _Leader:
        if state.leader is not None:
            return state.leader
        values = state.bests if state.peaks is None else state.peaks
        return functools.reduce(_better, map(self._ending_on, self.diagonals, values))

    def _ending_on(self, diagonal: Array, value: Array) -> _Leader:
        long_enough = self.shape.local or diagonal + self.strip.length >= self.strip.least_end
        tag = self._tag(diagonal, long_enough)
        score = jnp.where(tag >= 0, signed(value) >> self.shape.tag_bits, self.lowest_score)
        return _Leader((score << self.shape.end_bits) | jnp.maximum(tag, 0), signed(value))

    def _pair_cost(self, row: _Row, column: Array) -> Array:
        """The cost of setting the row's base against a text column, which is negative for a local match."""
        match = jnp.zeros_like(row.mismatch)
        if row.match is not None:
            match = row.match
        elif self.shape.local:
            match = self._cell(-self.tables.costs.match << self.shape.tag_bits) & row.inside
        against_base = jnp.where(column == row.base, match, row.mismatch)
        # A column with no base holds its cost above the mark. Outside the read, nothing costs anything.
        return jnp.where(column > N_CODE, column & row.inside & ~self.tag_mask, against_base)

    def _fresh_start(self, state: _State, k: int, row_tag: Array) -> Any:
        """The least value of cell k: that of a path which starts there, if the mode lets one."""
        if state.diagonal_tags is not None:
            return state.diagonal_tags[k] + row_tag
        return 0 if self.shape.is_local_window else self.floor

    def _read_row(self, row: Array) -> _Row:
        strip, costs = self.strip, self.tables.costs
        code = read_code(self.ops, self.layout, self.tables.strands, strip.strand, row)
        inside = -signed((row >= 0) & (row < strip.length))
        may_gap = (row >= costs.gap_barrier) & (row < strip.length - costs.gap_barrier)
        # A code's penalty counts the match bonus that is forgone, which the DP does not charge.
        mismatch = (code >> PENALTY_SHIFT) - costs.match
        match = None
        if self.shape.charges_clips:
            bonus = jnp.where((row == 0) | (row == strip.length - 1), costs.clip, jnp.int32(0))
            mismatch -= bonus
            match = self._cell(self._scaled(-costs.match - bonus) & inside)
        return _Row(
            base=self._cell(code & BASE_MASK),
            match=match,
            mismatch=self._cell(self._scaled(mismatch) & inside),
            inside=self._cell(inside),
            gap_ceiling=self._ceiling(may_gap),
        )

    def _ceiling(self, allowed: Array | bool) -> Array:
        """A cap on cells' values: above them all where `allowed`, and the floor where not."""
        highest = jnp.iinfo(self.ops.cell_type).max
        return self._cell(jnp.where(allowed, jnp.int32(highest), jnp.int32(self.floor)))

    def _text_column(self, place: Array) -> Array:
        """The base at a place; or, for an N or a place out of bounds, its cost with _NO_BASE set."""
        at = self.strip.origin + unsigned(place)
        words = text_words(self.ops, self.tables.text, signed(at >> 5))
        low, high, ambiguous = (signed((word >> (at & 31)) & 1) for word in words)
        column = jnp.where(
            ambiguous != 0, self._scaled(self.tables.costs.n_penalty) | _NO_BASE, low + 2 * high
        )
        allowed = (place >= self.strip.least_start) & (place < self.strip.most_end)
        return self._cell(jnp.where(allowed, column, jnp.int32(-self.floor | _NO_BASE)))

    def _within_reach(self, diagonal: Array) -> Array | bool:
        return jnp.abs(diagonal - self.strip.favoured) <= self.strip.reach if self.shape.narrowed else True

    def _tag(self, diagonal: Array, allowed: Array | bool = True) -> Array:
        """The tag of a path that starts or ends on a diagonal, or the floor where none may."""
        allowed &= self._within_reach(diagonal)
        return jnp.where(allowed, self.shape.nearness(diagonal, self.strip), jnp.int32(self.floor))

    def _gap_costs(self, first: Array, extend: Array) -> _GapCosts:
        """A gap may have paid both costs since it was last raised to the floor, so their sum is capped."""
        first = self._scaled(first)
        return _GapCosts(
            self._cell(first), self._cell(jnp.minimum(self._scaled(extend), -self.floor - first))
        )

    def _scaled(self, cost: Array) -> Array:
        """A cost as it is taken from a cell's value: capped, and moved above the tag."""
        return jnp.minimum(cost, -self.lowest_score) << self.shape.tag_bits

    def _cell(self, value: Array) -> Array:
        return value.astype(self.ops.cell_type)


def _next_gap(best: Array, in_gap: Array, costs: _GapCosts) -> tuple[Array, Array]:
    """The I or D that a cell with this H and this I or D hands on, and whether it extends the cell's own."""
    opened = best - costs.first
    extended = in_gap - costs.extend
    # A tie opens a gap, as in Bowtie2's CIGARs; but if opening is free, that would split every gap.
    extends = (extended > opened) | ((extended == opened) & (costs.first == costs.extend))
    return jnp.maximum(opened, extended), extends


def _better(one: _Leader, other: _Leader) -> _Leader:
    return _Leader(jnp.maximum(one.end, other.end), jnp.where(other.end > one.end, other.value, one.value))
