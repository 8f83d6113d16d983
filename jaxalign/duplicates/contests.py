"""Finds the losers among the entries that have the same ends."""

import numpy as np

from jaxalign.duplicates.ends import (
    LIBRARY_SHIFT,
    NO_END,
    ORDINAL_BITS,
    PAIR_DUPLICATES,
    SINGLE_DUPLICATES,
    UNBEATABLE,
)
from jaxalign.duplicates.heaps import EMPTY, FIRST_ORDINAL, cell_for, empty_table, entries_in, entry_count
from jaxalign.native import native
from jaxalign.native.instructions import borrowed


@native
def decide(
    sources: np.ndarray, first: int, stop: int, winners: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fills `winners` from those heaps. Returns how many each heap has, and the losing records' ordinals."""
    losers, sizes = np.empty(2 * len(winners), np.int64), np.zeros(stop - first, np.int64)
    winners = borrowed(winners)
    won = lost = 0
    for heap in range(first, stop):
        table = empty_table(entry_count(sources, heap, heap + 1))
        won_before = won
        for number in range(len(sources)):
            for entry in entries_in(sources, number, heap, heap + 1):
                rank = entry.rank - sources[number, FIRST_ORDINAL]
                cell = cell_for(table, winners, entry)
                if table[cell] == EMPTY:
                    winners[won] = entry
                    winners[won].rank = rank
                    table[cell] = won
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
