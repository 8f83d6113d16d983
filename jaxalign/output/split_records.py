"""Writes the records of --split, which have BWA-MEM's order, flags and tags.

A *part* is a read's primary alignment or one of its supplementary ones, and each has a record. The fields
that are the same in every mode are written by `records`.
"""

from typing import Any

import numpy as np

from jaxalign.alignments import NO_SCORE, Role
from jaxalign.bam import layout
from jaxalign.bam.fields import put_integer_tag
from jaxalign.bam.layout import add_flag
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, signed, store32
from jaxalign.output.edits import harden_clips, orient_read, split_matches
from jaxalign.output.other_places import (
    PRIMARY_ROW,
    Placements,
    Texts,
    alignment_in,
    fill_edits,
    put_other_places,
)
from jaxalign.output.records import (
    AS,
    XS,
    Style,
    end_record,
    mate_flag_of,
    mates_at,
    prefetch_group,
    put_edit_tags,
    put_group_tag,
    put_mate_tags,
    put_placement,
    put_read,
)
from jaxalign.reads.batch import whole_length
from jaxalign.tally import tally_edits

# The EDITS of the two mates' primaries come first. These are for a supplementary, and an item of SA or XA.
SUPPLEMENTARY_EDITS = 2
ITEM_EDITS = 3
EDITS_NEEDED = 4


@inlined
def _point_at_unmapped_mate(out: np.ndarray, record: int, primary: Any) -> None:
    """Sets the mate fields of a read whose unmapped mate has taken the place and strand of its primary."""
    store32(out, record + layout.MATE_SEQUENCE, primary.sequence)
    store32(out, record + layout.MATE_POSITION, primary.position)
    if primary.reverse:
        add_flag(out, record, layout.MATE_REVERSE)


@inlined
def _put_scores(out: np.ndarray, at: int, own: Any) -> int:
    """Writes AS and XS, with 0 for a score that the read does not have."""
    mapped = own.sequence >= 0
    has_rival = mapped & (own.second_score != NO_SCORE)
    at = put_integer_tag(out, at, signed(AS), signed(own.score) if mapped else 0)
    return put_integer_tag(out, at, signed(XS), signed(own.second_score) if has_rival else 0)


@inlined
def _put_part(
    out: np.ndarray,
    record: int,
    texts: Texts,
    placements: Placements,
    row: int,
    mate: Any,
    side: int,
    mates: int,
    group_tag: np.ndarray,
    style: Style,
    edits: np.ndarray,
) -> int:
    """Writes the record of one part, or of an unmapped read, from out[record] on. Returns where it ends.

    `mate` is the primary of the other mate. `side` is 1 for mate 2, and otherwise 0.
    """
    read = placements.read
    own, gaps = alignment_in(placements, row)
    is_primary = row == PRIMARY_ROW
    own_edits = edits[side if is_primary else SUPPLEMENTARY_EDITS]
    mate_edits = edits[mates - 1 - side]
    mapped = own.sequence >= 0
    has_mapped_mate = (mates == 2) & (mate.sequence >= 0)
    reverse = own.reverse != 0 if mapped else has_mapped_mate & (mate.reverse != 0)
    length = whole_length(read)
    qualities = signed(read.qualities)
    if not is_primary:
        fill_edits(own_edits, texts, read, own, gaps)
        if style.xeq:
            split_matches(own_edits)
        if not style.soft_clip_supplementary:
            length = harden_clips(own_edits, length)
            qualities += own.right_clip if reverse else own.left_clip

    put_placement(out, record, own, own_edits.span, mate, mate_edits.span, mate_flag_of(side, mates))
    if not is_primary:
        add_flag(out, record, layout.SECONDARY if style.supplementary_as_secondary else layout.SUPPLEMENTARY)
    if mapped & (mates == 2) & (not has_mapped_mate):
        _point_at_unmapped_mate(out, record, placements.primary)
    if reverse & (not mapped):
        add_flag(out, record, layout.REVERSE)
        orient_read(own_edits, texts.reads, read, reverse)

    at = put_read(out, record, texts.reads, read, own_edits, qualities, length, reverse)
    if mapped:
        at = put_edit_tags(out, at, own_edits)
    if has_mapped_mate:
        at = put_mate_tags(out, at, mate, mate_edits)
    at = _put_scores(out, at, own)
    at = put_group_tag(out, at, group_tag)
    if len(placements.extras):
        at = put_other_places(out, at, texts, placements, row, edits[ITEM_EDITS])
    return end_record(out, record, at, texts.reads, read, group_tag, True)


@inlined
def _end_of_extras(extras: np.ndarray, first: int, primary: Any) -> int:
    """Returns where a read's extras stop, given where they start."""
    stop = first
    while stop < len(extras) and extras[stop].read <= primary.read:
        if extras[stop].read < primary.read or min(extras[stop].sequence, primary.sequence) < 0:
            raise ValueError("an extra alignment is out of order, unaligned or of an unaligned read")
        stop += 1
    return stop


@native
def put_split_records(
    out: np.ndarray,
    at: int,
    limit: int,
    number: int,
    texts: Texts,
    reads: np.ndarray,
    alignments: np.ndarray,
    gaps: np.ndarray,
    extras: np.ndarray,
    extra_gaps: np.ndarray,
    group_tag: np.ndarray,
    style: Style,
    edits: np.ndarray,
    tally: np.ndarray,
) -> tuple[int, int]:
    """Does for --split what `put_records` does. Each mate's primary is followed by its other parts.

    `extras` start with those of the `number`-th read, and `edits` is room for EDITS_NEEDED.
    """
    out = borrowed(out)
    texts = Texts(
        borrowed(texts.reads),
        borrowed(texts.starts),
        borrowed(texts.reference),
        borrowed(texts.names),
        borrowed(texts.name_starts),
    )
    reads = borrowed(reads)
    alignments = borrowed(alignments)
    gaps = borrowed(gaps)
    extras = borrowed(extras)
    extra_gaps = borrowed(extra_gaps)
    group_tag = borrowed(group_tag)
    edits = borrowed(edits)
    next_group = number
    counts = tally[0]
    stop = 0
    while number < len(alignments) and at < limit:
        if number >= next_group:
            next_group = prefetch_group(number, reads, alignments, texts.starts, texts.reference)
        mates = mates_at(alignments, number)
        for side in range(mates):
            primary = alignments[number + side]
            fill_edits(edits[side], texts, reads[primary.read], primary, gaps[number + side])
            if style.xeq:
                split_matches(edits[side])

        for side in range(mates):
            primary = alignments[number + side]
            read = reads[primary.read]
            first = stop
            stop = _end_of_extras(extras, first, primary)
            if primary.sequence >= 0:
                tally_edits(counts, edits[side], side, whole_length(read), primary.reverse != 0)
            elif not style.unaligned_records:
                continue
            placements = Placements(
                read, primary, gaps[number + side], extras[first:stop], extra_gaps[first:stop]
            )
            mate = alignments[number + mates - 1 - side]
            for row in range(PRIMARY_ROW, stop - first):
                if row == PRIMARY_ROW or extras[first + row].role == Role.SUPPLEMENTARY:
                    at = _put_part(
                        out, at, texts, placements, row, mate, side, mates, group_tag, style, edits
                    )
        number += mates
    if number == len(alignments) and stop < len(extras):
        raise ValueError("an extra alignment is of no read in the batch")
    return at, number
