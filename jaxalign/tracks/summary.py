"""What the metrics say of depth: its mean, its histogram, and its course along the genome."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from jaxalign.native import native
from jaxalign.tracks.depth import ReadCounts, Runs

MOST_WINDOWS = 500
GREATEST_DEPTH = 1000  # the histogram's last item holds all greater ones


class DepthSummary:
    """Reads the depth. Once it has finished, `figures` has the keys that docs/report.md lists."""

    figures: dict[str, Any]

    def __init__(self, length: int, least_mapq: int) -> None:
        self._length = length
        self._least_mapq = least_mapq
        self._window = -(-length // MOST_WINDOWS)
        self._window_sums = np.zeros(-(-length // self._window), np.int64)
        self._histogram = np.zeros(GREATEST_DEPTH + 1, np.int64)

    def take(self, start: int, runs: Runs) -> Callable[[], None]:
        histogram, sums = np.zeros_like(self._histogram), np.zeros_like(self._window_sums)
        _count(histogram, sums, self._window, start, *runs)
        return partial(self._add, histogram, sums)

    def _add(self, histogram: np.ndarray, window_sums: np.ndarray) -> None:
        self._histogram += histogram
        self._window_sums += window_sums

    def finish(self, reads: ReadCounts) -> None:
        self.figures = {
            "least_mapq": self._least_mapq,
            "aligned_reads": reads.aligned,
            "counted_reads": reads.counted,
            "mean": int(self._window_sums.sum()) / self._length,
            "breadth": int(self._histogram[1:].sum()) / self._length,
            "histogram": np.trim_zeros(self._histogram, "b").tolist(),
            "window": self._window,
            "window_sums": self._window_sums.tolist(),
        }


@native
def _count(
    histogram: np.ndarray, sums: np.ndarray, size: int, at: int, ends: np.ndarray, depths: np.ndarray
) -> None:
    """Adds runs that start `at` a position to the histogram, and to the sums of windows of that size."""
    window = at // size
    total = 0  # in that window
    for run in range(len(ends)):
        end, depth = ends[run], depths[run]
        histogram[min(depth, GREATEST_DEPTH)] += end - at
        while end > (window + 1) * size:
            sums[window] = total + depth * ((window + 1) * size - at)
            window += 1
            at = window * size
            total = 0
        total += depth * (end - at)
        at = end
    sums[window] = total
