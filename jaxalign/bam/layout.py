"""Where things lie in a BAM record, and readers of them. `record` is the offset of a record's first byte."""

import numpy as np

from jaxalign.native import inlined
from jaxalign.native.instructions import load8, load16, load32

# Byte offsets of the fixed fields.
SIZE, SEQUENCE, POSITION, NAME_LENGTH, MAPQ, BIN, OPERATIONS, FLAG = 0, 4, 8, 12, 13, 14, 16, 18
LENGTH, MATE_SEQUENCE, MATE_POSITION, TEMPLATE_LENGTH, NAME = 20, 24, 28, 32, 36

PAIRED, PROPER, UNMAPPED, MATE_UNMAPPED, REVERSE, MATE_REVERSE, FIRST, LAST = (1 << bit for bit in range(8))
SECONDARY, DUPLICATE = 0x100, 0x400

OPERATION_LETTERS = np.frombuffer(b"MIDNSHP=X", np.uint8)
MATCH, INSERTION, DELETION, SOFT_CLIP, EQUAL, DIFFERENT = 0, 1, 2, 4, 7, 8
ON_REFERENCE = 1 << MATCH | 1 << DELETION | 1 << EQUAL | 1 << DIFFERENT

# The smallest bins of an index span 2**WINDOW_SHIFT bases, and each level above has an eighth as many.
WINDOW_SHIFT, BAI_DEPTH = 14, 5


@inlined
def load_signed(records: np.ndarray, at: int) -> int:
    return load32(records, at) << 32 >> 32


@inlined
def record_end(records: np.ndarray, record: int) -> int:
    return record + SEQUENCE + load32(records, record + SIZE)


@inlined
def record_parts(records: np.ndarray, record: int) -> tuple[int, int, int, int]:
    """Where the CIGAR, the bases, the qualities and the tags start."""
    length = load32(records, record + LENGTH)
    cigar = record + NAME + load8(records, record + NAME_LENGTH)
    bases = cigar + 4 * load16(records, record + OPERATIONS)
    qualities = bases + ((length + 1) >> 1)
    return cigar, bases, qualities, qualities + length


@inlined
def reference_span(records: np.ndarray, record: int) -> int:
    cigar, end, _, _ = record_parts(records, record)
    span = 0
    for at in range(cigar, end, 4):
        operation = load32(records, at)
        span += (operation >> 4) * (ON_REFERENCE >> (operation & 15) & 1)
    return span


@inlined
def first_bin(level: int) -> int:
    return ((1 << 3 * level) - 1) // 7


@inlined
def index_bin(start: int, end: int, depth: int) -> int:
    """The smallest bin that holds the half-open interval."""
    shift, first = WINDOW_SHIFT, first_bin(depth)
    while first and start >> shift != (end - 1) >> shift:
        shift, first = shift + 3, first >> 3
    return first + (start >> shift) if first else 0
