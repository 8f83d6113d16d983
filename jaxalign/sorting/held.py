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


class SortedHeld:
    """The records of some parts, in sorted order. Making one sorts their keys."""

    def __init__(
        self, parts: Sequence[HeldRecords], first_ordinal: int, slot_bits: int, threads: int
    ) -> None:
        self._parts = parts
        self._first_ordinal = first_ordinal
        self._slot_bits = slot_bits
        bounds = np.cumsum([0, *(len(part.keys) for part in parts)]).tolist()
        self._keys = np.empty(bounds[-1], np.uint64)
        self._addresses = np.empty(bounds[-1], np.int64)

        def enter(number: int) -> None:
            own = slice(bounds[number], bounds[number + 1])
            # The slot is the low part of a key, so this makes the slots count from the first part.
            np.add(parts[number].keys, own.start, out=self._keys[own])
            self._addresses[own] = parts[number].addresses

        list(in_order(enter, range(len(parts)), threads))
        sort_keys(self._keys, threads)

    def stretch(self, ranks: slice) -> Stretch:
        """Returns the records that have these ranks in the order."""
        places, slots = unpack_keys(self._keys[ranks], self._slot_bits)
        return Stretch(places, slots + self._first_ordinal, self._addresses[slots], self._parts)

    def stretches(self) -> Stretches:
        step = stretches.STRETCH_RECORDS
        return (
            partial(self.stretch, slice(start, start + step)) for start in range(0, len(self._keys), step)
        )
