"""Writes BAM records as SAM lines. It knows the two formats and nothing of alignment.

Each writer of a column ends it with a tab, and returns the place after that.
"""

import numpy as np

from jaxalign.bam import layout
from jaxalign.bam.fields import CODE_LETTERS, PHRED_OFFSET, put_bytes, put_cigar_text, put_oriented
from jaxalign.bam.layout import load_signed, record_end, record_parts
from jaxalign.bam.sam_tags import TAB, put_signed, put_tags
from jaxalign.native import native
from jaxalign.native.instructions import borrowed, load8, load16, signed, store8, store16
from jaxalign.native.vectors import LANES

NEWLINE, STAR, EQUALS = b"\n*="
# The two letters for each byte of a sequence.
LETTER_PAIRS = (CODE_LETTERS[:, None] | (CODE_LETTERS.astype(np.uint16) << 8)).ravel()
# No part of a record grows more in text, sequence names aside.
MOST_GROWTH = 5


def name_table(names: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sequences' names joined, and where each starts. A `*` in front names sequence -1."""
    names = [b"*", *names]
    return np.frombuffer(b"".join(names) + bytes(LANES), np.uint8), np.cumsum([0, *map(len, names)])


@native
def put_number(out: np.ndarray, at: int, number: int) -> int:
    """Writes a column that holds an integer."""
    at = put_signed(out, at, number)
    store8(out, at, TAB)
    return at + 1


@native
def put_name(out: np.ndarray, at: int, names: np.ndarray, name_starts: np.ndarray, sequence: int) -> int:
    """Writes a column that holds a sequence's name, from the arrays of `name_table`."""
    start = name_starts[sequence + 1]
    at = put_bytes(out, at, names, start, name_starts[sequence + 2] - start)
    store8(out, at, TAB)
    return at + 1


@native
def end_column(out: np.ndarray, at: int, empty: bool) -> int:
    """Ends a column with a tab, after a `*` if the column is empty."""
    store8(out, at, STAR)
    store8(out, at + empty, TAB)
    return at + empty + 1


@native
def put_lines(
    out: np.ndarray,
    at: int,
    limit: int,
    records: np.ndarray,
    record: int,
    end: int,
    names: np.ndarray,
    name_starts: np.ndarray,
) -> tuple[int, int]:
    """Writes the lines of records[record:end], until one ends at or past `limit`.

    Returns where they end and where the next record starts. `records` needs LANES spare bytes.
    """
    out = borrowed(out)
    records = borrowed(records)
    names = borrowed(names)
    name_starts = borrowed(name_starts)
    while record < end and at < limit:
        sequence = load_signed(records, record + layout.SEQUENCE)
        mate_sequence = load_signed(records, record + layout.MATE_SEQUENCE)
        cigar, bases, qualities, tags = record_parts(records, record)
        name_length = cigar - record - layout.NAME
        length = tags - qualities

        at = put_bytes(out, at, records, record + layout.NAME, name_length - 1)
        at = end_column(out, at, name_length == 1)
        at = put_number(out, at, load16(records, record + layout.FLAG))
        at = put_name(out, at, names, name_starts, sequence)
        at = put_number(out, at, load_signed(records, record + layout.POSITION) + 1)
        at = put_number(out, at, load8(records, record + layout.MAPQ))
        at = put_cigar_text(out, at, records, cigar, bases)
        at = end_column(out, at, cigar == bases)
        if mate_sequence == sequence >= 0:
            store16(out, at, EQUALS | (TAB << 8))
            at += 2
        else:
            at = put_name(out, at, names, name_starts, mate_sequence)
        at = put_number(out, at, load_signed(records, record + layout.MATE_POSITION) + 1)
        at = put_number(out, at, load_signed(records, record + layout.TEMPLATE_LENGTH))
        for pair in range(qualities - bases):
            store16(out, at + 2 * pair, LETTER_PAIRS[load8(records, bases + pair)])
        at = end_column(out, at + length, length == 0)
        at = put_oriented(out, at, records, qualities, length, False, signed(PHRED_OFFSET))
        at = end_column(out, at, length == 0)

        record = record_end(records, record)
        at = put_tags(out, at, records, tags, record)
        store8(out, at - 1, NEWLINE)
    return at, record
