"""Reads from a record's name where on the flow cell it was sequenced, as Picard does by default."""

import numpy as np

from jaxalign.bam.layout import NAME, NAME_LENGTH
from jaxalign.native import inlined
from jaxalign.native.instructions import load8, lowest_one
from jaxalign.native.vectors import SPAN, between

COLON, MINUS, ZERO, NINE = b":-09"
NO_NUMBER = 2**62
LARGEST_NUMBER = 2**31 - 1


@inlined
def _leading_number(records: np.ndarray, at: int) -> int:
    """Returns the number with which a field of a name begins, or NO_NUMBER."""
    is_negative = load8(records, at) == MINUS
    start = at + 1 if is_negative else at
    end = start
    value = 0
    while ZERO <= load8(records, end) <= NINE and value <= LARGEST_NUMBER:
        value = (10 * value) + (load8(records, end) - ZERO)
        end += 1
    if end == start or value > LARGEST_NUMBER:
        return NO_NUMBER
    return -value if is_negative else value


@inlined
def location(records: np.ndarray, record: int, with_umi: bool) -> tuple[bool, int, int, int]:
    """Returns whether the record's name tells its place, and then the tile, x and y.

    Those are the last three of five or seven fields. Under `with_umi`, a field that is no number may follow.
    SPAN bytes must follow the name, as they do in the first record of a pair.
    """
    name = record + NAME
    length = load8(records, record + NAME_LENGTH) - 1
    fields = 1
    earlier_start = tile_start = x_start = y_start = name
    for offset in range(0, length, SPAN):
        colons = between(records, name + offset, COLON, COLON)
        while lowest_one(colons) < min(length - offset, SPAN):
            earlier_start = tile_start
            tile_start = x_start
            x_start = y_start
            y_start = name + offset + lowest_one(colons) + 1
            fields += 1
            colons &= colons - 1
    if with_umi and fields in (6, 8) and _leading_number(records, y_start) == NO_NUMBER:
        tile_start, x_start, y_start = earlier_start, tile_start, x_start
    elif fields != 5 and fields != 7:
        return False, 0, 0, 0
    tile = _leading_number(records, tile_start)
    x = _leading_number(records, x_start)
    y = _leading_number(records, y_start)
    return max(tile, x, y) != NO_NUMBER, tile, x, y
