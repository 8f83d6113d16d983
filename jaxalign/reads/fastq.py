"""Turns a chunk of FASTQ records into a batch of reads, checking every name, base and quality."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, lowest_one
from jaxalign.native.vectors import SPAN, between
from jaxalign.options import LONGEST_READ
from jaxalign.reads.batch import READ, ReadBatch
from jaxalign.reads.chunks import Chunk
from jaxalign.reads.names import (
    DOT,
    FIRST_VISIBLE,
    LAST_VISIBLE,
    LONGEST_NAME,
    has_mate_suffix,
    in_step,
    name_end,
    name_hash,
)
from jaxalign.reads.records import BASES, END, HEADER, QUALITIES, SEPARATOR, Records, is_blank, quoted

UPPER_A, UPPER_Z, LOWER_A, LOWER_Z, ZERO = b"AZaz0"
NUMBER_DIGITS = 20

NO_FAULT, NO_ROOM, BAD_NAME, LONG_NAME, LONG_READ, UNEQUAL, BAD_BASE, BAD_QUALITY, OUT_OF_STEP = range(9)


def parse(chunk: Chunk) -> ReadBatch:
    mates, paired = chunk.mates, len(chunk.mates) == 2
    reads = np.zeros(chunk.fragments * len(mates), READ)
    # Other chunks may share the text, so the numbers of nameless reads need a copy with room for them.
    read, fault = 0, NO_ROOM
    if mates[0].text is mates[-1].text:
        read, fault = _parse(mates[0].text, mates[0].lines, mates[-1].lines, mates[0].first, 0, reads)
    if fault == NO_ROOM:
        room = NUMBER_DIGITS * len(reads)
        mates = _copied_together(mates, room)
        read, fault = _parse(mates[0].text, mates[0].lines, mates[-1].lines, mates[0].first, room, reads)
    if fault:
        record, mate = divmod(read, len(mates))
        raise mates[mate].refusal(record, _problem(fault, mates, mate, record))
    return ReadBatch(mates[0].text[: mates[-1].lines[-1, END] + SPAN], reads, paired)


def _copied_together(mates: Sequence[Records], room: int) -> tuple[Records, ...]:
    """The records in one new text, which begins with `room` free bytes."""
    spans = [(int(records.lines[0, HEADER]), int(records.lines[-1, END])) for records in mates]
    text = np.empty(room + sum(end - start for start, end in spans) + SPAN, np.uint8)
    copies, position = [], room
    for records, (start, end) in zip(mates, spans, strict=True):
        text[position : position + end - start] = records.text[start:end]
        copies.append(replace(records, text=text, lines=records.lines - start + position))
        position += end - start
    return tuple(copies)


def _problem(fault: int, mates: Sequence[Records], mate: int, record: int) -> str:
    header, bases, qualities = (mates[mate].line(record, column) for column in (HEADER, BASES, QUALITIES))

    def first_match(pattern: bytes, line: bytes) -> str:
        return quoted(re.findall(pattern, line)[0])

    if fault == BAD_NAME:
        return f"SAM forbids {first_match(b'[^!-?A-~]', header[1:])} in a read's name; rename the read"
    if fault == LONG_NAME:
        return f"its name is longer than the {LONGEST_NAME} characters that BAM allows; shorten it"
    if fault == LONG_READ:
        return f"it has {len(bases):,} bases and the limit is {LONGEST_READ:,}; trim or leave out such reads"
    if fault == UNEQUAL:
        return (
            f"it has {len(bases):,} bases but {len(qualities):,} qualities; "
            "the file is cut off or damaged, so copy or make it again"
        )
    if fault == BAD_BASE:
        return f"{first_match(b'[^A-Za-z.]', bases)} is not a base; give bases as letters"
    if fault == BAD_QUALITY:
        return f"{first_match(b'[^!-~]', qualities)} is not a quality; give Phred+33, from '!' to '~'"
    return (
        f"its mate in {mates[0].source} is {quoted(mates[0].line(record, HEADER))}, so the files are out of "
        "step; give mate files with the same reads in the same order"
    )


@inlined
def _line_length(text: np.ndarray, start: int, end: int) -> int:
    """Without the newline and any white space before it."""
    end -= 1
    while end > start and is_blank(text[end - 1]):
        end -= 1
    return end - start


@inlined
def _check_letters(text: np.ndarray, bases: int, qualities: int, length: int) -> int:
    for offset in range(0, length, SPAN):
        start, within = bases + offset, min(length - offset, SPAN)
        letters = between(text, start, UPPER_A, UPPER_Z) | between(text, start, LOWER_A, LOWER_Z)
        if lowest_one(~(letters | between(text, start, DOT, DOT))) < within:
            return BAD_BASE
        if lowest_one(~between(text, qualities + offset, FIRST_VISIBLE, LAST_VISIBLE)) < within:
            return BAD_QUALITY
    return NO_FAULT


@inlined
def _write_number(text: np.ndarray, end: int, number: int) -> int:
    """Writes the digits before `end`, and returns where they start."""
    while True:
        end -= 1
        text[end] = ZERO + number % 10
        number //= 10
        if number == 0:
            return end


@native
def _parse(
    text: np.ndarray,
    first_mates: np.ndarray,
    last_mates: np.ndarray,
    first: int,
    room: int,
    reads: np.ndarray,
) -> tuple[int, int]:
    """Fills `reads`, and names the nameless in text[:room]. Returns the first faulty read and its fault."""
    text, first_mates, last_mates = borrowed(text), borrowed(first_mates), borrowed(last_mates)
    paired = len(reads) // len(first_mates) - 1
    mate_name = mate_name_length = 0
    for index in range(len(reads)):
        record, is_second = index >> paired, index & paired
        lines = last_mates if is_second else first_mates
        name, bases = lines[record, HEADER] + 1, lines[record, BASES]
        qualities = lines[record, QUALITIES]

        name_length = name_end(text, name) - name
        if not is_blank(text[name + name_length]):
            return index, BAD_NAME
        if paired and has_mate_suffix(text, name, name_length):
            name_length -= 2
        if name_length > LONGEST_NAME:
            return index, LONG_NAME
        if name_length == 0:
            if room == 0:
                return index, NO_ROOM
            name = _write_number(text, room, first + record)
            name_length, room = room - name, name
        if is_second and not in_step(text, mate_name, mate_name_length, name, name_length):
            return index, OUT_OF_STEP
        mate_name, mate_name_length = name, name_length

        length = _line_length(text, bases, lines[record, SEPARATOR])
        if length > LONGEST_READ:
            return index, LONG_READ
        if length != _line_length(text, qualities, lines[record, END]):
            return index, UNEQUAL
        fault = _check_letters(text, bases, qualities, length)
        if fault:
            return index, fault

        read = reads[index]
        read["name"], read["name_length"] = name, name_length
        read["bases"], read["qualities"], read["length"] = bases, qualities, length
        read["name_hash"] = name_hash(text, name, name_length)
    return 0, NO_FAULT
