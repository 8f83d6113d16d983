"""Averages depth over bins, which are laid from the start of each sequence. Its last may be short."""

from typing import NamedTuple

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, signed
from jaxalign.tracks.depth import Runs


class Binned(NamedTuple):
    """A piece of the genome: its whole bins, and the sums of its depths before and after those."""

    head: int
    first: int  # where the whole bins start; -1 if the piece lies within one bin, and so is all head
    ends: np.ndarray
    means: np.ndarray
    last: int  # where they end
    tail: int


class Bins:
    """Turns runs of depth into runs of whole bins that have one mean. Those may span several sequences."""

    def __init__(self, starts: np.ndarray, size: int) -> None:
        self._starts = starts
        self._size = size
        self._open_start = self._open_sum = 0  # of the bin that the pieces so far have left unfinished
        # The last run waits, as the next bin may lengthen it.
        self.last = Runs(np.zeros(0, np.int64), np.zeros(0, np.float32))

    def of(self, start: int, depths: Runs) -> Binned:
        """Any thread may call this."""
        return Binned(*_bin(start, *depths, self._starts, self._size))

    def add(self, piece: Binned) -> Runs:
        """Takes the next piece, and returns the runs that are now complete."""
        self._open_sum += piece.head
        parts = [self.last]
        if piece.first > self._open_start:
            mean = self._open_sum / (piece.first - self._open_start)
            parts.append(Runs(np.array([piece.first]), np.array([mean], np.float32)))
        if piece.first >= 0:
            parts.append(Runs(piece.ends, piece.means))
            self._open_start, self._open_sum = piece.last, piece.tail
        ends, means = _joined(*map(np.concatenate, zip(*parts, strict=True)))
        self.last = Runs(ends[-1:].copy(), means[-1:].copy())
        return Runs(ends[:-1], means[:-1])


@native
def _first_past(ends: np.ndarray, position: int) -> int:
    """Returns how many of these rising positions are no greater than that one."""
    return signed(np.searchsorted(ends, position, "right"))


@native
def _sum_between(run_ends: np.ndarray, depths: np.ndarray, at: int, stop: int) -> int:
    total = 0
    run = _first_past(run_ends, at)
    while at < stop:
        end = min(run_ends[run], stop)
        total += depths[run] * (end - at)
        at = end
        run += 1
    return total


@inlined
def _bin_around(position: int, starts: np.ndarray, size: int) -> tuple[int, int]:
    """Returns the edges of the bin that a position divides, or the position twice if it is an edge."""
    sequence = _first_past(starts, position) - 1
    start = position - (position - starts[sequence]) % size
    return start, start if start == position else min(start + size, starts[sequence + 1])


@native
def _put_full_bins(
    ends: np.ndarray,
    means: np.ndarray,
    run_ends: np.ndarray,
    depths: np.ndarray,
    bounds: tuple[int, int, int],
) -> int:
    """Writes the runs of bins from a start to a stop, all of one size. Returns their count.

    A run of depth may close one bin and then cover further ones. Whether it does cannot be predicted, so
    both are always written, and only counted if it does.
    """
    start, stop, size = bounds
    run = np.uint64(_first_past(run_ends, start))
    count = np.uint64(0)
    at = bin_start = start
    total = 0  # of the depths from `bin_start` up to `at`
    while at < stop:
        end, depth = min(run_ends[run], stop), depths[run]
        bin_end = bin_start + size
        reached = end - signed(np.uint64(end - start) % np.uint64(size))
        ends[count], means[count] = bin_end, (total + depth * (bin_end - at)) / size
        count += np.uint64(reached >= bin_end)
        ends[count], means[count] = reached, depth
        count += np.uint64(reached > bin_end)
        total = total * (reached < bin_end) + depth * (end - max(at, reached))
        at, bin_start = end, reached
        run += np.uint64(1)
    return signed(count)


@native
def _bin(
    start: int, run_ends: np.ndarray, depths: np.ndarray, starts: np.ndarray, size: int
) -> tuple[int, int, np.ndarray, np.ndarray, int, int]:
    """Returns the fields of a Binned."""
    run_ends, depths = borrowed(run_ends), borrowed(depths)
    stop = run_ends[-1]
    _, first = _bin_around(start, starts, size)
    last, _ = _bin_around(stop, starts, size)
    sequences = range(_first_past(starts, first), _first_past(starts, last - 1) + 1)
    ends = np.empty(2 * len(run_ends) + 3 * len(sequences) + 2, np.int64)
    means = np.empty(len(ends), np.float32)
    if first > last:
        return _sum_between(run_ends, depths, start, stop), -1, ends[:0], means[:0], -1, 0
    count = 0
    at = first
    for following in sequences:
        end = min(starts[following], last)
        full = end - (end - at) % size
        count += _put_full_bins(ends[count:], means[count:], run_ends, depths, (at, full, size))
        if full < end:
            ends[count], means[count] = end, _sum_between(run_ends, depths, full, end) / (end - full)
            count += 1
        at = end
    head, tail = _sum_between(run_ends, depths, start, first), _sum_between(run_ends, depths, last, stop)
    return head, first, ends[:count], means[:count], last, tail


@native
def _joined(ends: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Joins neighbours that have one mean, in place."""
    count = np.uint64(0)
    previous = np.float32(-1)
    for run in range(len(ends)):
        end, mean = ends[run], means[run]
        count += np.uint64(mean != previous)
        ends[count - np.uint64(1)] = end
        means[count - np.uint64(1)] = previous = mean
    return ends[: signed(count)], means[: signed(count)]
