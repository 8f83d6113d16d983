"""Keeps the machine code of `native` loops in jaxalign's cache.

Numba's own cache would fail on a damaged file, load anyone's files, miss a change in another module, and
compile again for each checkout. This one takes its place, through parts of Numba that are private.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, config, serialize, sigutils
from numba.core.environment import Environment
from numba.core.runtime import rtsys

from jaxalign.support.caches import code_path, read_code, write_code

# The settings of Numba that change the machine code.
_SETTINGS = "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "DEBUG_NRT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE"


class LoopCache(caching.NullCache):
    """Holds one file for each function, CPU and set of argument types, so jobs never overwrite each other."""

    def __init__(self, function: Callable, release: str | None = None) -> None:
        """`release` is given for a function of another package, and stands for its source."""
        self._function = function
        self._release = release

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would import all that it can compile, and SciPy. A stored loop needs only its allocator.
        rtsys.initialize(context)
        path = self._path(signature, context.codegen())
        if path and (content := read_code(path)):
            with suppress(Exception):  # whatever is wrong with it, compiling mends it
                return compiler.CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses, which differ in the next process
            return
        if path := self._path(signature, compiled.codegen):
            *parts, environments = compiled._reduce()
            write_code(path, serialize.dumps((*parts, list(map(_without_module, environments)))))

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        name = self._function.__qualname__
        if "<" in name:  # a name does not tell one closure or lambda from another
            return None
        arguments, result = sigutils.normalize_signature(signature)
        key = (
            (numba.__version__, llvmlite.__version__, np.__version__, codegen.magic_tuple()),
            [getattr(config, setting, None) for setting in _SETTINGS],
            (self._function.__module__, name, list(map(_described, arguments)), str(result)),
        )
        if self._release:
            return code_path("loop", [], (self._release, key))
        return code_path("loop", [self._function.__module__], key)


def _without_module(environment: Any) -> Any:
    """Copies a called function's environment but for its globals, which machine code does not use.

    Loading it would import its module, and that of np.cumsum takes SciPy along: 0.2 s with the GIL held.
    """
    copy: Any = Environment({"__name__": "numba"})
    copy.consts[:] = environment.consts
    copy.env_name = environment.env_name
    return copy


def _described(kind: Any) -> object:
    """Adds what Numba's name for a type leaves out: a named tuple's class and the order of its fields."""
    if hasattr(kind, "instance_class") and hasattr(kind, "types"):
        return kind.instance_class, kind.fields, list(map(_described, kind.types))
    return str(kind), list(map(_described, getattr(kind, "types", ())))
