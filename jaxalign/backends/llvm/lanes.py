"""A lane kernel on the CPU. A vector holds several items, and the lanes take turns, from the last down.

So a lane finds in memory the state of the lane before as the last step left it, and the lane after has
just handed over its value. States and streams are arrays of vectors, small enough for the core's cache.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxalign.backends.base import Lane, LaneKernel, Record, Stream, Sweep, Tree
from jaxalign.backends.llvm.code import INT32, Buffer, Code, Value, Variable
from jaxalign.backends.llvm.lowering import LlvmOps, inline, written
from jaxalign.backends.llvm.routine import Routine

VECTOR_BITS = 512


class _Rows:
    """A tree of arrays, each of which has a vector in every row."""

    def __init__(self, code: Routine, like: Tree, rows: int, width: int) -> None:
        self._code = code
        self._width = width
        self._tables = jax.tree.map(lambda value: code.output(value.dtype, rows * width), like)

    def load(self, row: Value) -> Tree:
        return jax.tree.map(partial(self._load, self._code, row=row), self._tables)

    def traced(self, row: Array, later: int) -> Tree:
        """Loads the row that is `later` after this one, from within a traced function."""

        def write(table: Buffer, code: Code, row: Value) -> list[Value]:
            return [self._load(code, code.from_index(table, later * self._width), row)]

        return jax.tree.map(
            lambda table: written(partial(write, table), table.dtype, 1, row)[0], self._tables
        )

    def _load(self, code: Code, table: Buffer, row: Value) -> Value:
        return code.load(table, row * self._width, self._width)

    def store(self, row: Value, values: Tree, unchanged: Tree = None) -> None:
        """Writes the values, but for those that are in `unchanged`."""
        code, skipped = self._code, jax.tree.leaves(unchanged)
        for n, (table, value) in enumerate(zip(*map(jax.tree.leaves, (self._tables, values)), strict=True)):
            if not skipped or value != skipped[n]:
                code.store(table, row * self._width, code.spread(value, self._width))


class _Ops(LlvmOps):
    """What a lane sees during one trace of it."""

    def __init__(self, sweep: Sweep, lane: Array, tabulated: list[_Rows]) -> None:
        self.lane = lane
        self.lanes = sweep.lanes
        self.recording = sweep.record_bits > 0
        self.cell_type: Any = _cell_type(sweep)
        self.streams: list[tuple[Callable[[Array], Tree], int, int]] = []
        self.of_lower: dict[int, Array] = {}  # by the identity of the same value in this lane's state
        self.of_higher: Any = None
        self.handed_down: Any = None
        self._tabulated = tabulated

    def from_lower(self, value: Array, edge: int) -> Array:
        return jnp.where(self.lane == 0, edge, self.of_lower[id(value)])

    def from_higher(self, value: Array, edge: int) -> Array:
        self.handed_down = value
        return jnp.where(self.lane == self.lanes - 1, edge, self.of_higher)

    def stream(self, source: Callable[[Array], Tree], stride: int, width: int) -> Stream:
        number = len(self.streams)
        self.streams.append((source, stride, width))

        def at(step: Array, state: Tree) -> tuple[list[Tree], Tree]:
            row = step + stride * self.lane - _first_place(stride, self.lanes)
            return [self._tabulated[number].traced(row, k) for k in range(width)], state

        return Stream((), at)


def _cell_type(sweep: Sweep) -> np.dtype:
    return np.dtype(np.int16 if sweep.fits_int16 else np.int32)


def _first_place(stride: int, lanes: int) -> int:
    return min(stride * (lanes - 1), 0)


class _Sweeper:
    """Writes the instructions for one vector of items."""

    def __init__(self, code: Routine, kernel: LaneKernel, sweep: Sweep, shared: Tree, item: Tree) -> None:
        self.code = code
        self.kernel = kernel
        self.sweep = sweep
        self.arguments = shared, item
        self.width = jax.tree.leaves(item)[0].width
        self.tabulated: list[_Rows] = []
        self.shapes: list[tuple[int, int]] = []  # the stride and width of each stream

    def inline(self, function: Callable[..., Tree], lane: Value, *arguments: Tree) -> Tree:
        """Writes `function(ops, the kernel's Lane, *arguments)`."""

        def in_lane(lane: Array, own: tuple[Tree, Tree], *arguments: Tree) -> Tree:
            ops = _Ops(self.sweep, lane, self.tabulated)
            own_lane = self.kernel.lane(ops, *own)
            self.shapes = [(stride, width) for _, stride, width in ops.streams]
            return function(ops, own_lane, *arguments)

        return inline(self.code, in_lane, lane, self.arguments, *arguments)

    def start(self) -> _Rows:
        """Returns the lanes' first states. Row 0 is spare, as the state of the lane before the first."""
        with self.code.count(0, self.sweep.lanes) as lane:
            state = self.inline(lambda _, own: own.first_state(), lane)
            states = _Rows(self.code, state, self.sweep.lanes + 1, self.width)
            states.store(lane + 1, state)
        return states

    def tabulate(self, number: int, steps: Value) -> None:
        """Works out a stream's value at every place that a lane will come to."""
        code, lanes = self.code, self.sweep.lanes
        stride, width = self.shapes[number]
        further = abs(stride) * (lanes - 1) + width - 1
        with code.count(0, steps + further) as row:
            place = row + _first_place(stride, lanes)
            values = self.inline(lambda ops, _, place: ops.streams[number][0](place), code.constant(0), place)
            self.tabulated.append(_Rows(code, values, self.sweep.most_steps + further, self.width))
            self.tabulated[number].store(row, values)

    def step(self, step: Value, states: _Rows, record: Callable[[Value, Value], None]) -> None:
        def advance(ops: _Ops, own: Lane, step: Array, state: Tree, lower: Tree, higher: Array) -> Tree:
            ops.of_lower = dict(zip(map(id, jax.tree.leaves(state)), jax.tree.leaves(lower), strict=True))
            ops.of_higher = higher
            return *own.step(step, state), ops.handed_down

        code = self.code
        handed = Variable(code, code.spread(code.constant(0, _cell_type(self.sweep)), self.width))
        with code.count(self.sweep.lanes - 1, -1, -1) as lane:
            state = states.load(lane + 1)
            following, word, value = self.inline(advance, lane, step, state, states.load(lane), handed.get())
            states.store(lane + 1, following, unchanged=state)
            handed.set(value)
            record(lane, word)

    def finish(self, states: _Rows) -> tuple[Value, Value]:
        def greater(_: _Ops, own: Lane, state: Tree, key: Array, value: Array) -> tuple[Array, Array]:
            own_key, own_value = own.result(state)
            tied = jnp.where(own_key == key, jnp.maximum(value, own_value), value)
            return jnp.maximum(key, own_key), jnp.where(own_key > key, own_value, tied)

        code = self.code
        best = Variable(code, [code.spread(code.constant(x), self.width) for x in (np.iinfo(INT32).min, 0)])
        with code.count(0, self.sweep.lanes) as lane:
            best.set(list(self.inline(greater, lane, states.load(lane + 1), *best.get())))
        return best.get()


def run_lanes(
    kernel: LaneKernel, sweep: Sweep, shared: Tree, items: Tree, count: Array
) -> tuple[tuple[Array, Array], Record | None]:
    """Does the work of `Backend.sweep`."""
    size = jax.tree.leaves(items)[0].size
    width = math.gcd(size, VECTOR_BITS // (8 * _cell_type(sweep).itemsize))
    code = Routine()
    own_shared, columns, wanted = code.inputs((shared, items, count))
    results = code.output(INT32, size), code.output(INT32, size)
    record = (
        code.output(_cell_type(sweep), sweep.most_steps, sweep.lanes, size) if sweep.record_bits else None
    )

    with code.count(0, wanted, width) as first:
        item = jax.tree.map(lambda column: code.load(column, first, width), columns)
        sweeper = _Sweeper(code, kernel, sweep, own_shared, item)
        states = sweeper.start()
        steps = sweeper.inline(lambda _, own: own.steps, code.constant(0))
        for number in range(len(sweeper.shapes)):
            sweeper.tabulate(number, steps)
        with code.count(0, steps) as step:

            def note(lane: Value, word: Value) -> None:
                if record:
                    code.store(record, (step * sweep.lanes + lane) * size + first, code.spread(word, width))

            sweeper.step(step, states, note)
        for table, value in zip(results, sweeper.finish(states), strict=True):
            code.store(table, first, value)
    found, words = code.call((results, record))
    return found, Record.with_items_last(words) if record else None
