"""Keeps an output from taking the place of an input."""

import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from jaxalign.errors import UsageError


def _identity(path: Path) -> tuple[int, int] | None:
    """Returns a value that is the same for all paths and links to one regular file."""
    with suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            return status.st_dev, status.st_ino
    return None


class Inputs:
    """A run's input files, of which there may be thousands. They are looked at once, if an output exists."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list(paths)

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return set(map(_identity, self._paths))

    def refuse_overwriting(self, output: Path) -> None:
        if (identity := _identity(output)) and identity in self._identities:
            raise UsageError(f"{output}: the output would overwrite an input; choose another name")
