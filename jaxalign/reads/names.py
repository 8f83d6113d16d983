"""From a header line to a QNAME, and whether the names of two mates agree."""

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import load64, lowest_one
from jaxalign.native.vectors import SPAN, between
from jaxalign.reads.scanning import is_digit, is_letter

LONGEST_NAME = 254
SLASH, ONE, TWO, THREE, FOUR, AT, UPPER_R, FIRST_VISIBLE, LAST_VISIBLE = b"/1234@R!~"


@inlined
def name_end(text: np.ndarray, position: int) -> int:
    """Returns the position of the next byte that SAM forbids in a QNAME.

    In a valid name, that is the white space after it.
    """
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
def length_without_suffix(text: np.ndarray, start: int, length: int) -> int:
    """Returns the length of a mate's name, less one final /1, /2 or /3."""
    return length - 2 if has_mate_suffix(text, start, length) else length


@inlined
def leading_bytes(word: np.uint64, count: int) -> np.uint64:
    """Keeps only the first `count` bytes of a little-endian word, at its top. `count` is at least 1."""
    return word << np.uint64(8 * max(8 - count, 0))


@inlined
def name_hash(text: np.ndarray, start: int, length: int) -> np.uint64:
    """Returns a 32-bit hash of the `length` bytes at `start`, which are usually a read's name."""
    state = np.uint64(length)
    for offset in range(0, length, 8):
        state ^= leading_bytes(load64(text, start + offset), length - offset)
        state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return state >> np.uint64(32)


@native
def _are_mate_numbers(text: np.ndarray, first: int, second: int, length: int, place: int) -> bool:
    """Says whether two names that differ at this place have mate numbers there.

    A mate number is a single digit after punctuation, or after punctuation and an R. One mate's is 1 and the
    other's 2, 3 or 4. Files that have slipped by a record may pass with reads 1 and 2, but then fail with
    reads 2 and 3.
    """
    one, other = text[first + place], text[second + place]
    if min(one, other) != ONE or not TWO <= max(one, other) <= FOUR:
        return False
    if place + 1 < length and is_digit(text[first + place + 1]):
        return False
    before = first + place - 1
    if before > first and text[before] == UPPER_R:
        before -= 1
    return before >= first and not (is_digit(text[before]) or is_letter(text[before]))


@native
def _has_suffix_twice(text: np.ndarray, start: int, length: int, number: int) -> bool:
    end = start + length
    if length < 4 or text[end - 4] != SLASH or text[end - 2] != SLASH:
        return False
    return text[end - 3] == number and text[end - 1] == number


@inlined
def in_step(text: np.ndarray, first: int, first_length: int, second: int, second_length: int) -> bool:
    """Says whether two names, as the files have them, may be those of mates.

    Bismark joins each comment to its name, and adds /1/1 or /2/2. Comments may differ in any way, and a
    refusal would pass unseen, since Bismark takes it for the end of the alignments.
    """
    return _alike(text, first, first_length, second, second_length) or (
        _has_suffix_twice(text, first, first_length, ONE)
        and _has_suffix_twice(text, second, second_length, TWO)
    )


@inlined
def _alike(text: np.ndarray, first: int, first_length: int, second: int, second_length: int) -> bool:
    """Says whether two names differ only in their suffixes and mate numbers."""
    if first_length != second_length:  # only one of them may have a suffix
        first_length = length_without_suffix(text, first, first_length)
        if first_length != length_without_suffix(text, second, second_length):
            return False
    length = first_length
    while has_mate_suffix(text, first, length) and has_mate_suffix(text, second, length):
        length -= 2
    for offset in range(0, length, 8):
        differences = load64(text, first + offset) ^ load64(text, second + offset)
        if leading_bytes(differences, length - offset):
            for place in range(offset, min(offset + 8, length)):
                differs = text[first + place] != text[second + place]
                if differs and not _are_mate_numbers(text, first, second, length, place):
                    return False
    return True
