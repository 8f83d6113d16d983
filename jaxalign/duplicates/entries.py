"""Defines the entries of the contests among duplicates, and how their fields are packed.

| Field       | In a contest                               | In a spot                                     |
|-------------|--------------------------------------------|-----------------------------------------------|
| `end`       | library, position, strand                  | read group, position, strand                  |
| `other_end` | the same for a pair's other end, or NO_END | tile and strand of mate 1, position, strand   |
| `rank`      | score, less the first record's ordinal     | x and y on the tile                           |

The highest rank wins: the best score, and among equal scores the earliest in the input.

Under --umi an entry in a contest is longer. It has the packed UMI, and also what a pair's spot needs, since
that can be made only once the pair's molecule is known.
"""

import numpy as np

from jaxalign.native import inlined

ENTRY = np.dtype([("end", "<i8"), ("other_end", "<i8"), ("rank", "<i8")])
# Being aligned also keeps apart the names under which Numba caches one loop's code for the two types.
UMI_ENTRY = np.dtype(
    [*ENTRY.descr, ("umi", "<i8"), ("umi_rest", "<i8"), ("group", "<i4"), ("tile", "<i4"), ("point", "<i8")],
    align=True,
)
NO_END = -1
NO_TILE = -1
UNBEATABLE = 2**62
NO_RANK = -UNBEATABLE  # below all others

LIBRARY_SHIFT = 44
PLACE_MASK = (1 << LIBRARY_SHIFT) - 1  # leaves an end's position and strand
ORDINAL_BITS = 44
TILE_MASK = (1 << 18) - 1
X_SHIFT = 32

# The columns of the counts, which have a row for each library, in the order of Picard's metrics.
COUNT_COLUMNS = 7
SINGLES, MAPPED_PAIRS, SECONDARIES, UNMAPPED_READS, SINGLE_DUPLICATES, PAIR_DUPLICATES, OPTICAL = range(
    COUNT_COLUMNS
)


@inlined
def pack_end(library: int, position: int, reverse: bool) -> int:
    return (library << LIBRARY_SHIFT) | (position << 1) | reverse


@inlined
def library_of_end(end: int) -> int:
    return end >> LIBRARY_SHIFT


@inlined
def pack_rank(score: int, ordinal: int) -> int:
    return (score << ORDINAL_BITS) - ordinal


@inlined
def ordinal_of_rank(rank: int) -> int:
    return (-rank) & ((1 << ORDINAL_BITS) - 1)


@inlined
def is_beatable(rank: int) -> bool:
    """Tells a real rank from UNBEATABLE, even after an ordinal has been subtracted from that."""
    return rank < UNBEATABLE // 2


@inlined
def pack_tile(tile: int, first_is_reverse: bool) -> int:
    return ((tile & TILE_MASK) << 1) | first_is_reverse


@inlined
def spot_ends(end: int, other_end: int, group: int, tile_and_strand: int) -> tuple[int, int]:
    """Returns the two ends of a pair's spot, given those of the pair.

    Optical duplicates share their read group, their tile and the strand of mate 1, so in a spot these take
    the place of the library.
    """
    end = (group << LIBRARY_SHIFT) | (end & PLACE_MASK)
    other_end = (tile_and_strand << LIBRARY_SHIFT) | (other_end & PLACE_MASK)
    return end, other_end


@inlined
def group_of_spot(end: int) -> int:
    return end >> LIBRARY_SHIFT


@inlined
def pack_point(x: int, y: int) -> int:
    """Packs a place on a tile so that points sort by x. Either coordinate may be negative."""
    return (x << X_SHIFT) + (y + 2**31)


@inlined
def unpack_point(point: int) -> tuple[int, int]:
    """Returns x, and y plus a constant that cancels out of any distance."""
    return point >> X_SHIFT, point & ((1 << X_SHIFT) - 1)
