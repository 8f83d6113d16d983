"""A difference cover: the ranks of 8% of the suffixes order any two that share PERIOD bases.

Whatever two positions are given, one step of less than PERIOD takes both into the cover (Burkhardt and
Kärkkäinen, 2003). `ranks` has a slot for each covered position, and holds 0 past the end of the text.
"""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from jaxalign.native import inlined

PERIOD = 256
# The marks of a Wichmann ruler, which measures every distance up to half of the period.
COVER = np.cumsum([0] + [1] * 3 + [4] + [7] * 3 + [15] * 5 + [8] * 4 + [1] * 3)
SLOTS_PER_PERIOD = len(COVER)
COVERED = np.isin(np.arange(PERIOD), COVER)
SLOTS = np.cumsum(COVERED) - 1
# For each distance, a member of the cover that has another member that far ahead.
MEETINGS = COVER[COVERED[(COVER + np.arange(PERIOD)[:, None]) % PERIOD].argmax(axis=1)]
# A key of prefix doubling holds a suffix's own rank above this bit, and that of a later suffix below it.
OWN_RANK_SHIFT = 32


def blank_ranks(text_length: int) -> np.ndarray:
    return np.zeros((text_length // PERIOD + 2) * SLOTS_PER_PERIOD, np.uint32)


@inlined
def slot_of(position: int) -> int:
    """Returns the place in `ranks` of the suffix at a covered position."""
    return (position // PERIOD) * SLOTS_PER_PERIOD + SLOTS[position % PERIOD]


@inlined
def ranks_before(ranks: np.ndarray, first: int, second: int) -> bool:
    """Says whether the suffix at `first` is the smaller of two that share PERIOD bases."""
    step = (MEETINGS[(second - first) % PERIOD] - first) % PERIOD
    return ranks[slot_of(first + step)] < ranks[slot_of(second + step)]


def separate_ranks(ranks: np.ndarray, tied_slots: list[np.ndarray], pool: Executor) -> None:
    """Makes the ranks exact by prefix doubling, given ranks by the first PERIOD bases or more.

    Tied suffixes have the lowest rank of their group, and are in one array of `tied_slots`.
    """
    stride = SLOTS_PER_PERIOD
    while tied_slots := [slots for slots in tied_slots if len(slots)]:
        # Every rank of a round is read before any is changed.
        keys = list(pool.map(partial(_rank_pairs, ranks, stride), tied_slots))
        tied_slots = list(pool.map(partial(_split_groups, ranks), tied_slots, keys))
        stride *= 2


def _rank_pairs(ranks: np.ndarray, stride: int, slots: np.ndarray) -> np.ndarray:
    """Returns a key for each slot that orders its suffix by twice as many bases as its rank does."""
    own = ranks.take(slots).astype(np.uint64)
    further_on = ranks.take(slots + np.int64(stride), mode="clip")
    return (own << OWN_RANK_SHIFT) | further_on


def _split_groups(ranks: np.ndarray, slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Ranks the slots by their keys, and returns those that are still tied."""
    order = keys.argsort()
    slots, keys = slots[order], keys[order]
    old_ranks = (keys >> OWN_RANK_SHIFT).astype(np.int64)
    ranks[slots] = old_ranks + _run_starts(keys) - _run_starts(old_ranks)
    same = keys[1:] == keys[:-1]
    return slots[np.append(same, False) | np.append(False, same)]


def _run_starts(values: np.ndarray) -> np.ndarray:
    """Returns, for each of the sorted values, the first place that holds it."""
    starts_run = np.append(False, values[1:] != values[:-1])
    return np.maximum.accumulate(starts_run * np.arange(len(values)))
