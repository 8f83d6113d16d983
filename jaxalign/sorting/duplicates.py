"""Keeps track of which records are duplicates, with a bit for each ordinal."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jaxalign.native import native
from jaxalign.native.instructions import load16, store16
from jaxalign.options import ReadGroup
from jaxalign.ordered import in_order
from jaxalign.output.layout import DUPLICATE, FLAG
from jaxalign.sorting.contests import HEAPS, deal, decide, entry_count, source
from jaxalign.sorting.ends import COLUMNS, ENTRY, add_entries, libraries_of
from jaxalign.sorting.held import Part
from jaxalign.sorting.memory import Arena, Scratch
from jaxalign.temporary import TemporaryData

ENTRIES_AT_ONCE = 2**18
# From a range of heaps: the sources of its entries, and what keeps them alive.
Loader = Callable[[int, int], tuple[np.ndarray, object]]


class Entries(NamedTuple):
    """Those of one part."""

    entries: np.ndarray
    bounds: np.ndarray
    counts: np.ndarray


class Duplicates:
    def __init__(
        self, read_groups: Sequence[ReadGroup], starts: np.ndarray, arena: Arena, threads: int
    ) -> None:
        self.libraries, self._groups = libraries_of(read_groups)
        self.counts = np.zeros((len(self.libraries), COLUMNS), np.int64)
        self._starts, self._arena, self._threads, self._scratch = starts, arena, threads, Scratch()
        self._bits, self._records = np.zeros(0, np.uint8), 0
        self._held: list[tuple[Entries, int]] = []
        self._spilled: list[tuple[int, np.ndarray]] = []  # where a spill's winners start, and their bounds

    def entries_of(self, part: Part) -> Entries:
        """On any thread."""
        size = 3 * len(part.keys) // 2 * ENTRY.itemsize
        entries, counts = self._scratch.room(size)[:size].view(ENTRY), np.zeros_like(self.counts)
        number = ordinal = 0
        for records in part.records:
            number, ordinal = add_entries(
                entries, number, ordinal, counts, records, self._starts, self._groups
            )
        self._arena.room(number * ENTRY.itemsize)
        dealt = self._arena.keep(number * ENTRY.itemsize).view(ENTRY)
        return Entries(dealt, deal(entries[:number], dealt), counts)

    def add(self, entries: Entries, records: int) -> None:
        """In input order."""
        self._held.append((entries, self._records))
        self._records += records
        self.counts += entries.counts

    def spill(self, data: TemporaryData) -> None:
        """Only the winners so far go to disk."""
        start, sizes = data.size, [np.zeros(1, np.int64)]
        for winners, own_sizes in self._decide_held(True):
            data.append([winners.data])
            sizes.append(own_sizes)
        self._spilled.append((start, np.concatenate(sizes).cumsum()))

    def finish(self, data: TemporaryData) -> None:
        """If there has been a spill, nothing may have been added since."""

        def load(first: int, stop: int) -> tuple[np.ndarray, object]:
            loaded, sources = [], []
            for start, bounds in self._spilled:
                entries = np.empty(bounds[stop] - bounds[first], ENTRY)
                loaded.append(data.read(start + bounds[first] * ENTRY.itemsize, entries))
                sources.append(source(entries, bounds, first))
            return np.array(sources), loaded

        spilled = sum(bounds[-1] for _, bounds in self._spilled)
        list(self._decide(load, spilled, False) if self._spilled else self._decide_held(False))

    def flag(self, records: np.ndarray, offsets: np.ndarray, ordinals: np.ndarray) -> None:
        """On any thread, after `finish`."""
        _flag(records, offsets, ordinals, self._bits)

    def _decide_held(self, keep_winners: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        held, self._held = self._held, []
        rows = [source(own.entries, own.bounds, 0, first_ordinal) for own, first_ordinal in held]
        sources = np.array(rows, np.int64).reshape(-1, 3)
        return self._decide(lambda *_: (sources, held), entry_count(sources, 0, HEAPS), keep_winners)

    def _decide(
        self, load: Loader, total: int, keep_winners: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Notes the losers. For each range of heaps, gives the winners if wanted and each heap's count."""

        def work(heaps: tuple[int, int]) -> tuple[np.ndarray, ...]:
            sources, _memory = load(*heaps)
            size = entry_count(sources, *heaps) * ENTRY.itemsize
            winners, counts = self._scratch.room(size)[:size].view(ENTRY), np.zeros_like(self.counts)
            sizes, losers = decide(sources, *heaps, winners, counts)
            return winners[: sizes.sum() * keep_winners].view(np.uint8).copy(), sizes, losers, counts

        self._bits = np.pad(self._bits, (0, self._records // 8 + 1 - len(self._bits)))
        step = max(HEAPS * ENTRIES_AT_ONCE // max(total, 1), 1)
        ranges = pairwise([*range(0, HEAPS, step), HEAPS])
        for winners, sizes, losers, counts in in_order(work, ranges, self._threads):
            _set_bits(self._bits, losers)
            self.counts += counts
            yield winners, sizes


@native
def _set_bits(bits: np.ndarray, ordinals: np.ndarray) -> None:
    for ordinal in ordinals:
        bits[ordinal >> 3] |= 1 << (ordinal & 7)


@native
def _flag(records: np.ndarray, offsets: np.ndarray, ordinals: np.ndarray, bits: np.ndarray) -> None:
    for number, ordinal in enumerate(ordinals):
        if bits[ordinal >> 3] >> (ordinal & 7) & 1:
            store16(records, offsets[number] + FLAG, load16(records, offsets[number] + FLAG) | DUPLICATE)
