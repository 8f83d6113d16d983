"""Cuts read files into chunks that can be parsed in any order, with mates kept in step."""

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from jaxalign.errors import UsageError
from jaxalign.files import STANDARD_STREAM, input_name
from jaxalign.options import Input
from jaxalign.reads.qualities import SAMPLED_RECORDS, refuse_phred64
from jaxalign.reads.readahead import ReadAhead, Shelves
from jaxalign.reads.records import Records

# Files are read in loads of whole chunks. Even with tiny chunks a load is large, so that a process
# that writes both mates to pipes may be well ahead on either.
SMALLEST_LOAD = 4 * SAMPLED_RECORDS
MOST_READS = 2_000_000  # in a chunk; keeps the positions in its buffer under 2^31


@dataclass(frozen=True)
class Chunk:
    mates: tuple[Records, ...]  # one entry for each file, all equally long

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


def read_chunks(source: Input, batch_reads: int, threads: int) -> Generator[Chunk, None, None]:
    for _, names in source.lanes:
        yield from lane_chunks([Path(name) for name in names], batch_reads, threads)


def lane_chunks(paths: Sequence[Path], batch_reads: int, threads: int) -> Generator[Chunk, None, None]:
    """Chunks of `batch_reads` reads from one file or from two of mates.

    A chunk is smaller at the end, and where records are so long that a full one would overflow its buffer.
    """
    _refuse_same_file(paths)
    fragments = max(min(batch_reads, MOST_READS) // len(paths), 1)
    shelves = Shelves(len(paths), fragments * -(-SMALLEST_LOAD // fragments))
    with ExitStack() as stack:
        readers: list[ReadAhead] = []
        for file, path in enumerate(paths):
            readers.append(ReadAhead(path, file, shelves, max(threads // len(paths), 1)))
            stack.callback(readers[-1].stop)
        loads = [reader.take(readers) for reader in readers]
        for load in filter(None, loads):
            refuse_phred64(load)
        while len(present := list(filter(None, loads))) == len(readers):
            count = min(fragments, *map(len, present))
            mates, rests = zip(*(load.split(count) for load in present), strict=True)
            yield Chunk(mates)
            loads = [rest or reader.take(readers) for rest, reader in zip(rests, readers, strict=True)]
        if present:
            shorter = readers[loads.index(None)].source
            raise present[0].refusal(
                0,
                f"it has no mate, as {shorter} ends after {present[0].first:,} records; "
                "give complete mate files of equal length",
            )


def _refuse_same_file(paths: Sequence[Path]) -> None:
    if len(paths) == 1 or paths[0] == Path(os.devnull):
        return
    with suppress(OSError):  # opening the file reports it
        if os.path.samestat(*(os.stat(0 if path == STANDARD_STREAM else path) for path in paths)):  # noqa: PTH116
            raise UsageError(
                f"{input_name(paths[1])}: the same file is given as both mates; give -1 and -2 a file each"
            )
