"""Keeps the cache within its size limit, by removing what was used least recently.

A run holds a shared lock on each file that it uses, and a locked file is never removed.
"""

import atexit
import fcntl
import functools
import logging
import math
import os
import re
import stat
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from jaxalign.support.sizes import byte_count

DEFAULT_LIMIT = "20G"  # room for two human indexes, and code
# Where a file system has no locks, a file counts as in use for this long after it was opened.
LONGEST_RUN_SECONDS = 24 * 3600
# More than one run needs. The bound saves a program that lives long from running out of descriptors.
MOST_CODE_HELD = 150

# The cache may be a folder that holds other things too. Only files that have our names are ever removed.
_ENTRY = r"(index|stage|loop|sources|check)-[0-9a-f]{16,32}"
_FINISHED = re.compile(rf"{_ENTRY}(\.jxi|\.lock)?")
_PARTIAL = re.compile(rf"\.{_ENTRY}[.jxi]*\.[0-9a-f]{{8}}-[0-9a-f]{{12}}\.partial")

_held_code: deque[ExitStack] = deque()
_log = logging.getLogger("jaxalign")


def code_folder(cache: Path, user: int) -> Path:
    return cache / f"code-{user}"


def own_code_folder(cache: Path) -> Path:
    return code_folder(cache, os.geteuid())


def open_entry(path: Path, access: int = os.O_RDONLY) -> BinaryIO:
    """Opens a regular file. It follows no link, and does not wait for a pipe that has taken the name."""
    descriptor = os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise FileNotFoundError(path)
    return os.fdopen(descriptor, "rb")


def hold(path: Path) -> ExitStack:
    """Marks a file as used just now, and as in use until the result is closed."""
    held = ExitStack()
    with suppress(OSError):
        file = held.enter_context(open_entry(path))
        with suppress(OSError):  # it may be another user's, or on a read-only disk
            os.utime(file.fileno(), ns=(time.time_ns(), os.fstat(file.fileno()).st_mtime_ns))
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    return held


def keep_code(path: Path) -> None:
    """Marks a file of code as in use by this process."""
    _held_code.append(hold(path))
    if len(_held_code) > MOST_CODE_HELD:
        _held_code.popleft().close()


@atexit.register
def release_code() -> None:
    """Closes the files that `keep_code` holds open, so that other runs may remove them."""
    while _held_code:
        _held_code.pop().close()


def trim(cache: Path) -> None:
    """Removes this user's files, the least recently used first, until they fit or all the rest are in use."""
    limit = size_limit()
    entries = []
    for path, status in *_entries(cache), *_entries(own_code_folder(cache)):
        if status.st_size > limit:  # to remove the others would not make room for it
            _remove_unless_in_use(path, status)
        else:
            entries.append((path, status))
    size = sum(status.st_size for _, status in entries)
    for path, status in sorted(entries, key=lambda entry: _last_use(entry[1])):
        if size <= limit:
            break
        if _remove_unless_in_use(path, status):
            size -= status.st_size


def size_limit() -> float:
    return _limit(os.environ.get("JAXALIGN_CACHE_SIZE") or DEFAULT_LIMIT)


@functools.cache  # so that a mistake is reported once
def _limit(setting: str) -> float:
    try:
        return byte_count(setting)
    except ValueError as error:
        _log.warning(f"JAXALIGN_CACHE_SIZE={setting} is not understood, so nothing leaves the cache; {error}")
        return math.inf


def _entries(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    with suppress(OSError):
        for path in folder.iterdir():
            if _FINISHED.fullmatch(path.name) or _PARTIAL.fullmatch(path.name):
                with suppress(OSError):  # another run may have removed it
                    status = path.lstat()
                    if stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid():
                        yield path, status


def _last_use(status: os.stat_result) -> float:
    return max(status.st_atime, status.st_mtime)


def _remove_unless_in_use(path: Path, status: os.stat_result) -> bool:
    # NFS gives an exclusive lock only on a file that is open for writing.
    with suppress(OSError), open_entry(path, os.O_RDWR) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            if time.time() - _last_use(status) < LONGEST_RUN_SECONDS:
                return False
        path.unlink()
        return True
    return False
