"""Kernels that go through a read's filled slots one by one.

Most reads fill one or two of their slots, but an operation on a [slots, reads] array pays for them all.
In a kernel, a set of slots is a uint32 with a bit for each.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.base import Backend, Ops, Tree
from jaxalign.backends.work import as_bits, iota
from jaxalign.kernels.tables import unsigned

_SLOT_BITS = 5


class _Tables(NamedTuple):
    arrays: Tree  # flattened [slots, reads]
    filled: Array  # each read's set
    shared: Tree


@dataclass(frozen=True)
class Column:
    """One read's part of a tuple of [slots, reads] arrays, as a kernel sees it."""

    ops: Ops
    tables: _Tables
    reads: int
    read: Array

    @property
    def filled(self) -> Array:
        return self.load(self.tables.filled)

    def has(self, slot: Array) -> Array:
        return ((self.filled >> unsigned(slot)) & 1) != 0

    def of(self, read: Array) -> "Column":
        return replace(self, read=read)

    def load(self, table: Array) -> Array:
        """The read's element of a [reads] array."""
        return self.ops.load(table, self.read)

    def at(self, slot: Array) -> Tree:
        return jax.tree.map(
            lambda array: self.ops.load(array, slot * self.reads + self.read), self.tables.arrays
        )

    def where(self, among: Array, test: Callable[[Tree], Array]) -> Array:
        """The set of those slots that pass the test."""

        def visit(slot: Array, passed: Array) -> Array:
            return jnp.where(test(self.at(slot)), passed | (jnp.uint32(1) << unsigned(slot)), passed)

        return self._fold(among, visit, jnp.uint32(0))

    def best(self, among: Array, value_of: Callable[[Tree], Array], least: int) -> tuple[Array, Array]:
        """The first slot with the greatest value, and that value; or 0 and `least` if none is greater."""

        def visit(slot: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            value = value_of(self.at(slot))
            return jnp.where(value > best[1], slot, best[0]), jnp.maximum(value, best[1])

        return self._fold(among, visit, (jnp.int32(0), jnp.int32(least)))

    def _fold(self, among: Array, visit: Callable[[Array, Tree], Tree], state: Tree) -> Tree:
        def take_lowest(carry: tuple[Array, Tree]) -> tuple[Array, Tree]:
            left, state = carry
            return left & (left - 1), visit(self.ops.popcount(~left & (left - 1)), state)

        return lax.while_loop(lambda carry: carry[0] != 0, take_lowest, (among, state))[1]


def _tables(arrays: Tree, filled: Array, shared: Tree) -> _Tables:
    return _Tables(jax.tree.map(jnp.ravel, arrays), as_bits(filled), shared)


def map_reads(backend: Backend, kernel: Callable, arrays: Tree, filled: Array, shared: Tree) -> Tree:
    """Runs `kernel(column, shared)` for each read, and returns the results as [reads]."""
    reads = filled.shape[1]

    def run(ops: Ops, tables: _Tables, read: Array) -> Tree:
        return kernel(Column(ops, tables, reads, read), tables.shared)

    return backend.map(run, _tables(arrays, filled, shared), iota(reads), jnp.int32(reads))


def map_slots(
    backend: Backend, kernel: Callable, arrays: Tree, filled: Array, shared: Tree, otherwise: int
) -> Array:
    """Returns the int32 `kernel(column, slot, shared)` for the filled ones of [slots, reads].

    A GPU runs it for the empty slots too, so it should be quick with those.
    """
    slots, reads = filled.shape

    def run(ops: Ops, tables: _Tables, place: Array) -> Array:
        column = Column(ops, tables, reads, place >> _SLOT_BITS)
        return kernel(column, place & ((1 << _SLOT_BITS) - 1), tables.shared)

    places = ((iota(reads) << _SLOT_BITS) | iota(slots)[:, None]).ravel()
    tables, count = _tables(arrays, filled, shared), jnp.int32(filled.size)
    results = backend.map_marked(run, tables, places, count, filled.ravel(), jnp.int32(otherwise))
    return results.reshape(filled.shape)
