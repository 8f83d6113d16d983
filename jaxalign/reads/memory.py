"""Batches from reads that a Python program holds. They are laid out as FASTQ, and checked as a file is."""

import ctypes
from collections.abc import Sequence

import numpy as np

from jaxalign.bam.fields import put_decimal
from jaxalign.errors import UsageError
from jaxalign.native import native
from jaxalign.native.instructions import borrowed, call, signed
from jaxalign.native.vectors import SPAN
from jaxalign.options import Input
from jaxalign.reads.batch import READ, ReadBatch
from jaxalign.reads.chunks import ReadChunk
from jaxalign.reads.layouts.fastq import FASTQ, begin_line, put_default_qualities
from jaxalign.reads.parse import NUMBER_DIGITS, parse
from jaxalign.reads.records import BASES, END, HEADER, QUALITIES, SEPARATOR, Records
from jaxalign.reads.strings import Strings, Texts, address_of, checked, strings_of
from jaxalign.support.buffers import BufferPool

MOST_BYTES = 2**30  # of one batch, whose positions have 32 bits
USUAL_RECORD = 512  # bytes, enough for 160 bases and a long name
PUNCTUATION = len("@\n\n+\n\n")
_MEMCPY = address_of(ctypes.CDLL(None), "memcpy")
_ABSENT = Strings(np.zeros(0, np.int64), np.zeros(0, np.int64), None)


class HeldReads:
    """Single reads, or first or second mates, in lists or arrays that have an entry for each."""

    def __init__(self, bases: Texts, qualities: Texts | None = None, names: Texts | None = None) -> None:
        given = {"names": names, "bases": bases, "qualities": qualities}
        self._columns = {what: checked(texts, what) for what, texts in given.items() if texts is not None}
        for what, texts in self._columns.items():
            if len(texts) != len(self):
                raise UsageError(
                    f"there are {len(self):,} reads but {len(texts):,} {what}; give one for each"
                )

    def __len__(self) -> int:
        return len(self._columns["bases"])

    def strings(self, rows: slice) -> list[Strings]:
        """Returns the names, the bases and the qualities of some reads."""
        return [
            strings_of(self._columns[what][rows], what) if what in self._columns else _ABSENT
            for what in ("names", "bases", "qualities")
        ]


def held_mates(
    reads: Texts,
    mates: Texts | None,
    qualities: Texts | None,
    mate_qualities: Texts | None,
    names: Texts | None,
) -> list[HeldReads]:
    """Takes the arguments of `Aligner.align`, and returns the single reads, or each of the mates."""
    firsts = HeldReads(reads, qualities, names)
    if mates is None and mate_qualities is None:
        return [firsts]
    if mates is None or len(mates := checked(mates, "mates")) != len(firsts):
        raise UsageError("give both mates' bases as lists of equal length")
    if (qualities is None) != (mate_qualities is None):
        raise UsageError("give both mates' qualities as lists of equal length")
    return [firsts, HeldReads(mates, mate_qualities, names)]


def batch_of(mates: Sequence[HeldReads], rows: slice, buffers: BufferPool | None = None) -> ReadBatch:
    """Makes a batch of one or more reads, or pairs. Its text is in one of `buffers`, if it fits.

    Qualities are Phred+33, or Q40 if there are none. Nameless reads, or pairs, are numbered from 0.
    """
    strings = [held.strings(rows) for held in mates]
    size = SPAN + sum(_room_for(*own) for own in strings)
    if size > MOST_BYTES:
        raise UsageError(f"a batch of reads takes more than {MOST_BYTES:,} bytes; give a smaller batch_size")
    text = buffers.take() if buffers else None
    if text is None or len(text) < size:
        text = np.empty(size, np.uint8)
    sources = ("first mates", "second mates") if len(mates) == 2 else ("reads",)
    records = []
    at = 0
    for source, own in zip(sources, strings, strict=True):
        names, bases, qualities = ((column.addresses, column.lengths) for column in own)
        lines = np.empty((len(bases[0]), END + 1), np.int32)
        at = _put_fastq(_MEMCPY, text, at, lines, rows.start, names, bases, qualities)
        records.append(Records(FASTQ, source, rows.start, text, lines))
    in_pairs = np.full(len(records[0]), len(records) == 2)
    return parse(ReadChunk(tuple(records), in_pairs, Input(unpaired=("-",)), first=rows.start))


def batch_from_sequences(
    bases: Texts, qualities: Texts | None = None, names: Texts | None = None, paired: bool = False
) -> ReadBatch:
    """Makes one batch from lists that have an entry for each read, with mates side by side."""
    count = len(HeldReads(bases, qualities, names))
    if paired and count % 2:
        raise UsageError(f"{count:,} reads cannot all be pairs; give each first mate and then its second")
    if not count:
        return ReadBatch(np.zeros(SPAN, np.uint8), np.zeros(0, READ), paired)
    step = 2 if paired else 1
    mates = [
        HeldReads(
            bases[mate::step], *(None if more is None else more[mate::step] for more in (qualities, names))
        )
        for mate in range(step)
    ]
    return batch_of(mates, slice(0, count))


def _room_for(names: Strings, bases: Strings, qualities: Strings) -> int:
    columns = names, bases, bases if qualities is _ABSENT else qualities
    return len(bases.lengths) * (PUNCTUATION + NUMBER_DIGITS) + sum(int(own.lengths.sum()) for own in columns)


@native
def _put_fastq(
    memcpy: int,
    out: np.ndarray,
    at: int,
    lines: np.ndarray,
    first: int,
    names: tuple[np.ndarray, np.ndarray],
    bases: tuple[np.ndarray, np.ndarray],
    qualities: tuple[np.ndarray, np.ndarray],
) -> int:
    """Writes records from out[at] on, and returns where they end. Each tuple is addresses and lengths.

    `lines` is filled from the lengths, so that a newline inside a string cannot start a record.
    """
    out, lines = borrowed(out), borrowed(lines)
    start = signed(out.ctypes.data)
    for record in range(len(lines)):
        at = begin_line(out, at, lines, record, HEADER)
        if len(names[0]):
            call(memcpy, (start + at, names[0][record], names[1][record]))
            at += names[1][record]
        else:
            at = put_decimal(out, at, first + record)
        at = begin_line(out, at, lines, record, BASES)
        call(memcpy, (start + at, bases[0][record], bases[1][record]))
        at = begin_line(out, at + bases[1][record], lines, record, SEPARATOR)
        at = begin_line(out, at, lines, record, QUALITIES)
        if len(qualities[0]):
            call(memcpy, (start + at, qualities[0][record], qualities[1][record]))
            at += qualities[1][record]
        else:
            at = put_default_qualities(out, at, lines, record)
        at = begin_line(out, at, lines, record, END)
    return at
