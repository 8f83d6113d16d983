"""Machine instructions that Numba has no name for: unaligned words, 32-byte vectors, bit counts.

They can be called only from compiled loops. `memory` is a contiguous array and `at` counts its bytes.
Accesses are checked only under NUMBA_BOUNDSCHECK=1. LLVM lowers the vectors to whatever the CPU has.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.extending import intrinsic, models, register_model

LANES = 32
BYTE, HALF, WORD, LONG = (ir.IntType(bits) for bits in (8, 16, 32, 64))
VECTOR = ir.VectorType(BYTE, LANES)

# Numba widens unsigned fields to uint64, and makes a float of that plus a signed number.
signed: Any = np.int64


class VectorType(types.Type):
    """LANES bytes in a register."""

    def __init__(self) -> None:
        super().__init__("ByteVector")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, VECTOR)


class Code(NamedTuple):
    """Where an instruction is being written, and the Numba types of its arguments."""

    context: Any
    builder: ir.IRBuilder
    argument_types: tuple

    def pointer(self, memory: ir.Value, at: ir.Value, item: ir.Type, size: int) -> ir.Value:
        array = self.context.make_array(self.argument_types[0])(self.context, self.builder, memory)
        if self.context.enable_boundscheck:
            for byte in at, self.builder.add(at, LONG(size - 1)):
                limit = self.builder.mul(array.nitems, array.itemsize)
                cgutils.do_boundscheck(self.context, self.builder, byte, limit)
        first = self.builder.bitcast(array.data, BYTE.as_pointer())
        return self.builder.bitcast(self.builder.gep(first, [at]), item.as_pointer())

    def store(self, memory: ir.Value, at: ir.Value, value: ir.Value, size: int) -> None:
        self.builder.store(value, self.pointer(memory, at, value.type, size), align=1)

    def shuffle(self, vector: ir.Value, order: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(WORD, len(order))(order))

    def in_every_lane(self, number: ir.Value) -> ir.Value:
        first = self.builder.insert_element(VECTOR(None), self.builder.trunc(number, BYTE), WORD(0))
        return self.shuffle(first, [0] * LANES)


def instruction(result: types.Type | None) -> Callable[[Callable], Any]:
    """Makes a function that writes LLVM code callable. Integers arrive as int64.

    A `result` of None stands for the type of the first argument.
    """

    def decorate(write: Callable) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: tuple) -> ir.Value:
            value = write(Code(context, builder, signature.args), *values)
            return context.get_dummy_value() if value is None else value

        @functools.wraps(write)
        def resolve(_: Any, *given: types.Type) -> tuple:
            taken = [types.int64 if isinstance(kind, types.Integer) else kind for kind in given]
            return typing.signature(taken[0] if result is None else result, *taken), generate

        return intrinsic(resolve)

    return decorate


@instruction(None)
def borrowed(code: Code, memory: ir.Value) -> ir.Value:
    """The same array with no reference count, so free to pass around. The caller keeps it alive."""
    array = code.context.make_array(code.argument_types[0])(code.context, code.builder, memory)
    array.meminfo = array.meminfo.type(None)
    return array._getvalue()


@instruction(types.void)
def prefetch(code: Code, memory: ir.Value, at: ir.Value) -> None:
    address = code.pointer(memory, at, BYTE, 1)
    kind = ir.FunctionType(ir.VoidType(), [address.type, WORD, WORD, WORD])
    function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
    for_reading, keep_close, data_cache = WORD(0), WORD(3), WORD(1)
    code.builder.call(function, [address, for_reading, keep_close, data_cache])


def _loader(item: ir.IntType) -> Any:
    @instruction(types.int64)
    def load(code: Code, memory: ir.Value, at: ir.Value) -> ir.Value:
        pointer = code.pointer(memory, at, item, item.width // 8)
        return code.builder.zext(code.builder.load(pointer, align=1), LONG)

    return load


def _storer(item: ir.IntType) -> Any:
    @instruction(types.void)
    def store(code: Code, memory: ir.Value, at: ir.Value, number: ir.Value) -> None:
        code.store(memory, at, code.builder.trunc(number, item), item.width // 8)

    return store


# Loads are unsigned, and stores keep the low bits.
load8, load16, load32 = map(_loader, (BYTE, HALF, WORD))
store8, store16, store32, store64 = map(_storer, (BYTE, HALF, WORD, LONG))


@instruction(types.int64)
def count_ones(code: Code, bits: ir.Value) -> ir.Value:
    return code.builder.ctpop(bits)


@instruction(types.int64)
def lowest_one(code: Code, bits: ir.Value) -> ir.Value:
    return code.builder.cttz(bits, cgutils.false_bit)


@instruction(VectorType())
def load_vector(code: Code, memory: ir.Value, at: ir.Value) -> ir.Value:
    return code.builder.load(code.pointer(memory, at, VECTOR, LANES), align=1)


@instruction(types.void)
def store_vector(code: Code, memory: ir.Value, at: ir.Value, vector: ir.Value) -> None:
    code.store(memory, at, vector, LANES)


@instruction(types.void)
def store_nibbles(code: Code, memory: ir.Value, at: ir.Value, vector: ir.Value) -> None:
    """Stores lanes of under 16 two to a byte, the first in the high half."""
    halves = ir.VectorType(HALF, LANES // 2)
    pairs = code.builder.bitcast(vector, halves)
    joined = code.builder.or_(code.builder.shl(pairs, halves(4)), code.builder.lshr(pairs, halves(8)))
    code.store(memory, at, code.builder.trunc(joined, ir.VectorType(BYTE, LANES // 2)), LANES // 2)


@instruction(VectorType())
def fill_lanes(code: Code, number: ir.Value) -> ir.Value:
    return code.in_every_lane(number)


@instruction(VectorType())
def reverse_lanes(code: Code, vector: ir.Value) -> ir.Value:
    return code.shuffle(vector, list(reversed(range(LANES))))


@instruction(VectorType())
def add_to_lanes(code: Code, vector: ir.Value, number: ir.Value) -> ir.Value:
    return code.builder.add(vector, code.in_every_lane(number))


@instruction(VectorType())
def where_letter(code: Code, text: ir.Value, letter: ir.Value, number: ir.Value, other: ir.Value) -> ir.Value:
    """`number` in the lanes where `text` has the lower-case `letter` in either case, else `other`."""
    lower_case = code.builder.or_(text, VECTOR(0x20))
    found = code.builder.icmp_unsigned("==", lower_case, code.in_every_lane(letter))
    return code.builder.select(found, code.in_every_lane(number), other)


@instruction(types.int64)
def lanes_with(code: Code, vector: ir.Value, bits: ir.Value) -> ir.Value:
    """A bit for each lane that has any of `bits` set."""
    found = code.builder.icmp_unsigned("!=", code.builder.and_(vector, code.in_every_lane(bits)), VECTOR(0))
    return code.builder.zext(code.builder.bitcast(found, ir.IntType(LANES)), LONG)
