"""Kernels and machines on the CPU: loops over vectors of items around their own instructions."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Machine, Table, Tree
from jaxalign.backends.llvm.code import INT32, Buffer, Code, Value, Variable
from jaxalign.backends.llvm.lowering import DivergenceError, LlvmOps, inline, written
from jaxalign.backends.llvm.routine import Routine

# The items of a vector. LLVM uses several registers for one where the CPU's are under 512 bits.
VECTOR = 16
# So many machines take turns. That is enough for a row to come from memory between two steps of one.
PLACES = 128
# A vector is refilled, and then looks ahead, so many turns after its step. Then neither waits for the last.
LAGS = 1, 3


class _Prefetching(LlvmOps):
    """Collects what a function expects to load. Nothing else of the function is kept."""

    def __init__(self) -> None:
        self.requests: list[Array] = []

    def expect(self, table: Table, index: Array) -> None:
        self.requests += written(_prefetch, INT32, 1, table.words, index)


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

    def __init__(self, shared: Tree, items: Tree, count: Array, width: int = VECTOR) -> None:
        self.code = Routine()
        self.shared, self.items, self.count = self.code.inputs((shared, items, count))
        self.size = jax.tree.leaves(items)[0].size
        self.width = math.gcd(self.size, width)

    def load(self, tables: Tree, index: Value, width: int = 1) -> Tree:
        return jax.tree.map(lambda table: self.code.load(table, index, width), tables)

    def store(self, tables: Tree, index: Value, values: Tree, width: int = 1) -> None:
        for table, value in zip(jax.tree.leaves(tables), jax.tree.leaves(values), strict=True):
            self.code.store(table, index, self.code.spread(value, width))

    def map(self, kernel: Callable) -> Tree:
        """Writes a loop that runs the kernel on every item, and returns the outputs that it fills."""
        code, width = self.code, self.width
        with code.count(0, self.count, width) as first:
            later = code.intrinsic("smin", first + PLACES // 2, code.constant(self.size - width))
            _look_ahead(code, kernel, self.shared, self.load(self.items, later, width))
            results = inline(
                code, partial(kernel, LlvmOps()), self.shared, self.load(self.items, first, width)
            )
            outputs = jax.tree.map(lambda result: code.output(result.dtype, self.size), results)
            self.store(outputs, first, results, width)
        return outputs


def run_kernel(kernel: Callable, shared: Tree, items: Tree, count: Array) -> Tree:
    """Does the work of `Backend.map`. Items go one by one if each has loops of its own length."""
    try:
        launch = _Launch(shared, items, count)
        return launch.code.call(launch.map(kernel))
    except DivergenceError:
        launch = _Launch(shared, items, count, width=1)
        return launch.code.call(launch.map(kernel))


def run_machine(machine: Machine, shared: Tree, items: Tree, count: Array) -> Tree:
    """Does the work of `Backend.iterate`."""
    launch = _Launch(shared, items, count)
    code = launch.code
    states = launch.map(machine.start)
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

    When the queue is empty, a place repeats the first machine's first step, which no one waits for.
    A vector of such places is passed over.
    """
    code = launch.code
    held = jax.tree.map(lambda table: code.on_stack(table.dtype, PLACES), (launch.items, states))
    own_states = held[1]
    tickets = code.on_stack(INT32, PLACES)  # each machine's place in the queue
    stopped = code.on_stack(INT32, PLACES)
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

    def step(shared: Tree, item: Tree, state: Tree, is_wanted: Array) -> tuple[Tree, Array]:
        stepped = machine.step(LlvmOps(), shared, item, state)
        stops = is_wanted & ~machine.running(stepped)
        return jax.tree.map(partial(jnp.where, is_wanted), stepped, state), stops.astype(INT32)

    with code.count(0, PLACES) as place:
        fill(place)
        code.store(stopped, place, code.constant(0))
    with code.forever() as end:
        code.leave_unless(unfinished.get() > 0, end)
        with code.count(0, PLACES, VECTOR) as first:
            code.store(stopped, first, code.spread(code.constant(0), VECTOR))
            is_wanted = code.load(tickets, first, VECTOR) < queued
            with code.when(code.as_bits(is_wanted) > 0):
                state, stops = inline(code, step, launch.shared, *launch.load(held, first, VECTOR), is_wanted)
                launch.store((own_states, stopped), first, (state, stops), VECTOR)
            earlier, earliest = ((first - lag * VECTOR) & (PLACES - 1) for lag in LAGS)
            _look_ahead(code, machine.step, launch.shared, *launch.load(held, earliest, VECTOR))
            with code.each_set(code.load(stopped, earlier, VECTOR) > 0) as place:
                retire(earlier + place)
                fill(earlier + place)
