"""Finds the losers among the entries that have the same ends.

Entries are dealt into heaps by a hash of their ends. Each heap is small enough for a hash table in the
processor's cache, and owes nothing to the others.
"""

from typing import Any

import numba
import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, signed
from jaxalign.sorting.ends import (
    ENTRY,
    LIBRARY_SHIFT,
    NO_END,
    ORDINAL_BITS,
    PAIR_DUPLICATES,
    SINGLE_DUPLICATES,
    UNBEATABLE,
)
from jaxalign.sorting.memory import pointer_to

HEAP_BITS = 12
HEAPS = 1 << HEAP_BITS
ENTRY_SIZE = ENTRY.itemsize
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


@inlined
def _hash(entry: Any) -> int:
    """HEAP_BITS to choose the heap, above 32 for its table."""
    mixed = np.uint64(entry.end) * _MIXER
    mixed = ((mixed ^ mixed >> np.uint64(32)) + np.uint64(entry.other_end)) * _MIXER
    return signed(mixed >> np.uint64(32 - HEAP_BITS))


@native
def deal(entries: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Copies them in order of heap. Returns where each heap starts, and the last ends."""
    bounds = np.zeros(HEAPS + 2, np.int64)
    for number in range(len(entries)):
        bounds[(_hash(entries[number]) >> 32) + 2] += 1
    bounds = np.cumsum(bounds)
    for number in range(len(entries)):
        heap = _hash(entries[number]) >> 32
        out[bounds[heap + 1]] = entries[number]
        bounds[heap + 1] += 1
    return bounds[:-1]


def source(entries: np.ndarray, bounds: np.ndarray, first_heap: int = 0, first_ordinal: int = 0) -> list[int]:
    """How `decide` finds dealt entries, which start with that heap and count ordinals from that one."""
    return [entries.ctypes.data - int(bounds[first_heap]) * ENTRY_SIZE, bounds.ctypes.data, first_ordinal]


@inlined
def _heap(sources: np.ndarray, number: int, heap: int, stop: int) -> np.ndarray:
    bounds = numba.carray(pointer_to(sources[number, 1]), HEAPS + 1, np.int64)
    address = sources[number, 0] + bounds[heap] * ENTRY_SIZE
    return numba.carray(pointer_to(address), bounds[stop] - bounds[heap], ENTRY)


@native
def entry_count(sources: np.ndarray, first: int, stop: int) -> int:
    count = 0
    for number in range(len(sources)):
        count += len(_heap(sources, number, first, stop))
    return count


@native
def decide(
    sources: np.ndarray, first: int, stop: int, winners: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fills `winners` from those heaps. Returns how many each heap has, and the losing records' ordinals."""
    losers, sizes = np.empty(2 * len(winners), np.int64), np.zeros(stop - first, np.int64)
    winners = borrowed(winners)
    won = lost = 0
    for heap in range(first, stop):
        room, count, won_before = 2, entry_count(sources, heap, heap + 1), won
        while room < 2 * count:
            room *= 2
        table = np.full(room, -1, np.int32)
        for number in range(len(sources)):
            for entry in _heap(sources, number, heap, heap + 1):
                rank, cell = entry.rank - sources[number, 2], (_hash(entry) & (2**32 - 1)) * room >> 32
                while table[cell] >= 0:
                    rival = winners[table[cell]]
                    if (rival.end == entry.end) & (rival.other_end == entry.other_end):
                        break
                    cell = (cell + 1) & (room - 1)
                if table[cell] < 0:
                    winners[won] = entry
                    winners[won].rank, table[cell] = rank, won
                    won += 1
                    continue
                rival = winners[table[cell]]
                rank, rival.rank = min(rank, rival.rank), max(rank, rival.rank)
                if rank < UNBEATABLE // 2:
                    is_pair = entry.other_end != NO_END
                    counts[entry.end >> LIBRARY_SHIFT, PAIR_DUPLICATES if is_pair else SINGLE_DUPLICATES] += 1
                    losers[lost] = -rank & ((1 << ORDINAL_BITS) - 1)
                    losers[lost + 1] = losers[lost] + 1
                    lost += 1 + is_pair
        sizes[heap - first] = won - won_before
    return sizes, losers[:lost]
