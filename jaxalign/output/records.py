"""Reads and their alignments as uncompressed BAM records: flags, mate fields, tags and record order."""

from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import NO_SCORE, Filter, Kind, Role
from jaxalign.bam import layout as field
from jaxalign.bam.fields import (
    PHRED_OFFSET,
    as_number,
    put_bytes,
    put_cigar_text,
    put_integer_tag,
    put_oriented,
    put_sequence,
)
from jaxalign.bam.layout import BAI_DEPTH, FIRST, index_bin
from jaxalign.bam.tags import LONGEST_TAGS, put_read_tags
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, signed, store8, store16, store32, store64
from jaxalign.native.vectors import LANES
from jaxalign.output.edits import EDITS, find_edits, prefetch_reference, split_matches
from jaxalign.tally import tally_edits

AS, XS, XN, XM, XO, XG, NM, YS, MQ = map(as_number, ["AS", "XS", "XN", "XM", "XO", "XG", "NM", "YS", "MQ"])
MD, MC = as_number("MDZ"), as_number("MCZ")
UU, CP, DP = Kind.UU.value, Kind.CP.value, Kind.DP.value
SECONDARY, POINTED_TO = Role.SECONDARY.value, Role.POINTED_TO.value
KIND_TAGS = np.array([as_number(f"YTZ{kind.name}") for kind in Kind])
FILTER_TAGS = np.array([as_number(f"YFZ{reason.name}") for reason in Filter])
WORD_TAG_SIZE = 6

# Ample for any record apart from its read group.
LARGEST_RECORD = 2 * EDITS.itemsize + LONGEST_TAGS
# The reference is asked for under this many reads at once, so that their cache and TLB misses overlap.
PREFETCH_GROUP = 128


class Style(NamedTuple):
    """The fields of `Output` that shape records."""

    unaligned_records: bool
    xeq: bool
    secondary_bases: bool


@inlined
def scored_as_pair(alignment: Any) -> bool:
    return (alignment.kind == CP) | (alignment.kind == DP)


@inlined
def signed_outer_span(own: Any, span: int, mate: Any, mate_span: int, is_first: bool) -> int:
    """Gives TLEN, which runs from the pair's first aligned base to its last and so leaves out soft clips."""
    start, mate_start = signed(own.position), signed(mate.position)
    end, mate_end = start + span, mate_start + mate_span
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
    out: np.ndarray, at: int, own: Any, span: int, mate: Any, mate_span: int, which: int
) -> None:
    """Fills in the fixed fields that say where a read and its mate lie. `which` is FIRST, LAST or 0."""
    mapped, mate_mapped = own.sequence >= 0, mate.sequence >= 0
    flag = field.REVERSE * (own.reverse != 0) if mapped else field.UNMAPPED
    flag |= field.SECONDARY * (own.role == SECONDARY)
    sequence = position = mate_sequence = mate_position = -1
    template_length = 0
    if mapped:
        sequence, position = own.sequence, own.position
    if which:
        flag |= field.PAIRED | which | field.PROPER * (own.kind == CP)
        flag |= field.MATE_REVERSE * (mate.reverse != 0) if mate_mapped else field.MATE_UNMAPPED
        mate_sequence, mate_position = (mate.sequence, mate.position) if mate_mapped else (sequence, position)
        if not mapped:
            sequence, position = mate_sequence, mate_position
        if scored_as_pair(own) and sequence == mate_sequence:
            template_length = signed_outer_span(own, span, mate, mate_span, which == FIRST)
    store32(out, at + field.SEQUENCE, sequence)
    store32(out, at + field.POSITION, position)
    store8(out, at + field.MAPQ, own.mapq * mapped)
    store16(out, at + field.BIN, index_bin(position, position + max(span, 1), BAI_DEPTH))
    store16(out, at + field.FLAG, flag)
    store32(out, at + field.MATE_SEQUENCE, mate_sequence)
    store32(out, at + field.MATE_POSITION, mate_position)
    store32(out, at + field.TEMPLATE_LENGTH, template_length)


@inlined
def put_read(
    out: np.ndarray, record: int, text: np.ndarray, read: Any, edits: Any, length: int, reverse: bool
) -> int:
    """The name, the CIGAR, and `length` bases and qualities."""
    store8(out, record + field.NAME_LENGTH, read.name_length + 1)
    store16(out, record + field.OPERATIONS, edits.operations)
    store32(out, record + field.LENGTH, length)
    at = put_bytes(out, record + field.NAME, text, signed(read.name), signed(read.name_length))
    store8(out, at, 0)
    for number in range(edits.operations):
        store32(out, at + 1 + 4 * number, edits.cigar[number])
    at = put_sequence(out, at + 1 + 4 * edits.operations, edits.codes, length)
    return put_oriented(out, at, text, signed(read.qualities), length, reverse, signed(-PHRED_OFFSET))


@inlined
def put_alignment_tags(out: np.ndarray, at: int, own: Any, mate: Any, edits: Any) -> int:
    # `signed` keeps Numba from compiling the writer anew for each constant.
    at = put_integer_tag(out, at, signed(AS), signed(own.score))
    if (own.second_score != NO_SCORE) & ((own.kind == UU) | (own.kind == CP)):
        at = put_integer_tag(out, at, signed(XS), signed(own.second_score))
    at = put_integer_tag(out, at, signed(XN), edits.ambiguous_bases)
    at = put_integer_tag(out, at, signed(XM), edits.mismatch_count)
    at = put_integer_tag(out, at, signed(XO), signed(own.gap_count))
    at = put_integer_tag(out, at, signed(XG), edits.gap_bases)
    at = put_integer_tag(out, at, signed(NM), edits.mismatch_count + edits.gap_bases)
    store32(out, at, MD)
    at = put_bytes(out, at + 3, edits.md, 0, edits.md_length)
    store8(out, at, 0)
    at += 1
    if scored_as_pair(own):
        at = put_integer_tag(out, at, signed(YS), signed(mate.score))
    return at


@inlined
def put_mate_tags(out: np.ndarray, at: int, mate: Any, mate_edits: Any) -> int:
    store32(out, at, MC)
    at = put_cigar_text(out, at + 3, mate_edits.cigar, 0, 4 * mate_edits.operations)
    store8(out, at, 0)
    return put_integer_tag(out, at + 1, signed(MQ), signed(mate.mapq))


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
    paired: bool,
    group_tag: np.ndarray,
    style: Style,
    edits: np.ndarray,
    tally: np.ndarray,
) -> tuple[int, int]:
    """Writes records from the `number`-th on, a read or a pair at a time, until one ends at or past `limit`.

    Returns where they end and the number of the next. `group_tag` is the RG tag, if any, and LANES spare
    bytes. `edits` is room for two EDITS, and `tally` is one TALLY.
    """
    out, read_text, gaps, text = borrowed(out), borrowed(read_text), borrowed(gaps), borrowed(text)
    starts, group_tag = borrowed(starts), borrowed(group_tag)
    mates, group_size, counts = 1 + paired, len(group_tag) - LANES, tally[0]
    while number < len(alignments) and at < limit:
        if number % PREFETCH_GROUP == 0:
            for soon in range(number, min(number + PREFETCH_GROUP, len(alignments))):
                coming = alignments[soon]
                if not 0 <= coming.read < len(reads):
                    raise ValueError("an alignment is of no read in the batch")
                if (coming.sequence >= 0) & (coming.exact == 0):
                    position = signed(starts[coming.sequence]) + coming.position
                    prefetch_reference(text, position, reads[coming.read].length)

        for side in range(mates):
            own = alignments[number + side]
            find_edits(edits[side], read_text, reads[own.read], own, gaps[number + side], starts, text)
            if style.xeq:
                split_matches(edits[side])

        # A mapped mate 2 goes before an unmapped mate 1. An unpaired read stands in for its own mate.
        swap = (alignments[number].sequence < 0) & (alignments[number + paired].sequence >= 0)
        for turn in range(mates):
            side = turn ^ swap
            own, mate = alignments[number + side], alignments[number + (side ^ paired)]
            read, mapped = reads[own.read], own.sequence >= 0
            if own.role == POINTED_TO or not (mapped | style.unaligned_records):
                continue
            record, own_edits, mate_edits = at, edits[side], edits[side ^ paired]
            which = paired * (FIRST << side)
            put_placement(out, record, own, own_edits.span, mate, mate_edits.span, which)
            length = signed(read.length) * (style.secondary_bases | (own.role != SECONDARY))
            at = put_read(out, record, read_text, read, own_edits, length, mapped & (own.reverse != 0))
            if mapped:
                at = put_alignment_tags(out, at, own, mate, own_edits)
                if own.role != SECONDARY:
                    tally_edits(counts, own_edits, side, length, own.reverse != 0)
            store64(out, at, KIND_TAGS[own.kind])
            at += WORD_TAG_SIZE
            if own.filter:
                store64(out, at, FILTER_TAGS[own.filter])
                at += WORD_TAG_SIZE
            if paired & (mate.sequence >= 0):
                at = put_mate_tags(out, at, mate, mate_edits)
            at = put_bytes(out, at, group_tag, 0, group_size)
            if read.tags_length:
                at = put_read_tags(
                    out, at, read_text, signed(read.tags), signed(read.tags_length), group_size > 0
                )
            store32(out, record + field.SIZE, at - record - field.SEQUENCE)
        number += mates
    return at, number
