"""Cuts a text that is too long for one FM-index into parts, each of whole sequences."""

import os
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jaxalign.errors import UsageError
from jaxalign.index.layout import LONGEST_TEXT, PADDING, PART_LEAD, Tables
from jaxalign.index.reference import LONGEST_SEQUENCE, Reference

# What building a part may take, which leaves 20 GB room for the jump table, the threads and Python.
BUILDING_BYTES = 18e9
BYTES_PER_NAME = 250  # with its checksum
BYTES_PER_BASE = 3.75  # of the tables and the sort's own
BYTES_PER_HELD_SUFFIX = 16  # each direction holds all those that start with one pair of bases
SAMPLED_WORDS = 2**14
FORCING_VARIABLE = "JAXALIGN_PART_BASES"


class Stretch(NamedTuple):
    """Where a part lies in the text. Its own sequences reach from `first` to `end`, counted from `offset`."""

    offset: int
    first: int
    end: int

    @property
    def rows(self) -> slice:
        """Its rows of `Tables.text`."""
        return slice(self.offset // 32, (self.offset + self.end + PADDING + 31) // 32)


def forced_part_bases() -> int | None:
    """Returns the size of a part if the environment sets one, as tests do to cut up a small reference."""
    given = os.environ.get(FORCING_VARIABLE)
    if given and not (given.isdecimal() and 0 < int(given) <= LONGEST_SEQUENCE):
        raise UsageError(f"{FORCING_VARIABLE}={given} is not a number from 1 to {LONGEST_SEQUENCE}")
    return int(given) if given else None


def most_part_bases(reference: Reference) -> int:
    """Returns how long a part may be for its building to fit in memory: about 3.5 Gbp."""
    words = reference.text[np.arange(SAMPLED_WORDS) * len(reference.text) // SAMPLED_WORDS]
    pairs = np.bincount((words[:, 0] & 3) | ((words[:, 1] & 3) << 2))
    for_each_base = BYTES_PER_BASE + BYTES_PER_HELD_SUFFIX * pairs.max() / SAMPLED_WORDS
    room = max(BUILDING_BYTES - BYTES_PER_NAME * len(reference.names), BUILDING_BYTES / 2)
    return int(room / for_each_base)


def cut_into_parts(reference: Reference) -> list[Stretch]:
    """Returns the fewest parts that will do, of sizes as even as can be; or none, if one index will do."""
    most = forced_part_bases()
    is_short = 32 * len(reference.text) <= LONGEST_TEXT
    if is_short and not most:
        return []
    most = most or most_part_bases(reference)
    starts = reference.starts.astype(np.int64)
    fewest = len(_bounds(starts, most))
    least = min(int(starts[-1] - starts[0]) // fewest, most)
    even = least + bisect_left(
        range(least, most), True, key=lambda size: len(_bounds(starts, size)) <= fewest
    )
    stretches = []
    for first, end in pairwise(_bounds(starts, even)):
        offset = max((first - PADDING) // PART_LEAD - 1, 0) * PART_LEAD
        stretches.append(Stretch(offset, first - offset, end - offset))
    return [] if is_short and len(stretches) == 1 else stretches


def _bounds(starts: np.ndarray, most: int) -> list[int]:
    """Returns where each part begins, and the last ends. A sequence of over `most` bases is a part alone."""
    sequences = [0]
    while (first := sequences[-1]) < len(starts) - 1:
        sequences.append(max(int(starts.searchsorted(starts[first] + most, "right")) - 1, first + 1))
    return starts[sequences].tolist()


def own_text(tables: Tables) -> np.ndarray:
    """Returns a copy of a part's text with random bases in place of its neighbours', which they index."""
    text = tables.text.copy()
    first, end = tables.starts.tolist()
    for rows in np.arange(first // 32 + 1), np.arange(end // 32, len(text)):
        positions = 32 * rows[:, None] + np.arange(32)
        foreign = np.packbits((positions < first) | (positions >= end), axis=1, bitorder="little").view("<u4")
        fill = np.random.PCG64([first, int(rows[0])]).random_raw(len(rows)).view("<u4").reshape(-1, 2)
        text[rows, :2] = (text[rows, :2] & ~foreign) | (fill & foreign)
    # The suffix sort needs a base at each end that is not an A.
    text[0, 0] |= 1
    text[-1, 0] |= 1 << 31
    return text
