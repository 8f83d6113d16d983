"""Where compiled code and indexes made on first use are kept between runs."""

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

from jaxalign.sources import code_digest

_temporary = contextlib.ExitStack()


def user_cache() -> Path:
    return Path(os.environ.get("JAXALIGN_CACHE") or platformdirs.user_cache_path("jaxalign"))


def can_write(folder: Path) -> bool:
    """Makes the folder if it is missing."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@functools.cache
def cache_folder() -> Path:
    """The user's cache, or a folder that lasts for this run if that cannot be written."""
    if can_write(folder := user_cache()):
        return folder
    return Path(_temporary.enter_context(tempfile.TemporaryDirectory(prefix="jaxalign-")))


def discard_temporary_cache() -> None:
    """For a program that leaves without Python's own clean-up."""
    _temporary.close()


@functools.cache
def source_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]


def code_folder(*modules: str) -> Path:
    """A folder named for these modules' source, so that changed code never loads stale machine code."""
    return cache_folder() / "code" / code_digest(*modules)
