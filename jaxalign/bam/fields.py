"""Writers of single fields. Each takes a buffer and a place in it, and returns the place after the field.

They may write up to LANES bytes past that place, so fields are written from left to right.
"""

import numpy as np

from jaxalign.bam.layout import OPERATION_LETTERS, operation_kind, operation_size
from jaxalign.native import inlined, native
from jaxalign.native.instructions import load8, load32, store8, store64
from jaxalign.native.vectors import (
    LANES,
    add_to_lanes,
    fill_lanes,
    load_vector,
    reverse_lanes,
    store_nibbles,
    store_vector,
    where_letter,
)

PHRED_OFFSET = 33
# BAM's codes for bases: a bit for each of ACGT, and all four for N.
CODE_A = 1
CODE_C = 2
CODE_G = 4
CODE_T = 8
CODE_N = 15
CODE_LETTERS = np.frombuffer(b"=ACMGRSVTWYHKDBN", np.uint8)
LOWER_A, LOWER_C, LOWER_G, LOWER_T = b"acgt"
ZERO, INT8, INT16, INT32 = b"0csi"


def as_number(text: str) -> int:
    """Returns up to 7 characters as a little-endian integer, so that one store can write them."""
    return int.from_bytes(text.encode(), "little")


@inlined
def put_bytes(out: np.ndarray, at: int, source: np.ndarray, start: int, length: int) -> int:
    """Copies source[start : start + length], which must be followed by LANES spare bytes."""
    done = 0
    while done < length:
        store_vector(out, at + done, load_vector(source, start + done))
        done += LANES
    return at + length


@native
def put_oriented(
    out: np.ndarray, at: int, source: np.ndarray, start: int, length: int, reverse: bool, added: int
) -> int:
    """Copies bytes forwards or backwards, adding a number to each."""
    done = 0
    while done < length:
        left = length - done
        if not reverse:
            store_vector(out, at + done, add_to_lanes(load_vector(source, start + done), added))
        elif start + left >= LANES:
            vector = reverse_lanes(load_vector(source, start + left - LANES))
            store_vector(out, at + done, add_to_lanes(vector, added))
        else:  # a whole vector would start before the array
            store8(out, at + done, load8(source, start + left - 1) + added)
            done += 1
            continue
        done += LANES
    return at + length


@inlined
def letters_to_codes(bases: np.ndarray, length: int, complement: bool) -> None:
    """Replaces letters with BAM's codes for them, one to a byte.

    A zero is written after them, which fills the last byte when a sequence of odd length is packed.
    """
    for at in range(0, length, LANES):
        letters = load_vector(bases, at)
        codes = where_letter(letters, LOWER_A, CODE_T if complement else CODE_A, fill_lanes(CODE_N))
        codes = where_letter(letters, LOWER_C, CODE_G if complement else CODE_C, codes)
        codes = where_letter(letters, LOWER_G, CODE_C if complement else CODE_G, codes)
        codes = where_letter(letters, LOWER_T, CODE_A if complement else CODE_T, codes)
        store_vector(bases, at, codes)
    store8(bases, length, 0)


@inlined
def put_sequence(out: np.ndarray, at: int, codes: np.ndarray, length: int) -> int:
    """Packs base codes two to a byte, as a BAM record holds them."""
    for done in range(0, length, LANES):
        store_nibbles(out, at + (done >> 1), load_vector(codes, done))
    return at + ((length + 1) >> 1)


@native
def put_decimal(out: np.ndarray, at: int, number: int) -> int:
    """Writes a number that is not negative as decimal digits."""
    if number < 1000:  # without branches, since the lengths of the runs in MD cannot be predicted
        hundreds = (number * 41) >> 12  # equals number // 100 in this range
        tens = (number * 205) >> 11  # equals number // 10
        digits = hundreds | ((tens - 10 * hundreds) << 8) | ((number - 10 * tens) << 16)
        leading_zeros = (number < 100) + (number < 10)
        store64(out, at, (digits + ZERO * 0x010101) >> (8 * leading_zeros))
        return at + 3 - leading_zeros
    end = at + 4
    power = 10000
    while power <= number:
        end += 1
        power *= 10
    for place in range(end - 1, at - 1, -1):
        store8(out, place, ZERO + number % 10)
        number //= 10
    return end


@inlined
def put_cigar_text(out: np.ndarray, at: int, source: np.ndarray, start: int, end: int) -> int:
    """Writes the binary CIGAR in source[start:end] as text, such as 10M2D5M."""
    for place in range(start, end, 4):
        operation = load32(source, place)
        at = put_decimal(out, at, operation_size(operation))
        store8(out, at, OPERATION_LETTERS[operation_kind(operation)])
        at += 1
    return at


@native
def put_integer_tag(out: np.ndarray, at: int, tag: int, value: int) -> int:
    """Writes a tag with the smallest signed type that holds its value."""
    kind = INT32
    size = 4
    if -(2**7) <= value < 2**7:
        kind = INT8
        size = 1
    elif -(2**15) <= value < 2**15:
        kind = INT16
        size = 2
    store64(out, at, tag | (kind << 16) | (value << 24))
    return at + 3 + size
