"""Steps through tags in BAM's binary form, and copies those that a read brought along.

A tag is two letters for its name, one for its type, and then its value. `tag` is the offset of its first
byte.
"""

import numpy as np

from jaxalign.bam.fields import as_number, put_bytes
from jaxalign.bam.layout import SECONDARY, SUPPLEMENTARY, has_flag, record_end, record_parts
from jaxalign.errors import DataError
from jaxalign.native import inlined, native
from jaxalign.native.instructions import load8, load16, load32

CHARACTER, FLOAT, STRING, HEXADECIMAL, ARRAY = b"AfZHB"
# The bytes of a value, by its type letter; 0 where that varies.
VALUE_SIZES = np.zeros(256, np.int64)
VALUE_SIZES[list(b"AcCsSiIf")] = 1, 1, 1, 2, 2, 4, 4, 4
TAG_HEAD_BYTES = 3  # the name and the type
ARRAY_HEAD_BYTES = 5  # the type of an array's items, and their count
RG = as_number("RG")
RX = as_number("RX")
YT = as_number("YT")
# On a read these would describe some other alignment, so they go even where the record has none of its own.
OUR_TAGS = tuple(
    map(as_number, ["AS", "XS", "XN", "XM", "XO", "XG", "NM", "MD", "YS", "YT", "YF", "MC", "MQ"])
)
SPLIT_TAGS = as_number("SA"), as_number("XA")  # likewise, but only under --split
LONGEST_TAGS = 2**18
TAGS_TOO_LONG = f"a read has over {LONGEST_TAGS:,} bytes of tags; align it without its tags or comment"


def group_tag(group_id: bytes) -> bytes:
    """Returns the RG tag that the records of this read group carry."""
    return b"RGZ" + group_id + b"\0"


@inlined
def claimed_tag_end(source: np.ndarray, tag: int, end: int) -> int:
    """Returns the offset just past the tag, which is past `end` if the tag is cut off or of no known type.

    `source` needs 8 spare bytes.
    """
    kind = load8(source, tag + 2)
    stop = tag + TAG_HEAD_BYTES
    if VALUE_SIZES[kind]:
        stop += VALUE_SIZES[kind]
    elif kind in (STRING, HEXADECIMAL):
        while stop < end and load8(source, stop):
            stop += 1
        stop += 1
    elif kind == ARRAY and VALUE_SIZES[load8(source, stop)]:
        item_size = VALUE_SIZES[load8(source, stop)]
        stop += ARRAY_HEAD_BYTES + item_size * load32(source, stop + 1)
    else:
        stop = end + 1
    return stop


@native
def tag_end(source: np.ndarray, tag: int, end: int) -> int:
    """Returns the offset just past the tag, and refuses a tag that does not stop by `end`."""
    stop = claimed_tag_end(source, tag, end)
    if stop > end:
        raise DataError("a record's tags are malformed; check the file that it came from")
    return stop


@inlined
def find_tag(source: np.ndarray, tag: int, end: int, name: int) -> tuple[int, int]:
    """Returns where the tag of that name starts and stops in source[tag:end], or `end` twice if none does."""
    while tag < end and load16(source, tag) != name:
        tag = tag_end(source, tag, end)
    stop = tag_end(source, tag, end) if tag < end else end
    return tag, stop


@inlined
def is_further_part(records: np.ndarray, record: int) -> bool:
    """Tells whether a record is a part of a split read, other than its primary.

    Such a part may have been flagged as secondary. It then differs from a secondary of -k or -a in having no
    YT tag, which every record has except under --split.
    """
    is_part = has_flag(records, record, SUPPLEMENTARY)
    if has_flag(records, record, SECONDARY):
        _, _, _, tags = record_parts(records, record)
        end = record_end(records, record)
        is_part = find_tag(records, tags, end, YT)[0] == end
    return is_part


@native
def put_read_tags(
    out: np.ndarray,
    at: int,
    source: np.ndarray,
    tag: int,
    length: int,
    has_group: bool,
    has_umi: bool,
    split: bool,
) -> int:
    """Copies a read's own tags, except those that the aligner writes itself."""
    if length > LONGEST_TAGS:
        raise DataError(TAGS_TOO_LONG)
    end = tag + length
    while tag < end:
        key = load16(source, tag)
        stop = tag_end(source, tag, end)
        is_ours = key in OUR_TAGS or (has_group and key == RG) or (split and key in SPLIT_TAGS)
        if not (is_ours or (has_umi and key == RX)):
            at = put_bytes(out, at, source, tag, stop - tag)
        tag = stop
    return at
