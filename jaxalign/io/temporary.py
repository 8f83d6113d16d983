"""Temporary files that have no name, so that the system removes them however the process ends."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from jaxalign.support.atomic import writing


class TemporaryData:
    """Holds bytes on disk until it is closed, or `stack` is. One thread appends, and any number read."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.size = 0
        self._folder = folder
        with writing(folder):
            self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        stack.callback(self.close)

    def append(self, pieces: Iterable[bytes | memoryview]) -> None:
        with writing(self._folder):
            self.file.writelines(pieces)
            self.file.flush()
        self.size = self.file.tell()

    def read(self, start: int, out: np.ndarray) -> np.ndarray:
        """Fills `out` with the bytes from offset `start` on, and returns it."""
        rest = out.view(np.uint8).data
        while rest:
            size = os.preadv(self.file.fileno(), [rest], start)
            if not size:
                raise OSError(f"a temporary file in {self._folder} has lost its end")
            rest = rest[size:]
            start = start + size
        return out

    def close(self) -> None:
        with suppress(OSError):  # what could not be written has been reported
            self.file.close()
