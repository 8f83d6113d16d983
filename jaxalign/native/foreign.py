"""Other packages' Numba loops.

This stands apart from `cache`, since code that can import any module counts as depending on all of them.
"""

import importlib.metadata
from functools import partial
from types import ModuleType

from numba.core import dispatcher

from jaxalign.native.cache import LoopCache


def import_with_loops_cached(package: str) -> ModuleType:
    """Imports a package whose loops ask for Numba's cache, and gives them this one.

    With Numba's, the import would fail for a user who can write neither to the package nor to a home folder.
    """
    names = vars(dispatcher)
    own = names["FunctionCache"]
    names["FunctionCache"] = partial(LoopCache, release=importlib.metadata.version(package))
    try:
        return importlib.import_module(package)
    finally:
        names["FunctionCache"] = own
