"""Reads in FASTA, on one line or wrapped."""

import codecs
from io import BufferedIOBase, BufferedReader
from typing import cast

import numpy as np

from jaxalign.bam.fields import put_bytes
from jaxalign.native import native
from jaxalign.native.instructions import borrowed
from jaxalign.reads.layouts.fastq import (
    FASTQ,
    RETURNS_ALONE,
    Fastq,
    begin_line,
    put_default_qualities,
    rewritten,
)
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
from jaxalign.reads.scanning import NEWLINE, RETURN, after_gap, after_next, before_blanks, is_blank

MARK = ord(">")
RETURN_IN_HEADER = OWN_FAULTS


class Fasta(ReadLayout):
    description = "FASTA as ASCII text"
    has_qualities = False

    def find(
        self, text: np.ndarray, start: int, end: int, ended: bool, lines: np.ndarray
    ) -> tuple[int, int, int]:
        return _find(text, start, end, ended, lines)

    def as_fastq(self, records: Records) -> Records:
        return rewritten(records, _write)

    def problem(self, fault: int, text: bytes) -> str:
        return RETURNS_ALONE if fault == RETURN_IN_HEADER else super().problem(fault, text)


class FastqOrFasta(Fastq):
    """Leaves the choice between the two formats to the first character of each file."""

    def for_content(self, stream: BufferedIOBase) -> ReadLayout:
        opening = cast(BufferedReader, stream).peek(1).removeprefix(codecs.BOM_UTF8).lstrip()
        return Fasta() if opening.startswith(b">") else FASTQ


@native
def _find(text: np.ndarray, start: int, end: int, ended: bool, lines: np.ndarray) -> tuple[int, int, int]:
    text = borrowed(text)
    count = 0
    while count < len(lines):
        start = after_gap(text, start, end, True)
        if start == end or text[start] != MARK:  # fewer than 3 bytes may be part of a byte-order mark
            return count, start, NO_HEADER if end - start >= (1 if ended else 3) else NO_FAULT
        limit = min(end, start + LONGEST_RECORD)
        bases = last = after_next(text, start, limit, NEWLINE)
        following = after_gap(text, last, limit, True)
        while following < limit and text[following] != MARK:
            last = after_next(text, following, limit, NEWLINE)
            following = after_gap(text, last, limit, True)
        if following >= limit and not (ended and limit == end):
            return count, start, TOO_LONG if limit < end else NO_FAULT
        lines[count, HEADER] = start
        lines[count, BASES] = bases
        lines[count, END] = last
        count += 1
        start = following
    return count, start, NO_FAULT


@native
def _write(text: np.ndarray, lines: np.ndarray, out: np.ndarray, out_lines: np.ndarray) -> tuple[int, int]:
    """Rewrites FASTA records as FASTQ with qualities of 40, as `rewritten` asks."""
    text, out, out_lines = borrowed(text), borrowed(out), borrowed(out_lines)
    at = 0
    for record in range(len(lines)):
        name = lines[record, HEADER] + 1
        name_end = before_blanks(text, name, lines[record, BASES])
        # Such a file would otherwise pass for one read with a long comment and no bases.
        if after_next(text, name, name_end, RETURN) <= name_end:
            return record, RETURN_IN_HEADER
        at = begin_line(out, at, out_lines, record, HEADER)
        out[at - 1] = MARK  # for messages
        at = put_bytes(out, at, text, name, name_end - name)
        at = begin_line(out, at, out_lines, record, BASES)
        for place in range(np.uint64(lines[record, BASES]), np.uint64(lines[record, END])):
            out[np.uint64(at)] = text[place]
            at += not is_blank(text[place])  # the next byte overwrites a blank, which spares a branch
        at = begin_line(out, at, out_lines, record, SEPARATOR)
        at = begin_line(out, at, out_lines, record, QUALITIES)
        at = put_default_qualities(out, at, out_lines, record)
        at = begin_line(out, at, out_lines, record, END)
    return 0, NO_FAULT
