"""Keeps track of which records are duplicates, with a bit for each ordinal."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxalign.bam.arena import Arena, Scratch
from jaxalign.bam.layout import DUPLICATE, add_flag
from jaxalign.duplicates.contests import decide, decide_by_molecule
from jaxalign.duplicates.ends import add_entries
from jaxalign.duplicates.entries import COUNT_COLUMNS, ENTRY, OPTICAL, UMI_ENTRY
from jaxalign.duplicates.heaps import Dealt, Heaps, entry_count, gather_entries
from jaxalign.duplicates.libraries import UNKNOWN_LIBRARY, libraries_of, library_of
from jaxalign.duplicates.optical import count_optical
from jaxalign.io.temporary import TemporaryData
from jaxalign.native import inlined, native
from jaxalign.options import ReadGroup


class Entries(NamedTuple):
    """The entries, the spots and the counts that were made from one run of records."""

    rivals: Dealt
    spots: Dealt
    counts: np.ndarray
    followers: np.ndarray  # their ordinals, from the start of the run


class Outcome(NamedTuple):
    """The result of the contests in a range of heaps."""

    winners: np.ndarray
    heap_sizes: np.ndarray  # how many winners each heap has
    losers: np.ndarray  # the ordinals of their records
    counts: np.ndarray


class Duplicates:
    """Finds the duplicates among the records that are added, and then flags them as they are written.

    Call `entries_of` and `add` for each run of records, `spill` when memory is short, `finish` once, and then
    `flag`.
    """

    def __init__(
        self,
        read_groups: Sequence[ReadGroup],
        optical_distance: int,
        starts: np.ndarray,
        arena: Arena,
        threads: int,
        umis: bool,
    ) -> None:
        self._libraries, self._groups = libraries_of(read_groups)
        self._declared_libraries = set(map(library_of, read_groups)) or {UNKNOWN_LIBRARY}
        self._counts = np.zeros((len(self._libraries), COUNT_COLUMNS), np.int64)
        self._optical_distance = optical_distance
        self._starts = starts
        self._arena = arena
        self._scratch = Scratch()
        self._spot_scratch = Scratch()
        self._bits = np.zeros(0, np.uint8)
        self._follower_bits = np.zeros(0, np.uint8)
        self._records = 0
        self._umis = umis
        self._rivals = Heaps(UMI_ENTRY if umis else ENTRY, threads)
        self._spots = Heaps(ENTRY, threads)

    def entries_of(self, pieces: Sequence[np.ndarray], record_count: int) -> Entries:
        """Makes the entries of some records that follow each other. Any thread may call it."""
        rivals = _room_for(self._scratch, record_count + (record_count // 2), self._rivals.kind)
        spots = _room_for(self._spot_scratch, 0 if self._umis else record_count // 2, ENTRY)
        umi_entries = rivals if self._umis else None
        counts = np.zeros_like(self._counts)
        is_follower = np.zeros(record_count, bool)
        made = 0, 0, 0
        for records in pieces:
            made = add_entries(
                rivals, umi_entries, spots, is_follower, made, counts, records, self._starts, self._groups
            )
        rival_count, spot_count, _ = made
        return Entries(
            Dealt.of(rivals[:rival_count], self._arena, by_one_end=self._umis),
            Dealt.of(spots[:spot_count], self._arena),
            counts,
            np.flatnonzero(is_follower),
        )

    def add(self, entries: Entries, records: int) -> None:
        """Takes the entries of the next `records` records. Calls must come in input order."""
        self._rivals.add(entries.rivals, self._records)
        self._spots.add(entries.spots)
        size = ((self._records + records) // 8) + 1  # with a bit after the last record's, to end a search
        if len(self._follower_bits) < size:
            self._follower_bits = np.pad(
                self._follower_bits, (0, size + (size // 4) - len(self._follower_bits))
            )
        _set_bits(self._follower_bits, entries.followers, self._records)
        self._records += records
        self._counts += entries.counts

    def spill(self, data: TemporaryData) -> None:
        """Moves entries to disk: of the rivals only the winners so far, but every spot.

        Any spot may yet link two others into one cluster. Under --umi every rival goes too, since no molecule
        is known until all UMIs have been counted.
        """
        if self._umis:
            self._rivals.spill(data, self._rivals.map_held(partial(_gathered, self._rivals.kind)))
            return
        outcomes = self._rivals.map_held(partial(self._decide, keep_winners=True))
        self._rivals.spill(data, self._note_losers(outcomes))
        self._spots.spill(data, self._spots.map_held(partial(_gathered, ENTRY)))

    def finish(self, data: TemporaryData) -> None:
        """Decides every contest. If there has been a spill, nothing may have been added since the last."""
        work = self._decide_by_molecule if self._umis else partial(self._decide, keep_winners=False)
        list(self._note_losers(self._rivals.map_all(work, data)))
        for counts in self._spots.map_all(
            lambda *heaps: self._count_optical(*_gathered(ENTRY, *heaps)), data
        ):
            self._counts += counts

    def flag(self, records: np.ndarray, offsets: np.ndarray, ordinals: np.ndarray) -> None:
        """Sets the duplicate flag of the losers among these records. Any thread may call it."""
        _flag(records, offsets, ordinals, self._bits)

    def counts_of_libraries(self) -> dict[str, list[int]]:
        """Returns a row of counts for each library that the header declares or that has any record."""
        rows = zip(self._libraries, self._counts.tolist(), strict=True)
        return {library: row for library, row in rows if library in self._declared_libraries or any(row)}

    def _decide(self, sources: np.ndarray, first: int, stop: int, keep_winners: bool) -> Outcome:
        winners = _room_for(self._scratch, entry_count(sources, first, stop), ENTRY)
        counts = np.zeros_like(self._counts)
        sizes, losers = decide(sources, first, stop, winners, counts)
        kept = winners[: sizes.sum() if keep_winners else 0]
        return Outcome(kept.view(np.uint8).copy(), sizes, losers, counts)

    def _decide_by_molecule(self, sources: np.ndarray, first: int, stop: int) -> Outcome:
        room = _room_for(self._scratch, 2 * entry_count(sources, first, stop), UMI_ENTRY)
        counts = np.zeros_like(self._counts)
        losers, spots, sizes = decide_by_molecule(sources, first, stop, room, counts)
        return Outcome(room[:0], sizes[:0], losers, counts + self._count_optical(spots, sizes))

    def _note_losers(self, outcomes: Iterable[Outcome]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Notes each outcome's losers and counts, and yields its winners and each heap's count of them."""
        self._bits = np.pad(self._bits, (0, (self._records // 8) + 1 - len(self._bits)))
        for outcome in outcomes:
            _set_with_followers(self._bits, outcome.losers, self._follower_bits)
            self._counts += outcome.counts
            yield outcome.winners, outcome.heap_sizes

    def _count_optical(self, spots: np.ndarray, heap_sizes: np.ndarray) -> np.ndarray:
        counts = np.zeros_like(self._counts)
        of_groups = count_optical(spots, heap_sizes, self._optical_distance, len(self._groups.libraries))
        np.add.at(counts[:, OPTICAL], self._groups.libraries, of_groups)
        return counts


def _room_for(scratch: Scratch, entries: int, kind: np.dtype) -> np.ndarray:
    size = entries * kind.itemsize
    return scratch.room(size)[:size].view(kind)


def _gathered(kind: np.dtype, sources: np.ndarray, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a copy of the entries of those heaps, and how many each heap has."""
    entries = np.empty(entry_count(sources, first, stop), kind)
    return entries, gather_entries(sources, first, stop, entries)


@inlined
def _has_bit(bits: np.ndarray, ordinal: int) -> bool:
    return ((bits[ordinal >> 3] >> (ordinal & 7)) & 1) != 0


@inlined
def _set_bit(bits: np.ndarray, ordinal: int) -> None:
    bits[ordinal >> 3] |= 1 << (ordinal & 7)


@native
def _set_bits(bits: np.ndarray, ordinals: np.ndarray, first_ordinal: int) -> None:
    for ordinal in ordinals:
        _set_bit(bits, first_ordinal + ordinal)


@native
def _set_with_followers(bits: np.ndarray, ordinals: np.ndarray, follower_bits: np.ndarray) -> None:
    """Sets the bit of each of these records, and those of the followers that come straight after it."""
    for ordinal in ordinals:
        _set_bit(bits, ordinal)
        following = ordinal + 1
        while _has_bit(follower_bits, following):
            _set_bit(bits, following)
            following += 1


@native
def _flag(records: np.ndarray, offsets: np.ndarray, ordinals: np.ndarray, bits: np.ndarray) -> None:
    for number, ordinal in enumerate(ordinals):
        if _has_bit(bits, ordinal):
            add_flag(records, offsets[number], DUPLICATE)
