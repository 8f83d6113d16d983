"""Opening inputs and outputs, so that a failure is one line that names the file and leaves nothing behind."""

import fcntl
import glob
import io
import os
import secrets
import select
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

from jaxalign.errors import DataError
from jaxalign.io.decompress import CODEC_ERRORS, decompressed
from jaxalign.support.descriptors import STANDARD_ERROR, STANDARD_OUTPUT, check_writable, descriptor_named
from jaxalign.support.interrupts import partial_files

STANDARD_STREAM = Path("-")
BUFFER_BYTES = 1 << 16  # larger reads and writes pass the buffer by
PIPE_BYTES = 1 << 20
USUAL_PERMISSIONS = 0o666  # less the umask

# Failures to write an output to standard error. They must not cost the other outputs, so the run goes on.
deferred_errors: list[OSError] = []


def input_name(path: Path) -> str:
    """What messages call an input."""
    return "standard input" if path == STANDARD_STREAM else str(path)


def input_status(path: Path) -> os.stat_result:
    with _reading(path):
        return os.fstat(0) if path == STANDARD_STREAM else path.stat()


@contextmanager
def open_input(path: Path | str, threads: int = 1) -> Iterator[io.BufferedReader]:
    """The decompressed content of a file, a pipe or "-". `threads` inflate it if it is BGZF."""
    path = Path(path)
    with ExitStack() as stack:
        with _reading(path):
            file = io.FileIO(0, closefd=False) if path == STANDARD_STREAM else io.FileIO(path)
            stack.enter_context(file)
            with suppress(OSError, AttributeError):  # fewer, larger reads, if this is a pipe on Linux
                fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            content = stack.enter_context(decompressed(file, threads))
        yield stack.enter_context(io.BufferedReader(_Input(content, path), BUFFER_BYTES))


@contextmanager
def atomic_output(path: Path | str) -> Iterator[BinaryIO]:
    """A file that gets its name only if the block succeeds. Streams are written in place."""
    path = Path(path)
    with writing(path):
        in_place = is_stream(path)
    if in_place:
        with _buffered_output(_open_stream(path), path) as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    with atomic_file(target, name=path) as stream:
        with writing(path), suppress(FileNotFoundError):
            os.close(os.open(target, os.O_WRONLY))  # a rename would ignore write protection
            os.fchmod(stream.fileno(), stat.S_IMODE(target.stat().st_mode))
        yield stream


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
            raw = _Output(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), name)
        with ExitStack() as lock:
            with _buffered_output(raw, name) as stream:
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
    """Differs between hosts, as a shared file system may not show one host the locks of another."""
    digest = xxhash.xxh32_hexdigest(os.fsencode(f"{os.uname().nodename}/{target.name}"))
    return f".{target.name[:40]}.{digest}-"


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Removes what killed runs have left: partial files that no process holds a lock on."""
    for partial in folder.glob(f"{glob.escape(prefix)}*.partial"):
        with suppress(OSError), partial.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # An empty one that is new may be about to get its lock.
            if file.read(1) or time.time() - partial.stat().st_mtime > 60:
                partial.unlink()


def is_stream(path: Path) -> bool:
    """Says whether this is a device, a pipe, or an open descriptor, even one that leads to a regular file."""
    if path == STANDARD_STREAM or descriptor_named(path):
        return True
    return path.exists() and not path.is_file()


def _open_stream(path: Path) -> "_Output":
    number = None
    if path == STANDARD_STREAM:
        number = STANDARD_OUTPUT
    elif (descriptor := descriptor_named(path)) and descriptor.is_ours:
        number = descriptor.number
    with writing(path):
        if number is None:
            return _Output(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY), path)
        # Opened again by name, a file would have a position of its own, and the two would overwrite.
        check_writable(number)
        kind = _OutputToStandardError if number == STANDARD_ERROR else _Output
        return kind(os.dup(number), path)


@contextmanager
def _buffered_output(raw: "_Output", path: Path) -> Iterator[BinaryIO]:
    stream = io.BufferedWriter(raw, BUFFER_BYTES)
    try:
        yield stream
        with writing(path):
            stream.close()
    finally:
        with suppress(OSError):
            raw.close()  # after a failure this drops the buffer, which a stalled pipe would never take


class _Input(io.RawIOBase):
    def __init__(self, content: io.RawIOBase, path: Path) -> None:
        self._content, self._path = content, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        with _reading(self._path):
            return self._content.readinto(buffer)


class _Output(io.FileIO):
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


class _OutputToStandardError(_Output):
    def _write(self, data: Any) -> int:
        try:
            return super()._write(data)
        except OSError as error:
            deferred_errors[:] = [error]
            return len(data)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except CODEC_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            problem = f"cannot be read ({error.strerror}); check the path and its permissions"
        else:
            problem = f"the compressed data are cut off or damaged ({error}); copy or download the file again"
        raise DataError(f"{input_name(path)}: {problem}") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if path == STANDARD_STREAM else path
        raise DataError(
            f"{name}: cannot be written ({error.strerror}); choose a writable place with enough free space"
        ) from error
