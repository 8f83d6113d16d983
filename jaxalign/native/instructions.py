"""Machine instructions that Numba has no name for: unaligned words, bit counts, calls by address.

They can be called only from compiled loops. `memory` is a contiguous array and `at` counts its bytes.
Accesses are checked only under NUMBA_BOUNDSCHECK=1.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.extending import intrinsic

from jaxalign.native import inlined

CACHE_LINE = 64
LOOK_AHEAD = 4096  # bytes
BYTE, HALF, WORD, LONG = (ir.IntType(bits) for bits in (8, 16, 32, 64))

# Numba widens unsigned fields to uint64, and makes a float of that plus a signed number.
signed: Any = np.int64


class Code(NamedTuple):
    """Holds the place where an instruction is being written, and the Numba types of its arguments."""

    context: Any
    builder: ir.IRBuilder
    argument_types: tuple

    def _array(self, memory: ir.Value) -> Any:
        return self.context.make_array(self.argument_types[0])(self.context, self.builder, memory)

    def address(self, memory: ir.Value, at: ir.Value) -> ir.Value:
        return self.builder.gep(self.builder.bitcast(self._array(memory).data, BYTE.as_pointer()), [at])

    def pointer(self, memory: ir.Value, at: ir.Value, item: ir.Type, size: int) -> ir.Value:
        if self.context.enable_boundscheck:
            array = self._array(memory)
            for byte in at, self.builder.add(at, LONG(size - 1)):
                limit = self.builder.mul(array.nitems, array.itemsize)
                cgutils.do_boundscheck(self.context, self.builder, byte, limit)
        return self.builder.bitcast(self.address(memory, at), item.as_pointer())

    def load(self, memory: ir.Value, at: ir.Value, item: ir.Type, size: int) -> ir.Value:
        return self.builder.load(self.pointer(memory, at, item, size), align=1)

    def store(self, memory: ir.Value, at: ir.Value, value: ir.Value, size: int) -> None:
        self.builder.store(value, self.pointer(memory, at, value.type, size), align=1)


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
    """Returns the same array with no reference count, so free to pass around. The caller keeps it alive."""
    array = code.context.make_array(code.argument_types[0])(code.context, code.builder, memory)
    array.meminfo = array.meminfo.type(None)
    return array._getvalue()


@instruction(types.void)
def prefetch(code: Code, memory: ir.Value, at: ir.Value) -> None:
    """Starts loading a byte into the second-level cache. This never faults, even outside the array."""
    address = code.address(memory, at)
    kind = ir.FunctionType(ir.VoidType(), [address.type, WORD, WORD, WORD])
    function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
    for_reading, second_level, data_cache = WORD(0), WORD(2), WORD(1)
    code.builder.call(function, [address, for_reading, second_level, data_cache])


@inlined
def prefetch_span(memory: np.ndarray, start: int, end: int) -> None:
    for at in range(signed(start), signed(end), CACHE_LINE):
        prefetch(memory, at)


@inlined
def prefetch_ahead(memory: np.ndarray, start: int, end: int) -> None:
    """Serves a loop that goes through memory in order, and is now at these bytes.

    A batch is far larger than the cache, and the processor's own look-ahead stops at the end of each page.
    """
    prefetch_span(memory, signed(start) + LOOK_AHEAD, signed(end) + LOOK_AHEAD)


def _loader(item: ir.IntType, result: types.Type = types.int64) -> Any:
    @instruction(result)
    def load(code: Code, memory: ir.Value, at: ir.Value) -> ir.Value:
        return code.builder.zext(code.load(memory, at, item, item.width // 8), LONG)

    return load


def _storer(item: ir.IntType) -> Any:
    @instruction(types.void)
    def store(code: Code, memory: ir.Value, at: ir.Value, number: ir.Value) -> None:
        code.store(memory, at, code.builder.trunc(number, item), item.width // 8)

    return store


# Loads are unsigned, and stores keep the low bits.
load8, load16, load32 = map(_loader, (BYTE, HALF, WORD))
load64 = _loader(LONG, types.uint64)
store8, store16, store32, store64 = map(_storer, (BYTE, HALF, WORD, LONG))


@instruction(types.int64)
def count_ones(code: Code, bits: ir.Value) -> ir.Value:
    return code.builder.ctpop(bits)


@instruction(types.int64)
def lowest_one(code: Code, bits: ir.Value) -> ir.Value:
    """Returns the place of the lowest set bit, or 64 if there is none."""
    return code.builder.cttz(bits, cgutils.false_bit)


@instruction(types.int64)
def bit_length(code: Code, bits: ir.Value) -> ir.Value:
    return code.builder.sub(LONG(64), code.builder.ctlz(bits, cgutils.false_bit))


@instruction(types.int64)
def call(code: Code, function: ir.Value, arguments: ir.Value) -> ir.Value:
    """Calls the C function at an address with a tuple of pointers and sizes.

    Of the result, only as many low bits count as the function returns.
    """
    values = cgutils.unpack_tuple(code.builder, arguments)
    kind = ir.FunctionType(LONG, [LONG] * len(values))
    return code.builder.call(code.builder.inttoptr(function, kind.as_pointer()), values)
