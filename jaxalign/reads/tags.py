"""The tags that a read brings with it, from its comment or its BAM record, in BAM's binary form.

Each is checked as SAM would have it, so that none can forge a field or a line of the output.
"""

import numpy as np

from jaxalign.bam.fields import as_number
from jaxalign.bam.tags import (
    ARRAY,
    CHARACTER,
    FLOAT,
    HEXADECIMAL,
    OUR_TAGS,
    STRING,
    TAG_HEAD_BYTES,
    VALUE_SIZES,
    claimed_tag_end,
)
from jaxalign.native import native
from jaxalign.native.instructions import borrowed, load8, load16, signed, store16, store32
from jaxalign.reads.names import FIRST_VISIBLE, LAST_VISIBLE, name_end
from jaxalign.reads.records import BASES, HEADER, QUALITIES, SEPARATOR, Records, quoted
from jaxalign.reads.scanning import (
    SPACE,
    TAB,
    after_gap,
    after_next,
    before_blanks,
    is_digit,
    is_letter,
    read_number,
)

COLON, COMMA, UPPER_A, UPPER_F, SIGNED, UNSIGNED = b":,AFiI"
BARCODE = as_number("BC")
# The output drops a read's tags that have the names of its own, as those of an earlier alignment. Text
# under the name of a number is something else, such as Drop-seq's molecular barcode in XM.
OUR_INTEGERS = tuple(tag for tag in OUR_TAGS if tag not in map(as_number, ["MD", "YT", "YF", "MC"]))

# These go by the letter of a type: whether it is a number, and the least and most that it can hold.
IS_NUMERIC = np.zeros(256, bool)
LEAST = np.zeros(256)
MOST = np.zeros(256)
for _letter, _numpy_type in zip(b"cCsSiIf", "bBhHiIf", strict=True):
    _limits = np.finfo(_numpy_type) if _letter == FLOAT else np.iinfo(_numpy_type)
    IS_NUMERIC[_letter] = True
    LEAST[_letter] = _limits.min
    MOST[_letter] = _limits.max

NO_FAULT, BAD_COMMENT, BAD_TAG, REPEATED, CLASH = range(5)
_PROBLEMS = {
    BAD_COMMENT: "the comment's {} is no valid SAM tag; mend it",
    BAD_TAG: "its tag {} is damaged, or holds what SAM forbids; mend it",
    REPEATED: "it has two {} tags; remove one",
    CLASH: "its tag {} has the name of one that the aligner writes; rename it",
}


def room_for_comments(records: Records) -> int:
    """Returns enough bytes to hold the records' comments as binary tags.

    An item of an array may grow from 2 bytes to 4, and a word of 1 byte to a tag of 5.
    """
    return 3 * int((records.lines[:, BASES] - records.lines[:, HEADER]).sum())


def tags_from_comments(records: Records, reads: np.ndarray, at: int) -> int:
    """Gives each read the tags in its comment. Writes them to records.text[at:], and returns their end."""
    spans = np.empty((len(records), 2), np.int32)
    record, place = _encode_comments(records.text, records.lines, at, spans)
    if record >= 0:
        field = records.text[place : records.lines[record, BASES]].tobytes().split(b"\t")[0].rstrip()
        raise _refusal(records, record, BAD_COMMENT, field, "--sam-append-comment")
    _attach(records, reads, spans, "--sam-append-comment")
    return int(spans[-1, 1])


def tags_from_bam(records: Records, reads: np.ndarray) -> None:
    """Gives each read the tags of its BAM record, which the layout has put on the '+' line."""
    spans = np.stack([records.lines[:, SEPARATOR] + 1, records.lines[:, QUALITIES] - 1], axis=1)
    _attach(records, reads, spans, "--preserve-tags")


def _attach(records: Records, reads: np.ndarray, spans: np.ndarray, option: str) -> None:
    """Checks the tags in each read's span of the text, and notes the spans in `reads`."""
    record, place, fault = _check(records.text, spans)
    if fault:
        raise _refusal(records, record, fault, records.text[place : place + 2].tobytes(), option)
    reads["tags"] = spans[:, 0]
    reads["tags_length"] = spans[:, 1] - spans[:, 0]


def _refusal(records: Records, record: int, fault: int, part: bytes, option: str) -> Exception:
    return records.refusal(record, f"{_PROBLEMS[fault].format(quoted(part))}, or leave out {option}")


@native
def _put_number(text: np.ndarray, at: int, kind: int, value: float) -> int:
    bits = np.int64(np.float32(value).view(np.uint32)) if kind == FLOAT else np.int64(value)
    store32(text, at, bits)
    return at + VALUE_SIZES[kind]


@native
def _put_value(text: np.ndarray, at: int, kind: int, start: int, end: int) -> int:
    """Writes a type and the value in text[start:end]. Returns where they end, or -1 if they are invalid."""
    text[at] = kind
    if kind in (STRING, HEXADECIMAL) or (kind == CHARACTER and end == start + 1):
        for place in range(start, end):
            at += 1
            text[at] = text[place]
            if not text[place]:  # it would end the string, and what follows would pass for a tag
                return -1
        if kind == CHARACTER:
            return at + 1
        text[at + 1] = 0
        return at + 2
    if kind in (SIGNED, FLOAT):
        value, start = read_number(text, start, end, kind == FLOAT)
        if kind == SIGNED and value > MOST[SIGNED]:
            kind = signed(UNSIGNED)
            text[at] = kind
        is_valid = start == end and LEAST[kind] <= value <= MOST[kind]
        return _put_number(text, at + 1, kind, value) if is_valid else -1
    if kind != ARRAY or start == end or not IS_NUMERIC[text[start]]:
        return -1
    # An array is B, the type of its items, their count in four bytes, and the items.
    kind = load8(text, start)
    text[at + 1] = kind
    count_at = at + 2
    at = count_at + 4
    start += 1
    while start < end and text[start] == COMMA:
        value, start = read_number(text, start + 1, end, kind == FLOAT)
        if not LEAST[kind] <= value <= MOST[kind]:
            return -1
        at = _put_number(text, at, kind, value)
    store32(text, count_at, (at - count_at - 4) // VALUE_SIZES[kind])
    return at if start == end else -1


@native
def _encode_comments(text: np.ndarray, lines: np.ndarray, at: int, spans: np.ndarray) -> tuple[int, int]:
    """Writes each record's comment as binary tags from text[at] on, and their bounds to `spans`.

    Returns the record and the place of the first invalid field, or -1 for the record.
    """
    text = borrowed(text)
    for record in range(len(lines)):
        start = name_end(text, lines[record, HEADER] + 1)
        end = before_blanks(text, start, lines[record, BASES])
        spans[record, 0] = at
        while start < end:
            start = after_gap(text, start, end, True)
            stop = min(after_next(text, start, end, TAB) - 1, end)
            has_colons = stop - start >= 5 and text[start + 2] == COLON and text[start + 4] == COLON
            if has_colons and is_letter(text[start]) and is_letter(text[start + 3]):
                store16(text, at, load16(text, start))
                at = _put_value(text, at + 2, load8(text, start + 3), start + 5, stop)
            else:  # as Bowtie2 does, for Illumina's comments
                store16(text, at, BARCODE)
                at = _put_value(text, at + 2, signed(STRING), start, stop)
            if at < 0:
                return record, start
            start = stop
        spans[record, 1] = at
    return -1, 0


@native
def _sam_allows(text: np.ndarray, tag: int, stop: int) -> bool:
    """Says whether the whole tag in text[tag:stop] has a name and a value that SAM allows."""
    if not (is_letter(text[tag]) and (is_letter(text[tag + 1]) or is_digit(text[tag + 1]))):
        return False
    kind = text[tag + 2]
    value = tag + TAG_HEAD_BYTES
    value_end = stop - 1  # of text, which is followed by a zero
    if kind == CHARACTER:
        return FIRST_VISIBLE <= text[value] <= LAST_VISIBLE
    if kind == ARRAY:
        return IS_NUMERIC[text[value]]
    if kind == STRING:
        for place in range(value, value_end):
            if not SPACE <= text[place] <= LAST_VISIBLE:
                return False
    if kind == HEXADECIMAL:
        for place in range(value, value_end):
            if not (is_digit(text[place]) or UPPER_A <= text[place] <= UPPER_F):
                return False
        return (value_end - value) % 2 == 0
    return True


@native
def _check(text: np.ndarray, spans: np.ndarray) -> tuple[int, int, int]:
    """Returns the record and the place of the first faulty tag, and its fault."""
    text = borrowed(text)
    last_record_with = np.full(1 << 16, -1, np.int32)
    for record in range(len(spans)):
        tag = signed(spans[record, 0])
        end = signed(spans[record, 1])
        while tag < end:
            following = claimed_tag_end(text, tag, end)
            name = load16(text, tag)
            if following > end or not _sam_allows(text, tag, following):
                return record, tag, BAD_TAG
            if last_record_with[name] == record:
                return record, tag, REPEATED
            if text[tag + 2] == STRING and name in OUR_INTEGERS:
                return record, tag, CLASH
            last_record_with[name] = record
            tag = following
    return 0, 0, NO_FAULT
