"""Rewrites MC tags for CRAM, which gives back a CIGAR's = and X as M but keeps a tag as it is.

It works on finished records, since `jaxalign merge` makes CRAM from shards that were written as BAM.
"""

import numpy as np

from jaxalign.bam import layout
from jaxalign.bam.fields import as_number, put_bytes, put_decimal
from jaxalign.bam.layout import record_end, record_parts
from jaxalign.bam.tags import TAG_HEAD_BYTES, tag_end
from jaxalign.native import native
from jaxalign.native.instructions import load8, load16, signed, store8, store32

MC = as_number("MC")
ZERO, NINE = b"09"
LETTER_M, LETTER_EQUAL, LETTER_X = b"M=X"


@native
def put_with_plain_mate_cigars(out: np.ndarray, records: np.ndarray, end: int) -> int:
    """Copies records[:end], with M for = and X in each MC, and returns where the copy ends.

    No record grows. Both arrays need LANES spare bytes.
    """
    at = record = 0
    while record < end:
        copy = at
        next_record = record_end(records, record)
        _, _, _, tag = record_parts(records, record)
        at = put_bytes(out, at, records, record, tag - record)
        while tag < next_record:
            next_tag = tag_end(records, tag, next_record)
            if load16(records, tag) == MC:
                at = put_bytes(out, at, records, tag, TAG_HEAD_BYTES)
                at = _put_plain_cigar(out, at, records, tag + TAG_HEAD_BYTES, next_tag - 1)
            else:
                at = put_bytes(out, at, records, tag, next_tag - tag)
            tag = next_tag
        store32(out, copy + layout.SIZE, at - copy - layout.SEQUENCE)
        record = next_record
    return at


@native
def _put_plain_cigar(out: np.ndarray, at: int, source: np.ndarray, start: int, end: int) -> int:
    """Copies a CIGAR's text, joining each run of =, X and M into one M, and ends it with a zero byte."""
    length = 0
    matched = 0
    for place in range(start, end):
        letter = load8(source, place)
        if ZERO <= letter <= NINE:
            length = (10 * length) + (letter - ZERO)
        elif letter in (LETTER_M, LETTER_EQUAL, LETTER_X):
            matched += length
            length = 0
        else:
            at = _put_operation(out, at, matched, signed(LETTER_M))
            at = _put_operation(out, at, length, letter)
            matched = 0
            length = 0
    at = _put_operation(out, at, matched, signed(LETTER_M))
    store8(out, at, 0)
    return at + 1


@native
def _put_operation(out: np.ndarray, at: int, length: int, letter: int) -> int:
    """Writes one operation as text, or nothing if its length is 0."""
    if length == 0:
        return at
    at = put_decimal(out, at, length)
    store8(out, at, letter)
    return at + 1
