"""Score: launching the DP over bands and windows, in the coordinates of sequences."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.base import Sweep
from jaxalign.backends.work import Chunk, for_each, iota, take
from jaxalign.kernels import dp
from jaxalign.kernels.tables import BASE_PLANES, DeviceIndex, low_bits, signed, unsigned
from jaxalign.stages.context import Plan, Settings
from jaxalign.stages.prepare import Reads


class Search(NamedTuple):
    """Everything that the stages after seeding read."""

    reference: DeviceIndex
    settings: Settings
    reads: Reads


class Slots(NamedTuple):
    """Alignments, as [slots, reads]. One covers its sequence from `start` up to `end`."""

    score: Array  # NO_SCORE in an empty slot
    sequence: Array
    reverse: Array
    start: Array
    end: Array
    diagonal: Array  # the middle of the band that holds it
    gapped: Array


class Bounds(NamedTuple):
    """Where in its sequence an alignment may start and end, inclusive."""

    least_start: Array
    most_start: Array
    least_end: Array
    most_end: Array


class Target(NamedTuple):
    """A strand, and the strip of diagonals from `first` on which to align it."""

    read: Array
    reverse: Array
    sequence: Array
    first: Array
    favoured: Array
    bounds: Bounds


def sequence_length(index: DeviceIndex, sequence: Array) -> Array:
    return signed(take(index.starts, sequence + 1) - take(index.starts, sequence))


def band_around(read: Array, slots: Slots, bounds: Bounds) -> Target:
    return Target(read, slots.reverse, slots.sequence, slots.diagonal - dp.BAND // 2, slots.diagonal, bounds)


def align_targets(
    plan: Plan, search: Search, targets: Target, count: Array, diagonals: int, recording: bool = False
) -> tuple[Array, Array, Array, Array | None]:
    """Each target's best score (NO_SCORE under the minimum), start and end, and the DP's record."""
    index, settings, reads = search
    strips = dp.Strip(
        2 * targets.read + targets.reverse,
        take(reads.length, targets.read),
        take(index.starts, targets.sequence) + unsigned(targets.first),
        jnp.clip(targets.favoured - targets.first, 0, diagonals - 1),
        *(bound - targets.first for bound in targets.bounds),
    )
    sizes = plan.backend.sizes
    lanes = (
        dp.BAND // dp.RECORDED_CELLS
        if recording
        else sizes.band_lanes
        if diagonals == dp.BAND
        else sizes.window_lanes
    )
    sweep = Sweep(lanes, plan.layout.width + lanes - 1, plan.fits_int16, recording)
    shared = dp.Shared(index.text, reads.strands, settings.costs, strips.length.max())
    winner, record = plan.backend.sweep(
        partial(dp.align_strip, plan.layout, diagonals), sweep, shared, strips, count
    )
    score, start, end = dp.unpack(winner, strips)
    valid = score >= take(reads.min_score, targets.read)
    return jnp.where(valid, score, NO_SCORE), targets.first + start, targets.first + end, record


def _ambiguous_bases(plan: Plan, index: DeviceIndex, sequence: Array, start: Array, end: Array) -> Array:
    origin = take(index.starts, sequence) + unsigned(start)
    word = iota(plan.layout.words + dp.BAND // 32 + 1)[:, None]
    before = signed(origin & 31) - 32 * word
    covered = low_bits(before + (end - start)) & ~low_bits(before)
    flags = take(index.text, (signed(origin >> 5) + word) * BASE_PLANES + 2)
    return lax.population_count(flags & covered).sum(axis=0, dtype=jnp.int32)


def score_bands(plan: Plan, search: Search, slots: Slots, wanted: Array) -> Slots:
    """For the wanted slots, the best alignment in the band around each one's diagonal. The rest are empty."""

    def score_chunk(chunk: Chunk, results: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        read = lax.rem(chunk.owner, jnp.int32(wanted.shape[1]))
        own = chunk.gather(slots)
        room = sequence_length(search.reference, own.sequence)
        targets = band_around(read, own, Bounds(jnp.int32(0), room, jnp.int32(0), room))
        score, start, end, _ = align_targets(plan, search, targets, chunk.filled, dp.BAND)
        start = jnp.where(chunk.live, start, targets.first)
        too_ambiguous = _ambiguous_bases(plan, search.reference, targets.sequence, start, end) > take(
            search.reads.n_ceiling, read
        )
        return chunk.scatter(results, (jnp.where(too_ambiguous, NO_SCORE, score), start, end))

    empty = jnp.full_like(slots.score, NO_SCORE), slots.start, slots.end
    score, start, end = for_each(wanted, plan.backend.sizes.bands, score_chunk, empty)
    return slots._replace(score=score, start=start, end=end, gapped=jnp.ones_like(slots.gapped))
