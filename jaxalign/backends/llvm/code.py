"""Writing a function in LLVM's assembly language: values, memory and control flow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from jaxalign.backends.base import Tree

BOOL, INT32 = np.dtype(bool), np.dtype(np.int32)


def bits_of(dtype: np.dtype) -> int:
    return 1 if dtype == BOOL else 8 * dtype.itemsize


def type_name(dtype: np.dtype, width: int) -> str:
    return f"i{bits_of(dtype)}" if width == 1 else f"<{width} x i{bits_of(dtype)}>"


@dataclass(frozen=True)
class Value:
    """An integer in a register, or a vector of `width` of them, one for each of as many items."""

    code: "Code" = field(repr=False)
    name: str
    dtype: np.dtype
    width: int = 1

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.width)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __add__(self, other: "Value | int") -> "Value":
        return self.code.binary("add", self, other)

    def __sub__(self, other: "Value | int") -> "Value":
        return self.code.binary("sub", self, other)

    def __mul__(self, other: "Value | int") -> "Value":
        return self.code.binary("mul", self, other)

    def __and__(self, other: "Value | int") -> "Value":
        return self.code.binary("and", self, other)

    def __lt__(self, other: "Value | int") -> "Value":
        return self.code.compare("lt", self, other)

    def __gt__(self, other: "Value | int") -> "Value":
        return self.code.compare("gt", self, other)


@dataclass(frozen=True)
class Buffer:
    """The address of a flat array."""

    name: str
    dtype: np.dtype


class Variable:
    """A tree of values that may be set again. LLVM keeps them in registers."""

    def __init__(self, code: "Code", initial: Tree) -> None:
        self._code = code
        self._initial = initial
        self._places = jax.tree.map(lambda value: code.on_stack(value.dtype, value.width), initial)
        self.set(initial)

    def get(self) -> Tree:
        return jax.tree.map(
            lambda place, like: self._code.load(place, 0, like.width), self._places, self._initial
        )

    def set(self, values: Tree) -> None:
        def put(place: Buffer, like: Value, value: Value) -> None:
            self._code.store(place, 0, self._code.spread(value, like.width))

        jax.tree.map(put, self._places, self._initial, values)


class Code:
    """The body of one function, to which each method adds instructions."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._stack: list[str] = []
        self._declarations: dict[str, None] = {}
        self._names = 0

    def module(self, header: str) -> str:
        """The text of a module in which this is the body of the function with that header."""
        body = "\n".join([*self._stack, *self.lines, "ret void"])
        return "\n".join([*self._declarations, f"{header} {{\n{body}\n}}", "!0 = !{}"])

    def _name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def _assign(self, instruction: str) -> str:
        name = self._name()
        self.lines.append(f"{name} = {instruction}")
        return name

    # Values. Where a scalar meets a vector, it stands for each of the vector's items.

    def constant(self, number: Any, dtype: np.dtype = INT32) -> Value:
        return Value(self, str(int(number)), dtype)

    def counting(self, width: int) -> Value:
        """The vector 0, 1, 2 and so on."""
        name = f"<{', '.join(f'i32 {number}' for number in range(width))}>"
        return Value(self, name if width > 1 else "0", INT32, width)

    def spread(self, value: Value, width: int) -> Value:
        if value.width == width:
            return value
        vector = type_name(value.dtype, width)
        first = self._assign(f"insertelement {vector} poison, {value}, i32 0")
        name = self._assign(
            f"shufflevector {vector} {first}, {vector} poison, <{width} x i32> zeroinitializer"
        )
        return Value(self, name, value.dtype, width)

    def shuffle(self, first: Value, second: Value, places: Sequence[int]) -> Value:
        """The items at these places of the two vectors laid end to end."""
        mask = ", ".join(f"i32 {place}" for place in places)
        name = self._assign(f"shufflevector {first}, {second}, <{len(places)} x i32> <{mask}>")
        return Value(self, name, first.dtype, len(places))

    def as_bits(self, flags: Value) -> Value:
        """An int32 with a bit for each item."""
        narrow = self._assign(f"bitcast {flags} to i{flags.width}")
        return Value(self, self._assign(f"zext i{flags.width} {narrow} to i32"), INT32)

    @contextmanager
    def each_set(self, flags: Value) -> Iterator[Value]:
        """Runs the block for the place of each of a vector's flags that is set, which it yields."""
        left = Variable(self, self.as_bits(flags))
        with self.forever() as end:
            bits = left.get()
            self.leave_unless(self.compare("ne", bits, 0), end)
            left.set(bits & (bits - 1))
            yield Value(self, self._call("i32", "cttz.i32", bits, "i1 true"), INT32)

    def _alike(self, *operands: Value | int) -> list[Value]:
        dtype = next(operand.dtype for operand in operands[::-1] if isinstance(operand, Value))
        values = [x if isinstance(x, Value) else self.constant(x, dtype) for x in operands]
        return [self.spread(value, max(value.width for value in values)) for value in values]

    def binary(self, instruction: str, left: Value | int, right: Value | int) -> Value:
        left, right = self._alike(left, right)
        return Value(self, self._assign(f"{instruction} {left}, {right.name}"), left.dtype, left.width)

    def compare(self, relation: str, left: Value | int, right: Value | int) -> Value:
        left, right = self._alike(left, right)
        sign = "" if relation in ("eq", "ne") else "s" if left.dtype.kind == "i" else "u"
        return Value(self, self._assign(f"icmp {sign}{relation} {left}, {right.name}"), BOOL, left.width)

    def select(self, condition: Value, chosen: Value | int, other: Value | int) -> Value:
        condition, chosen, other = self._alike(condition, chosen, other)
        # Conditions depend on the reads, so a branch would often be mispredicted.
        name = self._assign(f"select {condition}, {chosen}, {other}, !unpredictable !0")
        return Value(self, name, chosen.dtype, chosen.width)

    def convert(self, value: Value, dtype: np.dtype) -> Value:
        if dtype == BOOL:
            return self.compare("ne", value, 0)
        name = value.name
        if growth := bits_of(dtype) - bits_of(value.dtype):
            how = "trunc" if growth < 0 else "sext" if value.dtype.kind == "i" else "zext"
            name = self._assign(f"{how} {value} to {type_name(dtype, value.width)}")
        return Value(self, name, dtype, value.width)

    def intrinsic(self, name: str, *operands: Value) -> Value:
        """Calls one of LLVM's own functions, whose result is like its operands."""
        first, *others = self._alike(*operands)
        result = self._call(first.type, f"{name}.{_suffix(first.dtype, first.width)}", first, *others)
        return Value(self, result, first.dtype, first.width)

    def _call(self, result_type: str, name: str, *arguments: Value | str) -> str:
        types = ", ".join(x.type if isinstance(x, Value) else x.rsplit(" ", 1)[0] for x in arguments)
        self._declarations[f"declare {result_type} @llvm.{name}({types})"] = None
        call = f"call {result_type} @llvm.{name}({', '.join(map(str, arguments))})"
        if result_type != "void":
            return self._assign(call)
        self.lines.append(call)
        return ""

    # Memory. Indexes are int32.

    def on_stack(self, dtype: np.dtype, size: int) -> Buffer:
        name = self._name()
        self._stack.append(f"{name} = alloca [{size} x i{bits_of(dtype)}], align 64")
        return Buffer(name, dtype)

    def _address(self, table: Buffer, index: Value | int) -> str:
        index = index if isinstance(index, Value) else self.constant(index)
        return "ptr " + self._assign(f"getelementptr i{bits_of(table.dtype)}, ptr {table.name}, {index}")

    def from_index(self, table: Buffer, index: Value | int) -> Buffer:
        """The table that begins at this element of another."""
        return Buffer(self._address(table, index).removeprefix("ptr "), table.dtype)

    def load(self, table: Buffer, index: Value | int, width: int = 1) -> Value:
        """The `width` elements from a scalar index on."""
        instruction = f"load {type_name(table.dtype, width)}, {self._address(table, index)}, align 1"
        return Value(self, self._assign(instruction), table.dtype, width)

    def gather(self, table: Buffer, index: Value, count: int = 1) -> list[Value]:
        """The `count` elements from each index on, as a vector for the first, one for the second and so on.

        It loads a few elements for each item, and transposes them. On many CPUs the instruction that
        gathers is several times slower than that.
        """
        if index.width == 1:
            return [self.load(self.from_index(table, k), index) for k in range(count)]
        starts = [self.from_index(table, own) for own in self._apart(index)]
        piece = min(1 << (count.bit_length() - 1), 4)
        columns: dict[int, Value] = {}
        for first in (min(k, count - piece) for k in range(0, count, piece)):
            rows = self.joined([self.load(start, first, piece) for start in starts])
            columns |= {
                first + k: self.shuffle(rows, rows, range(k, rows.width, piece)) for k in range(piece)
            }
        return [columns[k] for k in range(count)]

    def load_in_line(self, table: Buffer, index: Value) -> list[Value]:
        """What `gather` gives for indexes that rise by one, in a single load."""
        first = (
            Value(self, self._assign(f"extractelement {index}, i32 0"), INT32) if index.width > 1 else index
        )
        return [self.load(table, first, index.width)]

    def _apart(self, vector: Value) -> list[Value]:
        """Its items, which come sooner through memory than out of a register. `volatile` insists on that."""
        if vector.width == 1:
            return [vector]
        place = self.on_stack(vector.dtype, vector.width)
        self.store(place, 0, vector)
        loads = (f"load volatile i32, {self._address(place, k)}" for k in range(vector.width))
        return [Value(self, self._assign(load), vector.dtype) for load in loads]

    def joined(self, parts: list[Value]) -> Value:
        """One vector of these scalars, or of these vectors, whose number is then a power of two."""
        if parts[0].width == 1:
            whole = Value(self, "poison", parts[0].dtype, len(parts))
            for k, part in enumerate(parts):
                whole = replace(whole, name=self._assign(f"insertelement {whole}, {part}, i32 {k}"))
            return whole
        while len(parts) > 1:
            places = range(2 * parts[0].width)
            parts = [self.shuffle(*two, places) for two in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    def store(self, table: Buffer, index: Value | int, value: Value) -> None:
        """Writes the value, or a vector's values, from a scalar index on."""
        self.lines.append(f"store {value}, {self._address(table, index)}, align 1")

    def prefetch(self, table: Buffer, index: Value) -> None:
        """Asks for an element's cache line without waiting for it. The index may be out of bounds."""
        for own in self._apart(index):
            self._call("void", "prefetch.p0", self._address(table, own), "i32 0", "i32 3", "i32 1")

    # Control flow. Conditions are scalars.

    def _begin_block(self, label: str) -> None:
        self.lines += [f"br label {label}", f"{label[1:]}:"]

    def leave_unless(self, condition: Value, exit_: str) -> None:
        onward = self._name()
        self.lines += [f"br {condition}, label {onward}, label {exit_}", f"{onward[1:]}:"]

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        end = self._name()
        self.leave_unless(condition, end)
        yield
        self._begin_block(end)

    @contextmanager
    def forever(self) -> Iterator[str]:
        """Repeats the block. It yields the exit for `leave_unless`."""
        top, end = self._name(), self._name()
        self._begin_block(top)
        yield end
        self.lines += [f"br label {top}", f"{end[1:]}:"]

    @contextmanager
    def count(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """Runs the block for each number of range(start, stop, step), which it yields."""
        counter = Variable(self, start if isinstance(start, Value) else self.constant(start))
        with self.forever() as end:
            number = counter.get()
            self.leave_unless(number < stop if step > 0 else number > stop, end)
            yield number
            counter.set(self.binary("add nsw", number, step))


def _suffix(dtype: np.dtype, width: int) -> str:
    return f"i{bits_of(dtype)}" if width == 1 else f"v{width}i{bits_of(dtype)}"
