"""Traceback: the gaps of the winners that may have any, from a recorded sweep of their band.

In: `Slots` of any shape that ends in [reads]. Out: counts of that shape, and gaps as [slots, most gaps].
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import GAP_SHIFT, NO_SCORE
from jaxalign.backends.work import Chunk, iota, take
from jaxalign.kernels import dp
from jaxalign.kernels.strips import NARROWEST_BAND
from jaxalign.kernels.tables import signed
from jaxalign.stages.context import Plan
from jaxalign.stages.score import Search, Slots, align_targets, band_around


class _Trail(NamedTuple):
    """How far the walk back along each alignment has come."""

    turn: Array
    row: Array  # negative once the alignment has no more gaps
    diagonal: Array
    counts: Array
    gaps: Array  # [most gaps, alignments], the last gap first


def _recorded_bits(plan: Plan, record: Array, row: Array, diagonal: Array) -> Array:
    """Returns a word whose low bits are what the DP noted at a cell. `record` is [step, lane, alignment]."""
    _, lanes, items = record.shape
    cells = jnp.int32(plan.band // lanes)
    diagonal = jnp.clip(diagonal, 0, plan.band - 1)
    lane, cell = lax.div(diagonal, cells), lax.rem(diagonal, cells)
    step = jnp.maximum(row, 0) + lane
    word = take(record, (step * lanes + lane) * items + iota(items))
    return signed(word) >> (dp.RECORDED_BITS * cell)


def _walk_back(
    plan: Plan, record: Array, first_row: Array, last_row: Array, last_diagonal: Array
) -> tuple[Array, Array]:
    """Returns each alignment's number of gaps, and the gaps as [alignments, most gaps]."""
    rows = iota(plan.layout.width)[:, None]
    lengths = 1 + iota(plan.band)[:, None]
    none = jnp.zeros((plan.most_gaps, len(last_row)), jnp.int32)
    start = _Trail(turn=jnp.int32(0), row=last_row, diagonal=last_diagonal, counts=none[0], gaps=none)

    def unfinished(trail: _Trail) -> Array:
        return (trail.turn <= plan.most_gaps) & (trail.row >= 0).any()

    end = lax.while_loop(unfinished, partial(_cross_gap, plan, record, first_row, rows, lengths), start)
    return end.counts, end.gaps.T


def _cross_gap(
    plan: Plan, record: Array, first_row: Array, rows: Array, lengths: Array, trail: _Trail
) -> _Trail:
    """Walks back over one more gap. `rows` and `lengths` are columns of all that it may have."""
    bits = partial(_recorded_bits, plan, record)
    diagonal = trail.diagonal

    # Look up the diagonal for the nearest cell that a gap led to.
    from_gap = (bits(rows, diagonal) & (dp.FROM_INSERTION | dp.FROM_DELETION)) != 0
    row = jnp.where((rows >= first_row) & (rows <= trail.row) & from_gap, rows, -1).max(axis=0)

    # Then look along the gap for the cell where it opened.
    inserts = (bits(row, diagonal) & dp.FROM_INSERTION) != 0
    row_step = -signed(inserts)
    diagonal_step = 2 * signed(inserts) - 1  # 1 along an insertion, -1 along a deletion
    extends = signed(jnp.where(inserts, dp.INSERTION_EXTENDS, dp.DELETION_EXTENDS))
    opens = (bits(row + row_step * lengths, diagonal + diagonal_step * lengths) & extends) == 0
    length = jnp.where(opens, lengths, plan.band).min(axis=0)
    next_row = row + row_step * length
    gap = jnp.where(row >= 0, ((-diagonal_step * length) << GAP_SHIFT) + next_row + 1, 0)
    return _Trail(
        turn=trail.turn + 1,
        row=next_row,
        diagonal=diagonal + diagonal_step * length,
        counts=trail.counts + signed(row >= 0),
        gaps=trail.gaps.at[trail.turn].set(gap, mode="drop"),
    )


def trace_gaps(plan: Plan, search: Search, winners: Slots) -> tuple[Array, Array]:
    """Returns each one's number of gaps, which is past the plan's most if they do not fit, and the gaps."""
    results = jnp.zeros_like(winners.score), jnp.zeros((winners.score.size, plan.most_gaps), jnp.int32)
    wanted = (winners.gapped != 0) & (winners.score > NO_SCORE)
    fits = winners.reach <= plan.band // 2
    results = _trace(replace(plan, narrowed=True), search, winners, wanted & fits, results)
    if plan.mate_band > plan.band:
        results = _trace(plan.for_long_gaps(), search, winners, wanted & ~fits, results)
    return results


def _trace(
    plan: Plan, search: Search, winners: Slots, wanted: Array, results: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Adds to the results those of the wanted winners, whose bands are of this plan's width."""

    def trace_chunk(chunk: Chunk, results: tuple[Array, Array]) -> tuple[Array, Array]:
        read = lax.rem(chunk.owner, jnp.int32(wanted.shape[-1]))
        targets = band_around(plan, search.reference, read, chunk.gather(winners))
        found, record = align_targets(plan, search, targets, chunk.filled, plan.band, recording=True)
        assert record is not None
        last_row = jnp.where(chunk.live, found.end_row - 1, -1)
        counts, gaps = _walk_back(
            plan, record, found.first_row, last_row, found.last_diagonal - targets.first
        )
        rows = chunk.targets(len(results[1]))
        return chunk.scatter(results[0], counts), results[1].at[rows].set(gaps, mode="drop")

    # The record grows with the read and the band, so fewer are traced at a time and its size is bounded.
    larger = 1 << (plan.layout.width // 256 * plan.band // NARROWEST_BAND).bit_length()
    return plan.backend.for_each(
        wanted, max(plan.backend.sizes.tracebacks // larger, 8), trace_chunk, results
    )
