"""Reads one lane, which is a file or two files of mates, and keeps the mates in step."""

import os
import re
import stat
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from jaxalign.errors import DataError, UsageError
from jaxalign.io.files import input_name, input_status
from jaxalign.options import Input
from jaxalign.reads.layouts import layout_of
from jaxalign.reads.qualities import refuse_phred64
from jaxalign.reads.readahead import ReadAhead, Shelves
from jaxalign.reads.records import BASES, SAMPLED_RECORDS, Records

# Single reads; or first mates and second mates, equally many.
Mates = tuple[Records, ...]

# Files are read in loads of whole chunks. Even with tiny chunks a load is large, so that a process
# that writes both mates to pipes may be well ahead on either.
SMALLEST_LOAD = 4 * SAMPLED_RECORDS


def checked_files(source: Input) -> list[Path]:
    """Finds a missing file of any lane before the first is read. It opens none, as a pipe would notice."""
    if source.format == "literal":
        return []
    for _, names in source.lanes:
        found = [input_status(Path(name)) for name in names]
        if len(names) == 2 and os.path.samestat(*found) and not _is_empty(found[0]):
            raise UsageError(
                f"{input_name(Path(names[1]))}: the same file is given as both mates; "
                "give -1 and -2 a file each"
            )
    return [Path("/dev/stdin" if name == "-" else name) for name in source.files]


def _is_empty(status: os.stat_result) -> bool:
    is_empty_file = stat.S_ISREG(status.st_mode) and status.st_size == 0
    return is_empty_file or os.path.samestat(status, Path(os.devnull).stat())


def read_lane(
    source: Input, lane: int, batch_reads: int, most: int, threads: int
) -> Generator[Mates, None, None]:
    """Stretches that are mostly a whole number of batches. Little is read past `most` reads or pairs."""
    kind, names = source.lanes[lane]
    layout = layout_of(source, kind)
    adjacent_mates = kind in ("interleaved", "bam")
    records = max(batch_reads // 2, 1) * 2 if adjacent_mates else max(batch_reads // len(names), 1)
    shelves = Shelves(len(names), records * -(-SMALLEST_LOAD // records), most * (1 + adjacent_mates))
    undeclared = layout.has_qualities and not (source.qualities or source.integer_qualities)
    with ExitStack() as stack:
        readers: list[ReadAhead] = []
        for file, name in enumerate(names):
            readers.append(ReadAhead(name, layout, file, shelves, max(threads // len(names), 1)))
            stack.callback(readers[-1].stop)
        loads = [_loads(reader, readers, undeclared) for reader in readers]
        if len(names) == 2:
            for mates in _of_two_files(loads, [reader.source for reader in readers]):
                if mates[0].first == 0 and source.format != "literal":
                    _refuse_copies(*mates)
                yield mates
        else:
            yield from _of_one_file(loads[0], kind == "interleaved")


def _loads(reader: ReadAhead, readers: Sequence[ReadAhead], undeclared_qualities: bool) -> Iterator[Records]:
    while load := reader.take(readers):
        if undeclared_qualities and load.first == 0:
            refuse_phred64(load)
        yield load


def _of_two_files(files: Sequence[Iterator[Records]], sources: Sequence[str]) -> Iterator[Mates]:
    loads = [next(file, None) for file in files]
    while len(present := list(filter(None, loads))) == len(files):
        count = min(map(len, present))
        yield tuple(load[:count] for load in present)
        loads = [load[count:] or next(file, None) for load, file in zip(present, files, strict=True)]
    if present:
        raise present[0].refusal(
            0,
            f"it has no mate, as {sources[loads.index(None)]} ends after {present[0].first:,} records; "
            "give complete mate files of equal length",
        )


def _refuse_copies(first: Records, second: Records) -> None:
    """Refuses mate files that begin with the same records, however they are compressed or end their lines."""
    sample = first.sample()
    records = range(len(sample))
    if any(sample.whole(record).split() != second.whole(record).split() for record in records):
        return
    # True mates are alike too if both are empty or all N, as at the edge of a flow cell.
    reads = sample.layout.as_fastq(sample)
    if any(re.search(b"[^Nn.]", reads.line(record, BASES)) for record in records):
        raise DataError(
            f"{second.source}: records 1 to {len(sample):,} are the same as in {first.source}, so one file "
            "is a copy of the other; give -1 the first mates and -2 the second"
        )


def _of_one_file(loads: Iterator[Records], interleaved: bool) -> Iterator[Mates]:
    def pairs(first: Records, second: Records) -> Mates:
        return replace(first, mate=1), replace(second, mate=2)

    waiting = None  # a first mate that ended a load
    for run, paired in (run for load in loads for run in _runs(load, interleaved)):
        if not paired:
            if waiting:
                break
            yield (run,)
        elif run.layout.mates_share_record:
            yield pairs(run, run)
        else:
            if waiting:
                yield pairs(waiting, run[:1])
                run = run[1:]
            whole = len(run) & -2
            yield pairs(run[:whole:2], run[1:whole:2])
            waiting = run[whole:]
    if waiting:
        raise waiting.refusal(0, "no mate follows it; give a file in which each first mate has its second")


def _runs(load: Records, interleaved: bool) -> Iterator[tuple[Records, bool]]:
    """Cuts it wherever pairs give way to single reads, or the reverse."""
    paired = load.layout.paired(load) | interleaved
    changes = np.flatnonzero(paired[1:] != paired[:-1]) + 1
    for start, end in pairwise([0, *changes.tolist(), len(load)]):
        yield load[start:end], paired[start]
