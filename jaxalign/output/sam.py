"""BAM records as SAM lines. Knows the two formats and nothing of alignment."""

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load8, load16, load32, signed, store8, store16, store64
from jaxalign.native.vectors import LANES
from jaxalign.output import records as field
from jaxalign.output.edits import OPERATION_LETTERS
from jaxalign.output.fields import CODE_LETTERS, PHRED_OFFSET, as_number, put_bytes, put_decimal, put_oriented

TAB, NEWLINE, STAR, EQUALS, MINUS, STRING = b"\t\n*=-Z"
INTEGER_TYPE, STRING_TYPE = as_number(":i:"), as_number(":Z:")
# The two letters for each byte of a sequence.
LETTER_PAIRS = (CODE_LETTERS[:, None] | CODE_LETTERS.astype(np.uint16) << 8).ravel()
# By a tag's type letter: the bytes of an integer, and its sign bit.
INTEGER_SIZES, SIGN_BITS = np.zeros((2, 256), np.int64)
INTEGER_SIZES[list(b"cCsSiI")] = 1, 1, 2, 2, 4, 4
SIGN_BITS[list(b"csi")] = 2**7, 2**15, 2**31
# No part of a record grows more in text, sequence names aside.
MOST_GROWTH = 3


def name_table(names: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """The names joined and where each starts, with `*` in front for sequence -1."""
    names = [b"*", *names]
    return np.frombuffer(b"".join(names) + bytes(LANES), np.uint8), np.cumsum([0, *map(len, names)])


@inlined
def load_signed(records: np.ndarray, at: int) -> int:
    return load32(records, at) << 32 >> 32


@native
def put_number(out: np.ndarray, at: int, number: int) -> int:
    """Like every column's writer here, ends with a tab."""
    store8(out, at, MINUS)
    at = put_decimal(out, at + (number < 0), abs(number))
    store8(out, at, TAB)
    return at + 1


@native
def put_name(out: np.ndarray, at: int, names: np.ndarray, name_starts: np.ndarray, sequence: int) -> int:
    start = name_starts[sequence + 1]
    at = put_bytes(out, at, names, start, name_starts[sequence + 2] - start)
    store8(out, at, TAB)
    return at + 1


@native
def end_column(out: np.ndarray, at: int, empty: bool) -> int:
    store8(out, at, STAR)
    store8(out, at + empty, TAB)
    return at + empty + 1


@native
def put_tags(out: np.ndarray, at: int, records: np.ndarray, tag: int, end: int) -> int:
    while tag < end:
        key, kind = load16(records, tag), load8(records, tag + 2)
        tag += 3
        size = INTEGER_SIZES[kind]
        store64(out, at, key | (INTEGER_TYPE if size else STRING_TYPE) << 16)
        at += 5
        if size:
            value = load32(records, tag) & ((1 << 8 * size) - 1)
            at = put_number(out, at, (value ^ SIGN_BITS[kind]) - SIGN_BITS[kind])
            tag += size
        elif kind == STRING:
            while load8(records, tag):
                store8(out, at, load8(records, tag))
                at, tag = at + 1, tag + 1
            store8(out, at, TAB)
            at, tag = at + 1, tag + 1
        else:
            raise ValueError("only integer and string tags can be written as SAM")
    return at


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
    out, records, names, name_starts = (
        borrowed(out),
        borrowed(records),
        borrowed(names),
        borrowed(name_starts),
    )
    while record < end and at < limit:
        sequence = load_signed(records, record + field.SEQUENCE)
        mate_sequence = load_signed(records, record + field.MATE_SEQUENCE)
        name_length, length = (
            load8(records, record + field.NAME_LENGTH),
            load32(records, record + field.LENGTH),
        )
        cigar = record + field.NAME + name_length
        bases = cigar + 4 * load16(records, record + field.OPERATIONS)
        qualities = bases + ((length + 1) >> 1)

        at = put_bytes(out, at, records, record + field.NAME, name_length - 1)
        at = end_column(out, at, name_length == 1)
        at = put_number(out, at, load16(records, record + field.FLAG))
        at = put_name(out, at, names, name_starts, sequence)
        at = put_number(out, at, load_signed(records, record + field.POSITION) + 1)
        at = put_number(out, at, load8(records, record + field.MAPQ))
        for operation in range(cigar, bases, 4):
            at = put_decimal(out, at, load32(records, operation) >> 4) + 1
            store8(out, at - 1, OPERATION_LETTERS[load8(records, operation) & 15])
        at = end_column(out, at, cigar == bases)
        if mate_sequence == sequence >= 0:
            store16(out, at, EQUALS | TAB << 8)
            at += 2
        else:
            at = put_name(out, at, names, name_starts, mate_sequence)
        at = put_number(out, at, load_signed(records, record + field.MATE_POSITION) + 1)
        at = put_number(out, at, load_signed(records, record + field.TEMPLATE_LENGTH))
        for pair in range(qualities - bases):
            store16(out, at + 2 * pair, LETTER_PAIRS[load8(records, bases + pair)])
        at = end_column(out, at + length, length == 0)
        at = put_oriented(out, at, records, qualities, length, False, signed(PHRED_OFFSET))
        at = end_column(out, at, length == 0)

        record += field.SEQUENCE + load32(records, record + field.SIZE)
        at = put_tags(out, at, records, qualities + length, record)
        store8(out, at - 1, NEWLINE)
    return at, record
