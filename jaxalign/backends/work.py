"""Uneven work made even: a prefix sum over counts, and a search in it, in chunks of one size.

Compiled programs have fixed shapes, but one read has a single hit and the next has hundreds. So each
*owner* asks for a count of *units*, and these are dealt into chunks. Counts of [2, 0, 3] in chunks of 4
give the owners [0, 0, 2, 2] with ranks [0, 1, 0, 1], and then a chunk in which only one unit is filled.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.base import Backend, Table, Tree

Carry = TypeVar("Carry")
WORD_BITS = 32


def take(array: Table | Array, index: Array) -> Array:
    """Elements of the flattened array, at indexes known to be in bounds."""
    if isinstance(array, Table):  # XLA holds a stray index only to the length that the table claims
        return take(array.words, jnp.maximum(jnp.minimum(index, array.last.astype(index.dtype)), 0))
    return array.reshape(-1).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def iota(size: int) -> Array:
    return jnp.arange(size, dtype=jnp.int32)


def unfused(arrays: Carry) -> Carry:
    """On a CPU, has the arrays written out as they are. XLA vectorises few of the loops that it has fused."""
    return lax.platform_dependent(arrays, cpu=lax.optimization_barrier, default=lambda arrays: arrays)


class Chunk(NamedTuple):
    """A fixed number of units of work. Those from `filled` on are padding, and repeat the last real one."""

    owner: Array  # flat index into the counts
    rank: Array  # which of its owner's units this is
    filled: Array

    @property
    def live(self) -> Array:
        return iota(self.owner.size) < self.filled

    def gather(self, arrays: Carry) -> Carry:
        """Takes each unit's owner's element from the flattened arrays."""
        return jax.tree.map(lambda array: take(array, self.owner), arrays)

    def targets(self, size: int, only: Array | bool = True) -> Array:
        """The owners, with the padding and the units not marked in `only` sent past an array of this size."""
        return jnp.where(self.live & only, self.owner, size + iota(self.owner.size))

    def scatter(self, arrays: Carry, values: Carry, only: Array | bool = True) -> Carry:
        """Write to the owners, which must have one unit each."""

        def put(array: Array, value: Array) -> Array:
            places = array.reshape(-1).at[self.targets(array.size, only)]
            flat = places.set(value, mode="drop", unique_indices=True, wrap_negative_indices=False)
            return flat.reshape(array.shape)

        return jax.tree.map(put, arrays, values)

    # With an index for each element, and not for each column, a GPU's neighbouring threads stay in one row.

    def gather_columns(self, array: Array) -> Array:
        """Takes the owners' columns from [rows, owners]."""
        return take(array, iota(len(array))[:, None] * array.shape[1] + self.owner)

    def scatter_columns(self, array: Array, values: Array) -> Array:
        places = iota(len(array))[:, None] * array.shape[1] + self.owner
        everywhere = Chunk(places.ravel(), places.ravel(), jnp.int32(places.size))
        return everywhere.scatter(array, values.ravel(), only=jnp.tile(self.live, len(array)))


def find_unit(end_of: Callable[[Array], Array], owners: int, unit: Array) -> tuple[Array, Array]:
    """Returns a unit's owner and rank, by a binary search. `end_of` reads the inclusive prefix sum."""
    unit = jnp.minimum(unit, end_of(jnp.int32(owners - 1)) - 1)
    owner = jnp.zeros_like(unit, jnp.int32)
    while owners > 1:
        half = owners // 2
        owner = jnp.where(end_of(owner + (half - 1)) <= unit, owner + half, owner)
        owners -= half
    begin = jnp.where(owner > 0, end_of(jnp.maximum(owner - 1, 0)), jnp.zeros_like(unit))
    return owner, (unit - begin).astype(jnp.int32)


def find_units(ends: Array, first: Array, size: int) -> tuple[Array, Array]:
    return find_unit(partial(take, ends), ends.size, first + jnp.arange(size, dtype=ends.dtype))


def gather_ranges(ends: Array, first: Array, size: int, find: Callable = find_units) -> Chunk:
    """Returns the chunk of `size` units from `first`, given the inclusive prefix sum of the counts."""
    owner, rank = find(ends, first, size)
    return Chunk(owner, rank, jnp.minimum(ends[-1] - first, size).astype(jnp.int32))


def as_bits(flags: Array) -> Array:
    """Returns a uint32 for each column of [rows, columns] flags, with a bit for each row."""
    if len(flags) > WORD_BITS:
        raise ValueError(f"{len(flags)} flags do not fit a word")
    bits = jnp.uint32(1) << jnp.arange(len(flags), dtype=jnp.uint32)
    return unfused(jnp.where(flags, bits[:, None], jnp.uint32(0))).sum(axis=0, dtype=jnp.uint32)


def _set_bit(bits: Array, rank: Array) -> Array:
    """The place of the set bit that has `rank` others below it."""
    place = jnp.zeros_like(bits)
    for step in 16, 8, 4, 2, 1:
        below = lax.population_count(bits & ((1 << (place + step)) - 1)).astype(jnp.int32)
        place = jnp.where(below <= rank, place + step, place)
    return place.astype(jnp.int32)


def _for_each_flag(
    flags: Array, size: int, body: Callable[[Chunk, Carry], Carry], carry: Carry, find: Callable
) -> Carry:
    """A prefix sum over whole columns is many times shorter than one over their flags."""
    bits = as_bits(flags)

    def by_flag(chunk: Chunk, carry: Carry) -> Carry:
        owner = _set_bit(chunk.gather(bits), chunk.rank) * bits.size + chunk.owner
        return body(Chunk(owner, jnp.zeros_like(owner), chunk.filled), carry)

    return for_each(lax.population_count(bits), size, by_flag, carry, find)


def for_each(
    counts: Array, size: int, body: Callable[[Chunk, Carry], Carry], carry: Carry, find: Callable = find_units
) -> Carry:
    """Fold `body` over as many chunks as it takes to give element i of `counts` that many units.

    Flags count 0 or 1. Those of a [rows, columns] array are taken column by column.
    """
    if counts.dtype == bool and counts.ndim == 2:
        return _for_each_flag(counts, size, body, carry, find)
    ends = jnp.cumsum(counts.reshape(-1), dtype=jnp.int32)
    chunks = (ends[-1] + (size - 1)) // size
    return lax.fori_loop(
        jnp.int32(0), chunks, lambda i, carry: body(gather_ranges(ends, i * size, size, find), carry), carry
    )


def map_marked(
    backend: Backend,
    kernel: Callable,
    shared: Tree,
    items: Tree,
    count: Array,
    marked: Array,
    otherwise: Tree,
) -> Tree:
    """Does the work of `Backend.map_marked`, by gathering the marked items into chunks."""

    def run_chunk(chunk: Chunk, results: Tree) -> Tree:
        return chunk.scatter(results, backend.map(kernel, shared, chunk.gather(items), chunk.filled))

    results = jax.tree.map(lambda value: jnp.full(marked.shape, value), otherwise)
    return backend.for_each(marked, backend.sizes.screened_hits, run_chunk, results)
