"""Takes records in input order, and writes them sorted, marked and indexed."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np

from jaxalign.bam.arena import Arena, Scratch
from jaxalign.bam.region_index import Notes, RegionIndex, record_extents
from jaxalign.duplicates.marking import Duplicates, Entries
from jaxalign.duplicates.metrics import metrics_text
from jaxalign.index.layout import Index
from jaxalign.io.temporary import TemporaryData
from jaxalign.options import Output, ReadGroup
from jaxalign.output.destination import Destination
from jaxalign.output.edits import read_only
from jaxalign.output.formats import virtual_offsets
from jaxalign.output.header import as_bytes, header_text
from jaxalign.sink import Claim, SortedFigures
from jaxalign.sorting.allowance import Allowance
from jaxalign.sorting.held import HeldRecords, SortedHeld
from jaxalign.sorting.keys import slot_bits_for
from jaxalign.sorting.spills import Spill, Spiller
from jaxalign.sorting.stretches import Stretch, gather_records, map_stretches
from jaxalign.support.timing import Clock
from jaxalign.tracks.tracks import Tracks

# This many spills are merged into one, which bounds the open files and the memory that a merge needs.
MOST_SPILLS = 128
# Up to so many are merged with what is still held. More need that memory for the merge itself.
FEW_SPILLS = 16


class Sorter:
    """Holds records until its allowance is used, spills them sorted, and merges all spills at the end."""

    def __init__(self, output: Output, claim: Claim, stack: ExitStack) -> None:
        self.arena = Arena()
        self._output = output
        self._destination = Destination(output, claim, stack)
        self._temporary = partial(TemporaryData, self._destination.temporary_folder, stack)
        self._entries = self._temporary()  # made now, so that a folder that will not do is found early
        metrics = self._destination.duplicate_metrics
        self._metrics = claim(metrics) if metrics else None
        self._tracks = Tracks(output, claim, self._temporary, stack)
        self._held: list[HeldRecords] = []
        self._held_bytes = self._held_records = self._spilled_records = 0
        self._spills: list[list[Spill]] = [[]]  # by how often they have been merged
        self._gathered = Scratch()

    def begin(
        self,
        index: Index,
        read_groups: Sequence[ReadGroup],
        command_line: Sequence[str],
        comments: Sequence[str],
        threads: int,
        clock: Clock,
        gpu: int | None = None,
        umis: bool = False,
    ) -> None:
        self._starts = read_only(index.tables.starts)
        self._slot_bits = slot_bits_for(self._starts)
        self._threads = threads
        self._clock = clock
        self._allowance = Allowance(self._output.sort_memory, threads)
        self._spiller = Spiller(threads, gpu, self._slot_bits)
        self._duplicates = (
            Duplicates(read_groups, self._output.optical_distance, self._starts, self.arena, threads, umis)
            if self._output.mark_duplicates
            else None
        )
        header = header_text(index, read_groups, command_line, comments, True, self._output.sequence_lines)
        self._destination.begin(index, header, threads, gpu)
        self._tracks.begin(index, read_groups, threads)
        self._bam_index = (
            RegionIndex(index, self._output.bam_index)
            if self._destination.indexed and self._output.format == "bam"
            else None
        )
        if self._bam_index:
            self._index_stream = self._destination.open_index(self._bam_index.suffix)

    def take(self, records: Sequence[np.ndarray], most: int) -> Callable[[], None]:
        """Prepares at most `most` records, which were kept in `arena` with no read or pair cut in two.

        As with `Sink.take`, any thread may call this, and the functions that it returns must be called in
        input order.
        """
        part = HeldRecords.of(records, most, self._starts)
        entries = self._duplicates.entries_of(part.records, len(part.keys)) if self._duplicates else None
        return partial(self._add, part, entries)

    def _add(self, part: HeldRecords, entries: Entries | None) -> None:
        if not len(part.keys):
            return
        lacks_slots = self._held_records >= (1 << self._slot_bits) // 2
        if self._held and (self._held_bytes >= self._allowance.most or lacks_slots):
            self._spill()
        elif self._allowance.is_short(self._held_bytes):
            self._spill()
            self.arena.trim()
        self._held.append(part)
        self._held_bytes += part.size
        self._held_records += len(part.keys)
        if self._duplicates and entries:
            self._duplicates.add(entries, len(part.keys))
            self._held_bytes += entries.rivals.size + entries.spots.size

    def _sort_held(self) -> SortedHeld:
        with self._clock("sort keys"):
            ordered = SortedHeld(self._held, self._spilled_records, self._slot_bits, self._threads)
        self._spilled_records += self._held_records
        self._held = []
        self._held_bytes = 0
        self._held_records = 0
        return ordered

    def _spill(self) -> None:
        """Moves the held records to a new spill, and merges the spills of any level that is now full."""
        ordered = self._sort_held().stretches()
        with self._clock("spill"):
            if self._duplicates:
                self._duplicates.spill(self._entries)
            self._spills[0].append(self._spiller.write(ordered, self._temporary()))
            for level, spills in enumerate(self._spills):
                if len(spills) == MOST_SPILLS:
                    if level + 1 == len(self._spills):
                        self._spills.append([])
                    merged = self._spiller.merge(spills, self._sort_held())  # nothing is held now
                    self._spills[level + 1].append(self._spiller.write(merged, self._temporary()))
                    while spills:
                        spills.pop().data.close()

    def finish(self, figures: SortedFigures) -> None:
        """Writes the file, and fills in the figures."""
        records = self._spilled_records + self._held_records
        if sum(map(len, self._spills)) > FEW_SPILLS:
            self._spill()
        elif self._spilled_records and self._duplicates:
            self._duplicates.spill(self._entries)
        self.arena.release()
        with ThreadPoolExecutor(1) as beside:  # a sort begins on one thread, and leaves the others idle
            sorting = beside.submit(self._sort_held)
            self._find_duplicates(figures)
        spills = [spill for level in reversed(self._spills) for spill in level]
        ordered = self._spiller.merge(spills, sorting.result()) if spills else sorting.result().stretches()
        with self._clock("write sorted"):
            packed = map_stretches(self._pack, ordered, self._threads, self._destination.format)
            for pieces, notes, add_to_tracks, count in packed:
                add_to_tracks()
                if self._bam_index and notes:
                    self._bam_index.add(notes, self._destination.size)
                with self._clock("write"):
                    self._destination.write(pieces)
                records -= count
            if records:
                raise ValueError("sorting has changed the number of records; please report this")
            self._destination.finish()
        with self._clock("finish tracks"):
            figures.depth = self._tracks.finish()
        if self._bam_index:
            with self._clock("write index"):
                self._index_stream.write(self._bam_index.content())
                self._index_stream.flush()

    def _find_duplicates(self, figures: SortedFigures) -> None:
        if not self._duplicates:
            return
        with self._clock("find duplicates"):
            self._duplicates.finish(self._entries)
        figures.duplicates = self._duplicates.counts_of_libraries()
        if self._metrics:
            self._metrics.write(as_bytes(metrics_text(self._output.destination.name, figures.duplicates)))

    def _pack(self, stretch: Stretch) -> tuple[list[memoryview], Notes | None, Callable[[], None], int]:
        """Gathers, flags and compresses a stretch.

        Returns its pieces, its index notes, the step that adds it to the tracks, and its count of records.
        """
        records, offsets = gather_records(stretch, self._gathered)
        if self._duplicates:
            self._duplicates.flag(records, offsets, stretch.ordinals)
        pieces = self._destination.format.pieces([records])
        notes = None
        if self._bam_index:
            notes = self._bam_index.notes(record_extents(records, offsets), virtual_offsets(pieces, offsets))
        return pieces, notes, self._tracks.take(records, offsets), len(stretch.ordinals)
