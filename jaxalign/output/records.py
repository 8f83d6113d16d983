"""Reads and their alignments as uncompressed BAM records: flags, mate fields, tags and record order."""

from typing import Any

import numpy as np

from jaxalign.alignments import NO_SCORE, Filter, Kind
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, signed, store8, store16, store32, store64
from jaxalign.native.vectors import LANES
from jaxalign.options import LONGEST_READ
from jaxalign.output.edits import MATCH, compare, prefetch_reference, put_gapped_cigar, reference_span
from jaxalign.output.fields import (
    PHRED_OFFSET,
    as_number,
    letters_to_codes,
    put_bytes,
    put_decimal,
    put_integer_tag,
    put_oriented,
    put_sequence,
)

# Byte offsets of a record's fixed fields.
SIZE, SEQUENCE, POSITION, NAME_LENGTH, MAPQ, BIN, OPERATIONS, FLAG = 0, 4, 8, 12, 13, 14, 16, 18
LENGTH, MATE_SEQUENCE, MATE_POSITION, TEMPLATE_LENGTH, NAME = 20, 24, 28, 32, 36

PAIRED, PROPER, UNMAPPED, MATE_UNMAPPED, REVERSE, MATE_REVERSE, FIRST, LAST = (1 << bit for bit in range(8))

AS, XS, XN, XM, XO, XG, NM, YS, MD = map(as_number, ["AS", "XS", "XN", "XM", "XO", "XG", "NM", "YS", "MDZ"])
UU, CP, DP = Kind.UU.value, Kind.CP.value, Kind.DP.value
KIND_TAGS = np.array([as_number(f"YTZ{kind.name}") for kind in Kind])
FILTER_TAGS = np.array([as_number(f"YFZ{reason.name}") for reason in Filter])
WORD_TAG_SIZE = 6

# A deleted base costs at least a point of a 16-bit score.
LONGEST_SPAN = LONGEST_READ + 2**15
# Ample for any record apart from its read group, and so for its MD string.
LARGEST_RECORD = 2**16
CODES_SIZE = LONGEST_READ + 2 * LANES
# The reference is asked for under this many reads at once, so that their cache and TLB misses overlap.
PREFETCH_GROUP = 128


@inlined
def index_bin(start: int, end: int) -> int:
    """The smallest bin of the BAI scheme that holds the half-open interval."""
    shift, first = 14, 4681
    while first and start >> shift != (end - 1) >> shift:
        shift, first = shift + 3, first >> 3
    return first + (start >> shift) if first else 0


@inlined
def scored_as_pair(alignment: Any) -> bool:
    return (alignment.kind == CP) | (alignment.kind == DP)


@inlined
def put_placement(
    out: np.ndarray, at: int, own: Any, span: int, mate: Any, mate_span: int, role: int
) -> None:
    """Fills in the fixed fields that say where a read and its mate lie. `role` is FIRST, LAST or 0."""
    mapped, mate_mapped = own.sequence >= 0, mate.sequence >= 0
    flag = REVERSE * (own.reverse != 0) if mapped else UNMAPPED
    sequence = position = mate_sequence = mate_position = -1
    template_length = 0
    if mapped:
        sequence, position = own.sequence, own.position
    if role:
        flag |= PAIRED | role | PROPER * (own.kind == CP)
        flag |= MATE_REVERSE * (mate.reverse != 0) if mate_mapped else MATE_UNMAPPED
        mate_sequence, mate_position = (mate.sequence, mate.position) if mate_mapped else (sequence, position)
        if not mapped:
            sequence, position = mate_sequence, mate_position
        if scored_as_pair(own) and sequence == mate_sequence:
            outer = max(position + span, mate_position + mate_span) - min(position, mate_position)
            # The leftmost mate is positive; of equals the forward one; of equals again mate 1.
            lead = 4 * (mate_position - position) + 2 * (signed(mate.reverse) - signed(own.reverse))
            template_length = outer if lead + (role == FIRST) > 0 else -outer
    store32(out, at + SEQUENCE, sequence)
    store32(out, at + POSITION, position)
    store8(out, at + MAPQ, own.mapq * mapped)
    store16(out, at + BIN, index_bin(position, position + max(span, 1)))
    store16(out, at + FLAG, flag)
    store32(out, at + MATE_SEQUENCE, mate_sequence)
    store32(out, at + MATE_POSITION, mate_position)
    store32(out, at + TEMPLATE_LENGTH, template_length)


@inlined
def put_alignment_tags(
    out: np.ndarray, at: int, own: Any, mate: Any, edits: tuple[int, int, int, int], md: np.ndarray
) -> int:
    md_length, ambiguous_bases, mismatches, gap_bases = edits
    # `signed` keeps Numba from compiling the writer anew for each constant.
    at = put_integer_tag(out, at, signed(AS), signed(own.score))
    if (own.second_score != NO_SCORE) & ((own.kind == UU) | (own.kind == CP)):
        at = put_integer_tag(out, at, signed(XS), signed(own.second_score))
    at = put_integer_tag(out, at, signed(XN), ambiguous_bases)
    at = put_integer_tag(out, at, signed(XM), mismatches)
    at = put_integer_tag(out, at, signed(XO), signed(own.gap_count))
    at = put_integer_tag(out, at, signed(XG), gap_bases)
    at = put_integer_tag(out, at, signed(NM), mismatches + gap_bases)
    store32(out, at, MD)
    at = put_bytes(out, at + 3, md, 0, md_length)
    store8(out, at, 0)
    at += 1
    if scored_as_pair(own):
        at = put_integer_tag(out, at, signed(YS), signed(mate.score))
    return at


@native
def put_records(
    out: np.ndarray,
    at: int,
    limit: int,
    number: int,
    read_text: np.ndarray,
    reads: np.ndarray,
    paired: bool,
    alignments: np.ndarray,
    gaps: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    last_tags: np.ndarray,
    codes: np.ndarray,
    md: np.ndarray,
) -> tuple[int, int]:
    """Writes the batch's records from the `number`-th on, until one ends at or past `limit`.

    Returns where they end and the number of the next. `last_tags` is what closes every record, and LANES
    spare bytes. `codes` and `md` are scratch space, of CODES_SIZE and LARGEST_RECORD bytes.
    """
    out, read_text, gaps, text = borrowed(out), borrowed(read_text), borrowed(gaps), borrowed(text)
    last_tags, codes, md = borrowed(last_tags), borrowed(codes), borrowed(md)
    while number < len(reads) and at < limit:
        if number % PREFETCH_GROUP == 0:
            for soon in range(number, min(number + PREFETCH_GROUP, len(reads))):
                coming = alignments[soon]
                if (coming.sequence >= 0) & (coming.exact == 0):
                    prefetch_reference(
                        text, signed(starts[coming.sequence]) + coming.position, reads[soon].length
                    )

        # A mapped mate 2 goes before an unmapped mate 1. An unpaired read stands in for its own mate.
        swap = paired and (alignments[number & ~1].sequence < 0) & (alignments[number | 1].sequence >= 0)
        own_number = number ^ swap
        mate_number = own_number ^ paired
        read, own, mate = reads[own_number], alignments[own_number], alignments[mate_number]
        length, name_length, mapped = signed(read.length), signed(read.name_length), own.sequence >= 0
        if length > LONGEST_READ:
            raise ValueError("a read is longer than the buffers allow")
        reverse = mapped & (own.reverse != 0)
        span = mate_span = position = 0
        if mapped:
            position = signed(starts[own.sequence]) + own.position
            span = reference_span(gaps, own_number, signed(own.gap_count), length)
            if own.position < 0 or span > min(LONGEST_SPAN, signed(starts[own.sequence + 1]) - position):
                raise ValueError("an alignment does not lie within its sequence")
        if scored_as_pair(own):
            mate_span = reference_span(
                gaps, mate_number, signed(mate.gap_count), signed(reads[mate_number].length)
            )

        put_oriented(codes, signed(0), read_text, signed(read.bases), length, reverse, signed(0))
        letters_to_codes(codes, length, reverse)
        put_placement(out, at, own, span, mate, mate_span, paired * (FIRST << (own_number & 1)))
        record = at
        at = put_bytes(out, record + NAME, read_text, signed(read.name), name_length)
        store8(out, at, 0)
        cigar = cigar_end = at + 1
        if mapped and own.gap_count:
            cigar_end = put_gapped_cigar(
                out, cigar, gaps[own_number, : own.gap_count], codes, length, text, position
            )
        elif mapped:
            store32(out, cigar, length << 4 | MATCH)
            cigar_end += 4
        at = put_sequence(out, cigar_end, codes, length)
        at = put_oriented(out, at, read_text, signed(read.qualities), length, reverse, signed(-PHRED_OFFSET))

        if mapped:
            if own.exact:
                edits = put_decimal(md, signed(0), length), 0, 0, 0
            else:
                edits = compare(md, out, cigar, cigar_end, codes, text, position)
            at = put_alignment_tags(out, at, own, mate, edits, md)
        store64(out, at, KIND_TAGS[own.kind])
        at += WORD_TAG_SIZE
        if own.filter:
            store64(out, at, FILTER_TAGS[own.filter])
            at += WORD_TAG_SIZE
        at = put_bytes(out, at, last_tags, 0, len(last_tags) - LANES)

        store32(out, record + SIZE, at - record - SEQUENCE)
        store8(out, record + NAME_LENGTH, name_length + 1)
        store16(out, record + OPERATIONS, (cigar_end - cigar) >> 2)
        store32(out, record + LENGTH, length)
        number += 1
    return at, number
