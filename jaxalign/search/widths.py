"""The widths that reads are padded to. Each has programs of its own, so a run should need few.

A read's records are the same at any width that holds it.
"""

from typing import NamedTuple

import numpy as np

SHORT_WIDTHS = 64, 128, 160
LONG_WIDTHS = 256, 512, 1024
# Up to one read in so many may be longer than the rest of its batch. Such strays go at the greatest width.
STRAY_SHARE = 32
# Where there are more long reads than that, the short ones go apart only if they are this many times as many.
SHORT_MAJORITY = 3


class Group(NamedTuple):
    width: int
    rows: np.ndarray
    are_strays: bool = False


class Widths:
    """Remembers the widths that a run has used, and prefers them where a narrower one would save little."""

    def __init__(self, batch_reads: int) -> None:
        self._batch_reads = batch_reads
        self._used: frozenset[int] = frozenset()

    def groups(self, lengths: np.ndarray) -> list[Group]:
        """Deals a batch's rows into groups, none of them empty."""
        rows = np.arange(len(lengths), dtype=np.int32)
        longest = lengths.max(initial=0)
        if longest <= SHORT_WIDTHS[-1]:
            return [Group(self._width_for(longest, rows.size), rows)] if rows.size else []
        usual = next(
            width
            for width in (SHORT_WIDTHS[-1], *LONG_WIDTHS)
            if np.count_nonzero(lengths > width) * STRAY_SHARE <= rows.size
        )
        strays = lengths > usual
        short = lengths <= SHORT_WIDTHS[-1]
        long = ~short & ~strays
        if np.count_nonzero(short) < SHORT_MAJORITY * np.count_nonzero(long):
            short, long = np.zeros_like(short), ~strays
        groups = [
            Group(self._width_for(lengths[own].max(), int(own.sum())), rows[own])
            for own in (short, long)
            if own.any()
        ]
        return [*groups, Group(LONG_WIDTHS[-1], rows[strays], True)] if strays.any() else groups

    def _width_for(self, longest: int, reads: int) -> int:
        family = SHORT_WIDTHS if longest <= SHORT_WIDTHS[-1] else LONG_WIDTHS
        needed = next(width for width in family if width >= longest)
        is_sparse = 2 * reads < self._batch_reads
        used = [width for width in self._used if width >= needed and (is_sparse or 3 * needed > 2 * width)]
        width = min(used, default=needed)
        self._used |= {width}
        return width
