"""Select and locate: which rows of a read's ranges to follow, and where in the text they lie."""

import jax.numpy as jnp
from jax import Array

from jaxalign.backends.work import Chunk, iota, take
from jaxalign.kernels.tables import DeviceIndex, signed, unsigned
from jaxalign.kernels.walk import WALK, Row
from jaxalign.stages.context import Plan
from jaxalign.stages.mapping import Ranges


def select(sizes: Array, rows_per_range: Array, rows_per_read: Array) -> Array:
    """How many rows to take from each of [reads, ranges]: the smallest ranges are served first."""
    wanted = signed(jnp.minimum(sizes, unsigned(rows_per_range)))
    order = iota(sizes.shape[1])
    before = jnp.zeros_like(wanted)
    for other in range(sizes.shape[1]):
        rival = sizes[:, other, None]
        before += jnp.where((rival < sizes) | ((rival == sizes) & (other < order)), wanted[:, other, None], 0)
    return jnp.clip(rows_per_read - before, 0, wanted)


def first_rows(ranges: Ranges, taken: Array, read_hash: Array) -> Ranges:
    """Where only a part of a range is taken, the read's hash picks the part, so that no copy is favoured."""
    return ranges._replace(row=ranges.row + read_hash[:, None] % (ranges.size - unsigned(taken) + 1))


def locate(plan: Plan, index: DeviceIndex, hits: Chunk, ranges: Ranges) -> Array:
    """Where each hit puts its strand's first base. `ranges` has an element for each hit."""
    rows = Row(ranges.row + unsigned(hits.rank), ranges.direction)
    walk = plan.backend.iterate(WALK, index, rows, hits.filled)
    position = take(index.samples, jnp.where(hits.live, walk.sample, 0)) + unsigned(walk.steps)
    return jnp.where(ranges.direction == 0, position, index.text_length - position) - unsigned(ranges.offset)
