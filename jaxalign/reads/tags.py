"""The tags that a read brings with it, from its comment or its BAM record, in BAM's binary form.

Each is checked as SAM would have it, so that none can forge a field or a line of the output.
"""

import numpy as np

from jaxalign.bam.fields import as_number
from jaxalign.bam.tags import ARRAY, CHARACTER, FLOAT, HEXADECIMAL, OUR_TAGS, STRING
from jaxalign.native import native
from jaxalign.native.instructions import borrowed, load8, load16, load32, signed, store16, store32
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

# By the letter of a numeric type.
SIZES, LEAST, MOST = np.zeros(256, np.int64), np.zeros(256), np.zeros(256)
for _letter, _type in zip(b"cCsSiIf", "bBhHiIf", strict=True):
    _limits = np.finfo(_type) if _letter == FLOAT else np.iinfo(_type)
    SIZES[_letter], LEAST[_letter], MOST[_letter] = _limits.bits // 8, _limits.min, _limits.max

NO_FAULT, BAD_COMMENT, BAD_TAG, REPEATED, CLASH = range(5)
_PROBLEMS = {
    BAD_COMMENT: "the comment's {} is no valid SAM tag; mend it",
    BAD_TAG: "its tag {} is damaged, or holds what SAM forbids; mend it",
    REPEATED: "it has two {} tags; remove one",
    CLASH: "its tag {} has the name of one that the aligner writes; rename it",
}


def room_for_comments(records: Records) -> int:
    """An item of an array may grow from 2 bytes to 4, and a word of 1 to a tag of 5."""
    return 3 * int((records.lines[:, BASES] - records.lines[:, HEADER]).sum())


def tags_from_comments(records: Records, reads: np.ndarray, at: int) -> int:
    """Writes them to records.text[at:], and returns where they end."""
    spans = np.empty((len(records), 2), np.int32)
    record, place = _encode_comments(records.text, records.lines, at, spans)
    if record >= 0:
        field = records.text[place : records.lines[record, BASES]].tobytes().split(b"\t")[0].rstrip()
        raise _refusal(records, record, BAD_COMMENT, field, "--sam-append-comment")
    _attach(records, reads, spans, "--sam-append-comment")
    return int(spans[-1, 1])


def tags_from_bam(records: Records, reads: np.ndarray) -> None:
    spans = np.stack([records.lines[:, SEPARATOR] + 1, records.lines[:, QUALITIES] - 1], axis=1)
    _attach(records, reads, spans, "--preserve-tags")


def _attach(records: Records, reads: np.ndarray, spans: np.ndarray, option: str) -> None:
    record, place, fault = _check(records.text, spans)
    if fault:
        raise _refusal(records, record, fault, records.text[place : place + 2].tobytes(), option)
    reads["tags"], reads["tags_length"] = spans[:, 0], spans[:, 1] - spans[:, 0]


def _refusal(records: Records, record: int, fault: int, part: bytes, option: str) -> Exception:
    return records.refusal(record, f"{_PROBLEMS[fault].format(quoted(part))}, or leave out {option}")


@native
def _put_number(text: np.ndarray, at: int, kind: int, value: float) -> int:
    store32(text, at, np.int64(np.float32(value).view(np.uint32)) if kind == FLOAT else np.int64(value))
    return at + SIZES[kind]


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
        text[at + 1] = 0
        return at + 1 + (kind != CHARACTER)
    if kind in (SIGNED, FLOAT):
        value, start = read_number(text, start, end, kind == FLOAT)
        text[at] = kind = UNSIGNED if kind == SIGNED and value > MOST[SIGNED] else kind
        is_valid = start == end and LEAST[kind] <= value <= MOST[kind]
        return _put_number(text, at + 1, kind, value) if is_valid else -1
    if kind != ARRAY or start == end or not SIZES[text[start]]:
        return -1
    text[at + 1] = kind = load8(text, start)
    count_at, at, start = at + 2, at + 6, start + 1
    while start < end and text[start] == COMMA:
        value, start = read_number(text, start + 1, end, kind == FLOAT)
        if not LEAST[kind] <= value <= MOST[kind]:
            return -1
        at = _put_number(text, at, kind, value)
    store32(text, count_at, (at - count_at - 4) // SIZES[kind])
    return at if start == end else -1


@native
def _encode_comments(text: np.ndarray, lines: np.ndarray, at: int, spans: np.ndarray) -> tuple[int, int]:
    """Returns the record and the place of the first invalid field, or -1."""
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
def _valid_tag_end(text: np.ndarray, tag: int, end: int) -> int:
    """Past `end` if the tag is not valid."""
    if tag + 4 > end or not is_letter(text[tag]):
        return end + 1
    if not (is_letter(text[tag + 1]) or is_digit(text[tag + 1])):
        return end + 1
    kind, value = text[tag + 2], tag + 3
    if kind == CHARACTER:
        return value + 1 if FIRST_VISIBLE <= text[value] <= LAST_VISIBLE else end + 1
    if kind == ARRAY:
        return value + 5 + SIZES[text[value]] * load32(text, value + 1) if SIZES[text[value]] else end + 1
    if kind != STRING and kind != HEXADECIMAL:
        return value + SIZES[kind] if SIZES[kind] else end + 1
    place = value
    while place < end and SPACE <= text[place] <= LAST_VISIBLE:
        if kind == HEXADECIMAL and not (is_digit(text[place]) or UPPER_A <= text[place] <= UPPER_F):
            break
        place += 1
    return end + 1 if text[place] or (kind == HEXADECIMAL and (place - value) & 1) else place + 1


@native
def _check(text: np.ndarray, spans: np.ndarray) -> tuple[int, int, int]:
    """Returns the record and the place of the first faulty tag, and its fault."""
    text = borrowed(text)
    last_record_with = np.full(1 << 16, -1, np.int32)
    for record in range(len(spans)):
        tag, end = signed(spans[record, 0]), signed(spans[record, 1])
        while tag < end:
            following, name = _valid_tag_end(text, tag, end), load16(text, tag)
            if following > end:
                return record, tag, BAD_TAG
            if last_record_with[name] == record:
                return record, tag, REPEATED
            if text[tag + 2] == STRING and name in OUR_INTEGERS:
                return record, tag, CLASH
            last_record_with[name], tag = record, following
    return 0, 0, NO_FAULT
