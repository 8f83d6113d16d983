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
from jaxalign.bam.tags import TAG_HEAD_BYTES, find_tag
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, load8, load32

MC, MQ = map(as_number, ["MC", "MQ"])
ZERO, NINE = b"09"
LETTER_M, LETTER_EQUAL, LETTER_X, LETTER_D = b"M=XD"
NO_PRIMARY_ALIGNMENT = layout.UNMAPPED | layout.SECONDARY | layout.SUPPLEMENTARY
NEVER = 2**62  # where a mate's blocks lie once it has no more


@inlined
def is_counted(records: np.ndarray, record: int, least_mapq: int) -> bool:
    is_left_out = has_flag(records, record, NO_PRIMARY_ALIGNMENT | layout.DUPLICATE)
    return (not is_left_out) & (load8(records, record + layout.MAPQ) >= least_mapq)


@native
def _mate_cigar(records: np.ndarray, record: int, least_mapq: int) -> int:
    """Returns where the text of MC starts, or 0 if the mate does not count.

    Mates share the duplicate flag, so only the mate's MAPQ is in doubt. MQ comes straight after MC.
    """
    _, _, _, tags = record_parts(records, record)
    end = record_end(records, record)
    cigar, after = find_tag(records, tags, end, MC)
    mapq, _ = find_tag(records, after, end, MQ)
    counts = mapq < end and load8(records, mapq + TAG_HEAD_BYTES) >= least_mapq
    return cigar + TAG_HEAD_BYTES if counts else 0


@native
def is_in_fragment(records: np.ndarray, record: int, least_mapq: int) -> bool:
    """Tells whether a record that counts is of a proper pair, and its mate counts too."""
    is_proper = has_flag(records, record, layout.PROPER) & (
        load32(records, record + layout.TEMPLATE_LENGTH) != 0
    )
    return is_proper and (least_mapq == 0 or _mate_cigar(records, record, least_mapq) != 0)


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
def _put_interval(edges: np.ndarray, count: int, start: int, end: int) -> int:
    edges[count] = (start << 1) | 1
    edges[count + 1] = end << 1
    return count + 2


@native
def _put_own_bases(
    edges: np.ndarray, count: int, records: np.ndarray, record: int, origin: int, least_mapq: int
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
                count = _put_interval(edges, count, start, min(end, mate_start))
            start = mate_end
    return count


@native
def covered_edges(
    records: np.ndarray, offsets: np.ndarray, starts: np.ndarray, least_mapq: int, whole_fragments: bool
) -> tuple[np.ndarray, int, int]:
    """Returns the edges of the intervals that the records cover, and how many reads count and are aligned.

    An *edge* is twice a position, plus 1 where an interval starts.
    """
    records = borrowed(records)
    # An interval comes of an operation in CIGAR or MC, which takes two bytes or more.
    room = np.empty(len(records), np.int64)
    edges = borrowed(room)
    count = counted = aligned = 0
    for record in offsets[:-1]:
        aligned += not has_flag(records, record, NO_PRIMARY_ALIGNMENT)
        if not is_counted(records, record, least_mapq):
            continue
        counted += 1
        origin = starts[load32(records, record + layout.SEQUENCE)]
        length = load_signed(records, record + layout.TEMPLATE_LENGTH)
        if not (whole_fragments and is_in_fragment(records, record, least_mapq)):
            count = _put_own_bases(edges, count, records, record, origin, least_mapq)
        elif length > 0:
            start = origin + load_signed(records, record + layout.POSITION)
            count = _put_interval(edges, count, start, start + length)
    return room[:count], counted, aligned
