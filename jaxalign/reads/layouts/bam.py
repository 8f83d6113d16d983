"""Reads in unaligned BAM."""

from contextlib import AbstractContextManager
from io import BufferedIOBase

import numpy as np

from jaxalign.bam.fields import put_bytes
from jaxalign.bam.layout import FIRST, FLAG, LAST, NAME, PAIRED, REVERSE, UNMAPPED, record_parts
from jaxalign.native import native
from jaxalign.native.instructions import borrowed, load8, load16, load32
from jaxalign.reads.bam_header import open_records
from jaxalign.reads.layouts.fastq import FASTQ, begin_line, put_default_qualities, rewritten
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
)
from jaxalign.reads.scanning import SPACE

FLAGS = 1  # the column of the table that holds them
NOT_PRIMARY = 0x100 | 0x800  # secondary or supplementary
NO_QUALITY = 0xFF
BEST_QUALITY = 93
LETTERS = np.frombuffer(b"=ACMGRSVTWYHKDBN" + b"=TGKCYSBAWRDMHVN", np.uint8)
COMPLEMENTS = 16  # where the complements start in LETTERS

DAMAGED, ALIGNED, NOT_PAIRED, WRONG_MATE, BAD_NAME, BAD_QUALITY = range(OWN_FAULTS, OWN_FAULTS + 6)
_PROBLEMS = {
    DAMAGED: "its fields do not fit its size; the file is damaged, so copy or make it again",
    ALIGNED: "it is aligned already; pass the file through `samtools collate` and `samtools fastq`",
    NOT_PAIRED: "it is not paired; leave out --align-paired-reads to align single reads too",
    WRONG_MATE: "each first mate must be followed by its second; sort the file with `samtools sort -n`",
    BAD_NAME: "its name holds a control character; rename the read",
    BAD_QUALITY: f"it has a quality above {BEST_QUALITY}, which SAM cannot hold; make the file again",
}


class UnalignedBam(ReadLayout):
    description = "unaligned BAM"
    has_qualities = False
    ending = b""

    def __init__(self, with_tags: bool, only_pairs: bool) -> None:
        self._with_tags = with_tags
        self._only_pairs = only_pairs

    def open(self, given: str, threads: int) -> AbstractContextManager[BufferedIOBase]:
        return open_records(given, threads)

    def find(
        self, text: np.ndarray, start: int, end: int, ended: bool, lines: np.ndarray
    ) -> tuple[int, int, int]:
        return _find(text, start, end, lines, self._only_pairs)

    def as_fastq(self, records: Records) -> Records:
        return rewritten(records, _write, records.mate, self._with_tags)

    def paired(self, records: Records) -> np.ndarray:
        return (records.lines[:, FLAGS] & PAIRED) != 0

    def copied(self, records: Records) -> np.ndarray:
        """Returns the reads as FASTQ, since BAM records mean nothing without their file."""
        return FASTQ.copied(rewritten(records, _write, records.mate, False))

    def label(self, record: bytes) -> bytes:
        return record[NAME:].partition(b"\0")[0]

    def problem(self, fault: int, text: bytes) -> str:
        return _PROBLEMS.get(fault) or super().problem(fault, text)


@native
def _find(
    text: np.ndarray, start: int, end: int, lines: np.ndarray, only_pairs: bool
) -> tuple[int, int, int]:
    text = borrowed(text)
    count = 0
    while count < len(lines) and start + 4 <= end:
        size = 4 + load32(text, start)
        if not NAME < size <= LONGEST_RECORD:
            return count, start, DAMAGED if size <= NAME else TOO_LONG
        if start + size > end:
            break
        flags = load16(text, start + FLAG)
        if (flags & (UNMAPPED | NOT_PRIMARY)) != UNMAPPED:
            return count, start, ALIGNED
        if only_pairs and not (flags & PAIRED):
            return count, start, NOT_PAIRED
        lines[count, HEADER] = start
        lines[count, FLAGS] = flags
        lines[count, END] = start + size
        count += 1
        start += size
    return count, start, NO_FAULT


@native
def _write(
    text: np.ndarray, lines: np.ndarray, out: np.ndarray, out_lines: np.ndarray, mate: int, with_tags: bool
) -> tuple[int, int]:
    """Rewrites BAM records as FASTQ, as `rewritten` asks. `mate` is 1 or 2, or 0 for single reads."""
    text, out, out_lines = borrowed(text), borrowed(out), borrowed(out_lines)
    at = 0
    for record in range(len(lines)):
        start = lines[record, HEADER]
        flags = lines[record, FLAGS]
        end = lines[record, END]
        cigar, bases, qualities, tags = record_parts(text, start)
        name = start + NAME
        name_length = cigar - 1 - name  # less the zero that ends it
        length = tags - qualities
        if name_length < 0 or tags > end or text[name + name_length]:
            return record, DAMAGED
        if mate and (flags & (FIRST | LAST)) != (FIRST if mate == 1 else LAST):
            return record, WRONG_MATE
        for place in range(name, name + name_length):
            if text[place] < SPACE:
                return record, BAD_NAME
        # An unaligned mate may be stored on its partner's strand.
        is_reversed = (flags & REVERSE) != 0
        first = length - 1 if is_reversed else 0
        step = -1 if is_reversed else 1
        letters = COMPLEMENTS if is_reversed else 0

        at = begin_line(out, at, out_lines, record, HEADER)
        at = put_bytes(out, at, text, name, name_length)
        at = begin_line(out, at, out_lines, record, BASES)
        for base in range(length):
            shift = 4 * (~base & 1)  # a byte holds two bases, the first in its high half
            code = (load8(text, bases + (base >> 1)) >> shift) & 15
            out[np.uint64(at + first + step * base)] = LETTERS[letters + code]
        at = begin_line(out, at + length, out_lines, record, SEPARATOR)
        at = put_bytes(out, at, text, tags, end - tags if with_tags else 0)
        at = begin_line(out, at, out_lines, record, QUALITIES)
        if text[qualities] == NO_QUALITY:
            put_default_qualities(out, at, out_lines, record)
        else:
            for base in range(length):
                quality = load8(text, qualities + base)
                if quality > BEST_QUALITY:
                    return record, BAD_QUALITY
                out[np.uint64(at + first + step * base)] = quality + 33
        at = begin_line(out, at + length, out_lines, record, END)
    return 0, NO_FAULT
