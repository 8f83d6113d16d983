"""Score: launching the DP over bands and windows, in the coordinates of sequences.

In: `Slots` that name diagonals, as [slots, reads]. Out: the same with the best alignment near each.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.base import Record, Sweep
from jaxalign.backends.work import Chunk, iota, take, unfused
from jaxalign.kernels import dp
from jaxalign.kernels.parts import text_near
from jaxalign.kernels.strips import NARROWEST_BAND, WINDOW, Found, Shape, Strip, unpack
from jaxalign.kernels.tables import BASE_PLANES, N_PLANE, DeviceIndex, low_bits, moved, signed
from jaxalign.stages.context import Plan, Settings
from jaxalign.stages.prepare import Reads


class Search(NamedTuple):
    """Everything that the stages after seeding read."""

    reference: DeviceIndex
    settings: Settings
    reads: Reads

    def with_costs(self, **costs: Array) -> "Search":
        return self._replace(settings=self.settings._replace(costs=self.settings.costs._replace(**costs)))


class Slots(NamedTuple):
    """Alignments, as [slots, reads]. One covers its sequence from `start` up to `end`."""

    score: Array  # NO_SCORE in an empty slot
    sequence: Array
    reverse: Array
    start: Array
    end: Array
    diagonal: Array  # the middle of the band that holds it
    reach: Array  # how many diagonals that band has on either side
    gapped: Array  # 0 if it certainly has no gap
    clips: tuple[Array, ...] = ()  # in local mode: left and right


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
    reach: Array
    bounds: Bounds


def sequence_length(index: DeviceIndex, sequence: Array) -> Array:
    return signed(take(index.starts, sequence + 1) - take(index.starts, sequence))


def band_around(plan: Plan, index: DeviceIndex, read: Array, slots: Slots) -> Target:
    """Returns the targets whose bands are centred on these slots' diagonals."""
    room = sequence_length(index, slots.sequence)
    anywhere = Bounds(least_start=jnp.int32(0), most_start=room, least_end=jnp.int32(0), most_end=room)
    first = slots.diagonal - plan.band // 2
    return Target(
        read=read,
        reverse=slots.reverse,
        sequence=slots.sequence,
        first=first,
        favoured=slots.diagonal,
        reach=slots.reach,
        bounds=anywhere,
    )


def align_targets(
    plan: Plan, search: Search, targets: Target, count: Array, diagonals: int, recording: bool = False
) -> tuple[Found, Record | None]:
    """Runs the DP, and returns each target's winner and, if `recording`, what a traceback needs.

    A winner under its read's minimum has NO_SCORE.
    """
    index, settings, reads = search
    shape = Shape(diagonals, plan.local, plan.narrowed and diagonals < WINDOW, charges_clips=plan.split)
    sizes = plan.backend.sizes
    strips = Strip(
        strand=2 * take(reads.number, targets.read) + targets.reverse,
        length=take(reads.length, targets.read),
        origin=moved(take(index.starts, targets.sequence), targets.first),
        favoured=jnp.clip(targets.favoured - targets.first, 0, diagonals - 1),
        reach=targets.reach,
        **{name: bound - targets.first for name, bound in targets.bounds._asdict().items()},
    )
    lanes = sizes.band_lanes * diagonals // NARROWEST_BAND if shape.is_band else sizes.window_lanes
    lanes = dp.RECORDING_LANES if recording else lanes
    record_bits = dp.RECORDED_BITS * diagonals // lanes if recording else 0
    sweep = Sweep(
        lanes=lanes,
        most_steps=plan.layout.width + lanes - 1,
        fits_int16=plan.fits_int16 and not shape.is_local_band,
        record_bits=record_bits,
    )
    shared = dp.DpTables(index.text, reads.strands, settings.costs, strips.length.max())
    winner, record = plan.backend.sweep(dp.align_strip(plan.layout, shape), sweep, shared, strips, count)
    found = unpack(shape, winner, strips)
    score = found.score - settings.costs.match * strips.length - 2 * settings.costs.clip
    return found._replace(
        score=jnp.where(score >= take(reads.min_score, targets.read), score, NO_SCORE),
        first_diagonal=targets.first + found.first_diagonal,
        last_diagonal=targets.first + found.last_diagonal,
    ), record


def ambiguous_bases(plan: Plan, index: DeviceIndex, sequence: Array, start: Array, end: Array) -> Array:
    """Counts the Ns of the reference from each `start` up to its `end`."""
    text, origin = text_near(index.text, moved(take(index.starts, sequence), start))
    word = iota(plan.layout.words + plan.band // 32 + 1)[:, None]
    before = signed(origin & 31) - 32 * word
    covered = low_bits(before + (end - start)) & ~low_bits(before)
    flags = text((signed(origin >> 5) + word) * BASE_PLANES + N_PLANE)
    return lax.population_count(flags & covered).sum(axis=0, dtype=jnp.int32)


def _best_in_bands(plan: Plan, search: Search, chunk: Chunk, read: Array, own: Slots) -> Slots:
    """Returns the best alignment in the band round the diagonal of each of a chunk's slots."""
    costs = search.settings.costs
    length = take(search.reads.length, read)
    targets = band_around(plan, search.reference, read, own)
    found, _ = align_targets(plan, search, targets, chunk.filled, plan.band)
    start = jnp.where(chunk.live, found.first_diagonal + found.first_row, targets.first)
    end = found.last_diagonal + found.end_row
    ambiguous = ambiguous_bases(plan, search.reference, targets.sequence, start, end)
    score = jnp.where(ambiguous > take(search.reads.n_ceiling, read), NO_SCORE, found.score)
    clips = (found.first_row, length - found.end_row) if plan.local else ()
    clipped = sum(clips)
    # To leave a diagonal and come back to it takes a gap of each kind.
    may_return = -score - costs.match * clipped >= costs.insertion_first + costs.deletion_first
    may_gap = ((end - start != length - clipped) | may_return) & (2 * costs.gap_barrier < length)
    return own._replace(score=score, start=start, end=end, gapped=signed(may_gap), clips=clips)


class Realigned(NamedTuple):
    """A chunk of slots, and what the DP has found for them."""

    chunk: Chunk
    read: Array
    old: Slots
    new: Slots


def realign(
    plan: Plan,
    search: Search,
    slots: Slots,
    wanted: Array,
    accept: Callable[[Realigned], Array | bool] = lambda _: True,
    **band: Array,
) -> Slots:
    """Finds the best alignment in each wanted slot's band, and puts those that are accepted in their slots.

    `band` may give another `diagonal` or `reach`, as a scalar or for each slot. Only the wanted slots are
    read and written, since they are few.
    """

    def realign_chunk(chunk: Chunk, changing: dict) -> dict:
        read = lax.rem(chunk.owner, jnp.int32(wanted.shape[-1]))
        old = chunk.gather(slots._replace(**changing))
        own_band: dict[str, Any] = {
            name: chunk.gather(value) if value.ndim else jnp.full_like(read, value)
            for name, value in band.items()
        }
        new = _best_in_bands(plan, search, chunk, read, old._replace(**own_band))
        accepted = unfused(accept(Realigned(chunk, read, old, new)))
        return chunk.scatter(changing, {name: getattr(new, name) for name in changing}, accepted)

    changing = {name: getattr(slots, name) for name in ("score", "start", "end", "gapped", "clips", *band)}
    return slots._replace(**plan.backend.for_each(wanted, plan.backend.sizes.bands, realign_chunk, changing))


def score_bands(plan: Plan, search: Search, slots: Slots, wanted: Array) -> Slots:
    """Finds the best alignment in the band round each wanted slot's diagonal, and empties the rest."""
    return realign(plan, search, slots._replace(score=jnp.full_like(slots.score, NO_SCORE)), wanted)
