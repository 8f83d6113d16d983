"""What the stages ask of a back end.

A *kernel* is a function of scalars, `kernel(ops, shared, item)`. In `shared`, a pytree, each `Table` or
1-D array is read through `ops.load`, and 0-D arrays are plain values. `item` is one element of each
array of a pytree. Results are 32-bit integers, so the back ends agree exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

Tree = Any


class Table(NamedTuple):
    """A 1-D array whose real length is a run-time value, so that tables of all lengths share programs.

    The shape of `words` claims more memory than there is. Read it only through `work.take` or `Ops`.
    """

    words: Array
    last: Array  # int32: the place of the last real word

    def __repr__(self) -> str:
        return f"Table({self.words.dtype})"  # showing the words would read past their end


class Ops(Protocol):
    """What a kernel needs beyond scalar `jax.numpy`. Indexes must be in bounds."""

    def load(self, table: Table | Array, index: Array) -> Array:
        """table[index], bytes widened to int32."""

    def load_in_line(self, table: Array, index: Array) -> Array:
        """table[index], of words, where the index rises by one from item to item. Not in a machine's step."""

    def load_run(self, table: Table | Array, first: Array, count: int) -> list[Array]:
        """table[first : first + count], of words."""

    def load_row(self, table: Table | Array, row: Array, width: int) -> list[Array]:
        """table[row * width : (row + 1) * width], for a width that is a power of two."""

    def expect(self, table: Table, index: Array) -> None:
        """Hints, outside any loop, that table[index] will be loaded. A CPU fetches it ahead of time."""

    def popcount(self, word: Array) -> Array:
        """The set bits of a uint32, as int32."""


class Stream(NamedTuple):
    """A window that slides by one place a step. `at(step, state)` gives its values and the next state."""

    state: Tree
    at: Callable[[Array, Tree], tuple[list[Tree], Tree]]


class LaneOps(Ops, Protocol):
    """For a kernel in which several lanes share an item and keep in step."""

    lane: Array
    lanes: int
    recording: bool
    cell_type: Any  # what the lanes should compute in

    def from_lower(self, value: Array, edge: int) -> Array:
        """The same part of the state in the lane before; `edge` in the first lane."""

    def from_higher(self, value: Array, edge: int) -> Array:
        """The value of the lane after; `edge` in the last lane. A step may ask for one."""

    def stream(self, source: Callable[[Array], Tree], stride: int, width: int) -> Stream:
        """At step t: source(t + stride * lane + k), for k in range(width)."""


class LockstepOps(LaneOps, Protocol):
    """For a back end whose lanes all run at once."""

    def maximum(self, value: Array) -> Array:
        """The greatest int32 of all the item's lanes."""

    def loop(self, steps: Array, body: Callable[[Array, Tree], tuple[Tree, Array]], state: Tree) -> Tree:
        """Run `state, word = body(step, state)`. A recording sweep keeps every step's word."""


class Lane(Protocol):
    """One lane's part of an item."""

    steps: Array

    def first_state(self) -> Tree: ...

    def step(self, step: Array, state: Tree) -> tuple[Tree, Array]:
        """Returns the next state, and the word that a recording sweep keeps."""

    def result(self, state: Tree) -> tuple[Array, Array]:
        """Returns an int32 key, and an int32 of 0 or more to go with it."""


@dataclass(frozen=True)
class LaneKernel:
    """A kernel in which several lanes share an item. Its result is the greatest of theirs."""

    lane: Callable[[LaneOps, Tree, Tree], Lane]

    def __call__(self, ops: LockstepOps, shared: Tree, item: Tree) -> tuple[Array, Array]:
        lane = self.lane(ops, shared, item)
        key, value = lane.result(ops.loop(lane.steps, lane.step, lane.first_state()))
        greatest = ops.maximum(key)
        return greatest, ops.maximum(jnp.where(key == greatest, value, 0))


class Machine(NamedTuple):
    """A kernel that takes an uneven number of steps: `start`, then `step` for as long as `running`."""

    start: Callable[[Ops, Tree, Tree], Tree]
    running: Callable[[Tree], Array]
    step: Callable[[Ops, Tree, Tree, Tree], Tree]


class Sweep(NamedTuple):
    """The compile-time shape of a kernel in which several lanes share an item, as in the DP."""

    lanes: int
    most_steps: int
    fits_int16: bool
    record_bits: int = 0  # of the word that each lane records at each step


class Record(NamedTuple):
    """The words that a sweep has recorded. Each back end lays them out as suits it."""

    words: Array  # flat
    per_step: Array  # how far apart they lie
    per_lane: Array
    per_item: Array

    @staticmethod
    def with_items_last(words: Array) -> "Record":
        """From [step, lane, item]."""
        _, lanes, items = words.shape
        return Record(words.ravel(), jnp.int32(lanes * items), jnp.int32(items), jnp.int32(1))

    def load(self, ops: Ops, step: Array, lane: Array, item: Array) -> Array:
        place = step * self.per_step + lane * self.per_lane + item * self.per_item
        return ops.load(self.words, place).astype(jnp.int32)


@dataclass(frozen=True)
class Sizes:
    """How much of each kind of work goes into one chunk, and how many lanes share a DP."""

    seeded_reads: int
    hits: int
    screened_hits: int  # and the marked items of `map_marked`
    bands: int
    scans: int
    windows: int
    tracebacks: int
    band_lanes: int
    window_lanes: int


class Backend(Protocol):
    """A way to run a kernel over arrays of items.

    Items from `count` on are valid but unwanted, so their results may be anything.
    """

    @property
    def sizes(self) -> Sizes: ...

    @property
    def steps_are_dear(self) -> bool:
        """Whether each step of a machine costs several operations on whole arrays."""

    def for_each(self, counts: Array, size: int, body: Callable[[Any, Tree], Tree], carry: Tree) -> Tree:
        """Does what `work.for_each` does, but may take flags in another order."""

    def map(self, kernel: Callable, shared: Tree, items: Tree, count: Array) -> Tree:
        """Runs the kernel once for each item, and returns the results as arrays."""

    def map_marked(
        self, kernel: Callable, shared: Tree, items: Tree, count: Array, marked: Array, otherwise: Tree
    ) -> Tree:
        """`map` for a cheap kernel. Items that are not marked get the scalars `otherwise` for results."""

    def iterate(self, machine: Machine, shared: Tree, items: Tree, count: Array) -> Tree:
        """Runs the machine on each item until it stops, and returns the last states as arrays."""

    def sweep(
        self, kernel: LaneKernel, sweep: Sweep, shared: Tree, items: Tree, count: Array
    ) -> tuple[tuple[Array, Array], Record | None]:
        """Runs a lane kernel. Returns two int32 for each item, and any record."""
