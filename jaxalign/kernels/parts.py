"""An index of several parts, which the stages search as if it were one.

Such a `DeviceIndex` has a `Parted` in place of each table and number that a part has its own of. Its `starts`
are int64, and so is every position in the stages. Kernels keep to 32 bits, in one of two ways:

- A search of the FM-index steps through all parts at once, and goes by the sum of their rows (fm.py).
- Any other item lies in one part. `PartedBackend` has it read that part's tables.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Backend, LaneKernel, Machine, Ops, Sweep, Table, Tree
from jaxalign.backends.work import take
from jaxalign.index.layout import PART_LEAD
from jaxalign.kernels.tables import DeviceIndex, signed, unsigned


class Parted(NamedTuple):
    """A table for each part."""

    each: tuple


class PartedScalar(Parted):
    """A number for each part."""


class ShiftedTable(NamedTuple):
    """The low 32 bits of positions in the text, which a kernel reads as counted from its part's offset."""

    table: Table
    offset: Any  # a PartedScalar, likewise of low bits


class SeenSequences(NamedTuple):
    """The fields of `DeviceIndex` that give the sequences which reach into each stretch of the text."""

    starts: ShiftedTable
    first_sequence: PartedScalar
    sequences: PartedScalar


class PartedText(NamedTuple):
    """Stretches of the text, each of which holds a part's sequences and the padding's length around them."""

    tables: Parted
    offsets: Array  # int64 [parts]: where each stretch begins in the text
    sequences: SeenSequences


def has_parts(index: DeviceIndex) -> bool:
    return isinstance(index.blocks, Parted)


def _replaced(tree: Tree, kind: type, replace: Callable) -> Tree:
    def is_kind(node: Any) -> bool:
        return isinstance(node, kind)

    return jax.tree.map(lambda node: replace(node) if is_kind(node) else node, tree, is_leaf=is_kind)


def each_part(index: DeviceIndex) -> list[DeviceIndex]:
    """Returns the FM-index of each part."""
    blocks: Any = index.blocks
    return [_replaced(index, Parted, lambda node, n=n: node.each[n]) for n in range(len(blocks.each))]


def of_part(values: Any, part: Array) -> Array:
    """Returns the value whose number is `part`, of one for each part."""
    chosen = values[0]
    for number in range(1, len(values)):
        chosen = jnp.where(part == number, values[number], chosen)
    return chosen


def _in_part(text: PartedText, position: Array) -> tuple[Array, Array]:
    """Returns a stretch that holds all that an alignment at each position can reach, and the place in it."""
    part = jnp.zeros(position.shape, jnp.int32)
    for number in range(1, len(text.offsets)):
        part += signed(position >= text.offsets[number] + PART_LEAD)
    return part, unsigned(jnp.maximum(position - take(text.offsets, part), 0))


def text_near(text: Table | PartedText, position: Array) -> tuple[Callable[[Array], Array], Array]:
    """Returns a function that takes words of the text, and each position as a uint32 among those words."""
    if not isinstance(text, PartedText):
        return lambda word: take(text, word), position
    part, place = _in_part(text, position)
    return lambda word: of_part([take(*own) for own in _places(text.tables, part, word)], part), place


def _places(tables: Parted, part: Array, index: Array) -> list[tuple[Table, Array]]:
    """Where to read each part's table: at `index` in the wanted one, and in the cache for the others."""
    return [(table, jnp.where(part == number, index, 0)) for number, table in enumerate(tables.each)]


class _OwnPartOps:
    """The `Ops` of an item in one part. No back end can choose a table at run time, so all are read."""

    def __init__(self, ops: Ops, part: Array) -> None:
        self._ops = ops
        self._part = part

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ops, name)

    def _own(self, load: Callable, table: Any, index: Array, *more: int) -> Tree:
        if isinstance(table, ShiftedTable):
            return jax.tree.map(lambda position: position - table.offset, load(table.table, index, *more))
        if not isinstance(table, Parted):
            return load(table, index, *more)
        loaded = [load(*own, *more) for own in _places(table, self._part, index)]
        return jax.tree.map(lambda *values: of_part(values, self._part), *loaded)

    def load(self, table: Any, index: Array) -> Array:
        return self._own(self._ops.load, table, index)

    def load_run(self, table: Any, first: Array, count: int) -> list[Array]:
        return self._own(self._ops.load_run, table, first, count)

    def load_row(self, table: Any, row: Array, width: int) -> list[Array]:
        return self._own(self._ops.load_row, table, row, width)

    def expect(self, table: Any, index: Array) -> None:
        self._own(self._ops.expect, table, index)


def _in_own_part(kernel: Callable) -> Callable:
    """Returns the kernel for items that each come after the number of their part."""

    def run(ops: Ops, shared: Tree, numbered: tuple[Array, Tree], *state: Tree) -> Tree:
        part, item = numbered
        shared = _replaced(shared, PartedScalar, lambda node: of_part(node.each, part))
        return kernel(_OwnPartOps(ops, part), shared, item, *state)

    return run


def _with_own_parts(kernel: Any) -> Any:
    """Does the same for a kernel of any kind."""
    if isinstance(kernel, Machine):
        return Machine(_in_own_part(kernel.start), kernel.running, _in_own_part(kernel.step))
    return LaneKernel(_in_own_part(kernel.lane)) if isinstance(kernel, LaneKernel) else _in_own_part(kernel)


def _is_position(column: Array) -> bool:
    return column.dtype == jnp.int64


def _around_position(index: DeviceIndex) -> DeviceIndex:
    """What a kernel whose item has a position reads of the index: the stretch around that."""
    text: Any = index.text
    nothing: Any = dict.fromkeys(DeviceIndex._fields)
    return DeviceIndex(**nothing | {"alt": index.alt, "text": text} | text.sequences._asdict())


def _without_positions(index: DeviceIndex) -> DeviceIndex:
    nothing: Any = None
    return index._replace(starts=nothing, text=nothing)


@dataclass(frozen=True)
class PartedBackend:
    """A back end for an index of several parts. It keeps all that has 64 bits away from the kernels.

    An item may have one int64, which is a position. Its kernel is then run in the stretch around that, where
    positions are uint32. Other items are run in the parts that `part` gives, or else see every part.
    """

    backend: Backend
    part: Array | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)

    def _narrowed(self, kernel: Any, shared: Tree, items: Tree) -> tuple[Any, Tree, Tree]:
        part = self.part
        if positions := list(filter(_is_position, jax.tree.leaves(items))):
            (position,) = positions
            nodes = jax.tree.leaves(shared, is_leaf=lambda node: isinstance(node, PartedText))
            part, place = _in_part(next(node for node in nodes if isinstance(node, PartedText)), position)
            items = jax.tree.map(lambda column: place if _is_position(column) else column, items)
            shared = _replaced(
                _replaced(shared, DeviceIndex, _around_position), PartedText, lambda text: text.tables
            )
        else:
            shared = _replaced(shared, DeviceIndex, _without_positions)
        assert not any(map(_is_position, jax.tree.leaves(shared))), "an item lacks the position of its text"
        return (kernel, shared, items) if part is None else (_with_own_parts(kernel), shared, (part, items))

    def map(self, kernel: Callable, shared: Tree, items: Tree, count: Array) -> Tree:
        return self.backend.map(*self._narrowed(kernel, shared, items), count)

    def map_marked(self, kernel: Callable, shared: Tree, items: Tree, count: Array, *marks: Tree) -> Tree:
        return self.backend.map_marked(*self._narrowed(kernel, shared, items), count, *marks)

    def iterate(self, machine: Machine, shared: Tree, items: Tree, count: Array) -> Tree:
        return self.backend.iterate(*self._narrowed(machine, shared, items), count)

    def sweep(self, kernel: LaneKernel, sweep: Sweep, shared: Tree, items: Tree, count: Array) -> Tree:
        kernel, shared, items = self._narrowed(kernel, shared, items)
        return self.backend.sweep(kernel, sweep, shared, items, count)
