"""Where compiled code and indexes made on first use are kept between runs."""

import contextlib
import functools
import os
import tempfile
from pathlib import Path

import platformdirs
import xxhash

_temporary = contextlib.ExitStack()


@functools.cache
def cache_folder() -> Path:
    """The user's cache, or a folder that lasts for this run if that cannot be written."""
    folder = Path(os.environ.get("JAXALIGN_CACHE") or platformdirs.user_cache_path("jaxalign"))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(_temporary.enter_context(tempfile.TemporaryDirectory(prefix="jaxalign-")))
    return folder


def discard_temporary_cache() -> None:
    """For a program that leaves without Python's own clean-up."""
    _temporary.close()


@functools.cache
def code_folder() -> Path:
    """A folder named for the package's source, so that changed code never loads stale machine code."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    digest = xxhash.xxh3_64_hexdigest(b"".join(source.read_bytes() for source in sources))
    return cache_folder() / "code" / digest
