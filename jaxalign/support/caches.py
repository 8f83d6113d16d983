"""Where compiled code and indexes made on first use are kept between runs.

No run depends on the cache: what is missing, damaged or not to be trusted is made again. Loading code runs
it, so each user has a folder of their own for code, and only root's serves everyone. Indexes are plain data,
and lie beside those folders.
"""

import functools
import json
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs
import xxhash

from jaxalign.errors import DataError
from jaxalign.support import eviction, sources
from jaxalign.support.atomic import atomic_file

CHECKSUM_BYTES = 16
ROOT = 0
# Whatever the umask, only the owner may write.
FOLDER_PERMISSIONS = 0o755
FILE_PERMISSIONS = 0o644

_log = logging.getLogger("jaxalign")


def user_cache() -> Path:
    """Returns the place of the cache, which need not exist."""
    if chosen := os.environ.get("JAXALIGN_CACHE"):
        return Path(chosen)
    return _usual_cache()


def _usual_cache() -> Path:
    with suppress(RuntimeError):  # a container's user may have no home
        if (usual := platformdirs.user_cache_path("jaxalign")).is_absolute():
            return usual
    return Path(tempfile.gettempdir(), f"jaxalign-{os.geteuid()}")


def own_cache() -> Path:
    """Returns the cache that this user adds to, having made the folder if that is possible.

    If the chosen one is root's, that is their usual one.
    """
    folder = user_cache()
    if os.geteuid() != ROOT and has_roots_code() and not os.access(folder, os.W_OK):
        folder = _usual_cache()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def can_write(folder: Path) -> bool:
    """Makes the folder if it is missing, and says whether files can be made in it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def code_path(kind: str, modules: Iterable[str], key: object) -> Path | None:
    """Names the file for code that is compiled from these modules, or returns None if it cannot be kept.

    The `repr` of `key` must hold all else that the code depends on."""
    summaries = _summaries()
    needed = sources.dependencies(modules, summaries)
    if not (needed <= summaries.keys() and sources.unchanged_since_start(needed)):
        return None
    return _entry(kind, (_digest(needed), key))


def source_digest() -> str:
    """Returns a digest of all the package's code, which comments and docstrings do not change."""
    return _digest(_summaries())[:16]


def read_code(path: Path) -> bytes | None:
    """Returns what `write_code` stored, or None if it is missing or damaged, or others can write it."""
    with suppress(OSError), eviction.open_entry(path) as file:
        # The open file is judged, not its name, which could be given to another file in the meantime.
        if _is_trusted(os.fstat(file.fileno())):
            checksum = file.read(CHECKSUM_BYTES)
            content = file.read()
            if checksum == _checksum(path, content):
                eviction.keep_code(path)
                return content
    return None


def write_code(path: Path, content: bytes) -> None:
    """Stores the content if that is possible, and then brings the cache back within its limit."""
    try:
        with atomic_file(path, FILE_PERMISSIONS) as stream:
            stream.writelines([_checksum(path, content), content])
    except DataError:
        _report_unusable(path.parent, "it is full or cannot be written")
        return
    eviction.keep_code(path)
    eviction.trim(path.parent.parent)


def has_roots_code() -> bool:
    """Says whether the cache holds a folder of code that root has made, and that only root can change."""
    with suppress(OSError):
        status = eviction.code_folder(user_cache(), ROOT).lstat()
        return stat.S_ISDIR(status.st_mode) and _is_trusted(status, ROOT)
    return False


def _code_folder() -> Path | None:
    """Returns the folder for this user's own code."""
    cache = own_cache()
    try:
        folder = eviction.own_code_folder(cache)
        folder.mkdir(FOLDER_PERMISSIONS, exist_ok=True)
        if _is_trusted(folder.lstat()):
            return folder
        _report_unusable(folder, "other users can write to it")
    except OSError as error:
        _report_unusable(eviction.own_code_folder(cache), error.strerror)
    return None


@functools.cache  # so that it is said once
def _report_unusable(folder: Path, cause: str) -> None:
    _log.info(
        f"Compiled code cannot be kept in {folder} ({cause}), so the next run compiles it again; "
        "mend that, or set JAXALIGN_CACHE to a folder of your own"
    )


def _is_trusted(status: os.stat_result, owner: int | None = None) -> bool:
    """Says whether only root and the owner, by default this user, can write the file or folder."""
    others_may_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return status.st_uid in (os.geteuid() if owner is None else owner, ROOT) and not others_may_write


def _checksum(path: Path, content: bytes) -> bytes:
    """Returns a checksum of content and name, so that a sound file under another's name counts as damaged."""
    return xxhash.xxh3_128_digest(content, seed=xxhash.xxh3_64_intdigest(path.name.encode()))


def _entry(kind: str, key: object) -> Path | None:
    """Names root's file for this key if there is one to read, and else this user's own."""
    name = f"{kind}-{sources.digest_of([repr((sys.version_info[:2], key)).encode()])}"
    roots = eviction.code_folder(user_cache(), ROOT) / name
    if os.access(roots, os.R_OK) and has_roots_code():
        return roots
    folder = _code_folder()
    return folder / name if folder else None


def _digest(modules: Iterable[str]) -> str:
    return sources.digest_of(f"{module} {_summaries()[module].digest}".encode() for module in sorted(modules))


@functools.cache
def _summaries() -> dict[str, sources.ModuleSummary]:
    """Summarizes each module. The result is kept under a digest of the text, so warm runs parse nothing."""
    texts = sources.read_sources()
    path = _entry("sources", (list(texts), sources.digest_of(texts.values())))
    if path and (stored := read_code(path)):
        return {module: sources.ModuleSummary(*fields) for module, fields in json.loads(stored).items()}
    summaries = {module: sources.summarize(module, text) for module, text in texts.items()}
    if path:
        write_code(path, json.dumps(summaries).encode())
    return summaries
