"""Traceback: the gaps of the winners that may have any, from a recorded sweep of their band.

In: `Slots` of any shape that ends in [reads]. Out: counts of that shape, and gaps as [slots, most gaps].
"""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.base import Record
from jaxalign.backends.work import Chunk, iota
from jaxalign.kernels.strips import NARROWEST_BAND
from jaxalign.kernels.trail import Trail, walk_back
from jaxalign.stages.context import Plan
from jaxalign.stages.score import Search, Slots, align_targets, band_around


def _walk_back(plan: Plan, record: Record, trails: Trail, count: Array) -> tuple[Array, Array]:
    """Returns each alignment's number of gaps, and the gaps as [alignments, most gaps], the last first.

    A kernel gives a fixed number of results. So one walk counts the gaps, and then one goes to each.
    """
    walk = partial(walk_back, plan.band)
    counts = plan.backend.map(lambda *given: walk(*given).gaps, record, trails, count)
    number = 1 + iota(plan.most_gaps)
    exists = (number <= counts[:, None]) & (trails.item < count)[:, None]
    to_each = jax.tree.map(lambda column: jnp.repeat(column, plan.most_gaps), trails)
    to_each = to_each._replace(most_gaps=jnp.where(exists, number, 0).ravel())
    gaps = plan.backend.map_marked(
        lambda *given: walk(*given).gap, record, to_each, count * plan.most_gaps, exists.ravel(), jnp.int32(0)
    )
    return counts, gaps.reshape(exists.shape)


def trace_gaps(plan: Plan, search: Search, winners: Slots, *shapes: tuple[int, int]) -> tuple[Array, ...]:
    """Returns each one's number of gaps, which is past the plan's most if they do not fit, and the gaps.

    Given shapes, it returns the gaps in an array of each: so many of the first so many alignments.
    """
    tables = (jnp.zeros(shape, jnp.int32) for shape in shapes or [(winners.score.size, plan.most_gaps)])
    results = jnp.zeros_like(winners.score), *tables
    wanted = (winners.gapped != 0) & (winners.score > NO_SCORE)
    fits = winners.reach <= plan.band // 2
    results = _trace(replace(plan, narrowed=True), search, winners, wanted & fits, results)
    if plan.mate_band > plan.band:
        results = _trace(plan.for_long_gaps(), search, winners, wanted & ~fits, results)
    return results


def _trace(
    plan: Plan, search: Search, winners: Slots, wanted: Array, results: tuple[Array, ...]
) -> tuple[Array, ...]:
    """Adds to the results those of the wanted winners, whose bands are of this plan's width."""

    def trace_chunk(chunk: Chunk, results: tuple[Array, ...]) -> tuple[Array, ...]:
        read = lax.rem(chunk.owner, jnp.int32(wanted.shape[-1]))
        targets = band_around(plan, search.reference, read, chunk.gather(winners))
        found, record = align_targets(plan, search, targets, chunk.filled, plan.band, recording=True)
        assert record is not None
        trails = Trail(
            item=iota(read.size),
            first_row=found.first_row,
            last_row=jnp.where(chunk.live, found.end_row - 1, -1),
            last_diagonal=found.last_diagonal - targets.first,
            most_gaps=jnp.full_like(read, plan.most_gaps + 1),
        )
        counts, gaps = _walk_back(plan, record, trails, chunk.filled)
        rows = chunk.targets(wanted.size)
        tables = (table.at[rows].set(gaps[:, : table.shape[1]], mode="drop") for table in results[1:])
        return chunk.scatter(results[0], counts), *tables

    # The record grows with the read and the band, so fewer are traced at a time and its size is bounded.
    larger = 1 << (plan.layout.width // 256 * plan.band // NARROWEST_BAND).bit_length()
    return plan.backend.for_each(
        wanted, max(plan.backend.sizes.tracebacks // larger, 8), trace_chunk, results
    )
