"""Sorted records on disk, and the merging of them by many threads at once.

A spill is BGZF blocks of records, each after its place and its ordinal. Marks in memory say where every so
many records lie, so any range of the sorted order can be read from all the spills without the rest.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jaxalign.bam.arena import Scratch
from jaxalign.bam.compression import FASTEST_LEVEL, WITHIN_BLOCK_BITS
from jaxalign.bam.layout import record_end
from jaxalign.io import bgzf
from jaxalign.io.inflate import inflate_run, leading_run
from jaxalign.io.temporary import TemporaryData
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load64, signed, store64
from jaxalign.output.formats import Blocks, virtual_offsets
from jaxalign.sorting import stretches
from jaxalign.sorting.held import SortedHeld
from jaxalign.sorting.keys import pack_key, unpack_keys
from jaxalign.sorting.stretches import Stretch, Stretches, gather_records, map_stretches

SPILL_MARGIN = 16  # the bytes before each record, for its place and its ordinal
MARK_EVERY = 256
# The columns of a spill's marks: a record's place, ordinal, virtual offset, and offset before compression.
MARK_PLACE, MARK_ORDINAL, MARK_VIRTUAL, MARK_RAW = range(4)
PAST_ALL = 2**62  # a place that sorts after every record's


class Spill(NamedTuple):
    data: TemporaryData
    marks: np.ndarray  # the last is for the end


class Spiller:
    """Writes sorted records to spills, and merges spills."""

    def __init__(self, threads: int, gpu: int | None, slot_bits: int) -> None:
        self._slot_bits = slot_bits
        self._blocks = Blocks(FASTEST_LEVEL, threads, gpu, is_sorted=True)
        self._threads = threads
        self._gathered = Scratch()
        self._deflated = Scratch()
        self._inflated = Scratch()

    def write(self, ordered: Stretches, data: TemporaryData) -> Spill:
        marks = []
        raw = 0
        for pieces, own_marks, size in map_stretches(self._pack, ordered, self._threads, self._blocks):
            marks.append(own_marks + np.array([0, 0, data.size << WITHIN_BLOCK_BITS, raw]))
            raw += size
            data.append(pieces)
        return Spill(data, np.concatenate([*marks, [[PAST_ALL, 0, data.size << WITHIN_BLOCK_BITS, raw]]]))

    def _pack(self, stretch: Stretch) -> tuple[list[memoryview], np.ndarray, int]:
        """Compresses a stretch. Returns its pieces, its marks and its size before compression."""
        records, offsets = gather_records(stretch, self._gathered, SPILL_MARGIN)
        _fill_margins(records, offsets, stretch.places, stretch.ordinals)
        pieces = self._blocks.pieces([records])
        marked = slice(0, len(stretch.places), MARK_EVERY)
        raw = offsets[marked]
        columns = stretch.places[marked], stretch.ordinals[marked], virtual_offsets(pieces, raw), raw
        return pieces, np.stack(columns, axis=1), len(records)

    def merge(self, spills: Sequence[Spill], held: SortedHeld) -> Stretches:
        """Returns the records of the spills and of `held` in sorted order. They must come in input order."""
        marked = held.stretch(slice(None, None, MARK_EVERY))
        sources = [spill.marks[:-1, :MARK_VIRTUAL] for spill in spills]
        sources.append(np.stack([marked.places, marked.ordinals], axis=1))
        marks = np.concatenate(sources)
        order = np.argsort(marks[:, MARK_PLACE], kind="stable")
        # Each spill is read a little past both ends of a stretch, so more spills need longer stretches.
        step = max(stretches.STRETCH_RECORDS // MARK_EVERY, 4 * len(spills))
        bounds = [*map(tuple, marks[order[::step]].tolist()), (PAST_ALL, 0)]
        owners = np.repeat(np.arange(len(sources)), list(map(len, sources)))[order]
        passed = np.zeros(len(sources), np.int64)  # each source's marks before the bound
        for number, (low, high) in enumerate(pairwise(bounds)):
            firsts = np.maximum(passed - 1, 0)
            passed = passed + np.bincount(owners[number * step :][:step], minlength=len(sources))
            yield partial(self._read, spills, held, firsts.tolist(), passed.tolist(), low, high)

    def _read(
        self,
        spills: Sequence[Spill],
        held: SortedHeld,
        firsts: list[int],
        stops: list[int],
        low: tuple,
        high: tuple,
    ) -> Stretch:
        """Loads the records whose place and ordinal are from `low` up to, but not including, `high`.

        In each spill, and last in `held`, they lie between the marks that `firsts` and `stops` number.
        """
        spans = [
            (
                spill.data,
                spill.marks[first, MARK_VIRTUAL:].tolist(),
                spill.marks[stop, MARK_VIRTUAL:].tolist(),
            )
            for spill, first, stop in zip(spills, firsts[:-1], stops[:-1], strict=True)
            if first < stop
        ]
        slack = 2 * bgzf.LARGEST_PAYLOAD
        out = self._inflated.room(sum(raw_end - raw + slack for _, (_, raw), (_, raw_end) in spans))
        table = np.empty((3, MARK_EVERY * (sum(stops) - sum(firsts))), np.int64)
        at = count = 0
        for data, (virtual, raw), (virtual_end, raw_end) in spans:
            start, skipped = divmod(virtual, 1 << WITHIN_BLOCK_BITS)
            size = min((virtual_end >> WITHIN_BLOCK_BITS) + bgzf.LARGEST_BLOCK, data.size) - start
            end = skipped + raw_end - raw
            blocks = data.read(start, self._deflated.room(size)[:size])
            inflate_run(out[at:], blocks[: leading_run(blocks, end + bgzf.LARGEST_PAYLOAD - 1)[1]])
            count = _select(table, count, out[at + skipped : at + end], low, high, self._slot_bits)
            at += end
        own = held.stretch(slice(MARK_EVERY * firsts[-1], MARK_EVERY * stops[-1]))
        count = _select_held(
            table, count, own.places, own.ordinals, own.addresses, low, high, self._slot_bits
        )
        keys, ordinals, addresses = table[:, :count]
        places, slots = unpack_keys(np.sort(keys.view(np.uint64)), self._slot_bits)
        return Stretch(places, ordinals[slots], addresses[slots], (out, own.memory))


@native
def _fill_margins(records: np.ndarray, offsets: np.ndarray, places: np.ndarray, ordinals: np.ndarray) -> None:
    for number in range(len(places)):
        store64(records, offsets[number], places[number])
        store64(records, offsets[number] + 8, ordinals[number])


@inlined
def _enter(table: np.ndarray, slot: int, place: int, ordinal: int, address: int, slot_bits: int) -> int:
    table[0, slot] = pack_key(place, slot, slot_bits)
    table[1, slot] = ordinal
    table[2, slot] = address
    return slot + 1


@native
def _select(
    table: np.ndarray, slot: int, records: np.ndarray, low: tuple, high: tuple, slot_bits: int
) -> int:
    """Adds the key, ordinal and address of each record within the bounds. Returns the next free slot."""
    table = borrowed(table)
    at = 0
    while at < len(records):
        place = signed(load64(records, at))
        ordinal = signed(load64(records, at + 8))
        if low <= (place, ordinal) < high:
            slot = _enter(
                table, slot, place, ordinal, signed(records.ctypes.data) + at + SPILL_MARGIN, slot_bits
            )
        at = record_end(records, at + SPILL_MARGIN)
    return slot


@native
def _select_held(
    table: np.ndarray,
    slot: int,
    places: np.ndarray,
    ordinals: np.ndarray,
    addresses: np.ndarray,
    low: tuple,
    high: tuple,
    slot_bits: int,
) -> int:
    table = borrowed(table)
    for number in range(len(places)):
        if low <= (places[number], ordinals[number]) < high:
            slot = _enter(table, slot, places[number], ordinals[number], addresses[number], slot_bits)
    return slot
