"""Finds the four lines of each FASTQ record, and refuses text that is not laid out that way."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxalign.errors import DataError
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load64, lowest_one
from jaxalign.native.vectors import SPAN, between
from jaxalign.options import LONGEST_READ

LONGEST_RECORD = 1 << 16
NEWLINE, RETURN, TAB, SPACE, AT, PLUS = b"\n\r\t @+"
BYTE_ORDER_MARK = int.from_bytes("\ufeff".encode(), "little")

# The columns of a table of records: where each line starts, and where the last one has ended.
HEADER, BASES, SEPARATOR, QUALITIES, END = range(5)

# What stopped a search for records.
NO_FAULT, NO_HEADER, NO_SEPARATOR, TOO_LONG = range(4)


@dataclass(frozen=True)
class Records:
    """Consecutive records of one file."""

    source: str
    first: int  # how many records of the file come before
    text: np.ndarray  # uint8, with SPAN spare bytes at the end
    lines: np.ndarray  # int32[records, 5]

    def __len__(self) -> int:
        return len(self.lines)

    def split(self, count: int) -> tuple[Self, Self]:
        rest = replace(self, first=self.first + count, lines=self.lines[count:])
        return replace(self, lines=self.lines[:count]), rest

    def line(self, record: int, column: int) -> bytes:
        start, end = self.lines[record, column : column + 2]
        return self.text[start:end].tobytes().rstrip(b"\n\r\t ")

    def refusal(self, record: int, problem: str) -> DataError:
        return refusal(self.source, self.first + record, self.line(record, HEADER), problem)


def refusal(source: str, record: int, text: bytes, problem: str) -> DataError:
    """An error about the record with that 0-based number, which begins with `text`."""
    return DataError(f"{source}: record {record + 1:,} ({quoted(text.splitlines()[0])}): {problem}")


def quoted(text: bytes, longest: int = 60) -> str:
    return repr(text[:longest])[1:] + ("..." if len(text) > longest else "")


def layout_problem(fault: int, text: bytes) -> str:
    """Why `text`, which find_records left over, is no record."""
    if fault == NO_HEADER and text.startswith(b">"):
        return "this looks like FASTA; give reads as FASTQ, and the reference with -x"
    if fault == NO_HEADER and text.startswith(b"BAM\1"):
        return "this looks like BAM; convert it with `samtools fastq`"
    if fault == NO_HEADER:
        return "it does not start with '@'; give FASTQ as ASCII text, four lines to a record"
    if b"\r+" in text and b"\n" not in text.rstrip():
        return "its lines end in carriage returns alone; convert them with `tr '\\r' '\\n'`"
    if fault == NO_SEPARATOR:
        return "its third line does not start with '+'; give FASTQ with four lines to a record"
    if fault == TOO_LONG:
        return (
            f"it runs past {LONGEST_RECORD:,} bytes; give FASTQ with four lines to a record "
            f"and reads of at most {LONGEST_READ:,} bases"
        )
    return "the file ends before the record's fourth line; copy or download the file again"


@inlined
def is_blank(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN) | (byte == SPACE) | (byte == TAB)


@inlined
def _next_line(text: np.ndarray, position: int, end: int) -> int:
    """The position after the next newline; past `end` if there is none before that."""
    while position < end:
        newlines = between(text, position, NEWLINE, NEWLINE)
        if newlines:
            return position + lowest_one(newlines) + 1
        position += SPAN
    return end + 1


@native
def find_records(text: np.ndarray, start: int, end: int, lines: np.ndarray) -> tuple[int, int, int]:
    """Fills `lines` from text[start:end]. Returns the count, the start of what is left, and a fault."""
    text, count = borrowed(text), 0
    while count < len(lines) and start < end:
        if text[start] != AT:
            if is_blank(text[start]):
                start += 1
            elif end - start < 3:
                break
            elif np.int64(load64(text, start)) & 0xFFFFFF == BYTE_ORDER_MARK:
                start += 3
            else:
                return count, start, NO_HEADER
            continue
        limit = min(end, start + LONGEST_RECORD)
        bases = _next_line(text, start, limit)
        separator = _next_line(text, bases, limit)
        if separator < limit and text[separator] != PLUS:
            return count, start, NO_SEPARATOR
        qualities = _next_line(text, separator, limit)
        following = _next_line(text, qualities, limit)
        if following > limit:
            return count, start, TOO_LONG if limit < end else NO_FAULT
        lines[count, HEADER] = start
        lines[count, BASES] = bases
        lines[count, SEPARATOR] = separator
        lines[count, QUALITIES] = qualities
        lines[count, END] = following
        count += 1
        start = following
    return count, start, NO_FAULT
