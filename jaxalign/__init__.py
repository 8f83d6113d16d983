"""A short-read DNA aligner in JAX. docs/python.md describes the names below."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxalign.support import sources  # noqa: F401 (it notes the state of the files before any other is loaded)
from jaxalign.version import __version__ as __version__

if TYPE_CHECKING:
    from jaxalign.aligner import Aligner
    from jaxalign.errors import JaxalignError
    from jaxalign.index.public import build_index, open_index
    from jaxalign.options import LengthFunction, Options, Running
    from jaxalign.output.results import Results

__all__ = [
    "Aligner",
    "JaxalignError",
    "LengthFunction",
    "Options",
    "Results",
    "Running",
    "build_index",
    "open_index",
]


def __getattr__(name: str) -> Any:
    """JAX and Numba take a second to load, which `jaxalign --help` should not pay."""
    if name in __all__:
        for home in "errors", "options", "index.public", "aligner":
            if hasattr(module := importlib.import_module(f"jaxalign.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'jaxalign' has no attribute {name!r}")
