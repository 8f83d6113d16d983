"""Turns stretches of sorted records into runs of equal depth, in memory that does not grow with the genome.

No later record can change the depth before the place of a stretch's last. So each stretch *settles* a piece
of the genome, and only its few changes past that place are carried to the next. Once they have been, the
pieces can be swept side by side.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from jaxalign.bam.arena import Scratch
from jaxalign.bam.layout import POSITION, SEQUENCE, load_signed
from jaxalign.native import native
from jaxalign.support.background import Background
from jaxalign.tracks.changes import added_up, position_of, split_at, step_of
from jaxalign.tracks.counted import put_changes

NO_CHANGES = np.zeros(0, np.int64)


class Runs(NamedTuple):
    """Consecutive intervals with a value each. The first starts where the runs before these ended."""

    ends: np.ndarray
    values: np.ndarray


class ReadCounts(NamedTuple):
    counted: int  # towards the depth
    aligned: int


class DepthReader(Protocol):
    def take(self, start: int, runs: Runs) -> Callable[[], None]:
        """Works on the depth of a piece, some of whose runs may be empty. The pieces cover the genome.

        Any thread may call this, and the functions that it returns are called in the pieces' order.
        """

    def finish(self, reads: ReadCounts) -> None: ...


class Depth:
    """Sweeps along the genome on threads of its own, and hands the depth to each of `readers`."""

    def __init__(
        self, starts: np.ndarray, least_mapq: int, whole_fragments: bool, threads: int, stack: ExitStack
    ) -> None:
        self.readers: list[DepthReader] = []
        self._starts = starts
        self._rule = least_mapq, whole_fragments
        self._scratch = Scratch()
        self._sweepers = ThreadPoolExecutor(threads)
        stack.callback(self._sweepers.shutdown, cancel_futures=True)
        self._in_order = Background(stack)
        self._carried = NO_CHANGES
        self._settled = self._depth = self._counted = self._aligned = 0

    def take(self, records: np.ndarray, offsets: np.ndarray) -> Callable[[], None]:
        size = len(records) * NO_CHANGES.itemsize  # of which only the first few pages are touched
        room = self._scratch.room(size)[:size].view(np.int64)
        return partial(self._add, *_changes_of(room, records, offsets, self._starts, *self._rule))

    def _add(self, settled: int, own: np.ndarray, later: np.ndarray, counted: int, aligned: int) -> None:
        self._counted += counted
        self._aligned += aligned
        carried, still_carried = split_at(self._carried, settled)
        if settled > self._settled:
            swept = self._sweepers.submit(self._sweep, self._settled, settled, self._depth, carried, own)
            self._in_order.call(_hand_over, swept)
            self._settled = settled
        self._carried, steps = added_up(np.sort(np.concatenate([still_carried, later])))
        self._depth = -steps  # since every interval that has started is yet to end

    def _sweep(self, start: int, stop: int, depth: int, *parts: np.ndarray) -> list[Callable[[], None]]:
        changes = np.concatenate(parts)
        changes.sort()
        runs = Runs(*_runs(changes, stop, depth))
        return [reader.take(start, runs) for reader in self.readers]

    def finish(self) -> None:
        self._add(int(self._starts[-1]), NO_CHANGES, NO_CHANGES, 0, 0)
        self._in_order.wait()
        for reader in self.readers:
            reader.finish(ReadCounts(self._counted, self._aligned))


def _hand_over(swept: Future[list[Callable[[], None]]]) -> None:
    for add in swept.result():
        add()


@native
def _changes_of(
    room: np.ndarray,
    records: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    least_mapq: int,
    whole_fragments: bool,
) -> tuple[int, np.ndarray, np.ndarray, int, int]:
    """Returns the position that a stretch settles, its changes before and past that, and its ReadCounts."""
    settled = 0
    if len(offsets) > 1:
        settled = starts[-1]
        sequence = load_signed(records, offsets[-2] + SEQUENCE)
        if sequence >= 0:
            settled = min(starts[sequence] + load_signed(records, offsets[-2] + POSITION), settled)
    count, counted, aligned = put_changes(room, records, offsets, starts, least_mapq, whole_fragments)
    own, later = split_at(room[:count], settled)
    return settled, own, later, counted, aligned


@native
def _runs(changes: np.ndarray, stop: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ends and depths of the runs up to `stop`, given the depth before these sorted changes."""
    ends = np.empty(len(changes) + 1, np.int64)
    depths = np.empty(len(changes) + 1, np.int64)
    for run in range(len(changes)):
        ends[run] = position_of(changes[run])
        depths[run] = depth
        depth += step_of(changes[run])
    ends[-1] = stop
    depths[-1] = depth
    return ends, depths
