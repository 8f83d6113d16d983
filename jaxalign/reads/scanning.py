"""Steps through text, for compiled loops. Every text has SPAN spare bytes at its end."""

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import load64, lowest_one
from jaxalign.native.vectors import SPAN, between

NEWLINE, RETURN, TAB, SPACE, PLUS, MINUS, DOT, ZERO, NINE, LOWER_A, LOWER_E, LOWER_Z = b"\n\r\t +-.09aez"
BLANKS = b"\n\r\t "
BYTE_ORDER_MARK = int.from_bytes("\ufeff".encode(), "little")


@inlined
def is_blank(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN) | (byte == SPACE) | (byte == TAB)


@inlined
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@inlined
def is_letter(byte: int) -> bool:
    return LOWER_A <= (byte | 0x20) <= LOWER_Z


@inlined
def after_next(text: np.ndarray, position: int, end: int, byte: int) -> int:
    """Returns the position after the next such byte, or one past `end` if there is none before that."""
    while position < end:
        found = between(text, position, byte, byte)
        if found:
            return position + lowest_one(found) + 1
        position += SPAN
    return end + 1


@inlined
def after_gap(text: np.ndarray, position: int, end: int, tabs_too: bool) -> int:
    """Returns the position after any white space and byte-order marks, which may lie between records."""
    while position < end:
        if is_blank(text[position]) and (tabs_too or text[position] != TAB):
            position += 1
        elif end - position >= 3 and (np.int64(load64(text, position)) & 0xFFFFFF) == BYTE_ORDER_MARK:
            position += 3
        else:
            break
    return position


@inlined
def before_blanks(text: np.ndarray, start: int, end: int) -> int:
    """Returns where text[start:end] would end without the white space at its end."""
    while end > start and is_blank(text[end - 1]):
        end -= 1
    return end


@native
def _digits(text: np.ndarray, position: int, end: int, value: float) -> tuple[float, int]:
    """Appends the digits at `position` to `value`, and returns it with the position after them."""
    while position < end and is_digit(text[position]):
        value = 10 * value + (text[position] - ZERO)
        position += 1
    return value, position


@inlined
def _sign(text: np.ndarray, position: int, end: int) -> tuple[float, int]:
    if position < end and (text[position] == MINUS or text[position] == PLUS):
        return (-1.0 if text[position] == MINUS else 1.0), position + 1
    return 1.0, position


@native
def read_number(text: np.ndarray, position: int, end: int, real: bool) -> tuple[float, int]:
    """Reads a decimal number, and returns it and where it ends. It is NaN if it has no digits.

    A fraction and an exponent are read only if `real` is true.
    """
    sign, start = _sign(text, position, end)
    value, position = _digits(text, start, end, 0.0)
    power = 0.0
    if real and position < end and text[position] == DOT:
        start = position + 1
        value, position = _digits(text, start, end, value)
        power = start - position
    if real and start < position < end and (text[position] | 0x20) == LOWER_E:
        exponent_sign, start = _sign(text, position + 1, end)
        exponent, position = _digits(text, start, end, 0.0)
        power += exponent_sign * exponent
    if position <= start:
        return np.nan, position
    return sign * value * 10.0**power, position
