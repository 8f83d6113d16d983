"""Breaks a piece's ties while they are many, as in a genome that is mostly repeats.

Sorting each small group by itself mispredicts a branch for most suffixes. So all groups are sorted at once by
NumPy, with a *tag* for each suffix. From the top, a tag holds its group, its next bases, and its place.
"""

import numpy as np

from jaxalign.index.suffix_sort.cover import PERIOD
from jaxalign.index.suffix_sort.suffixes import bases_at, position_of, prefetch_bases
from jaxalign.native import native

FEWEST_TIES = 2**11  # fewer are not worth the calls from Python
LARGEST_PIECE = 2**21  # a larger one would leave its tags few bases
PREFETCH_AHEAD = 32


def break_many_ties(
    suffixes: np.ndarray, ties: np.ndarray, depth: int, words: np.ndarray, spare: np.ndarray
) -> tuple[np.ndarray, int]:
    """Sorts deeper than `depth` bases, with no change to the keys. Returns the ties left, and the depth."""
    while len(ties) >= FEWEST_TIES and len(suffixes) <= LARGEST_PIECE and depth < PERIOD:
        place_bits = len(suffixes).bit_length()
        bases = (64 - len(ties).bit_length() - place_bits) // 2
        places, tags = _tagged(suffixes, ties, depth, bases, place_bits, words, spare)
        tags.sort()
        ties = ties[: _reorder(suffixes, ties, places, tags, place_bits, spare)]
        depth += bases
    return ties, depth


@native
def _tagged(
    suffixes: np.ndarray,
    ties: np.ndarray,
    depth: int,
    bases: int,
    place_bits: int,
    words: np.ndarray,
    spare: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places of all tied suffixes, and their tags. It copies those suffixes to `spare`."""
    places = np.empty(2 * len(ties), np.uint32)
    tags = np.empty(2 * len(ties), np.uint64)
    count = group = last = np.uint64(0)
    for tie in ties:
        # A group's first suffix is written each time, but counted only once, which spares a branch.
        is_first = np.uint64((tie - 1 != last) | (count == 0))
        group += is_first
        places[count], tags[count] = tie - 1, group
        count += is_first
        places[count], tags[count] = tie, group
        count += np.uint64(1)
        last = np.uint64(tie)
    for number in range(count):
        soon = places[min(number + np.uint64(PREFETCH_AHEAD), count - np.uint64(1))]
        prefetch_bases(words, position_of(suffixes[soon]) + depth)
        place = places[number]
        spare[place] = suffixes[place]
        following = bases_at(words, position_of(suffixes[place]) + depth) >> np.uint64(64 - 2 * bases)
        tags[number] = (((tags[number] << np.uint64(2 * bases)) | following) << np.uint64(place_bits)) | place
    return places[:count], tags[:count]


@native
def _reorder(
    suffixes: np.ndarray,
    ties: np.ndarray,
    places: np.ndarray,
    tags: np.ndarray,
    place_bits: int,
    spare: np.ndarray,
) -> int:
    """Puts the suffixes in the order of their sorted tags. Leaves the new ties in `ties`, and counts them."""
    shift = np.uint64(place_bits)
    mask = (np.uint64(1) << shift) - np.uint64(1)
    count = last = np.uint64(0)  # no group has the number 0
    for number in range(len(tags)):
        suffixes[places[number]] = spare[tags[number] & mask]
        ties[count] = places[number]
        count += np.uint64((tags[number] >> shift) == last)
        last = tags[number] >> shift
    return int(np.int64(count))
