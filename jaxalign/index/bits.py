"""The processor's bit count, for native loops."""

from collections.abc import Callable
from typing import Any, cast

from numba import int64
from numba.extending import intrinsic


def _count_ones(typing_context: Any, value: Any) -> tuple:
    return int64(value), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


# Of a 64-bit integer.
count_ones = cast(Callable[[Any], int], intrinsic(_count_ones))
