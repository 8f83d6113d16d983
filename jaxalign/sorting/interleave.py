"""Puts the records of shards back in the order of the input.

A *fragment* is the records of one read or pair: the primaries, and then any secondaries.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.bam import layout as field
from jaxalign.bam.arena import Arena, bytes_at
from jaxalign.bam.fields import put_bytes
from jaxalign.bam.layout import load_signed, record_end, record_parts
from jaxalign.errors import DataError
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load16
from jaxalign.native.vectors import LANES
from jaxalign.sorting.shards import Shard
from jaxalign.support.buffers import BufferPool
from jaxalign.support.ordered import in_order

ROUND_BYTES = 2**23  # of all shards together
LEAST_BYTES = 2**18  # of each


class Fragments(NamedTuple):
    records: np.ndarray  # with LANES bytes to spare
    bounds: np.ndarray  # where each fragment starts, and the last ends


class _Reader:
    def __init__(self, shard: Shard, sequences: int, size: int) -> None:
        self._shard, self._sequences, self._size = shard, sequences, size
        self._buffers, self._rest = BufferPool(size + LANES), np.zeros(0, np.uint8)

    def look(self) -> Fragments:
        """The whole fragments at hand, of which there are two at least unless the shard has ended."""
        size = max(self._size, len(self._rest))
        while True:
            records = self._buffers.take() if size == self._size else np.empty(size + LANES, np.uint8)
            records[: len(self._rest)] = self._rest
            filled = len(self._rest) + self._shard.records.readinto(records.data[len(self._rest) : size])
            self._rest, ended = records[:filled], filled < size
            bounds = _fragment_bounds(self._rest, ended, self._sequences)
            if not len(bounds):
                raise DataError(f"{self._shard.path}: a record is cut off or damaged; align this shard again")
            if len(bounds) > 2 or ended:
                return Fragments(records, bounds)
            size *= 2

    def skip(self, size: int) -> None:
        self._rest = self._rest[size:]


def rounds(shards: Sequence[Shard], sequences: int, threads: int) -> Iterator[list[Fragments]]:
    """Equally many fragments from each shard; but in the last round, later shards may have one fewer."""
    readers = [_Reader(shard, sequences, max(ROUND_BYTES // len(shards), LEAST_BYTES)) for shard in shards]
    while True:
        at_hand = list(in_order(_Reader.look, readers, threads))
        counts = [len(fragments.bounds) - 1 for fragments in at_hand]
        if not min(counts):
            if counts[0] > 1 or counts != sorted(counts, reverse=True):
                short, long = (shards[counts.index(extreme(counts))].path for extreme in (min, max))
                raise DataError(
                    f"{short} has too few reads beside {long}; align both again from the same input"
                )
            yield at_hand
            return
        taken = [Fragments(records, bounds[: min(counts) + 1]) for records, bounds in at_hand]
        for reader, fragments in zip(readers, taken, strict=True):
            reader.skip(fragments.bounds[-1])
        yield taken


def interleave(taken: Sequence[Fragments], arena: Arena, keep_unaligned: bool) -> tuple[np.ndarray, int]:
    """The records of one round, and how many they are."""
    addresses = np.array([fragments.records.ctypes.data for fragments in taken])
    bounds = np.empty((len(taken), len(taken[0].bounds)), np.int64)
    for row, fragments in zip(bounds, taken, strict=True):
        row[: len(fragments.bounds)], row[len(fragments.bounds) :] = fragments.bounds, fragments.bounds[-1]
    size, count = _interleave(arena.room(int(bounds[:, -1].sum())), addresses, bounds, keep_unaligned)
    return arena.keep(size), count


@inlined
def _is_sound(records: np.ndarray, record: int, sequences: int) -> bool:
    """Whether later loops can trust its sizes and its sequence."""
    sequence, unmapped = (
        load_signed(records, record + field.SEQUENCE),
        load16(records, record + field.FLAG) & field.UNMAPPED,
    )
    return (
        record_parts(records, record)[3] <= record_end(records, record)
        and -bool(unmapped) <= sequence < sequences
    )


@native
def _fragment_bounds(records: np.ndarray, ended: bool, sequences: int) -> np.ndarray:
    """Is empty if the records cannot be a shard's."""
    bounds = np.zeros(len(records) // field.NAME + 2, np.int64)
    record = count = 0
    mate_due = False
    while record + field.NAME <= len(records) and record_end(records, record) <= len(records):
        flag = load16(records, record + field.FLAG)
        if not _is_sound(records, record, sequences) or (mate_due and flag & field.SECONDARY):
            return bounds[:0]
        if not (mate_due or flag & field.SECONDARY):
            bounds[count], count = record, count + 1
        mate_due = not mate_due and flag & (field.PAIRED | field.SECONDARY) == field.PAIRED
        record = record_end(records, record)
    if not ended:  # more secondaries may follow the last
        return bounds[: max(count, 1)]
    bounds[count] = record
    return bounds[: 0 if mate_due or record < len(records) else count + 1]


@native
def _interleave(
    out: np.ndarray, addresses: np.ndarray, bounds: np.ndarray, keep_unaligned: bool
) -> tuple[int, int]:
    out, at, count = borrowed(out), 0, 0
    for fragment in range(bounds.shape[1] - 1):
        for shard in range(len(addresses)):
            record, stop = bounds[shard, fragment], bounds[shard, fragment + 1]
            records = bytes_at(addresses[shard], stop + LANES)
            while record < stop:
                end = record_end(records, record)
                if keep_unaligned or not load16(records, record + field.FLAG) & field.UNMAPPED:
                    at, count = put_bytes(out, at, records, record, end - record), count + 1
                record = end
    return at, count
