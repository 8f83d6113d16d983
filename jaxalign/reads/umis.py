"""Finds where each read's UMI lies in the text: at the end of its name, or in its RX tag.

A UMI is one or more *parts*, with + or - between them. A part is capitals of ACGTN, perhaps after an r.
"""

import numpy as np

from jaxalign.bam.fields import as_number
from jaxalign.bam.tags import RX, STRING, TAG_HEAD_BYTES, claimed_tag_end
from jaxalign.bam.umi_tag import LONGEST_UMI, REVERSED
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load8, load16, load64, prefetch, signed
from jaxalign.reads.lanes import Mates
from jaxalign.reads.names import length_without_suffix, name_end
from jaxalign.reads.records import BASES, HEADER, QUALITIES, SEPARATOR, quoted
from jaxalign.reads.scanning import MINUS, PLUS, is_blank, is_letter

COLON, UNDERSCORE = b":_"
IS_BASE = np.zeros(256, bool)
IS_BASE[list(b"ACGTN")] = True
FIELD_HEAD = as_number("RX:Z:")
FIELD_HEAD_BYTES = 5
PREFETCH_AHEAD = 16

NO_FAULT, NONE_IN_NAME, NO_TAG, BAD_TAG, TOO_LONG, UNLIKE_MATES = range(6)
_PROBLEMS = {
    NONE_IN_NAME: "its name {name} does not end in a UMI, such as :ACGT or _ACGT; "
    "put one there with fastp --umi or umi_tools extract, or leave out --umi",
    NO_TAG: "it has no RX:Z tag; give every read its UMI there, or leave out --umi",
    BAD_TAG: "its RX tag is no UMI; give capitals of ACGTN, with - or + between two parts",
    TOO_LONG: f"its UMI is longer than {LONGEST_UMI} characters; shorten it, or leave out --umi",
    UNLIKE_MATES: "its RX tag differs from its mate's; give both mates the UMI of the whole pair",
}


def find_umis(mates: Mates, reads: np.ndarray, place: str, from_bam: bool) -> None:
    """Notes in `reads` where their UMIs lie. `place` is the value of --umi. A read without one is refused."""
    text = mates[0].text
    if place == "name":
        read, fault = _find_in_names(text, reads, len(mates))
    else:
        read, fault = _find_in_tags(text, mates[0].lines, mates[-1].lines, reads, from_bam)
    if fault:
        record, mate = divmod(read, len(mates))
        name = text[reads[read]["name"] :][: reads[read]["name_length"]].tobytes()
        raise mates[mate].refusal(record, _PROBLEMS[fault].format(name=quoted(name, len(name))))


@inlined
def _start_of_parts(text: np.ndarray, first: int, end: int) -> int:
    """Returns where the longest UMI that ends text[first:end] starts, or `end` if none does."""
    start = at = end
    while at > first and IS_BASE[load8(text, at - 1)]:
        while at > first and IS_BASE[load8(text, at - 1)]:
            at -= 1
        if at > first and load8(text, at - 1) == REVERSED:
            at -= 1
        start = at
        if at > first and load8(text, at - 1) in (PLUS, MINUS):
            at -= 1
        else:
            break
    return start


@inlined
def _follows_colon_or_prefix(text: np.ndarray, name: int, at: int) -> bool:
    """Says whether text[name:at] ends in a colon, or in a colon and a prefix of fastp's, as in :UMI_."""
    if at > name and load8(text, at - 1) == UNDERSCORE:
        at -= 1
        while at > name and load8(text, at - 1) not in (COLON, UNDERSCORE):
            at -= 1
        if not is_letter(load8(text, at)):
            return False
    return at > name and load8(text, at - 1) == COLON


@inlined
def _start_in_name(text: np.ndarray, name: int, end: int) -> int:
    """Returns where the UMI that ends the name starts, or `end` if there is none."""
    start = _start_of_parts(text, name, end)
    if start in (name, end) or load8(text, start - 1) not in (COLON, UNDERSCORE):
        return end
    if load8(text, start - 1) == UNDERSCORE:
        # fastp joins the mates' UMIs as :ACGT_ACGT, but UMI-tools' _ACGT_ACGT begins with a cell's barcode.
        earlier = _start_of_parts(text, name, start - 1)
        if earlier < start - 1 and _follows_colon_or_prefix(text, name, earlier):
            return earlier
    return start


@native
def _find_in_names(text: np.ndarray, reads: np.ndarray, mates: int) -> tuple[int, int]:
    """Returns the first faulty read and its fault. Mates share their name, and so their UMI."""
    text = borrowed(text)
    for index in range(0, len(reads), mates):
        soon = reads[min(index + PREFETCH_AHEAD, len(reads) - 1)]
        prefetch(text, signed(soon.name))
        prefetch(text, signed(soon.name) + signed(soon.name_length))
        name = signed(reads[index].name)
        first_word = min(name_end(text, name) - name, signed(reads[index].name_length))
        end = name + length_without_suffix(text, name, first_word)
        start = _start_in_name(text, name, end)
        if not 0 < end - start <= LONGEST_UMI:
            return index, NONE_IN_NAME if start == end else TOO_LONG
        for mate in range(index, index + mates):
            reads[mate]["umi"], reads[mate]["umi_length"] = start, end - start
    return 0, NO_FAULT


@inlined
def _value_in_bam(text: np.ndarray, tag: int, end: int) -> tuple[int, int]:
    """Returns the bounds of the text of RX among the binary tags in text[tag:end], or -1 twice."""
    while tag < end:
        following = claimed_tag_end(text, tag, end)
        if following <= end and load16(text, tag) == RX and load8(text, tag + 2) == STRING:
            return tag + TAG_HEAD_BYTES, following - 1
        tag = following
    return -1, -1


@inlined
def _value_in_comment(text: np.ndarray, header: int, end: int) -> tuple[int, int]:
    """Returns the bounds of what follows RX:Z: in a word of the header's comment, or -1 twice."""
    for at in range(name_end(text, header + 1), end - 1):
        head = signed(load64(text, at + 1)) & ((1 << (8 * FIELD_HEAD_BYTES)) - 1)
        if head == FIELD_HEAD and is_blank(load8(text, at)):
            start = stop = at + 1 + FIELD_HEAD_BYTES
            while not is_blank(load8(text, stop)):
                stop += 1
            return start, stop
    return -1, -1


@inlined
def _are_equal(text: np.ndarray, start: int, other_start: int, length: int) -> bool:
    differences = 0
    for offset in range(length):
        differences |= load8(text, start + offset) ^ load8(text, other_start + offset)
    return differences == 0


@native
def _find_in_tags(
    text: np.ndarray, first_mates: np.ndarray, last_mates: np.ndarray, reads: np.ndarray, from_bam: bool
) -> tuple[int, int]:
    """Returns the first faulty read and its fault. For single reads, the two tables of lines are the same."""
    text, first_mates, last_mates = borrowed(text), borrowed(first_mates), borrowed(last_mates)
    paired = len(reads) // len(first_mates) - 1  # 1 or 0
    for index in range(len(reads)):
        record, is_second = index >> paired, index & paired
        lines = last_mates if is_second else first_mates
        prefetch(
            text, lines[min(record + PREFETCH_AHEAD, len(lines) - 1), QUALITIES if from_bam else BASES] - 1
        )
        if from_bam:  # the layout has put the tags on the '+' line
            start, end = _value_in_bam(text, lines[record, SEPARATOR] + 1, lines[record, QUALITIES] - 1)
        else:
            start, end = _value_in_comment(text, lines[record, HEADER], lines[record, BASES])
        length = end - start
        if start < 0:
            return index, NO_TAG
        if is_second:
            mate = reads[index - 1]
            if length != mate.umi_length or not _are_equal(text, start, signed(mate.umi), length):
                return index, UNLIKE_MATES
        elif length == 0 or _start_of_parts(text, start, end) != start:
            return index, BAD_TAG
        elif length > LONGEST_UMI:
            return index, TOO_LONG
        reads[index]["umi"], reads[index]["umi_length"] = start, length
    return 0, NO_FAULT
