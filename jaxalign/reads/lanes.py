"""Reads one lane, which is a file or two files of mates, and keeps the mates in step."""

import math
import os
import re
import stat
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxalign.errors import DataError, UsageError
from jaxalign.io.files import input_name, input_status
from jaxalign.native import native
from jaxalign.options import Input
from jaxalign.reads.layouts import layout_of
from jaxalign.reads.neighbours import paired_by_name
from jaxalign.reads.qualities import refuse_phred64
from jaxalign.reads.readahead import ReadAhead, Shelves
from jaxalign.reads.records import BASES, SAMPLED_RECORDS, Records

# Single reads; or first mates and second mates, equally many.
Mates = tuple[Records, ...]
# Reads and pairs in their order, with whether each is a pair. Among pairs, a single read is in both tables.
Stretch = tuple[Mates, np.ndarray]

# Files are read in loads of whole chunks. Even with tiny chunks a load is large, so that a process
# that writes both mates to pipes may be well ahead on either.
SMALLEST_LOAD = 4 * SAMPLED_RECORDS


def checked_files(source: Input) -> list[Path]:
    """Returns the paths of all read files, having made sure that each exists and is not its own mate.

    It opens none of them, as the writer of a pipe would notice.
    """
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
) -> Generator[Stretch, None, None]:
    """Yields a lane's records in stretches, most of which fill a whole number of batches.

    Little is read past the first `most` reads or pairs.
    """
    kind, names = source.lanes[lane]
    layout = layout_of(source, kind)
    adjacent_mates = kind in ("interleaved", "bam")
    if adjacent_mates:
        chunk_records = 2 * max(batch_reads // 2, 1)
        most_records = 2 * most
    else:
        chunk_records = max(batch_reads // len(names), 1)
        most_records = most
    load_records = chunk_records * math.ceil(SMALLEST_LOAD / chunk_records)
    shelves = Shelves(len(names), load_records, most_records)
    undeclared = not (source.qualities or source.integer_qualities)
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
                yield mates, np.ones(len(mates[0]), bool)
        elif kind == "interleaved" and source.pair_by_name:
            yield from _of_one_file(loads[0], paired_by_name, by_name=True)
        elif kind == "interleaved":
            yield from _of_one_file(loads[0], lambda load: np.ones(len(load), bool))
        else:
            yield from _of_one_file(loads[0], layout.paired)


def _loads(reader: ReadAhead, readers: Sequence[ReadAhead], undeclared_qualities: bool) -> Iterator[Records]:
    """Yields one file's loads of records. The first is checked for Phred+64 if no encoding was named."""
    while load := reader.take(readers):
        if undeclared_qualities and load.layout.has_qualities and load.first == 0:
            refuse_phred64(load)
        yield load


def _of_two_files(files: Sequence[Iterator[Records]], sources: Sequence[str]) -> Iterator[Mates]:
    """Yields equally many records from each mate file at a time, and says so if one ends early."""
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


def _of_one_file(
    loads: Iterator[Records], find_pairs: Callable[[Records], np.ndarray], by_name: bool = False
) -> Iterator[Stretch]:
    """Yields the single reads and the pairs of a file that may hold both, with each pair's mates apart.

    `find_pairs` says whether each record of a load belongs to a pair.
    """
    waiting = None  # the last record of a load, if its mate may begin the next
    for own in loads:
        load = own.preceded_by(waiting) if waiting else own
        paired = find_pairs(load)
        paired[-1] |= by_name
        if not paired.any():
            yield (load,), paired
        elif load.layout.mates_share_record:
            yield (replace(load, mate=1), replace(load, mate=2)), paired
        else:
            firsts, end = _first_records(paired)
            in_pairs = paired[firsts]
            yield (replace(load[firsts], mate=1), replace(load[firsts + in_pairs], mate=2)), in_pairs
            waiting = load[end:]
            if len(waiting) > 1:
                break
    if waiting and not by_name:
        raise waiting.refusal(0, "no mate follows it; give a file in which each first mate has its second")
    if waiting:
        yield (waiting,), np.zeros(1, bool)


@native
def _first_records(paired: np.ndarray) -> tuple[np.ndarray, int]:
    """Returns where each single read or pair starts, and where they end: at a mate with no second, if any."""
    firsts = np.empty(len(paired), np.int64)
    count = record = 0
    while record < len(paired):
        if paired[record] and not (record + 1 < len(paired) and paired[record + 1]):
            break
        firsts[count] = record
        count += 1
        record += 1 + paired[record]
    return firsts[:count], record
