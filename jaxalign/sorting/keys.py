"""Makes and sorts the keys of records.

A key is 64 bits: a record's *place*, above its *slot*, which is its number among the records being
sorted. A place is twice the position in the index's text, plus 1 on the reverse strand. That gives the
order of `samtools sort`.
"""

from itertools import chain

import numpy as np

from jaxalign.bam.layout import POSITION, REVERSE, SEQUENCE, has_flag, load_signed, record_end
from jaxalign.native import inlined, native
from jaxalign.native.instructions import CACHE_LINE, prefetch_span, signed
from jaxalign.support.ordered import in_order

RECORDS_AHEAD = 12
FEWEST_TO_SHARE = 2**16  # fewer keys are not worth a second thread


def slot_bits_for(starts: np.ndarray) -> int:
    """Returns the bits that the places in a text leave for slots: 31, or 27 in the longest."""
    return 63 - max(int(starts[-1]).bit_length(), 32)


@inlined
def pack_key(place: int, slot: int, slot_bits: int) -> int:
    return (place << slot_bits) | slot


def unpack_keys(keys: np.ndarray, slot_bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places and the slots of an array of unsigned keys."""
    return (keys >> slot_bits).view(np.int64), (keys & ((1 << slot_bits) - 1)).view(np.int64)


@native
def add_keys(
    keys: np.ndarray,
    addresses: np.ndarray,
    slot: int,
    records: np.ndarray,
    starts: np.ndarray,
    slot_bits: int,
) -> int:
    """Enters the key and the address of each record, from `slot` on. Returns the next free slot."""
    record = 0
    while record < len(records):
        sequence = load_signed(records, record + SEQUENCE)
        position = (1 << (63 - slot_bits)) - 1  # so that a record that has none sorts last
        if sequence >= 0:
            position = signed(starts[sequence]) + load_signed(records, record + POSITION)
        place = 2 * position + has_flag(records, record, REVERSE)
        keys[slot] = pack_key(place, slot, slot_bits)
        addresses[slot] = signed(records.ctypes.data) + record
        size = record_end(records, record) - record
        # Records are of much the same size, so this is about where a later one begins.
        later = record + RECORDS_AHEAD * size
        prefetch_span(records, later - CACHE_LINE, later + 2 * CACHE_LINE)
        record += size
        slot += 1
    return slot


def sort_keys(keys: np.ndarray, threads: int) -> None:
    """Sorts keys in place, by cutting them at medians into ranges that threads sort side by side."""
    ranges = [keys]
    longest = max(-(-len(keys) // threads), FEWEST_TO_SHARE)
    while len(ranges[-1]) > longest:
        ranges = list(chain.from_iterable(in_order(_halves, ranges, threads)))
    list(in_order(np.ndarray.sort, ranges, threads))


def _halves(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Partitions keys at their median, and returns the lower half and the upper, which is never shorter."""
    middle = len(keys) // 2
    keys.partition(middle)
    return keys[:middle], keys[middle:]
