"""The one way that host loops are compiled: by Numba, without the GIL, cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from jaxalign.native.cache import LoopCache

Function = TypeVar("Function", bound=Callable)


def native(function: Function) -> Function:
    """Compiles a function to machine code on its first call. Python and other such loops may call it."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = LoopCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compiles a small helper into each `native` loop that uses it, as a call would count references."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
