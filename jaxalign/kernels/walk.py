"""Locate: step back through the text until a sampled row is reached, and then fetch its sample."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Machine, Ops
from jaxalign.kernels import fm
from jaxalign.kernels.tables import DeviceIndex, signed


class Row(NamedTuple):
    row: Array  # uint32
    direction: Array


class Walk(NamedTuple):
    """How far a walk has come. The hit lies `steps` bases after the position of this row."""

    row: Array
    steps: Array
    sample: Array  # the row's place in the samples, or -1


def _marks_row(direction: Array, row: Array) -> Array:
    return 2 * signed(row >> 5) + direction


def _arrive(ops: Ops, index: DeviceIndex, direction: Array, row: Array, steps: Array) -> Walk:
    marked, first_sample = ops.load_row(index.marks, _marks_row(direction, row), 2)
    bit = jnp.uint32(1) << (row & 31)
    sample = signed(first_sample) + ops.popcount(marked & (bit - 1))
    return Walk(row, steps, jnp.where((marked & bit) != 0, sample, jnp.int32(-1)))


def _start(ops: Ops, index: DeviceIndex, hit: Row) -> Walk:
    ops.expect(index.marks, 2 * _marks_row(hit.direction, hit.row))
    return _arrive(ops, index, hit.direction, hit.row, jnp.int32(0))


def _step(ops: Ops, index: DeviceIndex, hit: Row, walk: Walk) -> Walk:
    row = fm.last_to_first(ops, index, hit.direction, walk.row, None)
    return _arrive(ops, index, hit.direction, row, walk.steps + 1)


WALK = Machine(_start, lambda walk: walk.sample < 0, _step)


def fetch_sample(ops: Ops, index: DeviceIndex, place: Array) -> Array:
    """The kernel that returns a sampled row's position."""
    ops.expect(index.samples, place)
    return ops.load(index.samples, place)
