"""The descriptors that the command is started with: their names, and a standard error that may fail."""

import errno
import fcntl
import io
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

STANDARD_STREAM = Path("-")  # standard input or standard output, as a user names it
STANDARD_OUTPUT, STANDARD_ERROR = 1, 2
MOST_LINKS = 40  # as in Linux

_NAME = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
# In the command, a descriptor that was not inherited is one of its own. A Python program may name any.
_only_inherited = False


class Descriptor(NamedTuple):
    number: int
    is_ours: bool  # and not another process's


def descriptor_named(path: Path) -> Descriptor | None:
    """Recognizes /dev/stderr, /dev/fd/N, /proc/self/fd/N and their like, and any link that leads to one."""
    for _ in range(MOST_LINKS):
        # The last link is followed by hand, since a descriptor is itself a link to its file.
        path = Path(os.path.realpath(path.parent), path.name)
        if name := _NAME.fullmatch(str(path)):
            own_process = Path(os.path.realpath("/proc/self")).name
            return Descriptor(int(name["number"]), name["process"] in (None, own_process))
        try:
            path = path.parent / path.readlink()
        except OSError:
            break
    return None


def check_writable(number: int) -> None:
    """Raises OSError now, and not after the work is done, if the descriptor is no place for an output."""
    is_read_only = (fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE) == os.O_RDONLY
    if is_read_only or (_only_inherited and not os.get_inheritable(number)):
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))


def guard_standard_streams() -> None:
    """Makes the command independent of its standard error, which may be closed, full or hung up."""
    global _only_inherited
    _only_inherited = True
    # The next file to be opened would take a closed stream's number, and a library's messages would land
    # in it. Standard input and output are opened the wrong way round, so that using them still fails.
    for number, access in enumerate([os.O_WRONLY, os.O_RDONLY, os.O_WRONLY]):
        try:
            os.fstat(number)
        except OSError:
            os.set_inheritable(os.open(os.devnull, access), True)
    # There is no buffer between the two: it would repeat a line if an interrupt came just after the write.
    sys.stderr = io.TextIOWrapper(
        _Messages(STANDARD_ERROR, "w", closefd=False),
        encoding=getattr(sys.stderr, "encoding", None),
        errors="backslashreplace",
        line_buffering=True,
    )


class _Messages(io.FileIO):
    """Drops what cannot be written."""

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        with suppress(OSError):
            while rest:
                rest = rest[os.write(self.fileno(), rest) :]
        return len(data)
