"""Finds the losers among the entries that have the same ends."""

import numpy as np

from jaxalign.duplicates.entries import (
    NO_END,
    PAIR_DUPLICATES,
    SINGLE_DUPLICATES,
    is_beatable,
    library_of_end,
    ordinal_of_rank,
)
from jaxalign.duplicates.heaps import EMPTY, FIRST_ORDINAL, cell_for, empty_table, entries_in, entry_count
from jaxalign.native import native
from jaxalign.native.instructions import borrowed


@native
def decide(
    sources: np.ndarray, first: int, stop: int, winners: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Decides the contests in the heaps from `first` up to `stop`, and fills `winners` and `counts`.

    Returns how many winners each heap has, and the ordinals in the losing entries.
    """
    losers = np.empty(len(winners), np.int64)
    sizes = np.zeros(stop - first, np.int64)
    winners = borrowed(winners)
    won = lost = 0
    for heap in range(first, stop):
        table = empty_table(entry_count(sources, heap, heap + 1))
        won_before = won
        for number in range(len(sources)):
            for entry in entries_in(sources, number, heap, heap + 1):
                # An entry's ordinal counts from the start of its source, and must now count from the run's.
                rank = entry.rank - sources[number, FIRST_ORDINAL]
                cell = cell_for(table, winners, entry)
                if table[cell] == EMPTY:
                    winners[won] = entry
                    winners[won].rank = rank
                    table[cell] = won
                    won += 1
                    continue
                rival = winners[table[cell]]
                losing_rank = min(rank, rival.rank)
                rival.rank = max(rank, rival.rank)
                if is_beatable(losing_rank):
                    is_pair = entry.other_end != NO_END
                    counts[library_of_end(entry.end), PAIR_DUPLICATES if is_pair else SINGLE_DUPLICATES] += 1
                    losers[lost] = ordinal_of_rank(losing_rank)
                    lost += 1
        sizes[heap - first] = won - won_before
    return sizes, losers[:lost]
