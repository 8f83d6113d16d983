"""Writes reads and their alignments as uncompressed BAM records: flags, mate fields, tags and order.

`own` and `mate` are ALIGNMENT records. `put_records` decides which records are written and in what order, and
`put_record` writes one. They follow Bowtie2; `split_records` uses the same pieces to follow BWA-MEM.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import NO_SCORE, Filter, Kind, Role
from jaxalign.bam import layout
from jaxalign.bam.fields import (
    PHRED_OFFSET,
    as_number,
    put_bytes,
    put_cigar_text,
    put_integer_tag,
    put_oriented,
    put_sequence,
)
from jaxalign.bam.layout import BAI_DEPTH, index_bin
from jaxalign.bam.tags import LONGEST_TAGS, TAG_HEAD_BYTES, put_read_tags
from jaxalign.bam.umi_tag import put_umi_tag
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, signed, store8, store16, store32, store64
from jaxalign.native.vectors import LANES
from jaxalign.output.edits import EDITS, find_edits, prefetch_reference, split_matches
from jaxalign.reads.batch import whole_length
from jaxalign.tally import tally_edits

AS, XS, XN, XM, XO, XG, NM, YS, MQ = map(as_number, ["AS", "XS", "XN", "XM", "XO", "XG", "NM", "YS", "MQ"])
MD_HEAD = as_number("MDZ")
MC_HEAD = as_number("MCZ")
KIND_TAGS = np.array([as_number(f"YTZ{kind.name}") for kind in Kind])
FILTER_TAGS = np.array([as_number(f"YFZ{reason.name}") for reason in Filter])
WORD_TAG_SIZE = 6  # of YT and YF: the name, the type, two letters and a zero

LONGEST_PLACES = 2**17  # of a record's SA and XA tags together
# Ample for any record apart from its read group.
LARGEST_RECORD = (2 * EDITS.itemsize) + LONGEST_PLACES + LONGEST_TAGS
# The reference is asked for under this many reads at once, so that their cache and TLB misses overlap.
PREFETCH_GROUP = 128


class Style(NamedTuple):
    """The fields of `Output` that shape records."""

    unaligned_records: bool
    xeq: bool
    secondary_bases: bool
    soft_clip_supplementary: bool
    supplementary_as_secondary: bool


@inlined
def scored_as_pair(alignment: Any) -> bool:
    return (alignment.kind == Kind.CP) | (alignment.kind == Kind.DP)


@inlined
def mate_flag_of(side: int, mates: int) -> int:
    """Returns the flag FIRST for side 0 of a pair and LAST for side 1, or 0 for an unpaired read."""
    flag = layout.LAST if side else layout.FIRST
    return flag if mates == 2 else 0


@inlined
def signed_outer_span(own: Any, span: int, mate: Any, mate_span: int, is_first: bool) -> int:
    """Gives TLEN, which runs from the pair's first aligned base to its last and so leaves out soft clips."""
    start = signed(own.position)
    mate_start = signed(mate.position)
    end = start + span
    mate_end = mate_start + mate_span
    outer = max(end, mate_end) - min(start, mate_start)
    if start != mate_start:
        is_leftmost = start < mate_start
    elif end != mate_end:  # CRAM's decoders work out the sign in this way too
        is_leftmost = end < mate_end
    elif own.reverse != mate.reverse:
        is_leftmost = own.reverse == 0
    else:
        is_leftmost = is_first
    return outer if is_leftmost else -outer


@inlined
def put_placement(
    out: np.ndarray, at: int, own: Any, span: int, mate: Any, mate_span: int, mate_flag: int
) -> None:
    """Fills in the fixed fields that say where a read and its mate lie.

    `mate_flag` is the flag FIRST or LAST, or 0 for an unpaired read.
    """
    mapped = own.sequence >= 0
    mate_mapped = mate.sequence >= 0
    flag = 0
    if not mapped:
        flag |= layout.UNMAPPED
    elif own.reverse:
        flag |= layout.REVERSE
    if own.role == Role.SECONDARY:
        flag |= layout.SECONDARY
    sequence = position = mate_sequence = mate_position = -1
    template_length = 0
    if mapped:
        sequence = own.sequence
        position = own.position
    if mate_flag:
        flag |= layout.PAIRED | mate_flag
        if own.kind == Kind.CP:
            flag |= layout.PROPER
        if not mate_mapped:
            flag |= layout.MATE_UNMAPPED
        elif mate.reverse:
            flag |= layout.MATE_REVERSE
        # An unmapped read is given the place of its mate, so that sorting keeps the two together.
        mate_sequence, mate_position = (mate.sequence, mate.position) if mate_mapped else (sequence, position)
        if not mapped:
            sequence = mate_sequence
            position = mate_position
        if scored_as_pair(own) and sequence == mate_sequence:
            template_length = signed_outer_span(own, span, mate, mate_span, mate_flag == layout.FIRST)
    store32(out, at + layout.SEQUENCE, sequence)
    store32(out, at + layout.POSITION, position)
    store8(out, at + layout.MAPQ, own.mapq if mapped else 0)
    store16(out, at + layout.BIN, index_bin(position, position + max(span, 1), BAI_DEPTH))
    store16(out, at + layout.FLAG, flag)
    store32(out, at + layout.MATE_SEQUENCE, mate_sequence)
    store32(out, at + layout.MATE_POSITION, mate_position)
    store32(out, at + layout.TEMPLATE_LENGTH, template_length)


@inlined
def put_read(
    out: np.ndarray,
    record: int,
    text: np.ndarray,
    read: Any,
    edits: Any,
    qualities: int,
    length: int,
    reverse: bool,
) -> int:
    """Writes the name, the CIGAR, `length` bases and qualities, and any UMI. Returns where the next tag goes.

    `qualities` is where in the text those that are written start.
    """
    store8(out, record + layout.NAME_LENGTH, read.name_length + 1)
    store16(out, record + layout.OPERATIONS, edits.operations)
    store32(out, record + layout.LENGTH, length)
    at = put_bytes(out, record + layout.NAME, text, signed(read.name), signed(read.name_length))
    store8(out, at, 0)
    for number in range(edits.operations):
        store32(out, at + 1 + 4 * number, edits.cigar[number])
    at = put_sequence(out, at + 1 + 4 * edits.operations, edits.codes, length)
    at = put_oriented(out, at, text, qualities, length, reverse, signed(-PHRED_OFFSET))
    if read.umi_length:  # as the first tag, so that marking duplicates need not look for it
        at = put_umi_tag(out, at, text, signed(read.umi), signed(read.umi_length))
    return at


@inlined
def put_edit_tags(out: np.ndarray, at: int, edits: Any) -> int:
    """Writes NM and MD."""
    at = put_integer_tag(out, at, signed(NM), edits.mismatch_count + edits.gap_bases)
    store32(out, at, MD_HEAD)
    at = put_bytes(out, at + TAG_HEAD_BYTES, edits.md, 0, edits.md_length)
    store8(out, at, 0)
    return at + 1


@inlined
def put_alignment_tags(out: np.ndarray, at: int, own: Any, mate: Any, edits: Any) -> int:
    """Writes the tags that only an aligned read has, in Bowtie2's order."""
    # `signed` keeps Numba from compiling the writer anew for each constant.
    at = put_integer_tag(out, at, signed(AS), signed(own.score))
    if (own.second_score != NO_SCORE) & ((own.kind == Kind.UU) | (own.kind == Kind.CP)):
        at = put_integer_tag(out, at, signed(XS), signed(own.second_score))
    at = put_integer_tag(out, at, signed(XN), edits.ambiguous_bases)
    at = put_integer_tag(out, at, signed(XM), edits.mismatch_count)
    at = put_integer_tag(out, at, signed(XO), signed(own.gap_count))
    at = put_integer_tag(out, at, signed(XG), edits.gap_bases)
    at = put_edit_tags(out, at, edits)
    if scored_as_pair(own):
        at = put_integer_tag(out, at, signed(YS), signed(mate.score))
    return at


@inlined
def put_mate_tags(out: np.ndarray, at: int, mate: Any, mate_edits: Any) -> int:
    """Writes MC and MQ, the CIGAR and the MAPQ of an aligned mate."""
    store32(out, at, MC_HEAD)
    at = put_cigar_text(out, at + TAG_HEAD_BYTES, mate_edits.cigar, 0, 4 * mate_edits.operations)
    store8(out, at, 0)
    return put_integer_tag(out, at + 1, signed(MQ), signed(mate.mapq))


@inlined
def put_verdict_tags(out: np.ndarray, at: int, own: Any) -> int:
    """Writes YT, which says how the read was paired, and YF if it was filtered."""
    store64(out, at, KIND_TAGS[own.kind])
    at += WORD_TAG_SIZE
    if own.filter:
        store64(out, at, FILTER_TAGS[own.filter])
        at += WORD_TAG_SIZE
    return at


@inlined
def put_group_tag(out: np.ndarray, at: int, group_tag: np.ndarray) -> int:
    """Writes RG, if the lane has a read group."""
    return put_bytes(out, at, group_tag, 0, len(group_tag) - LANES)


@inlined
def end_record(
    out: np.ndarray, record: int, at: int, text: np.ndarray, read: Any, group_tag: np.ndarray, split: bool
) -> int:
    """Writes the read's own tags from out[at] on, and then the record's size. Returns where it ends."""
    if read.tags_length:
        has_group = len(group_tag) > LANES
        tags, length = signed(read.tags), signed(read.tags_length)
        at = put_read_tags(out, at, text, tags, length, has_group, read.umi_length != 0, split)
    store32(out, record + layout.SIZE, at - record - layout.SEQUENCE)
    return at


@inlined
def prefetch_group(
    number: int, reads: np.ndarray, alignments: np.ndarray, starts: np.ndarray, text: np.ndarray
) -> int:
    """Checks a group from the `number`-th alignment on, and asks for the reference under it.

    Returns where the next group must begin, for a second mate to be checked too before it is used.
    """
    for soon in range(number, min(number + PREFETCH_GROUP + 1, len(alignments))):
        coming = alignments[soon]
        if not 0 <= coming.read < len(reads):
            raise ValueError("an alignment is of no read in the batch")
        if (coming.sequence >= 0) & (coming.exact == 0):
            position = signed(starts[coming.sequence]) + coming.position
            prefetch_reference(text, position, reads[coming.read].length)
    return number + PREFETCH_GROUP


@inlined
def mates_at(alignments: np.ndarray, number: int) -> int:
    """Returns 2 if the `number`-th alignment begins a pair, and 1 if it is of a single read."""
    mates = 1 if alignments[number].kind == Kind.UU else 2
    if number + mates > len(alignments):
        raise ValueError("a mate lacks its other")
    return mates


@inlined
def put_record(
    out: np.ndarray,
    record: int,
    read_text: np.ndarray,
    read: Any,
    own: Any,
    own_edits: Any,
    mate: Any,
    mate_edits: Any,
    mate_flag: int,
    group_tag: np.ndarray,
    style: Style,
) -> int:
    """Writes one whole record from out[record] on, and returns where it ends."""
    mapped = own.sequence >= 0
    has_bases = style.secondary_bases | (own.role != Role.SECONDARY)
    length = whole_length(read) if has_bases else 0
    put_placement(out, record, own, own_edits.span, mate, mate_edits.span, mate_flag)
    reverse = mapped & (own.reverse != 0)
    at = put_read(out, record, read_text, read, own_edits, signed(read.qualities), length, reverse)
    if mapped:
        at = put_alignment_tags(out, at, own, mate, own_edits)
    at = put_verdict_tags(out, at, own)
    if (mate_flag != 0) & (mate.sequence >= 0):
        at = put_mate_tags(out, at, mate, mate_edits)
    at = put_group_tag(out, at, group_tag)
    return end_record(out, record, at, read_text, read, group_tag, False)


@native
def put_records(
    out: np.ndarray,
    at: int,
    limit: int,
    number: int,
    read_text: np.ndarray,
    reads: np.ndarray,
    alignments: np.ndarray,
    gaps: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    group_tag: np.ndarray,
    style: Style,
    edits: np.ndarray,
    tally: np.ndarray,
) -> tuple[int, int]:
    """Writes records from the `number`-th on, a read or a pair at a time, until one ends at or past `limit`.

    Returns where they end and the number of the next. `group_tag` is the RG tag, if any, and LANES spare
    bytes. `edits` is room for two EDITS, and `tally` is one TALLY.
    """
    out = borrowed(out)
    read_text = borrowed(read_text)
    gaps = borrowed(gaps)
    text = borrowed(text)
    starts = borrowed(starts)
    group_tag = borrowed(group_tag)
    next_group = number
    counts = tally[0]
    while number < len(alignments) and at < limit:
        if number >= next_group:
            next_group = prefetch_group(number, reads, alignments, starts, text)
        mates = mates_at(alignments, number)
        for side in range(mates):
            own = alignments[number + side]
            find_edits(edits[side], read_text, reads[own.read], own, gaps[number + side], starts, text)
            if style.xeq:
                split_matches(edits[side])

        # A mapped mate 2 goes before an unmapped mate 1. An unpaired read stands in for its own mate.
        swap = (alignments[number].sequence < 0) & (alignments[number + mates - 1].sequence >= 0)
        for turn in range(mates):
            side = turn ^ swap  # 0 for mate 1 or an unpaired read, 1 for mate 2
            mate_side = mates - 1 - side
            own = alignments[number + side]
            mapped = own.sequence >= 0
            if own.role == Role.POINTED_TO or not (mapped | style.unaligned_records):
                continue
            read = reads[own.read]
            mate = alignments[number + mate_side]
            mate_flag = mate_flag_of(side, mates)
            at = put_record(
                out,
                at,
                read_text,
                read,
                own,
                edits[side],
                mate,
                edits[mate_side],
                mate_flag,
                group_tag,
                style,
            )
            if mapped & (own.role != Role.SECONDARY):
                tally_edits(counts, edits[side], side, whole_length(read), own.reverse != 0)
        number += mates
    return at, number
