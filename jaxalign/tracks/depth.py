"""Turns stretches of sorted records into runs of equal depth, in memory that does not grow with the genome.

*Changes* are int64 [n, 2]: a position, and the step that the depth takes there. They are in order, and no
two have one position.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from jaxalign.bam.layout import POSITION, SEQUENCE, load_signed
from jaxalign.native import native
from jaxalign.support.background import Background
from jaxalign.tracks.counted import covered_edges


class Runs(NamedTuple):
    """Consecutive intervals with a value each. The first starts where the runs before these ended."""

    ends: np.ndarray
    values: np.ndarray


class ReadCounts(NamedTuple):
    counted: int  # towards the depth
    aligned: int


class DepthReader(Protocol):
    def add(self, runs: Runs) -> None:
        """Takes the next runs of depth. Together they cover the genome, and the very first may be empty."""

    def finish(self, reads: ReadCounts) -> None: ...


class Depth:
    """Sweeps along the genome on a thread of its own, and hands the depth to each of `readers`."""

    def __init__(self, starts: np.ndarray, least_mapq: int, whole_fragments: bool, stack: ExitStack) -> None:
        self.readers: list[DepthReader] = []
        self._starts = starts
        self._rule = least_mapq, whole_fragments
        self._background = Background(stack)
        self._ahead = np.zeros((0, 2), np.int64)  # the changes that the sweep has not reached
        self._depth = self._counted = self._aligned = 0

    def take(self, records: np.ndarray, offsets: np.ndarray) -> Callable[[], None]:
        edges, *reads = covered_edges(records, offsets, self._starts, *self._rule)
        edges.sort()
        # No later record can change the depth before the place of this stretch's last.
        settled = _last_position(records, offsets, self._starts)
        return partial(self._background.call, self._add, _changes(edges), settled, *reads)

    def _add(self, changes: np.ndarray, settled: int, counted: int = 0, aligned: int = 0) -> None:
        self._counted += counted
        self._aligned += aligned
        ends, depths, self._ahead, self._depth = _sweep(self._ahead, changes, settled, self._depth)
        if len(ends):
            for reader in self.readers:
                reader.add(Runs(ends, depths))

    def finish(self) -> None:
        self._background.wait()
        end = int(self._starts[-1])
        self._add(np.array([[end, 0]]), end + 1)
        for reader in self.readers:
            reader.finish(ReadCounts(self._counted, self._aligned))


@native
def _last_position(records: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> int:
    """Returns the position of the last record, or 0 if there is none or it is unplaced."""
    sequence = load_signed(records, offsets[-2] + SEQUENCE) if len(offsets) > 1 else -1
    if sequence < 0:
        return 0
    return min(starts[sequence] + load_signed(records, offsets[-2] + POSITION), starts[-1])


@native
def _changes(edges: np.ndarray) -> np.ndarray:
    """Adds up sorted edges by their position."""
    changes = np.zeros((len(edges), 2), np.int64)
    last = previous = -1
    for edge in edges:
        last += (edge >> 1) != previous
        previous = edge >> 1
        changes[last, 0] = previous
        changes[last, 1] += 2 * (edge & 1) - 1
    return changes[: last + 1]


@native
def _sweep(
    ahead: np.ndarray, changes: np.ndarray, settled: int, depth: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Merges two lists of changes, and applies those before `settled` to `depth`.

    Returns the ends and depths of the runs that this completes, the changes left, and the depth reached.
    """
    ends = np.empty(len(ahead) + len(changes), np.int64)
    values = np.empty_like(ends)  # steps at first
    old = new = count = 0
    while old < len(ahead) or new < len(changes):
        takes_old = new == len(changes) or (old < len(ahead) and ahead[old, 0] <= changes[new, 0])
        takes_new = old == len(ahead) or (new < len(changes) and changes[new, 0] <= ahead[old, 0])
        ends[count] = ahead[old, 0] if takes_old else changes[new, 0]
        values[count] = (ahead[old, 1] if takes_old else 0) + (changes[new, 1] if takes_new else 0)
        old += takes_old
        new += takes_new
        count += 1
    done = np.searchsorted(ends[:count], settled)
    for run in range(done):
        values[run], depth = depth, depth + values[run]
    return ends[:done], values[:done], np.column_stack((ends[done:count], values[done:count])), depth
