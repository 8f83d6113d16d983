"""Map: from reads to ranges of index rows, by exact seeds, or by seeds or whole reads with one mismatch.

In: a queue of reads. Out: `Ranges`, as [queued reads, ranges].
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.base import Ops
from jaxalign.backends.work import Chunk, iota
from jaxalign.kernels.mismatch_search import Half, mismatch_search
from jaxalign.kernels.seed_search import Seed, SeedTables, seed_search
from jaxalign.kernels.tables import signed
from jaxalign.stages.context import Plan, Settings

# Two strands, two directions, and a trunk and two branches for each.
MISMATCH_RANGES = 12
SHORTER_EACH_ROUND = 2


class Ranges(NamedTuple):
    """Runs of FM-index rows that match pieces of reads, as [reads, ranges]. One of size 0 is none."""

    row: Any  # uint32, or in an index of several parts the `fm.Rows` of each
    size: Array  # uint32
    reverse: Array
    direction: Array
    # Where on the strand the match begins; in the reversed index, where it ends.
    offset: Array
    # Where an exact seed ends; 0 for any other range.
    seed_end: Array


def _flat(arrays: NamedTuple, shape: tuple[int, ...]) -> NamedTuple:
    return jax.tree.map(lambda array: jnp.broadcast_to(array, shape).reshape(-1), arrays)


def _side_by_side(plan: Plan, ranges: Ranges) -> Ranges:
    """Flatten each read's ranges, and pad them to the one width that all searches give."""
    reads = ranges.size.shape[0]
    width = max(plan.seeds * (MISMATCH_RANGES if plan.mismatch_seeds else 2), MISMATCH_RANGES)

    def pad(array: Array) -> Array:
        rows = jnp.broadcast_to(array, ranges.size.shape).reshape(reads, -1)
        return jnp.pad(rows, [(0, 0), (0, width - rows.shape[1])])

    return jax.tree.map(pad, ranges)


def place_seeds(plan: Plan, settings: Settings, length: Array, round_: Array) -> tuple[Array, Array]:
    """Returns the end and length of a round's [reads, strands, seeds], spaced from the read's 5' end."""
    effort = settings.effort
    length = length[:, None, None]
    interval = settings.seed_intervals[length]
    seed_length = jnp.maximum(effort.seed_length - SHORTER_EACH_ROUND * round_, effort.shortest_seed)
    seed_length = jnp.minimum(seed_length, length)
    offset = round_ * interval // (effort.reseeds + 1) + iota(plan.seeds) * interval
    # A count that fits the plan's whatever the batch: later rounds have no more seeds than the first.
    in_first_round = iota(plan.seeds) * interval <= jnp.maximum(length - effort.seed_length, 0)
    offset = jnp.minimum(offset, length - seed_length)
    end = jnp.where(iota(2)[:, None] == 0, offset + seed_length, length - offset)
    return end, jnp.where(in_first_round, seed_length, 0)


def match_seeds(plan: Plan, shared: SeedTables, queue: Chunk, end: Array, length: Array) -> Ranges:
    """Finds the exact matches of seeds, whose ends and lengths are [reads, strands, seeds]."""
    reverse = iota(2)[:, None]
    seeds = _flat(Seed(2 * queue.owner[:, None, None] + reverse, end, length), end.shape)
    found = plan.backend.iterate(seed_search(plan.layout), shared, seeds, queue.filled * end[0].size)
    row, size, depth = jax.tree.map(lambda array: array.reshape(end.shape), found.match)
    return Ranges(
        row=row,
        size=size,
        reverse=reverse,
        direction=jnp.int32(0),
        offset=end - jnp.maximum(depth, length),
        seed_end=end * signed(length > 0),
    )


def map_seeds(
    plan: Plan, settings: Settings, shared: SeedTables, queue: Chunk, length: Array, round_: Array
) -> Ranges:
    """Places one round's seeds on the queued reads, and finds their exact matches."""
    return _side_by_side(plan, match_seeds(plan, shared, queue, *place_seeds(plan, settings, length, round_)))


def _map_with_mismatch(
    plan: Plan, shared: SeedTables, queue: Chunk, end: Array, length: Array, subseed_length: Array
) -> Ranges:
    """Matches the [reads, strands, pieces] that end at `end`, with at most one mismatch each.

    With a subseed, only the forward index is searched.
    """
    end, length = jnp.broadcast_arrays(end[..., None], length[..., None])
    shape = queue.owner.size, 2, end.shape[2], 2
    reverse = iota(2)[:, None, None]
    direction = iota(2)
    exact = jnp.where(subseed_length > 0, jnp.minimum(subseed_length, length), (length + 1 - direction) >> 1)
    edge = jnp.where(direction == 0, end, end - length)
    length = jnp.where((subseed_length > 0) & (direction == 1), 0, length)
    halves = Half(
        strand=2 * queue.owner[:, None, None, None] + reverse,
        direction=direction,
        edge=edge,
        length=length,
        exact=exact,
    )
    found = plan.backend.iterate(
        mismatch_search(plan.layout), shared, _flat(halves, shape), queue.filled * 4 * shape[2]
    )
    matches = found.trunk, found.best.match, found.second.match
    row, size, depth = jax.tree.map(lambda *three: jnp.stack(three).T.reshape(*shape, 3), *matches)
    offset = edge[..., None] + (2 * direction[:, None] - 1) * depth
    ranges = Ranges(
        row=row,
        size=size,
        reverse=reverse[..., None],
        direction=direction[:, None],
        offset=offset,
        seed_end=jnp.int32(0),
    )
    return _side_by_side(plan, ranges)


def map_whole_reads(plan: Plan, shared: SeedTables, queue: Chunk, length: Array) -> Ranges:
    """Matches both strands of each queued read from end to end, with at most one mismatch."""
    return _map_with_mismatch(plan, shared, queue, length[:, None, None], length[:, None, None], jnp.int32(0))


def map_mismatch_seeds(
    plan: Plan, settings: Settings, shared: SeedTables, queue: Chunk, length: Array
) -> Ranges:
    """Matches the first round's seeds with at most one mismatch each, for -N 1."""
    # Half a seed is too short to tell, so it always branches, however few rows it has.
    shared = shared._replace(enough_rows=jnp.uint32(0))
    seeds = place_seeds(plan, settings, length, jnp.int32(0))
    return _map_with_mismatch(plan, shared, queue, *seeds, settings.effort.subseed_length)


def fewest_unseen_edits(plan: Plan, ranges: Ranges, rows_taken: Array, count: Array) -> Array:
    """Returns, for the first `count` reads, the fewest edits of any alignment that the located seeds missed.

    Such an alignment has an edit in every seed whose rows were all taken. So it has at least as many edits
    as there are disjoint such seeds on its strand.
    """
    reads, width = rows_taken.shape

    def kernel(ops: Ops, shared: tuple[Array, ...], read: Array) -> Array:
        def add_seed(strand: int, seed: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            edits, covered = state
            size, taken, begin, end = (
                ops.load(table, read * width + strand * plan.seeds + seed) for table in shared
            )
            is_complete = (signed(size) == taken) & (end > 0)
            if strand:  # the reverse strand's seeds run right to left: mirror them
                begin, end = -end, -begin
            disjoint = is_complete & (begin >= covered)
            return edits + signed(disjoint), jnp.where(disjoint, end, covered)

        none = jnp.int32(0), jnp.int32(-plan.layout.width)
        forward, reverse = (
            lax.fori_loop(jnp.int32(0), jnp.int32(plan.seeds), partial(add_seed, strand), none)[0]
            for strand in range(2)
        )
        return jnp.minimum(forward, reverse)

    shared = tuple(map(jnp.ravel, (ranges.size, rows_taken, ranges.offset, ranges.seed_end)))
    return plan.backend.map(kernel, shared, iota(reads), count)
