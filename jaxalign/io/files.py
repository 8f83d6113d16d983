"""Opening inputs and outputs, so that a failure is one line that names the file and leaves nothing behind."""

import fcntl
import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from jaxalign.errors import DataError
from jaxalign.io.decompress import CODEC_ERRORS, decompressed
from jaxalign.io.raw import RawInput
from jaxalign.support.atomic import BUFFER_BYTES, RawOutput, atomic_file, buffered_output, writing
from jaxalign.support.descriptors import (
    STANDARD_ERROR,
    STANDARD_OUTPUT,
    STANDARD_STREAM,
    check_writable,
    descriptor_named,
)

PIPE_BYTES = 1 << 20

# Failures to write an output to standard error. They must not cost the other outputs, so the run goes on.
deferred_errors: list[OSError] = []


def input_name(path: Path) -> str:
    """Returns what messages call an input."""
    return "standard input" if path == STANDARD_STREAM else str(path)


def input_status(path: Path) -> os.stat_result:
    with _reading(path):
        return os.fstat(0) if path == STANDARD_STREAM else path.stat()


@contextmanager
def open_input(path: Path | str, threads: int = 1) -> Iterator[io.BufferedReader]:
    """Opens a file, a pipe or "-", and yields its decompressed content. `threads` share the work."""
    path = Path(path)
    with ExitStack() as stack:
        with _reading(path):
            file = stack.enter_context(RawInput(0 if path == STANDARD_STREAM else path, threads))
            with suppress(OSError, AttributeError):  # fewer, larger reads, if this is a pipe on Linux
                fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            content = stack.enter_context(decompressed(file, threads))
        yield stack.enter_context(io.BufferedReader(_NamedInput(content, path), BUFFER_BYTES))


@contextmanager
def atomic_output(path: Path | str) -> Iterator[BinaryIO]:
    """Yields a file that gets its name only if the block succeeds. Streams are written in place."""
    path = Path(path)
    with writing(path):
        in_place = is_stream(path)
    if in_place:
        with buffered_output(_open_stream(path), path) as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    with atomic_file(target, name=path) as stream:
        with writing(path), suppress(FileNotFoundError):
            os.close(os.open(target, os.O_WRONLY))  # a rename would ignore write protection
            os.fchmod(stream.fileno(), stat.S_IMODE(target.stat().st_mode))
        yield stream


def is_stream(path: Path) -> bool:
    """Says whether this is a device, a pipe, or an open descriptor, even one that leads to a regular file."""
    if path == STANDARD_STREAM or descriptor_named(path):
        return True
    return path.exists() and not path.is_file()


def _open_stream(path: Path) -> RawOutput:
    number = None
    if path == STANDARD_STREAM:
        number = STANDARD_OUTPUT
    elif (descriptor := descriptor_named(path)) and descriptor.is_ours:
        number = descriptor.number
    with writing(path):
        if number is None:
            return RawOutput(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY), path)
        # Opened again by name, a file would have a position of its own, and the two would overwrite.
        check_writable(number)
        kind = _OutputToStandardError if number == STANDARD_ERROR else RawOutput
        return kind(os.dup(number), path)


class _NamedInput(io.RawIOBase):
    """Passes reads on to a stream, and turns their failures into errors that name the file."""

    def __init__(self, content: io.RawIOBase, path: Path) -> None:
        self._content = content
        self._path = path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        with _reading(self._path):
            return self._content.readinto(buffer)


class _OutputToStandardError(RawOutput):
    def _write(self, data: Any) -> int:
        try:
            return super()._write(data)
        except OSError as error:
            deferred_errors[:] = [error]
            return len(data)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turns a failure to read or decompress into a DataError that names the file."""
    try:
        yield
    except CODEC_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            problem = f"cannot be read ({error.strerror}); check the path and its permissions"
        else:
            problem = f"the compressed data are cut off or damaged ({error}); copy or download the file again"
        raise DataError(f"{input_name(path)}: {problem}") from error
