"""Averages depth over bins, which are laid from the start of each sequence. Its last may be short."""

import numpy as np

from jaxalign.native import native
from jaxalign.tracks.depth import Runs


class Bins:
    """Turns runs of depth into runs of whole bins that have one mean. None of those spans two sequences."""

    def __init__(self, starts: np.ndarray, size: int) -> None:
        self._starts = starts
        self._size = size
        self._open_bin = 0, 0, 0  # its start, how far it has been filled, and the sum of its depths
        # The last run waits, as the next bin may lengthen it.
        self.last = Runs(np.zeros(0, np.int64), np.zeros(0, np.float32))

    def of(self, depths: Runs) -> Runs:
        ends, means, self._open_bin = _fill(*depths, *self.last, self._starts, self._size, self._open_bin)
        self.last = Runs(ends[-1:].copy(), means[-1:].copy())
        return Runs(ends[:-1], means[:-1])


@native
def _fill(
    run_ends: np.ndarray,
    depths: np.ndarray,
    last_end: np.ndarray,
    last_mean: np.ndarray,
    starts: np.ndarray,
    size: int,
    open_bin: tuple[int, int, int],
) -> tuple[np.ndarray, np.ndarray, tuple[int, int, int]]:
    """Returns the ends and means of the last run and of the new ones, and the bin that is left open."""
    bin_start, at, total = open_bin
    sequence = np.searchsorted(starts, at, "right") - 1
    # In each sequence that it reaches, a run of depth may close one bin and then cover whole ones.
    ends = np.empty(1 + 2 * (len(run_ends) + np.searchsorted(starts, run_ends[-1]) - sequence), np.int64)
    means = np.empty(len(ends), np.float32)
    count = len(last_end)
    ends[:count] = last_end
    means[:count] = last_mean
    for run in range(len(run_ends)):
        end, depth = run_ends[run], depths[run]
        while at < end:
            while at == starts[sequence + 1]:
                sequence += 1
            sequence_end = starts[sequence + 1]
            bin_end = min(bin_start + size, sequence_end)
            if end < bin_end:
                total += depth * (end - at)
                at = end
                break
            if at == bin_start:
                stop = sequence_end if end >= sequence_end else end - (end - at) % size
                mean = np.float32(depth)
            else:
                stop = bin_end
                mean = np.float32((total + depth * (stop - at)) / (stop - bin_start))
            count -= bin_start != starts[sequence] and mean == means[count - 1]
            ends[count] = stop
            means[count] = mean
            count += 1
            bin_start = at = stop
            total = 0
    return ends[:count], means[:count], (bin_start, at, total)
