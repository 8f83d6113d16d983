"""Picard's rule for duplicates, as entries in contests that `contests` decides.

An *end* is a library, an unclipped 5' position and a strand. A pair with both mates mapped competes with the
pairs that have the same two ends. Any other mapped read competes with those that have its end, and there
each mate of a mapped pair enters too, unbeatably. Secondaries take no part.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load8, load16, load32, signed
from jaxalign.options import LONGEST_READ, ReadGroup
from jaxalign.output import layout as field
from jaxalign.output.header import as_bytes
from jaxalign.output.layout import load_signed, record_end, record_parts, reference_span
from jaxalign.output.sam import name_table
from jaxalign.output.tags import RG, tag_end

# The highest rank wins. It is the score above ORDINAL_BITS, less the ordinal of the first record.
ENTRY = np.dtype([("end", "<i8"), ("other_end", "<i8"), ("rank", "<i8")])
NO_END, UNBEATABLE = -1, 2**62
ORDINAL_BITS, LIBRARY_SHIFT = 44, 44
LEAST_QUALITY, HIGHEST_SCORE = 15, 2**14 - 1
# The columns of the counts, which have a row for each library.
SINGLES, PAIRS, SECONDARIES, UNMAPPED, SINGLE_DUPLICATES, PAIR_DUPLICATES = range(COLUMNS := 6)


class Groups(NamedTuple):
    """Each read group's ID, as a `name_table`, and its library's number."""

    ids: np.ndarray
    id_starts: np.ndarray
    libraries: np.ndarray


def libraries_of(read_groups: Sequence[ReadGroup]) -> tuple[list[str], Groups]:
    """The libraries' names, and which group is of which."""
    groups = read_groups or [ReadGroup("")]
    named = [
        next((f[3:] for f in group.fields if f.startswith("LB:")), "Unknown Library") for group in groups
    ]
    names = sorted(set(named))
    ids = name_table([as_bytes(group.id) + b"\0" for group in groups])
    return names, Groups(*ids, np.array([names.index(name) for name in named]))


@native
def _library(records: np.ndarray, record: int, groups: Groups) -> int:
    tag, end = record_parts(records, record)[3], record_end(records, record)
    while tag < end:
        stop = tag_end(records, tag, end)
        if load16(records, tag) == RG:
            for group in range(len(groups.libraries)):
                start, at = groups.id_starts[group + 1], tag + 3
                while at < stop and records[at] == groups.ids[start]:
                    start, at = start + 1, at + 1
                if at == stop:
                    return groups.libraries[group]
        tag = stop
    return 0


@inlined
def _end(records: np.ndarray, record: int, starts: np.ndarray, library: int) -> int:
    cigar, cigar_end, _, _ = record_parts(records, record)
    reverse = load16(records, record + field.FLAG) & field.REVERSE != 0
    outermost = load32(records, cigar_end - 4 if reverse else cigar)
    clip = (outermost >> 4) * (outermost & 15 == field.SOFT_CLIP)
    sequence = load_signed(records, record + field.SEQUENCE)
    # Sequences are spaced out, so that an end that overhangs one cannot fall on another.
    position = (
        signed(starts[sequence]) + 2 * LONGEST_READ * sequence + load32(records, record + field.POSITION)
    )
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


@native
def add_entries(
    entries: np.ndarray,
    number: int,
    ordinal: int,
    counts: np.ndarray,
    records: np.ndarray,
    starts: np.ndarray,
    groups: Groups,
) -> tuple[int, int]:
    """Makes at most three entries for each two records. Returns the next entry's number and ordinal."""
    entries, records, starts, record = borrowed(entries), borrowed(records), borrowed(starts), 0
    while record < len(records):
        flag = load16(records, record + field.FLAG)
        library = _library(records, record, groups) if len(counts) > 1 else 0
        if flag & (field.UNMAPPED | field.SECONDARY):
            counts[library, UNMAPPED if flag & field.UNMAPPED else SECONDARIES] += 1
        else:
            end, score = _end(records, record, starts, library), _score(records, record)
            if flag & (field.PAIRED | field.MATE_UNMAPPED) == field.PAIRED:
                record = record_end(records, record)
                other_end, score = _end(records, record, starts, library), score + _score(records, record)
                rank = (score << ORDINAL_BITS) - ordinal
                number = _enter(entries, number, min(end, other_end), max(end, other_end), rank)
                number = _enter(entries, number, end, NO_END, UNBEATABLE)
                number = _enter(entries, number, other_end, NO_END, UNBEATABLE)
                counts[library, PAIRS] += 1
                ordinal += 1
            else:
                number = _enter(entries, number, end, NO_END, (score << ORDINAL_BITS) - ordinal)
                counts[library, SINGLES] += 1
        record, ordinal = record_end(records, record), ordinal + 1
    return number, ordinal
