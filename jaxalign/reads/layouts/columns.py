"""The formats with a line for each record and tabs between its columns: raw, qseq, tab5 and tab6."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from jaxalign.bam.fields import put_bytes
from jaxalign.native import native
from jaxalign.native.instructions import borrowed
from jaxalign.reads.layouts.fastq import RETURNS_ALONE, begin_line, put_default_qualities, rewritten
from jaxalign.reads.records import (
    BASES,
    END,
    HEADER,
    LONGEST_RECORD,
    NO_FAULT,
    OWN_FAULTS,
    QUALITIES,
    SEPARATOR,
    TOO_LONG,
    ReadLayout,
    Records,
    joined,
)
from jaxalign.reads.scanning import NEWLINE, TAB, ZERO, after_gap, after_next, before_blanks

# In the table of these formats: where a line's second, third and fourth columns start, or else its END.
SECOND, THIRD, FOURTH = 1, 2, 3
ABSENT = -1
UNDERSCORE, SLASH, ONE = b"_/1"
WRONG_COLUMNS, BAD_FILTER = range(OWN_FAULTS, OWN_FAULTS + 2)


class Columns(NamedTuple):
    """Says how many columns a line has, and which of them hold what."""

    total: int
    bases: int
    qualities: int = ABSENT
    name: int = 0
    name_parts: int = 1  # are joined by '_', and the last by '/'
    passed: int = ABSENT  # 1 or 0


class _Lines(ReadLayout):
    @abstractmethod
    def columns(self, mate: int) -> Columns:
        """Returns the columns of mate 1 or 2, or of a single read if `mate` is 0."""

    def find(
        self, text: np.ndarray, start: int, end: int, ended: bool, lines: np.ndarray
    ) -> tuple[int, int, int]:
        return _find(text, start, end, lines)

    def as_fastq(self, records: Records) -> Records:
        return rewritten(records, _write, self.columns(records.mate))

    def problem(self, fault: int, text: bytes) -> str:
        if b"\r" in text.partition(b"\n")[0].rstrip():
            return RETURNS_ALONE
        if fault == WRONG_COLUMNS:
            return f"it has {text.count(TAB) + 1} column(s); give {self.description}"
        if fault == BAD_FILTER:
            return f"its last column is neither 0 nor 1; give {self.description}"
        return super().problem(fault, text)


class Raw(_Lines):
    description = "one sequence on each line"
    has_qualities = False

    def columns(self, mate: int) -> Columns:
        return Columns(1, bases=0, name_parts=0)


class Qseq(_Lines):
    description = "qseq, with 11 columns between tabs"

    def columns(self, mate: int) -> Columns:
        return Columns(11, bases=8, qualities=9, name_parts=8, passed=10)


def failed_qc(rewritten_qseq: Records) -> np.ndarray:
    """Returns, for each read, whether qseq's last column says that it failed the sequencer's checks."""
    return rewritten_qseq.text[rewritten_qseq.lines[:, SEPARATOR] + 1] == ZERO


class Tabbed(_Lines):
    """In tab5 and tab6, a line holds one read or a whole pair. Only tab6 names each mate."""

    mates_share_record = True

    def __init__(self, named_mates: bool) -> None:
        self._named_mates = named_mates
        self._pair_columns = 6 if named_mates else 5
        self.description = f"3 columns between tabs for a read, or {self._pair_columns} for a pair"

    def columns(self, mate: int) -> Columns:
        total = self._pair_columns if mate else 3
        if mate < 2:
            return Columns(total, bases=1, qualities=2)
        return Columns(total, bases=total - 2, qualities=total - 1, name=3 if self._named_mates else 0)

    def paired(self, records: Records) -> np.ndarray:
        return _has_fifth_column(records.text, records.lines)

    def qualities(self, records: Records) -> np.ndarray:
        return joined(records.text, records.lines[:, THIRD : FOURTH + 1])

    def copied(self, records: Records) -> np.ndarray:
        """Returns the text for --un and its kin, in which each mate is a line of three columns."""
        if not records.mate:
            return super().copied(records)
        start, second, _, fourth, end = records.lines.T
        if records.mate == 1:  # the first three columns, and the newline
            spans = start, fourth - 1, end - 1, end
        elif self._named_mates:  # nothing, and the last three columns
            spans = start, start, fourth, end
        else:  # the shared name, and the last two columns
            spans = start, second, fourth, end
        return joined(records.text, np.stack(spans, axis=1))


@native
def _find(text: np.ndarray, start: int, end: int, lines: np.ndarray) -> tuple[int, int, int]:
    text = borrowed(text)
    count = 0
    while count < len(lines):
        start = after_gap(text, start, end, False)  # a tab ends an empty first column
        limit = min(end, start + LONGEST_RECORD)
        following = after_next(text, start, limit, NEWLINE)
        if following > limit:
            return count, start, TOO_LONG if limit < end else NO_FAULT
        if before_blanks(text, start, following) == start:
            start = following
            continue
        lines[count, HEADER] = start
        lines[count, END] = following
        for column in range(SECOND, FOURTH + 1):
            lines[count, column] = min(after_next(text, lines[count, column - 1], following, TAB), following)
        count += 1
        start = following
    return count, start, NO_FAULT


@native
def _has_fifth_column(text: np.ndarray, lines: np.ndarray) -> np.ndarray:
    found = np.empty(len(lines), np.bool_)
    for record in range(len(lines)):
        found[record] = after_next(text, lines[record, FOURTH], lines[record, END], TAB) < lines[record, END]
    return found


@native
def _put_column(out: np.ndarray, at: int, text: np.ndarray, starts: np.ndarray, column: int) -> int:
    start = starts[column]
    return put_bytes(out, at, text, start, before_blanks(text, start, starts[column + 1]) - start)


@native
def _write(
    text: np.ndarray, lines: np.ndarray, out: np.ndarray, out_lines: np.ndarray, columns: Columns
) -> tuple[int, int]:
    """Rewrites lines of columns as FASTQ, as `rewritten` asks."""
    text, out, out_lines = borrowed(text), borrowed(out), borrowed(out_lines)
    at = 0
    starts = np.empty(columns.total + 1, np.int64)
    for record in range(len(lines)):
        starts[0] = lines[record, HEADER]
        end = lines[record, END]
        for column in range(columns.total):
            starts[column + 1] = min(after_next(text, starts[column], end, TAB), end)
        if starts[-2] == end or before_blanks(text, starts[-1], end) > starts[-1]:
            return record, WRONG_COLUMNS

        at = begin_line(out, at, out_lines, record, HEADER)
        for part in range(columns.name_parts):
            if part:
                out[at] = SLASH if part == columns.name_parts - 1 else UNDERSCORE
                at += 1
            at = _put_column(out, at, text, starts, columns.name + part)
        at = begin_line(out, at, out_lines, record, BASES)
        at = _put_column(out, at, text, starts, columns.bases)
        at = note = begin_line(out, at, out_lines, record, SEPARATOR)
        if columns.passed != ABSENT:
            at = _put_column(out, at, text, starts, columns.passed)
            if at != note + 1 or not ZERO <= out[note] <= ONE:
                return record, BAD_FILTER
        at = begin_line(out, at, out_lines, record, QUALITIES)
        if columns.qualities == ABSENT:
            at = put_default_qualities(out, at, out_lines, record)
        else:
            at = _put_column(out, at, text, starts, columns.qualities)
        at = begin_line(out, at, out_lines, record, END)
    return 0, NO_FAULT
