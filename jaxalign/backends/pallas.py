"""Kernels as Pallas (Mosaic GPU) programs: a CUDA thread for each item, or a few lanes of a warp."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends import mosaic
from jaxalign.backends.base import Machine, Record, Sizes, Stream, Sweep, Table, Tree
from jaxalign.backends.work import find_unit, for_each
from jaxalign.backends.xla import XlaOps


class CudaOps:
    load = load_in_line = staticmethod(mosaic.load)
    load_row = staticmethod(mosaic.load_row)
    popcount = staticmethod(mosaic.popcount)
    load_run = XlaOps.load_run
    expect = XlaOps.expect


class CudaLanes(CudaOps):
    """Neighbouring threads of a warp, which exchange values by shuffles."""

    cell_type: Any = jnp.int32

    def __init__(self, sweep: Sweep, thread: Array, record: Any) -> None:
        self.sweep = sweep
        self.record = record
        self.lanes = sweep.lanes
        self.lane = thread & (sweep.lanes - 1)
        self.item = thread >> (sweep.lanes.bit_length() - 1)
        self.recording = sweep.record_bits > 0
        self.in_warp = thread & (mosaic.WARP - 1)

    def from_lower(self, value: Array, edge: int) -> Array:
        return jnp.where(self.lane == 0, edge, mosaic.shuffle(value, self.in_warp - 1))

    def from_higher(self, value: Array, edge: int) -> Array:
        return jnp.where(self.lane == self.lanes - 1, edge, mosaic.shuffle(value, self.in_warp + 1))

    def maximum(self, value: Array) -> Array:
        for bit in range(self.lanes.bit_length() - 1):
            value = jnp.maximum(value, mosaic.shuffle(value, self.in_warp ^ (1 << bit)))
        return value

    def stream(self, source: Callable[[Array], Tree], stride: int, width: int) -> Stream:
        """The window stays in registers, and takes in one value a step."""

        def at(step: Array, held: list[Tree]) -> tuple[list[Tree], list[Tree]]:
            window = [*held, source(step + stride * self.lane + (width - 1))]
            return window, window[1:]

        return Stream([source(stride * self.lane + k) for k in range(width - 1)], at)

    def loop(self, steps: Array, body: Callable[[Array, Tree], tuple[Tree, Array]], state: Tree) -> Tree:
        def advance(step: Array, state: Tree) -> Tree:
            state, word = body(step, state)
            if self.recording:
                mosaic.store(
                    self.record, (self.item * self.sweep.most_steps + step) * self.lanes + self.lane, word
                )
            return state

        return lax.fori_loop(jnp.int32(0), steps, advance, state)


def _run(
    body: Callable,
    shared: Tree,
    items: Tree,
    count: Array,
    lanes: int,
    outputs: Sequence[jax.ShapeDtypeStruct],
) -> list[Array]:
    """Launch `body(thread, shared, item, outputs)`. Each scalar of `shared` travels as an array of one."""
    # A kernel reads only what its item needs, so it has no use for a table's real length.
    leaves, shared_tree = jax.tree.flatten(shared, is_leaf=lambda node: isinstance(node, Table))
    leaves = [leaf.words if isinstance(leaf, Table) else leaf for leaf in leaves]
    columns, item_tree = jax.tree.flatten(items)

    def thread_body(thread: Array, inputs: Sequence, outputs: Sequence) -> None:
        own = [
            ref if leaf.ndim else mosaic.load(ref, jnp.int32(0))
            for leaf, ref in zip(leaves, inputs, strict=False)
        ]
        item = [mosaic.load(ref, thread >> (lanes.bit_length() - 1)) for ref in inputs[len(leaves) :]]
        body(thread, jax.tree.unflatten(shared_tree, own), jax.tree.unflatten(item_tree, item), outputs)

    inputs = [*map(jnp.ravel, leaves), *columns]
    return mosaic.launch(thread_body, columns[0].size * lanes, count * lanes, inputs, outputs)


def _whole_blocks(threads: int) -> int:
    return threads + -threads % mosaic.THREADS


def _find_units(ends: Array, first: Array, size: int) -> tuple[Array, Array]:
    """Does what `work.find_units` does, for which XLA takes about eight launches."""

    def body(thread: Array, inputs: Sequence, outputs: Sequence) -> None:
        unit = mosaic.load(inputs[1], jnp.int32(0)) + thread
        for ref, value in zip(
            outputs, find_unit(partial(mosaic.load, inputs[0]), ends.size, unit), strict=True
        ):
            mosaic.store(ref, thread, value)

    threads = _whole_blocks(size)
    outputs = [jax.ShapeDtypeStruct((threads,), jnp.int32)] * 2
    owner, rank = mosaic.launch(body, threads, jnp.int32(threads), [ends, first.ravel()], outputs)
    return owner[:size], rank[:size]


@dataclass(frozen=True)
class PallasBackend:
    """Runs each kernel as one CUDA launch."""

    sizes: Sizes

    steps_are_dear = False
    for_each = staticmethod(partial(for_each, find=_find_units))

    def map(self, kernel: Callable, shared: Tree, items: Tree, count: Array) -> Tree:
        def body(thread: Array, shared: Tree, item: Tree, outputs: Sequence) -> None:
            for ref, value in zip(outputs, jax.tree.leaves(kernel(CudaOps(), shared, item)), strict=True):
                mosaic.store(ref, thread, value)

        size = jax.tree.leaves(items)[0].size
        items = jax.tree.map(lambda column: jnp.pad(column, (0, _whole_blocks(size) - size), "edge"), items)
        results = jax.eval_shape(jax.vmap(partial(kernel, XlaOps()), (None, 0)), shared, items)
        shapes, tree = jax.tree.flatten(results)
        outputs = [jax.ShapeDtypeStruct(shape.shape, shape.dtype) for shape in shapes]
        return jax.tree.unflatten(
            tree, [column[:size] for column in _run(body, shared, items, count, 1, outputs)]
        )

    def map_marked(
        self, kernel: Callable, shared: Tree, items: Tree, count: Array, marked: Array, otherwise: Tree
    ) -> Tree:
        """Running the kernel on every item costs less than the launches that would gather the marked."""
        return jax.tree.map(partial(jnp.where, marked), self.map(kernel, shared, items, count), otherwise)

    def iterate(self, machine: Machine, shared: Tree, items: Tree, count: Array) -> Tree:
        def run_to_end(ops: Any, shared: Tree, item: Tree) -> Tree:
            step = partial(machine.step, ops, shared, item)
            return lax.while_loop(machine.running, step, machine.start(ops, shared, item))

        return self.map(run_to_end, shared, items, count)

    def sweep(
        self, kernel: Callable, sweep: Sweep, shared: Tree, items: Tree, count: Array
    ) -> tuple[tuple[Array, Array], Record | None]:
        def body(thread: Array, shared: Tree, item: Tree, outputs: Sequence) -> None:
            ops = CudaLanes(sweep, thread, outputs[-1])
            for ref, value in zip(outputs, kernel(ops, shared, item), strict=False):
                mosaic.store(ref, ops.item, value)

        size = jax.tree.leaves(items)[0].size
        outputs = [jax.ShapeDtypeStruct((size,), jnp.int32)] * 2
        if sweep.record_bits:
            word = jnp.uint8 if sweep.record_bits <= 8 else jnp.int32
            outputs.append(jax.ShapeDtypeStruct((size * sweep.most_steps * sweep.lanes,), word))
        first, second, *record = _run(body, shared, items, count, sweep.lanes, outputs)
        strides = map(jnp.int32, (sweep.lanes, 1, sweep.most_steps * sweep.lanes))
        return (first, second), Record(record[0], *strides) if record else None
