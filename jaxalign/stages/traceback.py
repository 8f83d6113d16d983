"""Traceback: the gaps of the winners that may have any, from a recorded sweep of their band."""

from dataclasses import replace

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import GAP_SHIFT, NO_SCORE
from jaxalign.backends.work import Chunk, for_each, iota, take
from jaxalign.kernels import dp
from jaxalign.kernels.strips import NARROWEST_BAND
from jaxalign.kernels.tables import signed
from jaxalign.stages.context import Plan
from jaxalign.stages.score import Search, Slots, align_targets, band_around


def _walk_back(
    plan: Plan, record: Array, first_row: Array, last_row: Array, last_diagonal: Array
) -> tuple[Array, Array]:
    """One gap a turn: look up the diagonal for the cell that a gap led to, then along it for its start."""
    _, lanes, items = record.shape
    cells = plan.band // lanes

    def bits(row: Array, diagonal: Array) -> Array:
        diagonal = jnp.clip(diagonal, 0, plan.band - 1)
        lane, cell = lax.div(diagonal, jnp.int32(cells)), lax.rem(diagonal, jnp.int32(cells))
        word = take(record, ((jnp.maximum(row, 0) + lane) * lanes + lane) * items + iota(items))
        return signed(word) >> (dp.RECORDED_BITS * cell)

    rows, along = iota(plan.layout.width)[:, None], 1 + iota(plan.band)[:, None]

    def next_gap(state: tuple) -> tuple:
        turn, row, diagonal, counts, gaps = state
        from_gap = bits(rows, diagonal) & (dp.FROM_INSERTION | dp.FROM_DELETION) != 0
        row = jnp.where((rows >= first_row) & (rows <= row) & from_gap, rows, -1).max(axis=0)
        inserts = bits(row, diagonal) & dp.FROM_INSERTION != 0
        row_step, diagonal_step = -signed(inserts), 2 * signed(inserts) - 1
        extends = signed(jnp.where(inserts, dp.INSERTION_EXTENDS, dp.DELETION_EXTENDS))
        opens = bits(row + row_step * along, diagonal + diagonal_step * along) & extends == 0
        length = jnp.where(opens, along, plan.band).min(axis=0)
        next_row = row + row_step * length
        gap = jnp.where(row >= 0, (-diagonal_step * length << GAP_SHIFT) + next_row + 1, 0)
        return (
            turn + 1,
            next_row,
            diagonal + diagonal_step * length,
            counts + signed(row >= 0),
            gaps.at[turn].set(gap, mode="drop"),
        )

    none = jnp.zeros((plan.most_gaps, items), jnp.int32)
    state = jnp.int32(0), last_row, last_diagonal, none[0], none
    *_, counts, gaps = lax.while_loop(lambda s: (s[0] <= plan.most_gaps) & (s[1] >= 0).any(), next_gap, state)
    return counts, gaps.T


def trace_gaps(plan: Plan, search: Search, winners: Slots) -> tuple[Array, Array]:
    """Each read's number of gaps, which is past the plan's most if they do not fit; and the gaps."""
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
        targets = band_around(plan, search.reference, chunk.owner, chunk.gather(winners))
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
    return for_each(wanted, max(plan.backend.sizes.tracebacks // larger, 8), trace_chunk, results)
