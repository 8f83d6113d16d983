"""Histograms of primary records' edits. They are kept as records are encoded, when the edits are at hand."""

import threading
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from jaxalign.native import inlined
from jaxalign.native.instructions import signed
from jaxalign.options import LONGEST_READ

TALLY = np.dtype(
    [
        ("edit_distance", "<i8", LONGEST_READ + 1),  # the last holds all greater ones
        # By cycle, with a row for first mates and unpaired reads, and one for second mates.
        ("mismatches", "<i8", (2, LONGEST_READ + 1)),
    ]
)


class EditTally:
    """Gives each thread a TALLY of its own to add to, and sums them at the end."""

    def __init__(self) -> None:
        self._by_thread: dict[int, np.ndarray] = defaultdict(partial(np.zeros, 1, TALLY))

    def own(self) -> np.ndarray:
        """Returns the calling thread's TALLY, as an array of one."""
        return self._by_thread[threading.get_ident()]

    def total(self, name: str) -> np.ndarray:
        """Returns one of TALLY's histograms, summed over the threads."""
        return sum((tally[name][0] for tally in self._by_thread.values()), np.zeros(1, TALLY)[name][0])


@inlined
def tally_edits(tally: Any, edits: Any, mate: int, length: int, reverse: bool) -> None:
    """Adds one record's edits. Cycles count from the read's 5' end, whichever strand it aligned to."""
    tally.edit_distance[min(edits.mismatch_count + edits.gap_bases, LONGEST_READ)] += 1
    for number in range(edits.mismatch_count):
        offset = signed(edits.mismatches[number])
        tally.mismatches[mate, length - 1 - offset if reverse else offset] += 1
