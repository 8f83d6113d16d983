"""Writes BAM's binary tags as SAM text."""

import math

import numpy as np

from jaxalign.bam.fields import ZERO, as_number, put_bytes, put_decimal
from jaxalign.bam.tags import ARRAY, ARRAY_HEAD_BYTES, CHARACTER, FLOAT, TAG_HEAD_BYTES, VALUE_SIZES, tag_end
from jaxalign.native import inlined, native
from jaxalign.native.instructions import load8, load16, load32, store8, store16, store32, store64

TAB, MINUS, PLUS, POINT, COMMA, COLON, EXPONENT, INTEGER = b"\t-+.,:ei"
INFINITY = as_number("inf")
NOT_A_NUMBER = as_number("nan")
SIGN_BITS = np.zeros(256, np.int64)
SIGN_BITS[list(b"csi")] = 2**7, 2**15, 2**31
SIGNIFICANT_DIGITS = 6  # as in printf's %g


@inlined
def put_signed(out: np.ndarray, at: int, number: int) -> int:
    """Writes an integer in decimal. The minus sign is always stored, and overwritten if not needed."""
    store8(out, at, MINUS)
    return put_decimal(out, at + (number < 0), abs(number))


@inlined
def _leading_digits(value: float, exponent: int) -> int:
    """Returns the significant digits of a value whose first digit stands for 10**exponent."""
    shift = SIGNIFICANT_DIGITS - 1 - exponent
    return int(np.rint(value * math.pow(10.0, shift) if shift > 0 else value / math.pow(10.0, -shift)))


@native
def _put_float(out: np.ndarray, at: int, bits: int) -> int:
    """Writes the float32 that has these bits, as printf's %g would."""
    store8(out, at, MINUS)
    at += bits >> 31
    power = (bits >> 23) & 255
    fraction = bits & (2**23 - 1)
    if power == 255:
        store32(out, at, NOT_A_NUMBER if fraction else INFINITY)
        return at + 3
    value = math.ldexp(float(fraction + (2**23 if power else 0)), max(power, 1) - 150)
    exponent = math.floor(math.log10(value)) if value else 0
    if _leading_digits(value, exponent) >= 10**SIGNIFICANT_DIGITS:  # rounding has added a digit
        exponent += 1
    digits = _leading_digits(value, exponent)
    plain = -4 <= exponent < SIGNIFICANT_DIGITS  # such a number is written without an exponent
    decimals = SIGNIFICANT_DIGITS - 1 - (exponent if plain else 0)
    unit = 10**decimals
    at = put_decimal(out, at, digits // unit)
    digits %= unit
    store8(out, at, POINT)
    if digits:
        at += 1
    while digits:
        unit //= 10
        store8(out, at, ZERO + digits // unit)
        at += 1
        digits %= unit
    if plain:
        return at
    store32(out, at, EXPONENT | ((MINUS if exponent < 0 else PLUS) << 8) | (ZERO << 16))
    return put_decimal(out, at + (3 if abs(exponent) < 10 else 2), abs(exponent))


@inlined
def _put_value(out: np.ndarray, at: int, records: np.ndarray, place: int, kind: int) -> int:
    """Writes the number at records[place], whose type letter is `kind`."""
    bits = load32(records, place) & ((1 << (8 * VALUE_SIZES[kind])) - 1)
    if kind == FLOAT:
        return _put_float(out, at, bits)
    return put_signed(out, at, (bits ^ SIGN_BITS[kind]) - SIGN_BITS[kind])


@inlined
def put_tags(out: np.ndarray, at: int, records: np.ndarray, tag: int, end: int) -> int:
    """Writes the tags in records[tag:end], each followed by a tab."""
    while tag < end:
        kind = load8(records, tag + 2)
        value = tag + TAG_HEAD_BYTES
        size = VALUE_SIZES[kind]
        stop = value + size if size else tag_end(records, tag, end)  # most tags need no call
        is_number = size > 0 and kind != CHARACTER
        letter = INTEGER if is_number and kind != FLOAT else kind
        store64(out, at, load16(records, tag) | (COLON << 16) | (letter << 24) | (COLON << 32))
        at += 5
        if is_number:
            at = _put_value(out, at, records, value, kind)
        elif kind == ARRAY:
            kind = load8(records, value)
            store16(out, at, kind)
            at += 1
            for item in range(value + ARRAY_HEAD_BYTES, stop, VALUE_SIZES[kind]):
                store8(out, at, COMMA)
                at = _put_value(out, at + 1, records, item, kind)
        else:
            at = put_bytes(out, at, records, value, size or stop - value - 1)
        store8(out, at, TAB)
        at += 1
        tag = stop
    return at
