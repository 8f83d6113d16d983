"""Picard's rule for duplicates, as entries in contests that `contests` decides.

An *end* is a library, an unclipped 5' position and a strand. A pair with both mates mapped competes with the
pairs that have the same two ends. Any other mapped read competes with those that have its end, and there
each mate of a mapped pair enters too, unbeatably. Secondaries take no part.

A mapped pair whose name tells its place on the flow cell also makes a *spot*, for `optical` to count.
"""

import numpy as np

from jaxalign.bam import layout as field
from jaxalign.bam.layout import load_signed, record_end, record_parts, reference_span
from jaxalign.duplicates.flow_cell import location
from jaxalign.duplicates.libraries import Groups, group_of
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load8, load16, load32, signed
from jaxalign.options import LONGEST_READ

# The highest rank wins. It is the score above ORDINAL_BITS, less the ordinal of the first record.
ENTRY = np.dtype([("end", "<i8"), ("other_end", "<i8"), ("rank", "<i8")])
NO_END, UNBEATABLE = -1, 2**62
ORDINAL_BITS, LIBRARY_SHIFT = 44, 44
PLACE_MASK = (1 << LIBRARY_SHIFT) - 1  # leaves an end's position and strand
X_SHIFT = 32
TILE_MASK = (1 << 18) - 1
LEAST_QUALITY, HIGHEST_SCORE = 15, 2**14 - 1
# The columns of the counts, which have a row for each library.
SINGLES, PAIRS, SECONDARIES, UNMAPPED, SINGLE_DUPLICATES, PAIR_DUPLICATES, OPTICAL = range(COLUMNS := 7)


@inlined
def _end(records: np.ndarray, record: int, starts: np.ndarray, library: int) -> int:
    cigar, cigar_end, _, _ = record_parts(records, record)
    reverse = load16(records, record + field.FLAG) & field.REVERSE != 0
    outermost = load32(records, cigar_end - 4 if reverse else cigar)
    clip = (outermost >> 4) * (outermost & 15 == field.SOFT_CLIP)
    sequence = load_signed(records, record + field.SEQUENCE)
    # Sequences are spaced out, so that an end that overhangs one cannot fall on another, or below 0.
    position = signed(starts[sequence]) + (2 * LONGEST_READ * (sequence + 1))
    position += load32(records, record + field.POSITION)
    position += reference_span(records, record) - 1 + clip if reverse else -clip
    return library << LIBRARY_SHIFT | position << 1 | reverse


@inlined
def _score(records: np.ndarray, record: int) -> int:
    _, _, qualities, end = record_parts(records, record)
    score = np.int32(0)
    for at in range(qualities, end):
        quality = np.uint8(load8(records, at))
        score = np.int32(score + np.uint8(quality if quality >= LEAST_QUALITY else 0))
    return min(signed(score), HIGHEST_SCORE)


@inlined
def _enter(entries: np.ndarray, number: int, end: int, other_end: int, rank: int) -> int:
    entry = entries[number]
    entry.end, entry.other_end, entry.rank = end, other_end, rank
    return number + 1


@inlined
def _enter_spot(
    spots: np.ndarray, number: int, records: np.ndarray, record: int, group: int, low: int, high: int
) -> int:
    """Makes the spot of the pair that starts with this record and has those ends, if its place is known.

    Optical duplicates share their read group, their tile and the strand of mate 1, so in a spot these take
    the place of the library. Its rank holds x and y.
    """
    is_known, tile, x, y = location(records, record)
    if not is_known:
        return number
    is_reverse = (load16(records, record + field.FLAG) & field.REVERSE) != 0
    tile_and_strand = ((tile & TILE_MASK) << 1) | is_reverse
    end = (group << LIBRARY_SHIFT) | (low & PLACE_MASK)
    other_end = (tile_and_strand << LIBRARY_SHIFT) | (high & PLACE_MASK)
    return _enter(spots, number, end, other_end, (x << X_SHIFT) + (y + 2**31))


@native
def add_entries(
    entries: np.ndarray,
    spots: np.ndarray,
    made: tuple[int, int, int],
    counts: np.ndarray,
    records: np.ndarray,
    starts: np.ndarray,
    groups: Groups,
) -> tuple[int, int, int]:
    """Makes at most three entries and one spot for each two records.

    `made` counts the entries, the spots and the records so far. The new counts are returned.
    """
    entries, spots, records, starts = borrowed(entries), borrowed(spots), borrowed(records), borrowed(starts)
    groups = Groups(borrowed(groups.tags), borrowed(groups.tag_starts), borrowed(groups.libraries))
    number, spot, ordinal = made
    record = group = 0
    while record < len(records):
        flag = load16(records, record + field.FLAG)
        group = group_of(records, record, groups, group)
        library = groups.libraries[group]
        if flag & (field.UNMAPPED | field.SECONDARY):
            counts[library, UNMAPPED if flag & field.UNMAPPED else SECONDARIES] += 1
        else:
            end, score = _end(records, record, starts, library), _score(records, record)
            if flag & (field.PAIRED | field.MATE_UNMAPPED) == field.PAIRED:
                mate = record_end(records, record)
                other_end = _end(records, mate, starts, library)
                low, high = min(end, other_end), max(end, other_end)
                rank = ((score + _score(records, mate)) << ORDINAL_BITS) - ordinal
                number = _enter(entries, number, low, high, rank)
                number = _enter(entries, number, end, NO_END, UNBEATABLE)
                number = _enter(entries, number, other_end, NO_END, UNBEATABLE)
                spot = _enter_spot(spots, spot, records, record, group, low, high)
                counts[library, PAIRS] += 1
                record = mate
                ordinal += 1
            else:
                number = _enter(entries, number, end, NO_END, (score << ORDINAL_BITS) - ordinal)
                counts[library, SINGLES] += 1
        record, ordinal = record_end(records, record), ordinal + 1
    return number, spot, ordinal
