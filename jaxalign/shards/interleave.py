"""Puts the records of shards back in the order of the input.

A *fragment* is the records of one read or pair: the primaries, each followed by any further parts of its
read, and then any secondaries.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.bam import layout
from jaxalign.bam.arena import Arena, bytes_at
from jaxalign.bam.fields import put_bytes
from jaxalign.bam.layout import has_flag, load_signed, record_end, record_parts
from jaxalign.bam.tags import is_further_part
from jaxalign.errors import DataError
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load16
from jaxalign.native.vectors import LANES
from jaxalign.shards.opening import Shard
from jaxalign.support.buffers import BufferPool
from jaxalign.support.ordered import in_order

ROUND_BYTES = 2**23  # of all shards together
LEAST_SHARD_BYTES = 2**18  # of each


class ShardRecords(NamedTuple):
    """Some consecutive fragments of one shard."""

    records: np.ndarray  # with LANES bytes to spare
    bounds: np.ndarray  # where each fragment starts, and the last ends


class _Reader:
    def __init__(self, shard: Shard, sequences: int, size: int) -> None:
        self._shard = shard
        self._sequences = sequences
        self._size = size
        self._buffers = BufferPool(size + LANES)
        self._rest = np.zeros(0, np.uint8)

    def look(self) -> ShardRecords:
        """Returns the next whole fragments, without consuming them.

        There are two or more, unless the shard has ended.
        """
        size = max(self._size, len(self._rest))
        while True:
            records = self._buffers.take() if size == self._size else np.empty(size + LANES, np.uint8)
            records[: len(self._rest)] = self._rest
            filled = len(self._rest) + self._shard.records.readinto(records.data[len(self._rest) : size])
            self._rest = records[:filled]
            ended = filled < size
            bounds = _fragment_bounds(self._rest, ended, self._sequences)
            if not len(bounds):
                raise DataError(f"{self._shard.path}: a record is cut off or damaged; align this shard again")
            if len(bounds) > 2 or ended:
                return ShardRecords(records, bounds)
            size *= 2

    def skip(self, size: int) -> None:
        self._rest = self._rest[size:]


def rounds(shards: Sequence[Shard], sequences: int, threads: int) -> Iterator[list[ShardRecords]]:
    """Yields equally many fragments from each shard. In the last round, later shards may have one fewer."""
    readers = [
        _Reader(shard, sequences, max(ROUND_BYTES // len(shards), LEAST_SHARD_BYTES)) for shard in shards
    ]
    while True:
        at_hand = list(in_order(_Reader.look, readers, threads))
        counts = [len(fragments.bounds) - 1 for fragments in at_hand]
        if not min(counts):
            if counts[0] > 1 or counts != sorted(counts, reverse=True):
                short = shards[counts.index(min(counts))].path
                long = shards[counts.index(max(counts))].path
                raise DataError(
                    f"{short} has too few reads beside {long}; align both again from the same input"
                )
            yield at_hand
            return
        taken = [ShardRecords(records, bounds[: min(counts) + 1]) for records, bounds in at_hand]
        for reader, fragments in zip(readers, taken, strict=True):
            reader.skip(fragments.bounds[-1])
        yield taken


def interleave(taken: Sequence[ShardRecords], arena: Arena, keep_unaligned: bool) -> tuple[np.ndarray, int]:
    """Copies one round's records into the arena in input order. Returns them and their count."""
    addresses = np.array([fragments.records.ctypes.data for fragments in taken])
    bounds = np.empty((len(taken), len(taken[0].bounds)), np.int64)
    for row, fragments in zip(bounds, taken, strict=True):
        row[: len(fragments.bounds)] = fragments.bounds
        row[len(fragments.bounds) :] = fragments.bounds[-1]
    size, count = _interleave(arena.room(int(bounds[:, -1].sum())), addresses, bounds, keep_unaligned)
    return arena.keep(size), count


@inlined
def _is_sound(records: np.ndarray, record: int, sequences: int) -> bool:
    """Tells whether later loops can trust the record's sizes and the number of its sequence."""
    _, _, _, tags = record_parts(records, record)
    sequence = load_signed(records, record + layout.SEQUENCE)
    least_sequence = -1 if has_flag(records, record, layout.UNMAPPED) else 0
    return tags <= record_end(records, record) and least_sequence <= sequence < sequences


@native
def _fragment_bounds(records: np.ndarray, ended: bool, sequences: int) -> np.ndarray:
    """Returns where each whole fragment starts and the last ends, or nothing if a record is damaged."""
    bounds = np.zeros(len(records) // layout.NAME + 2, np.int64)
    record = count = 0
    mate_due = False
    while record + layout.NAME <= len(records) and record_end(records, record) <= len(records):
        flag = load16(records, record + layout.FLAG)
        if not _is_sound(records, record, sequences):
            return bounds[:0]
        if not (flag & (layout.SECONDARY | layout.SUPPLEMENTARY)):
            if not mate_due:
                bounds[count] = record
                count += 1
            mate_due = not mate_due and (flag & layout.PAIRED) != 0
        elif mate_due and not is_further_part(records, record):
            return bounds[:0]
        record = record_end(records, record)
    if not ended:  # more records of the last fragment may follow
        return bounds[: max(count, 1)]
    bounds[count] = record
    return bounds[: 0 if mate_due or record < len(records) else count + 1]


@native
def _interleave(
    out: np.ndarray, addresses: np.ndarray, bounds: np.ndarray, keep_unaligned: bool
) -> tuple[int, int]:
    out = borrowed(out)
    at = 0
    count = 0
    for fragment in range(bounds.shape[1] - 1):
        for shard in range(len(addresses)):
            record = bounds[shard, fragment]
            stop = bounds[shard, fragment + 1]
            records = bytes_at(addresses[shard], stop + LANES)
            while record < stop:
                end = record_end(records, record)
                if keep_unaligned or not has_flag(records, record, layout.UNMAPPED):
                    at = put_bytes(out, at, records, record, end - record)
                    count += 1
                record = end
    return at, count
