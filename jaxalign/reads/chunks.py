"""Cuts the input into chunks that can be parsed in any order, and takes the reads that -s and -u ask for."""

import sys
from bisect import bisect
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from jaxalign.native import native
from jaxalign.options import Input
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.lanes import Mates, checked_files, read_lane
from jaxalign.reads.records import END, HEADER

MOST_READS = 2_000_000  # in a chunk; keeps the positions in its buffer under 2^31
MOST_REWRITTEN_BYTES = 1 << 27  # of each mate; does the same for a text that grows as it is parsed


@dataclass(frozen=True)
class ReadChunk:
    """Holds records that have been found in their files, but not yet parsed or checked.

    A *fragment* is a pair or a single read. Each of the chunk's `kinds` of them makes one batch.
    """

    mates: Mates  # a row for each fragment
    in_pairs: np.ndarray  # bool: whether it is a pair
    source: Input
    lane: int = 0  # its place in `source.lanes`
    first: int = 0  # how many fragments the run has taken in before it
    offsets: np.ndarray | None = None  # from `first`, if the fragments were picked out of a mixed chunk
    trim: Callable[[ReadBatch], None] | None = None  # takes adapters off the batch, once that is parsed

    @property
    def fragments(self) -> int:
        return len(self.in_pairs)

    @property
    def pairs(self) -> int:
        return int(np.count_nonzero(self.in_pairs))

    @property
    def reads(self) -> int:
        return self.fragments + self.pairs

    def __getitem__(self, part: slice) -> "ReadChunk":
        mates = tuple(records[part] for records in self.mates)
        first = self.first + part.indices(self.fragments)[0]
        return replace(self, mates=mates, in_pairs=self.in_pairs[part], first=first)

    def kinds(self) -> list["ReadChunk"]:
        """Returns a chunk of the pairs and one of the single reads, if there are any of each."""
        singles = replace(self, mates=(replace(self.mates[0], mate=0),))
        if self.pairs in (0, self.fragments):
            return [self if self.pairs else singles] if self.fragments else []
        return [self._picked(np.flatnonzero(self.in_pairs)), singles._picked(np.flatnonzero(~self.in_pairs))]

    def _picked(self, rows: np.ndarray) -> "ReadChunk":
        mates = tuple(records[rows] for records in self.mates)
        return replace(self, mates=mates, in_pairs=self.in_pairs[rows], offsets=rows)


def read_chunks(source: Input, batch_reads: int, threads: int) -> Generator[ReadChunk, None, None]:
    """Yields all of the input in order, as chunks with up to `batch_reads` reads of each kind.

    A lane's first pair begins a chunk, so that what is learnt from there on does not depend on their size.
    """
    checked_files(source)
    batch_reads = min(batch_reads, MOST_READS)
    to_skip = source.skip
    wanted = source.upto or sys.maxsize
    taken = 0
    for lane in range(len(source.lanes)):
        most = to_skip + wanted - taken
        has_had_pairs = False
        with closing(read_lane(source, lane, batch_reads, most, threads)) as stretches:
            for mates, in_pairs in stretches:
                start = min(to_skip, len(in_pairs))
                to_skip -= start
                rest = ReadChunk(mates, in_pairs, source, lane, taken - start)[start : start + wanted - taken]
                while rest.fragments:
                    end = _end_of_batches(rest.in_pairs, batch_reads)
                    if not source.is_plain_fastq:
                        end = min(end, _end_of_rewritable(rest.mates))
                    if not has_had_pairs:
                        end = int(rest.in_pairs[:end].argmax()) or end
                        has_had_pairs = bool(rest.in_pairs[0])
                    yield rest[:end]
                    taken += end
                    rest = rest[end:]
                if taken == wanted:
                    return


@native
def _end_of_batches(in_pairs: np.ndarray, batch_reads: int) -> int:
    """Returns how many fragments there are before either kind would overfill a batch. It is at least one."""
    pairs = 0
    for end in range(len(in_pairs)):
        pairs += in_pairs[end]
        if pairs > max(batch_reads // 2, 1) or end + 1 - pairs > batch_reads:
            return end
    return len(in_pairs)


def _end_of_rewritable(mates: Mates) -> int:
    """Returns where a chunk of the first of these records must end to keep within MOST_REWRITTEN_BYTES."""
    limits = (int(records.lines[0, HEADER]) + MOST_REWRITTEN_BYTES for records in mates)
    return min(bisect(records.lines[:, END], limit) for records, limit in zip(mates, limits, strict=True))
