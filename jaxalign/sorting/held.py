"""The records that are in memory."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxalign.sorting import stretches
from jaxalign.sorting.keys import SLOT_BITS, SLOT_MASK, add_keys, sort_keys
from jaxalign.sorting.stretches import Stretch, Stretches
from jaxalign.support.ordered import in_order


class Part(NamedTuple):
    """Records that follow each other in the input. Slots count from the first."""

    records: Sequence[np.ndarray]
    keys: np.ndarray
    addresses: np.ndarray

    @classmethod
    def of(cls, records: Sequence[np.ndarray], most: int, starts: np.ndarray) -> "Part":
        table, count = np.empty((2, most), np.int64), 0
        for some in records:
            count = add_keys(table[0], table[1], count, some, starts)
        return cls(records, table[0, :count].view(np.uint64), table[1, :count])

    @property
    def size(self) -> int:
        """In bytes, with the copy of the keys and addresses that sorting makes."""
        return sum(map(len, self.records)) + 2 * (self.keys.nbytes + self.addresses.nbytes)


def sorted_stretches(parts: Sequence[Part], first_ordinal: int, threads: int, gpu: Any) -> Stretches:
    bounds = np.cumsum([0, *(len(part.keys) for part in parts)]).tolist()
    keys, addresses = np.empty(bounds[-1], np.uint64), np.empty(bounds[-1], np.int64)

    def enter(number: int) -> None:
        own = slice(bounds[number], bounds[number + 1])
        np.add(parts[number].keys, own.start, out=keys[own])
        addresses[own] = parts[number].addresses

    def stretch(some: np.ndarray) -> Stretch:
        slots = (some & SLOT_MASK).view(np.int64)
        return Stretch((some >> SLOT_BITS).view(np.int64), slots + first_ordinal, addresses[slots], parts)

    list(in_order(enter, range(len(parts)), threads))
    sort_keys(keys, threads, gpu)
    step = stretches.STRETCH_RECORDS
    return (partial(stretch, keys[start : start + step]) for start in range(0, len(keys), step))
