"""Sorts the records that are held in memory."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxalign.sorting import stretches
from jaxalign.sorting.keys import add_keys, slot_bits_for, sort_keys, unpack_keys
from jaxalign.sorting.stretches import Stretch, Stretches
from jaxalign.support.ordered import in_order


class HeldRecords(NamedTuple):
    """Some records that follow each other in the input, with the sort key and the address of each.

    The slots in the keys count from the first of these records.
    """

    records: Sequence[np.ndarray]
    keys: np.ndarray
    addresses: np.ndarray

    @classmethod
    def of(cls, records: Sequence[np.ndarray], most: int, starts: np.ndarray) -> "HeldRecords":
        """Makes the keys of at most `most` records. `starts` says where each sequence starts in the text."""
        table = np.empty((2, most), np.int64)
        count = 0
        for some in records:
            count = add_keys(table[0], table[1], count, some, starts, slot_bits_for(starts))
        return cls(records, table[0, :count].view(np.uint64), table[1, :count])

    @property
    def size(self) -> int:
        """The bytes that these take, counting the copy of the keys and addresses that sorting makes."""
        return sum(map(len, self.records)) + 2 * (self.keys.nbytes + self.addresses.nbytes)


def sorted_stretches(
    parts: Sequence[HeldRecords], first_ordinal: int, slot_bits: int, threads: int
) -> Stretches:
    """Sorts the keys of all the parts now, and returns the sorted order a stretch at a time."""
    bounds = np.cumsum([0, *(len(part.keys) for part in parts)]).tolist()
    keys = np.empty(bounds[-1], np.uint64)
    addresses = np.empty(bounds[-1], np.int64)

    def enter(number: int) -> None:
        own = slice(bounds[number], bounds[number + 1])
        # The slot is the low part of a key, so this makes the slots count from the first part.
        np.add(parts[number].keys, own.start, out=keys[own])
        addresses[own] = parts[number].addresses

    def stretch(some: np.ndarray) -> Stretch:
        places, slots = unpack_keys(some, slot_bits)
        return Stretch(places, slots + first_ordinal, addresses[slots], parts)

    list(in_order(enter, range(len(parts)), threads))
    sort_keys(keys, threads)
    step = stretches.STRETCH_RECORDS
    return (partial(stretch, keys[start : start + step]) for start in range(0, len(keys), step))
