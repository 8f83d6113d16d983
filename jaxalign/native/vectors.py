"""Instructions on many bytes at once, which LLVM lowers to whatever the CPU has.

They touch a whole vector from the position they are given, so arrays need that much spare room.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from jaxalign.native.instructions import BYTE, HALF, LONG, WORD, Code, instruction

LANES = 32
SPAN = 64  # the bytes that `between` tests
VECTOR = ir.VectorType(BYTE, LANES)


class VectorType(types.Type):
    """This is Numba's type for LANES bytes in a register."""

    def __init__(self) -> None:
        super().__init__("ByteVector")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, VECTOR)


def _shuffle(code: Code, vector: ir.Value, order: list[int]) -> ir.Value:
    return code.builder.shuffle_vector(vector, vector, ir.VectorType(WORD, len(order))(order))


def _in_every_lane(code: Code, number: ir.Value, lanes: int = LANES) -> ir.Value:
    first = code.builder.insert_element(VECTOR(None), code.builder.trunc(number, BYTE), WORD(0))
    return _shuffle(code, first, [0] * lanes)


@instruction(VectorType())
def load_vector(code: Code, memory: ir.Value, at: ir.Value) -> ir.Value:
    return code.load(memory, at, VECTOR, LANES)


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
    return _in_every_lane(code, number)


@instruction(VectorType())
def reverse_lanes(code: Code, vector: ir.Value) -> ir.Value:
    return _shuffle(code, vector, list(reversed(range(LANES))))


@instruction(VectorType())
def add_to_lanes(code: Code, vector: ir.Value, number: ir.Value) -> ir.Value:
    return code.builder.add(vector, _in_every_lane(code, number))


@instruction(VectorType())
def where_letter(code: Code, text: ir.Value, letter: ir.Value, number: ir.Value, other: ir.Value) -> ir.Value:
    """Returns `number` in the lanes where `text` has the lower-case `letter` in either case, else `other`."""
    lower_case = code.builder.or_(text, VECTOR(0x20))
    found = code.builder.icmp_unsigned("==", lower_case, _in_every_lane(code, letter))
    return code.builder.select(found, _in_every_lane(code, number), other)


@instruction(types.int64)
def lanes_with(code: Code, vector: ir.Value, bits: ir.Value) -> ir.Value:
    """Returns a bit for each lane, which is set if the lane has any of `bits`."""
    found = code.builder.icmp_unsigned("!=", code.builder.and_(vector, _in_every_lane(code, bits)), VECTOR(0))
    return code.builder.zext(code.builder.bitcast(found, ir.IntType(LANES)), LONG)


@instruction(types.int64)
def between(code: Code, text: ir.Value, at: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
    """Tests SPAN bytes at once. Bit i of the result says that low <= text[at + i] <= high."""
    span = code.load(text, at, ir.VectorType(BYTE, SPAN), SPAN)
    excess = code.builder.sub(span, _in_every_lane(code, low, SPAN))
    most = _in_every_lane(code, code.builder.sub(high, low), SPAN)
    return code.builder.bitcast(code.builder.icmp_unsigned("<=", excess, most), LONG)


@instruction(types.int64)
def same_letters(code: Code, text: ir.Value, letters: ir.Value) -> ir.Value:
    """Returns a bit for each lane, set if `text` has that lane's lower-case letter in either case."""
    found = code.builder.icmp_unsigned("==", code.builder.or_(text, VECTOR(0x20)), letters)
    return code.builder.zext(code.builder.bitcast(found, ir.IntType(LANES)), LONG)
