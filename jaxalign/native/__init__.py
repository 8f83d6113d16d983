"""The one way that host loops are compiled: by Numba, without the GIL, cached on disk."""

import contextlib
import secrets
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from jaxalign.caches import code_folder

Function = TypeVar("Function", bound=Callable)

_USERS_FOLDER = numba.config.CACHE_DIR  # type: ignore[attr-defined]


def native(function: Function) -> Function:
    numba.config.CACHE_DIR = _USERS_FOLDER or str(code_folder(function.__module__))  # type: ignore[attr-defined]
    compiled = numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    # Numba numbers a function's files from 1. Two jobs that compile it at once, for other types or another
    # CPU, would take the same number, and its index could then lead to the other's machine code.
    with contextlib.suppress(AttributeError):
        cast(Any, compiled)._cache._cache_file._data_name_pattern += f".{secrets.token_hex(6)}"
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """For the small helpers of a `native` loop, where a call would count references to its arrays."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
