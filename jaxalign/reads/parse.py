"""Turns a chunk, as FASTQ records, into a batch of reads, checking every name, base and quality."""

import re
from typing import NamedTuple

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, lowest_one, prefetch_ahead, signed
from jaxalign.native.vectors import SPAN, between
from jaxalign.options import LONGEST_READ, Input
from jaxalign.reads.batch import READ, ReadBatch
from jaxalign.reads.chunks import ReadChunk
from jaxalign.reads.lanes import Mates
from jaxalign.reads.layouts.bam import UnalignedBam
from jaxalign.reads.layouts.columns import Qseq, failed_qc
from jaxalign.reads.names import (
    FIRST_VISIBLE,
    LAST_VISIBLE,
    LONGEST_NAME,
    in_step,
    length_without_suffix,
    name_end,
    name_hash,
)
from jaxalign.reads.qualities import convert_qualities
from jaxalign.reads.records import (
    BASES,
    END,
    HEADER,
    LONGEST_RECORD,
    QUALITIES,
    SEPARATOR,
    copied_together,
    quoted,
)
from jaxalign.reads.scanning import DOT, LOWER_A, LOWER_Z, SPACE, TAB, ZERO, before_blanks, is_blank
from jaxalign.reads.tags import room_for_comments, tags_from_bam, tags_from_comments
from jaxalign.reads.umis import find_umis

UPPER_A, UPPER_T, UPPER_U, UPPER_Z, LOWER_U = b"ATUZu"
NUMBER_DIGITS = 20

# What the compiled loops report. They cannot word a message, so `_problem` does that from the number.
NO_FAULT, BAD_NAME, BAD_WHOLE_NAME, LONG_NAME, LONG_READ = range(5)
UNEQUAL, BAD_BASE, BAD_QUALITY, OUT_OF_STEP = range(5, 9)
# These two are no errors. They say that the text must be changed, and so must be copied first.
NO_ROOM, HAS_URACIL = 9, 10


class _Trimming(NamedTuple):
    """Holds -5, -3 and --trim-to in a form that a compiled loop can take."""

    from_start: int
    from_end: int
    to_length: int
    keeps_end: bool  # where a read is cut to that length

    @classmethod
    def of(cls, source: Input) -> "_Trimming":
        end, length = source.trim_to or (3, LONGEST_RECORD)
        return cls(source.trim5, source.trim3, min(length, LONGEST_RECORD), end == 5)


def parse(chunk: ReadChunk) -> ReadBatch:
    """Checks and trims a chunk of one kind, and returns it as a batch. A bad record raises DataError."""
    paired = len(chunk.mates) == 2
    if chunk.pairs != paired * chunk.fragments:
        raise ValueError("pairs and single reads must be parsed apart")
    source = chunk.source
    layout = chunk.mates[0].layout
    mates = tuple(records.layout.as_fastq(records) for records in chunk.mates)
    reads = np.zeros(chunk.reads, READ)
    offsets = np.arange(chunk.fragments) if chunk.offsets is None else chunk.offsets
    converts = bool(source.quality_flags) and any(records.layout.has_qualities for records in chunk.mates)
    takes_comments = source.append_comment and not isinstance(layout, UnalignedBam)

    def fill(mates: Mates, room: int) -> tuple[int, int]:
        text = mates[0].text
        numbers = source.skip + chunk.first + offsets
        drops_suffix = paired or source.drop_mate_suffix
        trimming = _Trimming.of(source)
        return _parse(text, mates[0].lines, mates[-1].lines, numbers, room, trimming, drops_suffix, reads)

    # The text is shared with other chunks and with --un, so whatever must be written needs a copy.
    read, fault = 0, NO_ROOM
    if mates[0].text is mates[-1].text and not (converts or takes_comments):
        read, fault = fill(mates, 0)
    if fault == NO_ROOM:
        room = NUMBER_DIGITS * len(reads)
        if takes_comments:
            room += sum(map(room_for_comments, mates))
        mates = copied_together(mates, room)
        if converts:
            for records, as_read in zip(mates, chunk.mates, strict=True):
                if as_read.layout.has_qualities:
                    convert_qualities(records, source)
        read, fault = fill(mates, room)
    if source.whole_names and not fault:
        read, fault = _take_whole_names(mates[0].text, mates[0].lines, reads)
    if fault:
        record, mate = divmod(read, len(mates))
        raise mates[mate].refusal(record, _problem(fault, mates, mate, record))

    if source.umi:
        find_umis(mates, reads, source.umi, isinstance(layout, UnalignedBam))
    tags_end = 0
    for mate, records in enumerate(mates):
        own = reads[mate :: len(mates)]
        if takes_comments:
            tags_end = tags_from_comments(records, own, tags_end)
        if source.preserve_tags and isinstance(layout, UnalignedBam):
            tags_from_bam(records, own)
        if source.qc_filter and isinstance(layout, Qseq):
            own["failed_qc"] = failed_qc(records)
    text = mates[0].text[: mates[-1].lines[-1, END] + SPAN]
    batch = ReadBatch(text, reads, paired, chunk.lane, chunk.first, chunk.offsets, chunk.mates)
    if chunk.trim:
        chunk.trim(batch)
    return batch


def _problem(fault: int, mates: Mates, mate: int, record: int) -> str:
    """Words the fault that a compiled loop found in a record, with its remedy."""
    header, bases, qualities = (mates[mate].line(record, column) for column in (HEADER, BASES, QUALITIES))

    def first_match(pattern: bytes, line: bytes) -> str:
        return quoted(re.findall(pattern, line)[0])

    if fault == BAD_NAME:
        return f"SAM forbids {first_match(b'[^!-?A-~]', header[1:])} in a read's name; rename the read"
    if fault == BAD_WHOLE_NAME:
        return f"SAM forbids {first_match(b'[^ -~]', header)} in a name; leave out --sam-no-qname-trunc"
    if fault == LONG_NAME:
        return f"its name is longer than the {LONGEST_NAME} characters that BAM allows; shorten it"
    if fault == LONG_READ:
        return (
            f"it has {len(bases):,} bases and the limit is {LONGEST_READ:,} after trimming; "
            f"give --trim-to {LONGEST_READ}, or leave out such reads"
        )
    if fault == UNEQUAL:
        return (
            f"it has {len(bases):,} bases but {len(qualities):,} qualities; "
            "the file is cut off or damaged, so copy or make it again"
        )
    if fault == BAD_BASE:
        return f"{first_match(b'[^A-Za-z.]', bases)} is not a base; give bases as letters"
    if fault == BAD_QUALITY:
        return f"{first_match(b'[^!-~]', qualities)} is not a quality; give Phred+33, from '!' to '~'"
    partner = f"its mate in {mates[0].source} is {quoted(mates[0].line(record, HEADER))}"
    if mates[0].mate:
        return f"{partner}, so the mates are out of step; give each first mate and then its second"
    return f"{partner}, so the files are out of step; give mate files with the same reads in the same order"


@inlined
def _check_letters(text: np.ndarray, bases: int, qualities: int, length: int) -> int:
    """Checks one read's bases and qualities, SPAN at a time. Returns a fault, HAS_URACIL or NO_FAULT."""
    has_uracil = False
    for offset in range(0, length, SPAN):
        start = bases + offset
        within = min(length - offset, SPAN)
        letters = between(text, start, UPPER_A, UPPER_Z) | between(text, start, LOWER_A, LOWER_Z)
        if lowest_one(~(letters | between(text, start, DOT, DOT))) < within:
            return BAD_BASE
        if lowest_one(~between(text, qualities + offset, FIRST_VISIBLE, LAST_VISIBLE)) < within:
            return BAD_QUALITY
        uracils = between(text, start, UPPER_U, UPPER_U) | between(text, start, LOWER_U, LOWER_U)
        has_uracil |= lowest_one(uracils) < within
    return HAS_URACIL if has_uracil else NO_FAULT


@inlined
def _replace_uracil(text: np.ndarray, bases: int, length: int) -> None:
    for place in range(bases, bases + length):
        if text[place] == UPPER_U or text[place] == LOWER_U:
            text[place] = UPPER_T


@inlined
def _write_number(text: np.ndarray, end: int, number: int) -> int:
    """Writes a number's digits so that they stop at `end`, and returns where they start."""
    while True:
        end -= 1
        text[end] = ZERO + (number % 10)
        number //= 10
        if number == 0:
            return end


@native
def _parse(
    text: np.ndarray,
    first_mates: np.ndarray,
    last_mates: np.ndarray,
    numbers: np.ndarray,
    room: int,
    trimming: _Trimming,
    drops_suffix: bool,
    reads: np.ndarray,
) -> tuple[int, int]:
    """Fills `reads` from the mates' tables of lines. Returns the first faulty read and its fault.

    For single reads, the two tables are the same. Nameless reads are named by their `numbers`. The text is
    changed only if there is `room`: those names are written to text[:room], and U becomes T.
    """
    text, first_mates, last_mates = borrowed(text), borrowed(first_mates), borrowed(last_mates)
    paired = len(reads) // len(first_mates) - 1  # 1 or 0
    first_name = first_name_length = 0  # the first mate's, as the file has it
    qname = qname_length = qname_hash = 0
    for index in range(len(reads)):
        record, is_second = index >> paired, index & paired  # divmod by the number of mates
        lines = last_mates if is_second else first_mates
        name = lines[record, HEADER] + 1
        bases = lines[record, BASES]
        qualities = lines[record, QUALITIES]

        prefetch_ahead(text, name, lines[record, END])
        name_length = name_end(text, name) - name
        if not is_blank(text[name + name_length]):
            return index, BAD_NAME
        if is_second:
            if not in_step(text, first_name, first_name_length, name, name_length):
                return index, OUT_OF_STEP
        else:  # the second mate will get this QNAME too
            first_name, first_name_length = name, name_length
            qname = name
            qname_length = length_without_suffix(text, name, name_length) if drops_suffix else name_length
            if qname_length > LONGEST_NAME:
                return index, LONG_NAME
            if qname_length == 0:
                if room == 0:
                    return index, NO_ROOM
                qname = _write_number(text, room, numbers[record])
                qname_length = room - qname
                room = qname
            qname_hash = signed(name_hash(text, qname, qname_length))

        length = before_blanks(text, bases, lines[record, SEPARATOR] - 1) - bases
        kept = min(max(length - trimming.from_start - trimming.from_end, 0), trimming.to_length)
        cut = length - kept if trimming.keeps_end else min(trimming.from_start, length)
        if kept > LONGEST_READ:
            return index, LONG_READ
        if length != before_blanks(text, qualities, lines[record, END] - 1) - qualities:
            return index, UNEQUAL
        fault = _check_letters(text, bases, qualities, length)
        if fault == HAS_URACIL:
            if room == 0:
                return index, NO_ROOM
            _replace_uracil(text, bases, length)
        elif fault:
            return index, fault

        read = reads[index]
        read["name"], read["name_length"] = qname, qname_length
        read["bases"] = bases + cut
        read["qualities"] = qualities + cut
        read["length"] = kept
        read["name_hash"] = qname_hash
    return 0, NO_FAULT


@native
def _take_whole_names(text: np.ndarray, first_mates: np.ndarray, reads: np.ndarray) -> tuple[int, int]:
    """Lets each name run on to a tab, which would end SAM's field, or to the end of its line."""
    mates = len(reads) // len(first_mates)
    for record in range(len(first_mates)):
        index = record * mates
        name = end = first_mates[record, HEADER] + 1
        line_end = before_blanks(text, name, first_mates[record, BASES])
        while end < line_end and SPACE <= text[end] <= LAST_VISIBLE:
            end += 1
        if end < line_end and text[end] != TAB:
            return index, BAD_WHOLE_NAME
        length = before_blanks(text, name, end) - name
        if mates == 2:
            length = length_without_suffix(text, name, length)
        if length > LONGEST_NAME:
            return index, LONG_NAME
        if length:
            for mate in range(index, index + mates):
                reads[mate]["name"], reads[mate]["name_length"] = name, length
    return 0, NO_FAULT
