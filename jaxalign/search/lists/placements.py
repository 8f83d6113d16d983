"""The alignments of many reads as a list on the host, and the best version of each placement in it."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import NO_SCORE
from jaxalign.native import inlined, native
from jaxalign.stages.prepare import mix
from jaxalign.stages.reduce import diagonal_span
from jaxalign.stages.score import Slots

# From the top, a demerit holds the penalty, whether there may be a gap, a lot, the span and the band's
# place. Numba cannot use stages/bit_fields.py, so `_demerit` packs it.
_LOT_BITS = 26
_UNDRAWN_STRAND = 1 << (_LOT_BITS - 1)
_VERSION_BITS = 11
_VERSION_MASK = (1 << _VERSION_BITS) - 1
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
        """Returns these rows with each field contiguous, as a device and NumPy's vector loops want it."""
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
    """Sorts the rows by read, by counting. Returns them, and where each read's rows end."""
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
    """Returns the key that orders a read's alignments. The least is best."""
    place = np.int64(starts[slots.sequence[row]]) + slots.start[row]
    lot = _mix(_mix(place ^ np.int64(read_hash)) + slots.reverse[row])
    lot = (lot >> 8) & (_UNDRAWN_STRAND - 1)
    if slots.reverse[row] != drawn_strand:
        lot |= _UNDRAWN_STRAND
    key = (((-slots.score[row] << 1) | slots.gapped[row]) << _LOT_BITS) | lot
    for offset in slots.end[row] - slots.start[row], slots.diagonal[row] - slots.start[row]:
        key = (key << _VERSION_BITS) | (offset & _VERSION_MASK)
    return key


@inlined
def _on_one_line(reverse: Any, sequence: Any, diagonal: int) -> int:
    """Returns a diagonal's place on a line that holds all strands and sequences, with room between them."""
    return (reverse << 62) | (sequence << 32) | (diagonal + (1 << 30))


@native
def _best_versions(
    read: np.ndarray, slots: Slots, low: np.ndarray, high: np.ndarray, starts: np.ndarray, lots: Lots
) -> np.ndarray:
    """Returns the rows to keep, by read and falling merit.

    A read's rows take turns by merit, and one is kept unless its diagonals meet a kept one's.
    """
    rows, ends = _by_read(read)
    begin = count = 0
    for end in ends:
        own = rows[begin:end]
        begin = end
        if len(own) < 2:
            rows[count : count + len(own)] = own
            count += len(own)
            continue
        lows = np.empty_like(own)
        highs = np.empty_like(own)
        demerits = np.empty_like(own)
        widest = 0
        for k, row in enumerate(own):
            lows[k] = _on_one_line(slots.reverse[row], slots.sequence[row], low[row])
            widest = max(widest, high[row] - low[row])
        along = np.argsort(lows, kind="mergesort")
        own, lows, kept = own[along], lows[along], np.zeros(len(own), np.bool_)
        for k, row in enumerate(own):
            highs[k] = lows[k] + high[row] - low[row]
            demerits[k] = _demerit(slots, row, starts, lots.hash[read[row]], lots.drawn_strand[read[row]])
        for turn in np.argsort(demerits, kind="mergesort"):
            other = turn
            free = True
            while other and lows[other - 1] >= lows[turn] - widest:
                other -= 1
            while free and other < len(own) and lows[other] <= highs[turn]:
                free = not kept[other] or highs[other] < lows[turn]
                other += 1
            kept[turn], rows[count] = free, own[turn]
            count += free
    return rows[:count]
