"""Cuts the input into chunks that can be parsed in any order, and takes the reads that -s and -u ask for."""

import sys
from bisect import bisect
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache

from jaxalign.options import Input
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.lanes import Mates, checked_files, read_lane
from jaxalign.reads.records import END, HEADER
from jaxalign.support.buffers import BufferPool

MOST_READS = 2_000_000  # in a chunk; keeps the positions in its buffer under 2^31
MOST_REWRITTEN_BYTES = 1 << 27  # of each mate; does the same for a text that grows as it is parsed


@dataclass(frozen=True)
class ReadChunk:
    """Holds the records for one batch. They have been found in their files, but not yet parsed or checked."""

    mates: Mates
    source: Input
    lane: int = 0  # its place in `source.lanes`
    first: int = 0  # how many reads or pairs the run has taken in before it
    trim: Callable[[ReadBatch], None] | None = None  # takes adapters off the batch, once that is parsed

    @property
    def fragments(self) -> int:
        """The number of reads, or of pairs."""
        return len(self.mates[0])

    @property
    def paired(self) -> bool:
        return len(self.mates) == 2

    @property
    def reads(self) -> int:
        return self.fragments * len(self.mates)


def read_chunks(source: Input, batch_reads: int, threads: int) -> Generator[ReadChunk, None, None]:
    """Yields all of the input in order, as chunks of `batch_reads` reads.

    A chunk is smaller where a lane ends, where pairs give way to single reads or the reverse, and where
    records are so long that a full one would overflow its buffer.
    """
    checked_files(source)
    batch_reads = min(batch_reads, MOST_READS)
    to_skip = source.skip
    wanted = source.upto or sys.maxsize
    taken = 0
    pool_for = lru_cache(1)(BufferPool)  # a lane fills the buffers of the one before it
    for lane in range(len(source.lanes)):
        most = to_skip + wanted - taken
        with closing(read_lane(source, lane, batch_reads, most, threads, pool_for)) as stretches:
            for mates in stretches:
                start = min(to_skip, len(mates[0]))
                to_skip -= start
                stop = min(len(mates[0]), start + wanted - taken)
                while start < stop:
                    end = min(stop, start + max(batch_reads // len(mates), 1))
                    if not source.is_plain_fastq:
                        end = min(end, _end_of_rewritable(mates, start))
                    yield ReadChunk(tuple(records[start:end] for records in mates), source, lane, taken)
                    taken += end - start
                    start = end
                if taken == wanted:
                    return


def _end_of_rewritable(mates: Mates, start: int) -> int:
    """Returns where a chunk that begins at record `start` must end to keep within MOST_REWRITTEN_BYTES."""
    limits = (int(records.lines[start, HEADER]) + MOST_REWRITTEN_BYTES for records in mates)
    return min(bisect(records.lines[:, END], limit) for records, limit in zip(mates, limits, strict=True))
