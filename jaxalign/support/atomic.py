"""Writing a file so that it is whole or absent, and so that a failure is one line that names it."""

import fcntl
import io
import os
import secrets
import select
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

from jaxalign.errors import DataError
from jaxalign.support.descriptors import STANDARD_STREAM
from jaxalign.support.interrupts import partial_files

BUFFER_BYTES = 1 << 16  # larger reads and writes pass the buffer by
USUAL_PERMISSIONS = 0o666  # less the umask


class RawOutput(io.FileIO):
    """Writes to a descriptor, and turns failures into errors that name the file."""

    def __init__(self, descriptor: int, path: Path) -> None:
        super().__init__(descriptor, "w")
        self._path = path

    def write(self, data: Any) -> int:
        with writing(self._path):
            return self._write(data)

    def _write(self, data: Any) -> int:
        while (size := super().write(data)) is None:  # an inherited pipe may have been set not to block
            select.select([], [self], [])
        return size


@contextmanager
def atomic_file(
    target: Path, permissions: int = USUAL_PERMISSIONS, name: Path | None = None
) -> Iterator[BinaryIO]:
    """Makes a file that replaces whatever is at `target` if the block succeeds. Errors call it `name`."""
    name = name or target
    prefix = _partial_prefix(target)
    partial = target.with_name(f"{prefix}{secrets.token_hex(6)}.partial")
    partial_files.add(partial)
    try:
        with writing(name):
            _remove_abandoned(target.parent, prefix)
            raw = RawOutput(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), name)
        with ExitStack() as lock:
            with buffered_output(raw, name) as stream:
                with suppress(OSError):  # some file systems have no locks
                    held = os.dup(stream.fileno())  # so that the lock lasts until the file has its name
                    lock.callback(os.close, held)
                    fcntl.flock(held, fcntl.LOCK_EX)
                yield stream
            with writing(name):
                partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()
        partial_files.discard(partial)


def _partial_prefix(target: Path) -> str:
    """Returns how the names of a target's unfinished files start.

    It differs between hosts, as a shared file system may not show one host the locks of another.
    """
    digest = xxhash.xxh32_hexdigest(os.fsencode(f"{os.uname().nodename}/{target.name}"))
    return f".{target.name[:40]}.{digest}-"


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Removes what killed runs have left: partial files that no process holds a lock on."""
    names = []
    with suppress(OSError):  # a folder may allow writing but not listing
        names = os.listdir(folder)  # noqa: PTH208 (it may hold many samples' files, and paths are slow to make)
    for partial in [folder / name for name in names if name.startswith(prefix) and name.endswith(".partial")]:
        with suppress(OSError), partial.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # An empty one that is new may be about to get its lock.
            if file.read(1) or time.time() - partial.stat().st_mtime > 60:
                partial.unlink()


@contextmanager
def buffered_output(raw: RawOutput, path: Path) -> Iterator[BinaryIO]:
    """Yields a buffered stream, which is flushed only if the block succeeds."""
    stream = io.BufferedWriter(raw, BUFFER_BYTES)
    try:
        yield stream
        with writing(path):
            stream.close()
    finally:
        with suppress(OSError):
            raw.close()  # after a failure this drops the buffer, which a stalled pipe would never take


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write into a DataError that names the file. A closed pipe is let through."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if path == STANDARD_STREAM else path
        raise DataError(
            f"{name}: cannot be written ({error.strerror}); choose a writable place with enough free space"
        ) from error
