"""The alignments of many reads as a list on the host, and the best version of each placement in it."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.alignments import NO_SCORE
from jaxalign.native import inlined, native
from jaxalign.stages.prepare import mix
from jaxalign.stages.reduce import diagonal_span
from jaxalign.stages.score import Slots

_LOT_BITS, _VERSION_BITS = 26, 11
_mix = inlined(mix)


class Lots(NamedTuple):
    """What breaks each read's ties."""

    hash: np.ndarray
    drawn_strand: np.ndarray  # as stages/census.py drew it


class Listed(NamedTuple):
    """Alignments, a row each, as the device packs them. One gather then moves all of their fields."""

    rows: np.ndarray

    @property
    def read(self) -> np.ndarray:
        return self.rows[:, 0]

    @property
    def slots(self) -> Slots:
        fields: list = list(self.rows.T[1:])
        plain = Slots._fields.index("clips")
        return Slots(*fields[:plain])._replace(clips=tuple(fields[plain:]))

    def slots_at(self, rows: np.ndarray) -> Slots:
        """With each field in one piece, as a device and NumPy's vector loops want it."""
        return Listed(np.asfortranarray(self.rows.take(rows, axis=0))).slots

    def before(self, read: int) -> tuple["Listed", "Listed"]:
        """The rows of the reads before this one, and the rest. The list must be in order of reads."""
        count = bisect_left(self.read, read)
        return Listed(self.rows[:count]), Listed(self.rows[count:])

    @staticmethod
    def joined(parts: Sequence["Listed"]) -> "Listed":
        return Listed(np.concatenate([part.rows for part in parts]))

    def distinct(self, starts: np.ndarray, lengths: np.ndarray, lots: Lots) -> "Listed":
        """The best version of each placement, by read and falling score, and then a row of no alignment.

        Ties fall by the read's lots."""
        best = np.arange(len(self.rows))
        if len(best) > 1:
            low, high = diagonal_span(self.slots, lengths[self.read])
            best = _best_versions(self.read, self.slots._replace(clips=()), low, high, starts, lots)
        kept = Listed(np.empty((len(best) + 1, self.rows.shape[1]), np.int32))
        self.rows.take(best, axis=0, out=kept.rows[:-1], mode="clip")  # the default mode copies twice
        kept.rows[-1] = 0
        kept.slots.score[-1] = NO_SCORE
        return kept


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
def _demerit(slots: Slots, row: int, starts: np.ndarray, read_hash: np.uint32, drawn_strand: int) -> int:
    """The least is best. Below the score and a lot, it tells versions with one start apart."""
    place = np.int64(starts[slots.sequence[row]]) + slots.start[row]
    lot = _mix(_mix(place ^ np.int64(read_hash)) + slots.reverse[row]) >> 8 & (1 << _LOT_BITS - 1) - 1
    if slots.reverse[row] != drawn_strand:
        lot |= 1 << (_LOT_BITS - 1)
    key = (-slots.score[row] << 1 | slots.gapped[row]) << _LOT_BITS | lot
    for offset in slots.end[row] - slots.start[row], slots.diagonal[row] - slots.start[row]:
        key = key << _VERSION_BITS | offset & (1 << _VERSION_BITS) - 1
    return key


@native
def _best_versions(
    read: np.ndarray, slots: Slots, low: np.ndarray, high: np.ndarray, starts: np.ndarray, lots: Lots
) -> np.ndarray:
    """Each read's rows take turns by merit, and one is kept unless its diagonals meet a kept one's."""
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
            demerits[k] = _demerit(slots, row, starts, lots.hash[read[row]], lots.drawn_strand[read[row]])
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
