"""Keeps an output from taking the place of an input."""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jaxalign.errors import UsageError


def _identity(path: Path) -> tuple[int, int] | None:
    """Returns a value that is the same for all paths and links to one regular file."""
    with suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            return status.st_dev, status.st_ino
    return None


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for identity in map(_identity, inputs) if existing else ():
        if identity in existing:
            raise UsageError(
                f"{existing[identity]}: the output would overwrite an input; choose another name"
            )
