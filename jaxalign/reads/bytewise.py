"""Tests on 64 bytes at once, for `native` loops. They read that far past any position they are given."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from jaxalign.native import inlined

SPAN = 64
_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, SPAN)

# The first parameter of an intrinsic is Numba's own, and callers leave it out.
intrinsic: Callable[[Callable], Callable] = extending.intrinsic


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: ir.Type, size: int) -> Any:
    text = context.make_array(signature.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        for index in (arguments[1], builder.add(arguments[1], _WORD(size - 1))):
            cgutils.do_boundscheck(context, builder, index, text.nitems)
    address = builder.bitcast(builder.gep(text.data, [arguments[1]]), kind.as_pointer())
    return builder.load(address, align=1)


@intrinsic
def borrowed(typing_context: Any, array: Any) -> Any:
    """An argument of a `native` function, without the reference count that each helper would update."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), generate


@intrinsic
def word_at(typing_context: Any, text: Any, start: Any) -> Any:
    """text[start : start + 8] as one uint64, the first byte lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, _WORD, 8)

    return types.uint64(text, types.int64), generate


@intrinsic
def between(typing_context: Any, text: Any, start: Any, low: Any, high: Any) -> Any:
    """An int64 whose bit i says that low <= text[start + i] <= high."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def spread(byte: Any) -> Any:
            first = builder.insert_element(_VECTOR(ir.Undefined), byte, _WORD(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), SPAN)(None))

        low, high = arguments[2:]
        excess = builder.sub(_load(context, builder, signature, arguments, _VECTOR, SPAN), spread(low))
        return builder.bitcast(builder.icmp_unsigned("<=", excess, spread(builder.sub(high, low))), _WORD)

    return types.int64(text, types.int64, types.uint8, types.uint8), generate


@intrinsic
def first_set(typing_context: Any, bits: Any) -> Any:
    """The place of the lowest set bit, or SPAN if there is none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@inlined
def leading_bytes(word: np.uint64, count: int) -> np.uint64:
    """The first `count` bytes of a word, from 1 up, moved to its top."""
    return word << np.uint64(8 * max(8 - count, 0))
