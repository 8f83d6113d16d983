"""Kernels as plain XLA programs, for any device that has no faster back end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.base import Machine, Record, Sizes, Stream, Sweep, Table, Tree
from jaxalign.backends.work import Chunk, for_each, iota, map_marked, take


class XlaOps:
    def load(self, table: Table | Array, index: Array) -> Array:
        value = take(table, index.astype(jnp.int32))
        return value.astype(jnp.int32) if value.dtype == jnp.uint8 else value

    load_in_line = load

    def load_run(self, table: Table | Array, first: Array, count: int) -> list[Array]:
        return [self.load(table, first + k) for k in range(count)]

    def load_row(self, table: Table | Array, row: Array, width: int) -> list[Array]:
        return self.load_run(table, row * width, width)

    def expect(self, table: Table, index: Array) -> None:
        pass

    def popcount(self, word: Array) -> Array:
        return lax.population_count(word).astype(jnp.int32)


class XlaLanes(XlaOps):
    """Values are [lane, item]. Items lie along the last axis, so that vector units run across them."""

    def __init__(self, sweep: Sweep, items: int) -> None:
        self.sweep = sweep
        self.items = items
        self.lanes = sweep.lanes
        self.lane = lax.broadcasted_iota(jnp.int32, (sweep.lanes, items), 0)
        self.cell_type: Any = jnp.int16 if sweep.fits_int16 else jnp.int32
        self.recording = sweep.record_bits > 0
        self.record: Record | None = None

    def from_lower(self, value: Array, edge: int) -> Array:
        return lax.pad(value, jnp.asarray(edge, value.dtype), [(1, -1, 0), (0, 0, 0)])

    def from_higher(self, value: Array, edge: int) -> Array:
        return lax.pad(value, jnp.asarray(edge, value.dtype), [(-1, 1, 0), (0, 0, 0)])

    def maximum(self, value: Array) -> Array:
        return value.max(axis=0)

    def stream(self, source: Callable[[Array], Tree], stride: int, width: int) -> Stream:
        """Tabulate the source as [phase, place, item], so that the lanes' values are one slice of it."""
        last = self.sweep.most_steps + width - 2
        phases = abs(stride)
        sign = 1 if stride > 0 else -1
        origin = 0 if stride > 0 else last
        places = last // phases + self.lanes
        index = origin + sign * (iota(phases)[:, None, None] + phases * iota(places)[:, None])
        tables = jax.tree.map(lambda x: jnp.broadcast_to(x, (phases, places, self.items)), source(index))

        def values(offset: Array) -> Tree:
            at = sign * (offset - origin)
            corner = lax.rem(at, jnp.int32(phases)), lax.div(at, jnp.int32(phases)), jnp.int32(0)
            shape = 1, self.lanes, self.items
            return jax.tree.map(
                lambda table: lax.dynamic_slice(table, corner, shape, allow_negative_indices=False)[0], tables
            )

        return Stream((), lambda step, state: ([values(step + k) for k in range(width)], state))

    def loop(self, steps: Array, body: Callable[[Array, Tree], tuple[Tree, Array]], state: Tree) -> Tree:
        if not self.recording:
            return lax.fori_loop(jnp.int32(0), steps, lambda step, state: body(step, state)[0], state)
        state, words = lax.scan(lambda state, step: body(step, state), state, iota(self.sweep.most_steps))
        self.record = Record.with_items_last(words)
        return state


@dataclass(frozen=True)
class XlaBackend:
    """Runs kernels as array operations, with `vmap`."""

    sizes: Sizes
    # Machines advance in chunks of this many items by this many steps. Then the finished ones drop out.
    machines: int
    strides: int

    steps_are_dear = True
    for_each = staticmethod(for_each)
    map_marked = map_marked

    def map(self, kernel: Callable, shared: Tree, items: Tree, count: Array) -> Tree:
        return jax.vmap(partial(kernel, XlaOps(), shared))(items)

    def iterate(self, machine: Machine, shared: Tree, items: Tree, count: Array) -> Tree:
        def step(item: Tree, state: Tree) -> Tree:
            running = machine.running(state)
            return jax.tree.map(
                partial(jnp.where, running), machine.step(XlaOps(), shared, item, state), state
            )

        def advance(chunk: Chunk, states: Tree) -> Tree:
            item, state = chunk.gather((items, states))
            state = lax.fori_loop(0, self.strides, lambda _, state: jax.vmap(step)(item, state), state)
            return chunk.scatter(states, state)

        def running(states: Tree) -> Array:
            flags = machine.running(states)
            return flags & (iota(flags.size) < count)

        return lax.while_loop(
            lambda states: running(states).any(),
            lambda states: for_each(running(states), self.machines, advance, states),
            self.map(machine.start, shared, items, count),
        )

    def sweep(
        self, kernel: Callable, sweep: Sweep, shared: Tree, items: Tree, count: Array
    ) -> tuple[tuple[Array, Array], Record | None]:
        ops = XlaLanes(sweep, jax.tree.leaves(items)[0].size)
        return kernel(ops, shared, items), ops.record
