"""Map: from reads to ranges of index rows, by exact seeds or by whole reads with one mismatch."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.work import Chunk, iota
from jaxalign.kernels.mismatch_search import Half, mismatch_search
from jaxalign.kernels.seed_search import Seed, Shared, seed_search
from jaxalign.kernels.tables import signed
from jaxalign.stages.context import Plan, Settings

# Two strands, two directions, and a trunk and two branches for each.
WHOLE_READ_RANGES = 12
SHORTER_EACH_ROUND = 2


class Ranges(NamedTuple):
    """[reads, ranges]. A range of size 0 is none."""

    row: Array  # uint32
    size: Array  # uint32
    reverse: Array
    direction: Array
    # Where on the strand the match begins; in the reversed index, where it ends.
    offset: Array


def _flat(arrays: NamedTuple, shape: tuple[int, ...]) -> NamedTuple:
    return jax.tree.map(lambda array: jnp.broadcast_to(array, shape).reshape(-1), arrays)


def _side_by_side(plan: Plan, ranges: Ranges) -> Ranges:
    """Flatten each read's ranges, and pad them to the one width that both searches give."""
    reads, width = ranges.row.shape[0], max(2 * plan.seeds, WHOLE_READ_RANGES)

    def pad(array: Array) -> Array:
        rows = jnp.broadcast_to(array, ranges.row.shape).reshape(reads, -1)
        return jnp.pad(rows, [(0, 0), (0, width - rows.shape[1])])

    return jax.tree.map(pad, ranges)


def map_seeds(
    plan: Plan, settings: Settings, shared: Shared, queue: Chunk, length: Array, round_: Array
) -> tuple[Ranges, Array]:
    """Seeds of one round, spaced from each read's 5' end; and where each one's match ends."""
    shape = queue.owner.size, 2, plan.seeds
    length, reverse = length[:, None, None], iota(2)[:, None]
    interval = settings.seed_intervals[length]
    seed_length = jnp.minimum(settings.seed_length - SHORTER_EACH_ROUND * round_, length)
    offset = round_ * interval // (settings.reseeds + 1) + iota(plan.seeds) * interval
    # A count that fits the plan's whatever the batch: later rounds have no more seeds than the first.
    in_first_round = iota(plan.seeds) * interval <= jnp.maximum(length - settings.seed_length, 0)
    offset = jnp.minimum(offset, length - seed_length)
    end = jnp.where(reverse == 0, offset + seed_length, length - offset)
    seeds = Seed(2 * queue.owner[:, None, None] + reverse, end, jnp.where(in_first_round, seed_length, 0))
    found = plan.backend.iterate(
        seed_search(plan.layout), shared, _flat(seeds, shape), queue.filled * 2 * plan.seeds
    )
    row, size, depth = (array.reshape(shape) for array in found.match)
    ranges = Ranges(row, size, reverse, jnp.int32(0), end - jnp.maximum(depth, seed_length))
    return _side_by_side(plan, ranges), _side_by_side(
        plan, ranges._replace(offset=jnp.where(in_first_round, end, 0))
    ).offset


def map_whole_reads(plan: Plan, shared: Shared, queue: Chunk, length: Array) -> Ranges:
    shape = queue.owner.size, 2, 2
    reverse, direction = iota(2)[:, None], iota(2)
    halves = Half(2 * queue.owner[:, None, None] + reverse, direction, length[:, None, None])
    found = plan.backend.iterate(mismatch_search(plan.layout), shared, _flat(halves, shape), queue.filled * 4)
    matches = found.trunk, found.best.match, found.second.match
    row, size, depth = (jnp.stack(parts).T.reshape(*shape, 3) for parts in zip(*matches, strict=True))
    direction = direction[:, None]
    offset = jnp.where(direction == 0, length[:, None, None, None] - depth, depth)
    return _side_by_side(plan, Ranges(row, size, reverse[..., None], direction, offset))


def fewest_unseen_edits(plan: Plan, ranges: Ranges, seed_ends: Array, rows_taken: Array) -> Array:
    """The pigeonhole bound: an alignment that no located seed led to has an edit in each of those whose
    rows were all taken, so it has at least as many edits as there are disjoint ones on its strand."""
    shape = -1, 2, plan.seeds
    complete = (signed(ranges.size) == rows_taken) & (seed_ends > 0)
    complete, begins, ends = (
        x[:, : 2 * plan.seeds].reshape(shape) for x in (complete, ranges.offset, seed_ends)
    )
    # The reverse strand's seeds run right to left: mirror them.
    on_forward = iota(2)[:, None] == 0
    begins, ends = jnp.where(on_forward, begins, -ends), jnp.where(on_forward, ends, -begins)
    edits, covered = jnp.int32(0), jnp.int32(-plan.layout.width)
    for seed in range(plan.seeds):
        disjoint = complete[..., seed] & (begins[..., seed] >= covered)
        edits, covered = edits + signed(disjoint), jnp.where(disjoint, ends[..., seed], covered)
    return edits.min(axis=1)
