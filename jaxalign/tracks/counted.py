"""Says which records count towards a track, and which bases each of them adds to the depth.

A record's MC and MQ tags tell all that is needed of its mate, so each record is judged alone.
"""

import numpy as np

from jaxalign.bam import layout
from jaxalign.bam.fields import as_number
from jaxalign.bam.layout import (
    has_flag,
    load_signed,
    operation_kind,
    operation_size,
    record_end,
    record_parts,
    reference_span,
)
from jaxalign.bam.tags import TAG_HEAD_BYTES
from jaxalign.native import inlined, native
from jaxalign.native.instructions import CACHE_LINE, borrowed, load8, load32, lowest_one, prefetch
from jaxalign.native.vectors import LANES, fill_lanes, load_vector, same_letters
from jaxalign.tracks.changes import pack_change

# MQ comes straight after the text of MC. The tags that are written before those never hold these bytes.
BETWEEN_MATE_TAGS = as_number("\0MQ")
LOWER_Q, STRING = b"qZ"
RECORDS_AHEAD = 12
ZERO, NINE = b"09"
LETTER_M, LETTER_EQUAL, LETTER_X, LETTER_D = b"M=XD"
NO_PRIMARY_ALIGNMENT = layout.UNMAPPED | layout.SECONDARY | layout.SUPPLEMENTARY
NEVER = 2**62  # where a mate's blocks lie once it has no more


@inlined
def is_counted(records: np.ndarray, record: int, least_mapq: int) -> bool:
    is_left_out = has_flag(records, record, NO_PRIMARY_ALIGNMENT | layout.DUPLICATE)
    return (not is_left_out) & (load8(records, record + layout.MAPQ) >= least_mapq)


@inlined
def prefetch_record(records: np.ndarray, offsets: np.ndarray, number: int) -> None:
    """Asks for the lines on both sides of the border between two records that will soon be read."""
    border = offsets[min(number + RECORDS_AHEAD, len(offsets) - 2)]
    prefetch(records, max(border - CACHE_LINE, 0))
    prefetch(records, border)
    prefetch(records, min(border + CACHE_LINE, len(records) - 1))


@inlined
def _mate_cigar_end(records: np.ndarray, record: int, least_mapq: int) -> int:
    """Returns where the text of MC ends, or 0 if the mate does not count.

    Mates share the duplicate flag, so only the mate's MAPQ is in doubt. Looking for the Q of MQ is several
    times as fast as stepping through the tags.
    """
    _, _, _, tags = record_parts(records, record)
    end = record_end(records, record)
    found = 0
    at = end if has_flag(records, record, layout.MATE_UNMAPPED) else tags + 2
    while at < end and not found:
        window = min(at, end - LANES)
        letters = same_letters(load_vector(records, window), fill_lanes(LOWER_Q)) >> (at - window)
        while letters and not found:
            zero = at + lowest_one(letters) - 2
            letters &= letters - 1
            if zero + 4 < end and load32(records, zero) & 0xFFFFFF == BETWEEN_MATE_TAGS:
                found = zero
        at += LANES
    return found if found and load8(records, found + 1 + TAG_HEAD_BYTES) >= least_mapq else 0


@native
def _mate_cigar(records: np.ndarray, record: int, least_mapq: int) -> int:
    """Returns where the text of MC starts, or 0 if the mate does not count."""
    at = _mate_cigar_end(records, record, least_mapq)
    while at and load8(records, at - 1) != STRING:
        at -= 1
    return at


@native
def is_in_fragment(records: np.ndarray, record: int, least_mapq: int) -> bool:
    """Tells whether a record that counts is of a proper pair, and its mate counts too."""
    is_proper = has_flag(records, record, layout.PROPER) & (
        load32(records, record + layout.TEMPLATE_LENGTH) != 0
    )
    return is_proper and (least_mapq == 0 or _mate_cigar_end(records, record, least_mapq) != 0)


@inlined
def _overlapping_mate_cigar(records: np.ndarray, record: int, least_mapq: int) -> int:
    """Does as `_mate_cigar` if the mate starts within this read, and otherwise returns 0.

    The overlap is left to the mate that starts later, or to mate 2 if they start together.
    """
    position = load_signed(records, record + layout.POSITION)
    lead = load_signed(records, record + layout.MATE_POSITION) - position
    overlaps = (
        (load32(records, record + layout.MATE_SEQUENCE) == load32(records, record + layout.SEQUENCE))
        & ((lead > 0) | ((lead == 0) & has_flag(records, record, layout.FIRST)))
        & (lead < reference_span(records, record))
    )
    return _mate_cigar(records, record, least_mapq) if overlaps else 0


@native
def _next_block(records: np.ndarray, at: int, position: int) -> tuple[int, int, int]:
    """Reads a CIGAR's text from `at`, which stands at `position`, up to its next block of aligned bases.

    Returns how far it has read, and where the block starts and ends.
    """
    size = 0
    while load8(records, at):
        letter = load8(records, at)
        at += 1
        if ZERO <= letter <= NINE:
            size = (10 * size) + (letter - ZERO)
            continue
        if letter in (LETTER_M, LETTER_EQUAL, LETTER_X):
            return at, position, position + size
        if letter == LETTER_D:
            position += size
        size = 0
    return at, NEVER, NEVER


@inlined
def _put_interval(changes: np.ndarray, count: int, start: int, end: int) -> int:
    changes[count] = pack_change(start, 1)
    changes[count + 1] = pack_change(end, -1)
    return count + 2


@native
def _put_own_bases(
    changes: np.ndarray, count: int, records: np.ndarray, record: int, origin: int, least_mapq: int
) -> int:
    """Adds the record's aligned bases, less those that it leaves to its mate. `origin` is its sequence's."""
    mate_cigar = _overlapping_mate_cigar(records, record, least_mapq)
    mate_start = mate_end = NEVER
    if mate_cigar:
        mate_position = origin + load_signed(records, record + layout.MATE_POSITION)
        mate_cigar, mate_start, mate_end = _next_block(records, mate_cigar, mate_position)
    end = origin + load_signed(records, record + layout.POSITION)
    cigar, cigar_end, _, _ = record_parts(records, record)
    for at in range(cigar, cigar_end, 4):
        operation = load32(records, at)
        if not (layout.ON_REFERENCE >> operation_kind(operation)) & 1:
            continue
        start = end
        end += operation_size(operation)
        while start < end and operation_kind(operation) != layout.DELETION:
            while mate_end <= start:
                mate_cigar, mate_start, mate_end = _next_block(records, mate_cigar, mate_end)
            if start < mate_start:
                count = _put_interval(changes, count, start, min(end, mate_start))
            start = mate_end
    return count


@native
def put_changes(
    changes: np.ndarray,
    records: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    least_mapq: int,
    whole_fragments: bool,
) -> tuple[int, int, int]:
    """Writes the changes that the records make. Returns how many, and how many reads count and are aligned.

    An interval comes of an operation in CIGAR or MC, so there are fewer changes than the records have bytes.
    """
    changes, records, offsets = borrowed(changes), borrowed(records), borrowed(offsets)
    count = counted = aligned = 0
    for number in range(len(offsets) - 1):
        prefetch_record(records, offsets, number)
        record = offsets[number]
        aligned += not has_flag(records, record, NO_PRIMARY_ALIGNMENT)
        if not is_counted(records, record, least_mapq):
            continue
        counted += 1
        origin = starts[load32(records, record + layout.SEQUENCE)]
        length = load_signed(records, record + layout.TEMPLATE_LENGTH)
        if not (whole_fragments and is_in_fragment(records, record, least_mapq)):
            count = _put_own_bases(changes, count, records, record, origin, least_mapq)
        elif length > 0:
            start = origin + load_signed(records, record + layout.POSITION)
            count = _put_interval(changes, count, start, start + length)
    return count, counted, aligned
