"""Finds the repeats of a genome: any that recur anywhere, and those that lie in tandem."""

import numpy as np

from benchmarks import draws
from benchmarks.threads import CORES, in_parallel
from jaxalign.index.reference import AMBIGUOUS
from jaxalign.native import native

WORD = 20
TANDEM_WORD = 12


def recurring(bases: np.ndarray) -> np.ndarray:
    """Whether each base lies in a 20-mer that occurs more than once, on either strand."""
    marked = np.zeros(len(bases), np.bool_)
    in_parallel(lambda share: _mark_recurring(bases, share, CORES, marked), range(CORES))
    return marked


@native
def _mark_recurring(bases: np.ndarray, share: int, shares: int, marked: np.ndarray) -> None:
    """Each thread reads all words, and keeps those of its share in a hash table of its own."""
    slots = 3 * len(bases) // (2 * shares) + 4096
    # A row holds a word and the end of its first occurrence, which is 0 while the row is free.
    table = np.zeros((slots, 2), np.int64)
    forward, backward, known = 0, 0, 0
    for end in range(1, len(bases) + 1):
        base = bases[end - 1] & 3
        forward = (forward << 2 | base) & (4**WORD - 1)
        backward = backward >> 2 | (3 - base) << 2 * (WORD - 1)
        known = known + 1 if bases[end - 1] != AMBIGUOUS else 0
        word = min(forward, backward)
        hashed = np.int64(draws.scrambled(np.uint64(word)))
        if known < WORD or (hashed & 0xFFFF) * shares >> 16 != share:
            continue
        slot = (hashed >> 16 & (2**46 - 1)) % slots
        while table[slot, 1] and table[slot, 0] != word:
            slot = (slot + 1) % slots
        first_end = table[slot, 1]
        if first_end:
            for k in range(1, WORD + 1):
                marked[first_end - k], marked[end - k] = True, True
        else:
            table[slot, 0], table[slot, 1] = word, end


def simple_repeats(bases: np.ndarray) -> np.ndarray:
    """Rows of (start, end): where a read starts that is largely copies of a unit of 1 to 12 bases."""
    windows = _tandem_windows(bases, 1, 12, 128, 0.33)
    return np.stack([windows[:, 0], windows[:, 0] + 16], axis=1)


def satellites(bases: np.ndarray) -> np.ndarray:
    """Rows of (start, end): kilobases that are largely tandem copies of a longer unit."""
    return _tandem_windows(bases, 13, 4096, 1024, 0.4)


def _tandem_windows(bases: np.ndarray, nearest: int, farthest: int, width: int, share: float) -> np.ndarray:
    starts = width * np.flatnonzero(_count_echoes(bases, nearest, farthest, width) >= share * width)
    if not len(starts):
        raise ValueError(f"the reference has no tandem repeats with a unit of {nearest} to {farthest} bases")
    return np.stack([starts, starts + width], axis=1)


@native
def _count_echoes(bases: np.ndarray, nearest: int, farthest: int, width: int) -> np.ndarray:
    """For each window, how many of its 12-mers last occurred between `nearest` and `farthest` bases back."""
    counts = np.zeros(len(bases) // width + 1, np.int32)
    last_seen = np.full(4**TANDEM_WORD, -farthest - 1, np.int64)
    word, known = 0, 0
    for at in range(len(bases)):
        word = (word << 2 | bases[at] & 3) & (4**TANDEM_WORD - 1)
        known = known + 1 if bases[at] != AMBIGUOUS else 0
        if known >= TANDEM_WORD:
            if nearest <= at - last_seen[word] <= farthest:
                counts[at // width] += 1
            last_seen[word] = at
    return counts
