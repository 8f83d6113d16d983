"""From a header line to a QNAME, and whether the names of two mates agree."""

import numpy as np

from jaxalign.native import inlined
from jaxalign.native.instructions import load64, lowest_one
from jaxalign.native.vectors import SPAN, between
from jaxalign.reads.scanning import DOT

LONGEST_NAME = 254
SLASH, ONE, TWO, THREE, AT, FIRST_VISIBLE, LAST_VISIBLE = b"/123@!~"


@inlined
def name_end(text: np.ndarray, position: int) -> int:
    """The next byte that SAM forbids in a QNAME. In a valid name, that is the white space after it."""
    while True:
        forbidden = ~between(text, position, FIRST_VISIBLE, LAST_VISIBLE) | between(text, position, AT, AT)
        if forbidden:
            return position + lowest_one(forbidden)
        position += SPAN


@inlined
def has_mate_suffix(text: np.ndarray, start: int, length: int) -> bool:
    end = start + length
    return length >= 2 and text[end - 2] == SLASH and ONE <= text[end - 1] <= THREE


@inlined
def leading_bytes(word: np.uint64, count: int) -> np.uint64:
    """The first `count` bytes of a word, from 1 up, moved to its top."""
    return word << np.uint64(8 * max(8 - count, 0))


@inlined
def name_hash(text: np.ndarray, start: int, length: int) -> np.uint64:
    state = np.uint64(length)
    for offset in range(0, length, 8):
        state ^= leading_bytes(load64(text, start + offset), length - offset)
        state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return state >> np.uint64(32)


@inlined
def in_step(text: np.ndarray, first: int, first_length: int, second: int, second_length: int) -> bool:
    """Whether two QNAMEs are equal, apart from further /1 and /2 or from one final .1 and .2."""
    if first_length != second_length:
        return False
    length = first_length
    while has_mate_suffix(text, first, length) and has_mate_suffix(text, second, length):
        length -= 2
    if length == first_length and length >= 2 and text[first + length - 2] == DOT:
        one, other = text[first + length - 1], text[second + length - 1]
        if min(one, other) == ONE and max(one, other) == TWO:
            length -= 1
    difference = np.uint64(0)
    for offset in range(0, length, 8):
        words = load64(text, first + offset) ^ load64(text, second + offset)
        difference |= leading_bytes(words, length - offset)
    return difference == 0
