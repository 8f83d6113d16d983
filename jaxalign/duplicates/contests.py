"""Finds the losers among the entries that have the same ends, and under --umi the same molecule."""

from typing import Any

import numpy as np

from jaxalign.duplicates.entries import (
    ENTRY,
    NO_END,
    NO_RANK,
    NO_TILE,
    PAIR_DUPLICATES,
    SINGLE_DUPLICATES,
    is_beatable,
    library_of_end,
    ordinal_of_rank,
    spot_ends,
)
from jaxalign.duplicates.heaps import (
    EMPTY,
    FIRST_ORDINAL,
    cell_for,
    empty_table,
    entries_in,
    entry_count,
    gather_entries,
    sets_with_same_ends,
)
from jaxalign.duplicates.umis import find_molecules, with_first_ends
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, signed


@inlined
def _add_loser(losers: np.ndarray, lost: int, counts: np.ndarray, entry: Any, rank: int) -> int:
    """Notes that this rank has lost in the entry's contest, unless it cannot. Returns the count of losers."""
    if is_beatable(rank):
        is_pair = entry.other_end != NO_END
        counts[library_of_end(entry.end), PAIR_DUPLICATES if is_pair else SINGLE_DUPLICATES] += 1
        losers[lost] = ordinal_of_rank(rank)
        lost += 1
    return lost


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
            for entry in entries_in(sources, number, heap, winners):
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
                lost = _add_loser(borrowed(losers), lost, borrowed(counts), entry, losing_rank)
        sizes[heap - first] = won - won_before
    return sizes, losers[:lost]


@native
def decide_by_molecule(
    sources: np.ndarray, first: int, stop: int, room: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decides the contests in the heaps from `first` up to `stop`, which have all their UMI_ENTRYs.

    Returns the ordinals in the losing entries, the spots of the pairs that had rivals, and how many of those
    each heap has. `room` can hold all the entries twice.
    """
    losers = np.empty(len(room) // 2, np.int64)
    spots = np.empty(len(room) // 2, ENTRY)
    sizes = np.zeros(stop - first, np.int64)
    lost = spot_count = signed(0)
    for heap in range(first, stop):
        entries = with_first_ends(room, gather_entries(sources, heap, heap + 1, room)[0])
        lost, sizes[heap - first] = _decide_heap(entries, losers, lost, spots[spot_count:], counts)
        spot_count += sizes[heap - first]
    return losers[:lost], spots[:spot_count], sizes


@native
def _decide_heap(
    entries: np.ndarray, losers: np.ndarray, lost: int, spots: np.ndarray, counts: np.ndarray
) -> tuple[int, int]:
    """Returns the new count of losers, and that of spots. In a spot, the molecule stands in for the ends."""
    entries = borrowed(entries)
    members, bounds = sets_with_same_ends(entries)
    umis = np.empty((bounds[-1], 2), np.int64)
    molecules = np.empty(bounds[-1], np.int64)
    best_ranks = np.empty(bounds[-1], np.int64)  # of each molecule so far
    spot_count = 0
    for number in range(len(bounds) - 1):
        rivals = borrowed(members)[bounds[number] : bounds[number + 1]]
        can_any_lose = False
        for read, rival in enumerate(rivals):
            umis[read, 0], umis[read, 1] = entries[rival].umi, entries[rival].umi_rest
            best_ranks[read] = NO_RANK
            can_any_lose |= is_beatable(entries[rival].rank)
        if not can_any_lose:
            continue
        find_molecules(borrowed(umis)[: len(rivals)], borrowed(molecules)[: len(rivals)])
        for read, rival in enumerate(rivals):
            entry = entries[rival]
            molecule = molecules[read]
            best = best_ranks[molecule]
            if best != NO_RANK:
                lost = _add_loser(borrowed(losers), lost, borrowed(counts), entry, min(best, entry.rank))
            best_ranks[molecule] = max(best, entry.rank)
            if entry.tile != NO_TILE:
                spot = spots[spot_count]
                spot.end, spot.other_end = spot_ends(
                    bounds[number] + molecule, 0, signed(entry.group), signed(entry.tile)
                )
                spot.rank = entry.point
                spot_count += 1
    return lost, spot_count
