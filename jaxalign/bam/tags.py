"""Tags in BAM's binary form: stepping through them, and copying those that a read brought along."""

import numpy as np

from jaxalign.bam.fields import as_number, put_bytes
from jaxalign.errors import DataError
from jaxalign.native import native
from jaxalign.native.instructions import load8, load16, load32

CHARACTER, FLOAT, STRING, HEXADECIMAL, ARRAY = b"AfZHB"
# The bytes of a value, by its type letter; 0 where that varies.
VALUE_SIZES = np.zeros(256, np.int64)
VALUE_SIZES[list(b"AcCsSiIf")] = 1, 1, 1, 2, 2, 4, 4, 4
RG = as_number("RG")
# On a read these would describe some other alignment, so they go even where the record has none of its own.
OUR_TAGS = tuple(
    map(as_number, ["AS", "XS", "XN", "XM", "XO", "XG", "NM", "MD", "YS", "YT", "YF", "MC", "MQ"])
)
LONGEST_TAGS = 2**18
TOO_LONG = f"a read has over {LONGEST_TAGS:,} bytes of tags; align it without its tags or comment"


@native
def tag_end(source: np.ndarray, tag: int, end: int) -> int:
    """Where the tag stops, which must not be past `end`. `source` needs 8 spare bytes."""
    kind, stop = load8(source, tag + 2), tag + 3
    if VALUE_SIZES[kind]:
        stop += VALUE_SIZES[kind]
    elif kind in (STRING, HEXADECIMAL):
        while stop < end and load8(source, stop):
            stop += 1
        stop += 1
    elif kind == ARRAY and VALUE_SIZES[load8(source, stop)]:
        stop += 5 + VALUE_SIZES[load8(source, stop)] * load32(source, stop + 1)
    else:
        stop = end + 1
    if stop > end:
        raise DataError("a record's tags are malformed; check the file that it came from")
    return stop


@native
def put_read_tags(
    out: np.ndarray, at: int, source: np.ndarray, tag: int, length: int, has_group: bool
) -> int:
    if length > LONGEST_TAGS:
        raise DataError(TOO_LONG)
    end = tag + length
    while tag < end:
        key, stop = load16(source, tag), tag_end(source, tag, end)
        if key not in OUR_TAGS and not (has_group and key == RG):
            at = put_bytes(out, at, source, tag, stop - tag)
        tag = stop
    return at
