"""Kernels and machines on the CPU: loops over vectors of items around their own instructions."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Machine, Table, Tree
from jaxalign.backends.llvm.code import INT32, Buffer, Code, Value, Variable
from jaxalign.backends.llvm.lowering import LlvmOps, inline, written
from jaxalign.backends.llvm.routine import Routine

# The items of a vector. LLVM uses several registers for one where the CPU's are under 512 bits.
VECTOR = 16
# So many machines take turns. That is enough for a row to come from memory between two steps of one.
PLACES = 128


class _Prefetching(LlvmOps):
    """Asks for the rows of the index that a function would load, in place of loading them.

    It asks only for those of the first table, since other rows are chosen by what those hold.
    """

    def __init__(self) -> None:
        self.requests: list[Array] = []
        self._first_table: Table | None = None

    def load_row(self, table: Table | Array, row: Array, width: int) -> list[Array]:
        assert isinstance(table, Table)
        if self._first_table is None or self._first_table is table:
            self._first_table = table
            self.requests += written(_prefetch, INT32, 1, table.words, row * width)
        return [jnp.zeros((), table.words.dtype)] * width


def _prefetch(code: Code, table: Buffer, index: Value) -> list[Value]:
    code.prefetch(table, index)
    return [code.constant(0)]


def _look_ahead(code: Code, function: Callable, *arguments: Tree) -> None:
    def requests(*arguments: Tree) -> list[Array]:
        function(ops := _Prefetching(), *arguments)
        return ops.requests

    inline(code, requests, *arguments)


class _Launch:
    """A routine that is given a kernel's arguments."""

    def __init__(self, shared: Tree, items: Tree, count: Array) -> None:
        self.code = Routine()
        self.shared, self.items, self.count = self.code.inputs((shared, items, count))
        self.size = jax.tree.leaves(items)[0].size
        self.width = math.gcd(self.size, VECTOR)

    def load(self, tables: Tree, index: Value, width: int = 1) -> Tree:
        return jax.tree.map(lambda table: self.code.load(table, index, width), tables)

    def store(self, tables: Tree, index: Value, values: Tree, width: int = 1) -> None:
        for table, value in zip(jax.tree.leaves(tables), jax.tree.leaves(values), strict=True):
            self.code.store(table, index, self.code.spread(value, width))

    def map(self, kernel: Callable, looks_ahead: bool) -> Tree:
        """Writes a loop that runs the kernel on every item, and returns the outputs that it fills."""
        code, width = self.code, self.width
        with code.count(0, self.count, width) as first:
            if looks_ahead:
                later = code.intrinsic("smin", first + PLACES // 2, code.constant(self.size - width))
                _look_ahead(code, kernel, self.shared, self.load(self.items, later, width))
            results = inline(
                code, partial(kernel, LlvmOps()), self.shared, self.load(self.items, first, width)
            )
            outputs = jax.tree.map(lambda result: code.output(result.dtype, self.size), results)
            self.store(outputs, first, results, width)
        return outputs


def run_kernel(kernel: Callable, shared: Tree, items: Tree, count: Array) -> Tree:
    """Does the work of `Backend.map`."""
    launch = _Launch(shared, items, count)
    return launch.code.call(launch.map(kernel, looks_ahead=False))


def run_machine(machine: Machine, shared: Tree, items: Tree, count: Array) -> Tree:
    """Does the work of `Backend.iterate`."""
    launch = _Launch(shared, items, count)
    code = launch.code
    states = launch.map(machine.start, looks_ahead=True)
    queue = code.output(INT32, launch.size + 1)
    queued = Variable(code, code.constant(0))
    with code.count(0, launch.count) as number:
        code.store(queue, queued.get(), number)
        running = inline(code, machine.running, launch.load(states, number))
        queued.set(queued.get() + code.convert(running, INT32))
    with code.when(queued.get() > 0):
        _run_queue(launch, machine, states, queue, queued.get())
    return code.call(states)


def _run_queue(launch: _Launch, machine: Machine, states: Tree, queue: Buffer, queued: Value) -> None:
    """Steps the machines in all places in turn. When one stops, the next in the queue takes its place.

    When the queue is empty, a place repeats the first machine's work, which no one waits for.
    """
    code = launch.code
    held = jax.tree.map(lambda table: code.on_stack(table.dtype, PLACES), (launch.items, states))
    own_states = held[1]
    tickets = code.on_stack(INT32, PLACES)  # each machine's place in the queue
    next_ticket, unfinished = Variable(code, code.constant(0)), Variable(code, queued)

    spare = launch.load((launch.items, states), code.load(queue, 0))

    def fill(place: Value) -> None:
        ticket = next_ticket.get()
        next_ticket.set(ticket + 1)
        code.store(tickets, place, ticket)
        with code.when(ticket < queued):
            launch.store(held, place, launch.load((launch.items, states), code.load(queue, ticket)))
        with code.when(ticket > queued - 1):
            launch.store(held, place, spare)

    def retire(place: Value) -> None:
        ticket = code.load(tickets, place)
        with code.when(ticket < queued):
            launch.store(states, code.load(queue, ticket), launch.load(own_states, place))
            unfinished.set(unfinished.get() - 1)

    def step(shared: Tree, item: Tree, state: Tree) -> tuple[Tree, Array]:
        state = machine.step(LlvmOps(), shared, item, state)
        return state, ~machine.running(state)

    with code.count(0, PLACES) as place:
        fill(place)
    with code.forever() as end:
        code.leave_unless(unfinished.get() > 0, end)
        with code.count(0, PLACES, VECTOR) as first:
            state, stopped = inline(code, step, launch.shared, *launch.load(held, first, VECTOR))
            launch.store(own_states, first, state, VECTOR)
            with code.each_set(stopped) as place:
                retire(first + place)
                fill(first + place)
            _look_ahead(code, machine.step, launch.shared, *launch.load(held, first, VECTOR))
