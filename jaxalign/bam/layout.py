"""Says where the fields of a BAM record lie, and reads them.

Throughout, `records` is an array of bytes and `record` is the offset of one record's first byte.
"""

import numpy as np

from jaxalign.native import inlined
from jaxalign.native.instructions import load8, load16, load32, store16

# The byte offsets of the fixed fields, with their names in the SAM specification.
SIZE = 0  # block_size, which counts the bytes after itself
SEQUENCE = 4  # refID
POSITION = 8  # pos
NAME_LENGTH = 12  # l_read_name, which counts the closing zero
MAPQ = 13
BIN = 14
OPERATIONS = 16  # n_cigar_op
FLAG = 18
LENGTH = 20  # l_seq
MATE_SEQUENCE = 24  # next_refID
MATE_POSITION = 28  # next_pos
TEMPLATE_LENGTH = 32  # tlen
NAME = 36  # read_name, the first part whose size varies

# The bits of FLAG.
PAIRED = 0x1
PROPER = 0x2
UNMAPPED = 0x4
MATE_UNMAPPED = 0x8
REVERSE = 0x10
MATE_REVERSE = 0x20
FIRST = 0x40
LAST = 0x80
SECONDARY = 0x100
DUPLICATE = 0x400
SUPPLEMENTARY = 0x800

# A CIGAR operation is 32 bits: its size in bases, above four bits for its kind.
OPERATION_LETTERS = np.frombuffer(b"MIDNSHP=X", np.uint8)
MATCH = 0
INSERTION = 1
DELETION = 2
SOFT_CLIP = 4
HARD_CLIP = 5
EQUAL = 7
DIFFERENT = 8
# This has a bit for each kind of operation that consumes bases of the reference.
ON_REFERENCE = (1 << MATCH) | (1 << DELETION) | (1 << EQUAL) | (1 << DIFFERENT)

# The smallest bins of an index span 2**WINDOW_SHIFT bases, and each level above has an eighth as many.
WINDOW_SHIFT = 14
BAI_DEPTH = 5


@inlined
def pack_operation(size: int, kind: int) -> int:
    return (size << 4) | kind


@inlined
def operation_size(operation: int) -> int:
    return operation >> 4


@inlined
def operation_kind(operation: int) -> int:
    return operation & 15


@inlined
def has_flag(records: np.ndarray, record: int, bits: int) -> bool:
    """Tells whether any of these bits is set in the record's FLAG."""
    return (load16(records, record + FLAG) & bits) != 0


@inlined
def add_flag(records: np.ndarray, record: int, bits: int) -> None:
    """Sets these bits in the record's FLAG."""
    store16(records, record + FLAG, load16(records, record + FLAG) | bits)


@inlined
def load_signed(records: np.ndarray, at: int) -> int:
    """Reads a signed 32-bit field."""
    return (load32(records, at) << 32) >> 32


@inlined
def record_end(records: np.ndarray, record: int) -> int:
    """Returns the offset just past the record, where the next one starts."""
    return record + SEQUENCE + load32(records, record + SIZE)


@inlined
def record_parts(records: np.ndarray, record: int) -> tuple[int, int, int, int]:
    """Returns the offsets at which the record's CIGAR, bases, qualities and tags start."""
    length = load32(records, record + LENGTH)
    cigar = record + NAME + load8(records, record + NAME_LENGTH)
    bases = cigar + 4 * load16(records, record + OPERATIONS)
    qualities = bases + ((length + 1) >> 1)
    return cigar, bases, qualities, qualities + length


@inlined
def reference_span(records: np.ndarray, record: int) -> int:
    """Returns how many bases of the reference the record's CIGAR covers."""
    cigar, end, _, _ = record_parts(records, record)
    span = 0
    for at in range(cigar, end, 4):
        operation = load32(records, at)
        if (ON_REFERENCE >> operation_kind(operation)) & 1:
            span += operation_size(operation)
    return span


@inlined
def first_bin(level: int) -> int:
    """Returns the number of the first bin on a level of the index. Level 0 is one bin for everything."""
    return ((1 << (3 * level)) - 1) // 7


@inlined
def index_bin(start: int, end: int, depth: int) -> int:
    """Returns the smallest bin that holds the bases from `start` up to, but not including, `end`."""
    shift = WINDOW_SHIFT
    first = first_bin(depth)
    while first and (start >> shift) != ((end - 1) >> shift):
        shift += 3
        first >>= 3
    return first + (start >> shift) if first else 0
