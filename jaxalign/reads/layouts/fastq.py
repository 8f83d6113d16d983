"""Finds the four lines of each FASTQ record, and helps other formats to write such lines."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, prefetch_ahead
from jaxalign.native.vectors import SPAN
from jaxalign.reads.records import (
    BASES,
    END,
    HEADER,
    LONGEST_RECORD,
    NO_FAULT,
    NO_HEADER,
    OWN_FAULTS,
    QUALITIES,
    SEPARATOR,
    TOO_LONG,
    ReadLayout,
    Records,
)
from jaxalign.reads.scanning import NEWLINE, PLUS, after_gap, after_next

AT, DEFAULT_QUALITY = b"@I"
NO_SEPARATOR = OWN_FAULTS
RETURNS_ALONE = "its lines end in carriage returns alone; convert them with `tr '\\r' '\\n'`"


class Fastq(ReadLayout):
    description = "FASTQ as ASCII text, with four lines to a record"

    def find(
        self, text: np.ndarray, start: int, end: int, ended: bool, lines: np.ndarray
    ) -> tuple[int, int, int]:
        return _find(text, start, end, lines)

    def as_fastq(self, records: Records) -> Records:
        return records

    def problem(self, fault: int, text: bytes) -> str:
        if fault == NO_HEADER and not text.startswith((b">", b"BAM\1")):
            return f"it does not start with '@'; give {self.description}, or the option for its format"
        if b"\r+" in text and b"\n" not in text.rstrip():
            return RETURNS_ALONE
        if fault == NO_SEPARATOR:
            return f"its third line does not start with '+'; give {self.description}"
        if fault == NO_FAULT:
            return "the file ends before the record's fourth line; copy or download the file again"
        return super().problem(fault, text)


FASTQ = Fastq()


@native
def _find(text: np.ndarray, start: int, end: int, lines: np.ndarray) -> tuple[int, int, int]:
    text = borrowed(text)
    count = 0
    while count < len(lines) and start < end:
        if text[start] != AT:
            start = after_gap(text, start, end, True)
            if start == end or text[start] != AT:  # fewer than 3 bytes may be part of a byte-order mark
                return count, start, NO_HEADER if end - start >= 3 else NO_FAULT
        limit = min(end, start + LONGEST_RECORD)
        bases = after_next(text, start, limit, NEWLINE)
        separator = after_next(text, bases, limit, NEWLINE)
        if separator < limit and text[separator] != PLUS:
            return count, start, NO_SEPARATOR
        qualities = after_next(text, separator, limit, NEWLINE)
        following = after_next(text, qualities, limit, NEWLINE)
        if following > limit:
            return count, start, TOO_LONG if limit < end else NO_FAULT
        prefetch_ahead(text, start, following)
        lines[count, HEADER] = start
        lines[count, BASES] = bases
        lines[count, SEPARATOR] = separator
        lines[count, QUALITIES] = qualities
        lines[count, END] = following
        count += 1
        start = following
    return count, start, NO_FAULT


def rewritten(records: Records, write: Callable[..., tuple[int, int]], *settings: Any) -> Records:
    """Returns records of another format as FASTQ in a new text, which the compiled loop `write` fills.

    `write(text, lines, out, out_lines, *settings)` returns the first faulty record and its fault. It may make
    a record twice as long, and 8 bytes more. What a format has to pass on besides the name, bases and
    qualities follows the '+'.
    """
    size = int((records.lines[:, END] - records.lines[:, HEADER]).sum())
    out = np.empty(2 * size + 8 * len(records) + SPAN, np.uint8)
    out_lines = np.empty_like(records.lines)
    record, fault = write(records.text, records.lines, out, out_lines, *settings)
    if fault:
        raise records.refusal(record, records.layout.problem(fault, records.whole(record)))
    return replace(records, layout=FASTQ, text=out, lines=out_lines)


@inlined
def begin_line(out: np.ndarray, at: int, out_lines: np.ndarray, record: int, column: int) -> int:
    """Ends the line before, and returns where this one's content goes. END closes the record."""
    if column != HEADER:
        out[at] = NEWLINE
        at += 1
    out_lines[record, column] = at
    if column == HEADER or column == SEPARATOR:  # noqa: SIM109
        out[at] = AT if column == HEADER else PLUS
        at += 1
    return at


@inlined
def put_default_qualities(out: np.ndarray, at: int, out_lines: np.ndarray, record: int) -> int:
    length = out_lines[record, SEPARATOR] - 1 - out_lines[record, BASES]
    for place in range(np.uint64(at), np.uint64(at + length)):
        out[place] = DEFAULT_QUALITY
    return at + length
