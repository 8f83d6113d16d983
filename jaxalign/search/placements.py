"""The alignments of many reads as a list on the host, and the best version of each placement in it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxalign.alignments import NO_SCORE
from jaxalign.native import inlined, native
from jaxalign.stages.prepare import mix
from jaxalign.stages.reduce import diagonal_span
from jaxalign.stages.score import Slots

_LOT_BITS, _VERSION_BITS = 26, 11
_mix = inlined(mix)


class Listed(NamedTuple):
    """Alignments, a row each."""

    read: np.ndarray
    slots: Slots

    @classmethod
    def found_in(cls, read: np.ndarray, slots: Slots) -> "Listed":
        """From [slots, n] arrays and the read of each column, in the order of the columns."""
        own_read, places = _filled(read, np.asarray(slots.score))
        return cls(own_read, jax.tree.map(lambda array: array.take(places), slots))

    def of(self, rows: np.ndarray | slice) -> "Listed":
        return jax.tree.map(lambda array: array[rows], self)

    def before(self, read: int) -> tuple["Listed", "Listed"]:
        """The rows of the reads before this one, and the rest. The list must be in order of reads."""
        count = self.read.searchsorted(np.int32(read))
        return self.of(slice(count)), self.of(slice(count, None))

    @staticmethod
    def joined(parts: Sequence["Listed"]) -> "Listed":
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    def distinct(self, starts: np.ndarray, lengths: np.ndarray, hashes: np.ndarray) -> "Listed":
        """The best version of each placement, by read and falling score. Ties fall by the read's hash."""
        low, high = diagonal_span(self.slots, lengths[self.read])
        return self.of(_best_versions(self.read, self.slots._replace(clips=()), low, high, starts, hashes))


@native
def _filled(read: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slots, columns = score.shape
    count = 0
    for value in score.ravel():
        count += value > NO_SCORE
    own_read, places = np.empty(count + 1, np.int32), np.empty(count + 1, np.int64)
    count = 0
    for column in range(columns):
        for slot in range(slots):
            own_read[count], places[count] = read[column], slot * columns + column
            count += score[slot, column] > NO_SCORE
    return own_read[:count], places[:count]


@native
def _by_read(read: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the rows, and where each read's end."""
    first, rows = read.min(), np.empty(len(read), np.int64)
    ends = np.zeros(read.max() - first + 2, np.int64)
    for own in read:
        ends[own - first + 1] += 1
    ends = ends.cumsum()
    for row, own in enumerate(read):
        rows[ends[own - first]] = row
        ends[own - first] += 1
    return rows, ends


@inlined
def _demerit(slots: Slots, row: int, starts: np.ndarray, read_hash: np.uint32) -> int:
    """The least is best. Below the score and a lot, it tells versions with one start apart."""
    place = np.int64(starts[slots.sequence[row]]) + slots.start[row]
    lot = _mix(_mix(place ^ np.int64(read_hash)) + slots.reverse[row]) >> 8 & (1 << _LOT_BITS) - 1
    key = (-slots.score[row] << 1 | slots.gapped[row]) << _LOT_BITS | lot
    for offset in slots.end[row] - slots.start[row], slots.diagonal[row] - slots.start[row]:
        key = key << _VERSION_BITS | offset & (1 << _VERSION_BITS) - 1
    return key


@native
def _best_versions(
    read: np.ndarray, slots: Slots, low: np.ndarray, high: np.ndarray, starts: np.ndarray, hashes: np.ndarray
) -> np.ndarray:
    """Each read's rows take turns by merit, and one is kept unless its diagonals meet a kept one's."""
    if not len(read):
        return np.zeros(0, np.int64)
    rows, ends = _by_read(read)
    begin = count = 0
    for end in ends:
        own, begin = rows[begin:end], end
        if len(own) < 2:
            rows[count : count + len(own)] = own
            count += len(own)
            continue
        # Diagonals on a line that holds all strands and sequences, with room between them.
        lows, highs, demerits, widest = np.empty_like(own), np.empty_like(own), np.empty_like(own), 0
        for k, row in enumerate(own):
            lows[k] = slots.reverse[row] << 62 | slots.sequence[row] << 32 | low[row] + (1 << 30)
            widest = max(widest, high[row] - low[row])
        along = np.argsort(lows, kind="mergesort")
        own, lows, kept = own[along], lows[along], np.zeros(len(own), np.bool_)
        for k, row in enumerate(own):
            highs[k] = lows[k] + high[row] - low[row]
            demerits[k] = _demerit(slots, row, starts, hashes[read[row]])
        for turn in np.argsort(demerits, kind="mergesort"):
            other, free = turn, True
            while other and lows[other - 1] >= lows[turn] - widest:
                other -= 1
            while free and other < len(own) and lows[other] <= highs[turn]:
                free = not kept[other] or highs[other] < lows[turn]
                other += 1
            kept[turn], rows[count] = free, own[turn]
            count += free
    return rows[:count]
