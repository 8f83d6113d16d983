"""--coverage: the depth as a bigWig file."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxalign.errors import UsageError
from jaxalign.index.layout import Index
from jaxalign.io.files import is_stream
from jaxalign.io.temporary import TemporaryData
from jaxalign.native.foreign import import_with_loops_cached
from jaxalign.options import Output
from jaxalign.output.header import as_bytes
from jaxalign.sink import Claim
from jaxalign.support.atomic import writing
from jaxalign.support.background import Background
from jaxalign.tracks.bins import Binned, Bins
from jaxalign.tracks.depth import ReadCounts, Runs

COMPRESSION_LEVEL = 1
# Each zoom level is a pass over all the data. The first has a record for 16 bins or more and each further one
# a quarter as many, so they are added only until the longest sequence has no more than this.
FEW_RECORDS = 5000
WAITING_RUN = np.dtype([("end", "<i8"), ("mean", "<f4")])
RUNS_AT_ONCE = 2**20


class CoverageFile:
    """Bins the depth and writes it, on a thread of its own. Every base gets a value, if only 0.

    The library is figwig, which compresses on many threads without the GIL. pyBigWig and pybigtools would
    each take about as long as the whole of a run on a GPU.
    """

    def __init__(
        self,
        path: Path,
        output: Output,
        claim: Claim,
        temporary: Callable[[], TemporaryData],
        stack: ExitStack,
    ) -> None:
        with writing(path):
            if is_stream(path):
                raise UsageError(f"--coverage {path}: a bigWig cannot be written to a stream; name a file")
        self._path = path
        self._stream = claim(path)
        self._bin_size = output.bin_size
        # The number of reads is known only at the end, so till then the runs wait on disk.
        self._unscaled = temporary() if output.per_million else None
        self._written = 0  # the position reached
        self._writer: Any = None
        self._stack = stack
        stack.push(self._abandon)
        self._background = Background(stack)

    def begin(self, index: Index, starts: np.ndarray, threads: int) -> None:
        self._starts = starts
        self._bins = Bins(starts, self._bin_size)
        self._background.call(self._open, index, threads)

    def _open(self, index: Index, threads: int) -> None:
        figwig = import_with_loops_cached("figwig")
        self._names = [as_bytes(name).decode(errors="backslashreplace") for name in index.names]
        sizes = [size for size in zip(self._names, index.lengths.tolist(), strict=True) if size[1]]
        with writing(self._path):
            self._writer = figwig.BigWigWriter(
                f"/proc/self/fd/{self._stream.fileno()}",  # it wants a path, and the file has no name yet
                sizes,
                engine="libdeflate",
                level=COMPRESSION_LEVEL,
                zooms=_zoom_levels(int(index.lengths.max()) // self._bin_size),
                n_jobs=threads,
            )

    def take(self, start: int, runs: Runs) -> Callable[[], None]:
        return partial(self._background.call, self._add, self._bins.of(start, runs))

    def _add(self, piece: Binned) -> None:
        self._keep(self._bins.add(piece))

    def _keep(self, runs: Runs) -> None:
        if self._unscaled:
            self._unscaled.append([np.rec.fromarrays(runs, WAITING_RUN).view(np.uint8).data])
        else:
            self._write(runs)

    def _write(self, runs: Runs) -> None:
        while len(runs.ends) and self._written < runs.ends[-1]:
            sequence = self._starts.searchsorted(self._written, "right") - 1
            origin, sequence_end = self._starts[sequence : sequence + 2]
            end = min(sequence_end, runs.ends[-1])
            own = slice(runs.ends.searchsorted(self._written, "right"), runs.ends.searchsorted(end) + 1)
            bounds = np.empty(own.stop - own.start + 1, np.int64)
            np.subtract(runs.ends[own], origin, out=bounds[1:])
            bounds[0], bounds[-1] = self._written - origin, end - origin
            with writing(self._path):
                self._writer.write(
                    self._names[sequence], bounds[:-1], runs.values[own], bounds[1:], missing=np.nan
                )
            self._written = int(end)

    def finish(self, reads: ReadCounts) -> None:
        """The zoom levels take a while, so the run goes on, and waits for them before any file is named."""
        self._background.call(self._close, 1e6 / max(reads.counted, 1))
        self._stack.push(lambda failure, *_: None if failure else self._background.wait())

    def _close(self, scale: float) -> None:
        self._keep(self._bins.last)
        if self._unscaled:
            self._write_scaled(self._unscaled, scale)
        with writing(self._path):
            self._writer.close()

    def _write_scaled(self, unscaled: TemporaryData, scale: float) -> None:
        count = unscaled.size // WAITING_RUN.itemsize
        for first in range(0, count, RUNS_AT_ONCE):
            runs = np.empty(min(RUNS_AT_ONCE, count - first), WAITING_RUN)
            unscaled.read(first * WAITING_RUN.itemsize, runs)
            self._write(Runs(runs["end"].astype(np.int64), runs["mean"] * scale))

    def _abandon(self, *failure: Any) -> None:
        """Stops the library's threads if the run has failed."""
        if self._writer and any(failure):
            with suppress(OSError):  # what could not be written has been reported
                self._writer.__exit__(*failure)


def _zoom_levels(bins: int) -> int:
    levels = 1
    while bins > FEW_RECORDS * 4 ** (levels + 1):
        levels += 1
    return levels
