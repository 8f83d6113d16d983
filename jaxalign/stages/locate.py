"""Select and locate: which rows of a read's ranges to follow, and where in the text they lie."""

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.work import Chunk, iota, take
from jaxalign.kernels.tables import DeviceIndex, signed, unsigned
from jaxalign.kernels.walk import WALK, Row
from jaxalign.stages.context import Effort, Plan
from jaxalign.stages.mapping import Ranges


def smallest_range(sizes: Array) -> Array:
    """Of each read's [reads, ranges]; 0 if it has none."""
    return (sizes - 1).min(axis=1) + 1


def select(effort: Effort, sizes: Array, rows_per_range: Array, rows_per_read: Array) -> Array:
    """How many rows to take from each of [reads, ranges]: the smallest ranges are served first."""
    whole = (effort.whole_top_range != 0) & (sizes == smallest_range(sizes)[:, None])
    wanted = signed(jnp.minimum(sizes, unsigned(jnp.where(whole, rows_per_read, rows_per_range))))
    order = iota(sizes.shape[1])

    def add_rival(before: tuple[Array, Array], rival: tuple[Array, Array, Array]) -> tuple[tuple, None]:
        size, rows, place = rival
        ahead = (size[:, None] < sizes) | ((size[:, None] == sizes) & (place < order))
        rows = jnp.where(ahead, rows[:, None], 0)
        return (before[0] + rows, before[1] + signed(rows > 0)), None

    none = jnp.zeros_like(wanted)
    (rows, ranges), _ = lax.scan(
        add_rival, (none, none), (sizes.T, wanted.T, order), unroll=min(order.size, 24)
    )
    return jnp.where(ranges < effort.most_ranges, jnp.clip(rows_per_read - rows, 0, wanted), 0)


def first_rows(effort: Effort, ranges: Ranges, taken: Array, read_hash: Array) -> Ranges:
    """Where only a part of a range is taken, the read's hash picks the part, so that no copy is favoured."""
    draw = read_hash[:, None] * unsigned(effort.random_rows)
    return ranges._replace(row=ranges.row + draw % (ranges.size - unsigned(taken) + 1))


def locate(plan: Plan, index: DeviceIndex, hits: Chunk, ranges: Ranges) -> Array:
    """Where each hit puts its strand's first base. `ranges` has an element for each hit."""
    rows = Row(ranges.row + unsigned(hits.rank), ranges.direction)
    walk = plan.backend.iterate(WALK, index, rows, hits.filled)
    position = take(index.samples, jnp.where(hits.live, walk.sample, 0)) + unsigned(walk.steps)
    return jnp.where(ranges.direction == 0, position, index.text_length - position) - unsigned(ranges.offset)
