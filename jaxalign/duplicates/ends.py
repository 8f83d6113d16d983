"""Applies Picard's rule for duplicates, by turning records into entries in contests.

An *end* is a library, an unclipped 5' position and a strand. A pair with both mates mapped competes with the
pairs that have the same two ends. Any other mapped read competes with those that have its end, and there each
mate of a mapped pair enters too, unbeatably. Only primary records compete.

An entry names one record. Its *followers*, which come straight after it and share its fate, are the other
mate of a mapped pair and the further parts of a split read.

A mapped pair whose name tells its place on the flow cell also makes a *spot*, for `optical` to count.
"""

import numpy as np

from jaxalign.bam import layout
from jaxalign.bam.layout import (
    has_flag,
    load_signed,
    operation_kind,
    operation_size,
    record_end,
    record_parts,
    reference_span,
)
from jaxalign.bam.tags import is_further_part
from jaxalign.duplicates.entries import (
    MAPPED_PAIRS,
    NO_END,
    NO_TILE,
    SECONDARIES,
    SINGLES,
    UNBEATABLE,
    UNMAPPED_READS,
    pack_end,
    pack_point,
    pack_rank,
    pack_tile,
    spot_ends,
)
from jaxalign.duplicates.flow_cell import location
from jaxalign.duplicates.libraries import Groups, group_of
from jaxalign.duplicates.umis import umi_of
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load8, load16, load32, prefetch_ahead, signed
from jaxalign.options import LONGEST_READ

# A read's score is the sum of its base qualities from LEAST_QUALITY up, capped at HIGHEST_SCORE.
LEAST_QUALITY = 15
HIGHEST_SCORE = 2**14 - 1
NO_RECORD = -1


@inlined
def _end(records: np.ndarray, record: int, starts: np.ndarray, library: int) -> int:
    """Returns the end of a mapped primary record, which is never hard-clipped."""
    cigar, cigar_end, _, _ = record_parts(records, record)
    reverse = has_flag(records, record, layout.REVERSE)
    outermost = load32(records, cigar_end - 4 if reverse else cigar)
    clip = operation_size(outermost) if operation_kind(outermost) == layout.SOFT_CLIP else 0
    sequence = load_signed(records, record + layout.SEQUENCE)
    # Sequences are spaced out, so that an end that overhangs one cannot fall on another, or below 0.
    position = signed(starts[sequence]) + (2 * LONGEST_READ * (sequence + 1))
    position += load32(records, record + layout.POSITION)
    if reverse:
        position += reference_span(records, record) - 1 + clip
    else:
        position -= clip
    return pack_end(library, position, reverse)


@inlined
def _score(records: np.ndarray, record: int) -> int:
    """Returns a record's score. The narrow types let the compiler add many qualities at once."""
    _, _, qualities, end = record_parts(records, record)
    score = np.int32(0)
    for at in range(qualities, end):
        quality = np.uint8(load8(records, at))
        score = np.int32(score + np.uint8(quality if quality >= LEAST_QUALITY else 0))
    return min(signed(score), HIGHEST_SCORE)


@inlined
def _enter(entries: np.ndarray, number: int, end: int, other_end: int, rank: int) -> int:
    """Fills in entries[number], and returns the number of the next."""
    entry = entries[number]
    entry.end = end
    entry.other_end = other_end
    entry.rank = rank
    return number + 1


@inlined
def _tile_and_point(records: np.ndarray, record: int, with_umi: bool) -> tuple[int, int]:
    """Returns the packed place of the pair that starts with this record. The tile may be NO_TILE."""
    is_known, tile, x, y = location(records, record, with_umi)
    tile_and_strand = pack_tile(tile, has_flag(records, record, layout.REVERSE))
    return tile_and_strand if is_known else NO_TILE, pack_point(x, y)


@inlined
def _add_umi(entries: np.ndarray, first: int, stop: int, records: np.ndarray, record: int) -> None:
    """Gives the record's UMI to the entries from `first` up to `stop`."""
    umi, umi_rest = umi_of(records, record)
    for number in range(first, stop):
        entries[number].umi = umi
        entries[number].umi_rest = umi_rest
        entries[number].tile = NO_TILE


@native
def add_entries(
    entries: np.ndarray,
    umi_entries: np.ndarray | None,
    spots: np.ndarray,
    is_follower: np.ndarray,
    made: tuple[int, int, int],
    counts: np.ndarray,
    records: np.ndarray,
    starts: np.ndarray,
    groups: Groups,
) -> tuple[int, int, int]:
    """Makes at most three entries and one spot for each two records, and notes which are followers.

    `made` counts the entries, the spots and the records so far. The new counts are returned. Under --umi,
    `umi_entries` is `entries` again, and no spots are made. With None, the code for UMIs is not compiled.
    """
    entries = borrowed(entries)
    spots = borrowed(spots)
    records = borrowed(records)
    starts = borrowed(starts)
    groups = Groups(borrowed(groups.tags), borrowed(groups.tag_starts), borrowed(groups.libraries))
    number, spot, ordinal = made
    record = group = first_ordinal = first_group = 0
    first_mate = NO_RECORD  # of the mapped pair whose second mate is yet to come
    while record < len(records):
        prefetch_ahead(records, record, record_end(records, record))
        flag = load16(records, record + layout.FLAG)
        group = group_of(records, record, groups, group)
        library = groups.libraries[group]
        if flag & layout.UNMAPPED:
            counts[library, UNMAPPED_READS] += 1
        elif flag & (layout.SECONDARY | layout.SUPPLEMENTARY):
            is_follower[ordinal] = is_further_part(records, record)
            counts[library, SECONDARIES] += 1
        elif (flag & (layout.PAIRED | layout.MATE_UNMAPPED)) != layout.PAIRED:
            rank = pack_rank(_score(records, record), ordinal)
            number = _enter(entries, number, _end(records, record, starts, library), NO_END, rank)
            if umi_entries is not None:
                _add_umi(entries, number - 1, number, records, record)
            counts[library, SINGLES] += 1
        elif first_mate == NO_RECORD:
            first_mate = record
            first_ordinal = ordinal
            first_group = group
        else:
            library = groups.libraries[first_group]
            end = _end(records, first_mate, starts, library)
            other_end = _end(records, record, starts, library)
            if umi_entries is None:  # with UMIs the mates keep their order, as in all copies of a molecule
                end, other_end = min(end, other_end), max(end, other_end)
            rank = pack_rank(_score(records, first_mate) + _score(records, record), first_ordinal)
            number = _enter(entries, number, end, other_end, rank)
            if umi_entries is None:  # see `umis.with_first_ends`
                number = _enter(entries, number, end, NO_END, UNBEATABLE)
            number = _enter(entries, number, other_end, NO_END, UNBEATABLE)
            tile, point = _tile_and_point(records, first_mate, umi_entries is not None)
            if umi_entries is not None:
                _add_umi(entries, number - 2, number, records, first_mate)
                pair = entries[number - 2]
                pair.group, pair.tile, pair.point = first_group, tile, point
            elif tile != NO_TILE:
                end, other_end = spot_ends(end, other_end, first_group, tile)
                spot = _enter(spots, spot, end, other_end, point)
            is_follower[ordinal] = True
            counts[library, MAPPED_PAIRS] += 1
            first_mate = NO_RECORD
        record = record_end(records, record)
        ordinal += 1
    return number, spot, ordinal
