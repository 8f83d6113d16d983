"""Packs UMIs into two words, and sorts those that have the same ends into molecules.

Bits 1 to 3 of their ASCII codes tell A, C, G, T, N and the hyphen apart. A *plane* is one of those bits, for
each of up to 32 letters. A packed UMI has two planes in its first word, and in its second the third plane and
the length.

The rule is UMI-tools' *directional* one. A UMI that was read n times *takes in* any that differs from it in
one letter and was read at most (n + 1) / 2 times. The most frequent UMI that is left founds a molecule, with
all that it takes in, and all that those do.
"""

import numpy as np

from jaxalign.bam.layout import record_end, record_parts
from jaxalign.bam.tags import RX, TAG_HEAD_BYTES, find_tag
from jaxalign.bam.umi_tag import LONGEST_UMI
from jaxalign.duplicates.entries import NO_END, NO_TILE, UNBEATABLE
from jaxalign.duplicates.heaps import EMPTY, empty_table, hash_of_words
from jaxalign.errors import DataError
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, count_ones, lowest_one
from jaxalign.native.vectors import LANES, lanes_with, load_vector

PLANE_BITS = 32
PLANE_MASK = (1 << PLANE_BITS) - 1


@inlined
def umi_of(records: np.ndarray, record: int) -> tuple[int, int]:
    """Returns the packed UMI of a record."""
    _, _, _, tags = record_parts(records, record)
    tag, stop = find_tag(records, tags, record_end(records, record), RX)
    length = stop - 1 - tag - TAG_HEAD_BYTES
    if not 0 < length <= LONGEST_UMI:
        raise DataError("a record has lost its UMI; give each shard as jaxalign wrote it")
    letters = load_vector(records, stop - 1 - LANES)  # ending with the UMI, so as to stay within the record
    first = lanes_with(letters, 2) >> (LANES - length)
    second = lanes_with(letters, 4) >> (LANES - length)
    third = lanes_with(letters, 8) >> (LANES - length)
    return first | (second << PLANE_BITS), third | (length << PLANE_BITS)


@native
def with_first_ends(room: np.ndarray, count: int) -> np.ndarray:
    """Returns room[:count], a heap, with an unbeatable entry for the first end of each pair after its own.

    Entries with a UMI are large, so that one is not kept. They are dealt by their first end instead, which
    puts a pair in the heap that it would have been in.
    """
    pairs = 0
    for number in range(count):
        pairs += room[number].other_end != NO_END
    stop = count + pairs
    for number in range(count - 1, -1, -1):
        if room[number].other_end != NO_END:
            room[number + pairs] = room[number]
            first_end = room[number + pairs]
            first_end.other_end, first_end.rank, first_end.tile = NO_END, UNBEATABLE, NO_TILE
            pairs -= 1
        room[number + pairs] = room[number]
    return room[:stop]


@native
def find_molecules(umis: np.ndarray, molecules: np.ndarray) -> None:
    """Gives each read the number of its molecule, which is that of the first read with the founding UMI.

    `umis` is int64[reads, 2], in input order. Of UMIs that are equally frequent, the earlier goes first.
    """
    umis, molecules = borrowed(umis), borrowed(molecules)
    places = _places_that_vary(umis)
    if places == 0 and umis[:, 1].min() == umis[:, 1].max():
        molecules[:] = 0
        return
    # From here on, the first read that has a UMI stands for it.
    firsts = np.empty(len(umis), np.int32)
    _find_firsts(umis, np.arange(len(umis)), 0, empty_table(len(umis)), firsts)
    counts = np.zeros(len(umis), np.int64)
    for first in firsts:
        counts[first] += 1
    distinct = np.flatnonzero(counts)
    founders = _founders(counts[distinct], _rings(umis, distinct, places))
    for number, founder in enumerate(founders):
        molecules[distinct[number]] = distinct[founder]
    for read, first in enumerate(firsts):
        molecules[read] = molecules[first]


@inlined
def _places_that_vary(umis: np.ndarray) -> int:
    """Returns a bit for each place at which the UMIs do not all have one letter."""
    places = 0
    for read in range(1, len(umis)):
        differences = umis[read, 0] ^ umis[0, 0]
        places |= differences | (differences >> PLANE_BITS) | (umis[read, 1] ^ umis[0, 1])
    return places & PLANE_MASK


@native
def _find_firsts(
    umis: np.ndarray, reads: np.ndarray, ignored: int, table: np.ndarray, firsts: np.ndarray
) -> None:
    """Finds for each of these reads the first of them whose UMI is the same, but for the `ignored` places."""
    kept = ~(ignored | (ignored << PLANE_BITS))
    table[:] = EMPTY
    for number, read in enumerate(reads):
        word, other_word = umis[read, 0] & kept, umis[read, 1] & ~ignored
        cell = hash_of_words(word, other_word) & (len(table) - 1)
        while table[cell] != EMPTY:
            other = reads[table[cell]]
            if ((umis[other, 0] & kept) == word) & ((umis[other, 1] & ~ignored) == other_word):
                break
            cell = (cell + 1) & (len(table) - 1)
        if table[cell] == EMPTY:
            table[cell] = number
        firsts[number] = table[cell]


@inlined
def _rings(umis: np.ndarray, distinct: np.ndarray, places: int) -> np.ndarray:
    """Links the UMIs that differ only at one place into a ring. Returns int32[places, distinct]: the next.

    So neighbours are found without comparing all with all, which an amplicon's many UMIs would not bear.
    """
    rings = np.empty((count_ones(places), len(distinct)), np.int32)
    table = empty_table(len(distinct))
    for following in rings:
        _find_firsts(umis, distinct, 1 << lowest_one(places), table, following)
        places &= places - 1
        for number in range(len(distinct)):
            first = following[number]
            following[number] = following[first]
            following[first] = number
    return rings


@inlined
def _founders(counts: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """Returns for each distinct UMI the one that founds its molecule."""
    by_falling_count = np.arange(len(counts)) - (counts << 32)
    by_falling_count.sort()
    founders = np.full(len(counts), EMPTY, np.int32)
    waiting = np.empty(len(counts), np.int32)  # taken in, with their own neighbours yet to be seen
    for key in by_falling_count:
        founder = key & (2**32 - 1)
        if founders[founder] != EMPTY:
            continue
        founders[founder] = waiting[0] = founder
        left = 1
        while left:
            left -= 1
            umi = waiting[left]
            for place in range(len(rings)):
                neighbour = rings[place, umi]
                while neighbour != umi:
                    if founders[neighbour] == EMPTY and counts[umi] >= (2 * counts[neighbour]) - 1:
                        founders[neighbour] = founder
                        waiting[left] = neighbour
                        left += 1
                    neighbour = rings[place, neighbour]
    return founders
