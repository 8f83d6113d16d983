"""The one way that host loops are compiled: by Numba, without the GIL, cached on disk."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

from jaxalign.caches import code_folder

Function = TypeVar("Function", bound=Callable)

numba.config.CACHE_DIR = numba.config.CACHE_DIR or str(code_folder())  # type: ignore[attr-defined]


def native(function: Function) -> Function:
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For the small helpers of a `native` loop, where a call would count references to its arrays."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
