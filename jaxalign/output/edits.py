"""How a read differs from the reference: its CIGAR, its mismatches, its MD string and the X tags' counts.

A `native` loop makes room once with `np.zeros(1, EDITS)` and then calls `find_edits` for each record.
`text` is the index's, and positions count from its start.
"""

from typing import Any

import numpy as np

from jaxalign.alignments import GAP_SHIFT, Alignments
from jaxalign.bam.fields import (
    CODE_A,
    CODE_C,
    CODE_G,
    CODE_LETTERS,
    CODE_N,
    CODE_T,
    letters_to_codes,
    put_bytes,
    put_decimal,
    put_oriented,
)
from jaxalign.bam.layout import (
    DELETION,
    DIFFERENT,
    EQUAL,
    HARD_CLIP,
    INSERTION,
    MATCH,
    SOFT_CLIP,
    operation_kind,
    operation_size,
    pack_operation,
)
from jaxalign.index.layout import Index
from jaxalign.native import inlined, native
from jaxalign.native.instructions import count_ones, load8, load32, lowest_one, prefetch, signed, store8
from jaxalign.native.vectors import LANES, lanes_with, load_vector
from jaxalign.options import LONGEST_READ
from jaxalign.reads.batch import ReadBatch, prefetch_following, whole_length

CARET = ord("^")
# A row of the text holds 32 bases, as three words with a bit for each. These are the words' byte offsets.
LOW_WORD = 0
HIGH_WORD = 4
AMBIGUITY_WORD = 8
TEXT_ROW_BYTES = 12
# A deleted base costs at least a point of a 16-bit score.
LONGEST_SPAN = LONGEST_READ + 2**15
MOST_OPERATIONS = 2 * LONGEST_READ + 4
LONGEST_CIGAR = 8 * MOST_OPERATIONS  # as text

# All is in the reference's orientation. Of an unaligned read only `codes` are set, and the counts are 0.
EDITS = np.dtype(
    [
        ("span", "<i8"),  # reference bases covered
        ("operations", "<i8"),  # in `cigar`
        ("md_length", "<i8"),
        ("mismatch_count", "<i8"),  # XM; with `gap_bases` it makes the edit distance
        ("gap_bases", "<i8"),  # XG
        ("ambiguous_bases", "<i8"),  # XN
        ("codes", "u1", LONGEST_READ + 2 * LANES),  # the read, a BAM code to a byte
        ("cigar", "<i4", MOST_OPERATIONS),  # as in BAM, with the gaps left-aligned
        ("mismatches", "<i4", LONGEST_READ),  # each one's offset in the read, counting clipped bases too
        ("md", "u1", LONGEST_SPAN + 8 * LONGEST_READ),
    ],
    align=True,
)


def read_only(array: np.ndarray) -> np.ndarray:
    """Returns a contiguous, read-only view, since Numba compiles a loop anew for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def edit_inputs(
    index: Index, batch: ReadBatch, alignments: Alignments
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns the arrays that a loop around `find_edits` needs, in the order that such loops take them."""
    arrays = (
        batch.text,
        batch.reads,
        alignments.records,
        alignments.gaps,
        index.tables.starts,
        index.tables.text,
    )
    read_text, reads, records, gaps, starts, text = map(read_only, arrays)
    return read_text, reads, records, gaps, starts, text


@inlined
def prefetch_reference(text: np.ndarray, position: int, length: int) -> None:
    """Asks the processor to start loading the reference under an alignment."""
    prefetch(text, (position >> 5) * TEXT_ROW_BYTES)
    prefetch(text, (((position + length) >> 5) + 2) * TEXT_ROW_BYTES - 1)


@native
def reference_bits(text: np.ndarray, position: int) -> tuple[int, int, int]:
    """Returns the low bits, the high bits and the ambiguity bits of the bases from `position` on.

    Only the lowest 32 bits of each mean anything.
    """
    row = (position >> 5) * TEXT_ROW_BYTES
    shift = position & 31
    return (
        (load32(text, row + LOW_WORD) | (load32(text, row + TEXT_ROW_BYTES + LOW_WORD) << 32)) >> shift,
        (load32(text, row + HIGH_WORD) | (load32(text, row + TEXT_ROW_BYTES + HIGH_WORD) << 32)) >> shift,
        (load32(text, row + AMBIGUITY_WORD) | (load32(text, row + TEXT_ROW_BYTES + AMBIGUITY_WORD) << 32))
        >> shift,
    )


@native
def reference_code(text: np.ndarray, position: int) -> int:
    """Returns BAM's code for one base of the reference."""
    low, high, ambiguous = reference_bits(text, position)
    base = (low & 1) + 2 * (high & 1)
    return CODE_N if ambiguous & 1 else 1 << base


@inlined
def _add_operation(edits: Any, size: int, operation: int) -> None:
    """Appends an operation to the CIGAR, unless its size is 0."""
    edits.cigar[edits.operations] = pack_operation(size, operation)
    edits.operations += size > 0


@native
def _add_gaps(edits: Any, gaps: np.ndarray, trimmed: int, done: int, text: np.ndarray, position: int) -> int:
    """Adds the operations up to the last gap, with each gap slid left over matching bases as far as it goes.

    `done` is how many of the read's bases the CIGAR covers so far, and `position` is where it has come to in
    the text. Returns the new `done`. A gap's size is negative for an insertion, and its offset leaves out
    the `trimmed` bases on the left.
    """
    for number in range(len(gaps) - 1, -1, -1):
        size = signed(gaps[number] >> GAP_SHIFT)
        run = trimmed + (gaps[number] & ((1 << GAP_SHIFT) - 1)) - done
        while run > 1:
            before = load8(edits.codes, done + run - 1)
            if size < 0:
                last = load8(edits.codes, done + run - size - 1)
            else:
                last = reference_code(text, position + run + size - 1)
            if before == CODE_N or before != last or before != reference_code(text, position + run - 1):
                break
            run -= 1
        _add_operation(edits, run, MATCH)
        _add_operation(edits, abs(size), INSERTION if size < 0 else DELETION)
        edits.gap_bases += abs(size)
        done += run + max(-size, 0)
        position += run + max(size, 0)
    return done


@native
def _compare(edits: Any, text: np.ndarray, position: int) -> None:
    """Follows the CIGAR, to find the mismatches and write MD."""
    at = offset = ambiguous_bases = mismatches = signed(0)
    md = edits.md
    run_start = position
    for number in range(edits.operations):
        operation = operation_kind(edits.cigar[number])
        size = operation_size(edits.cigar[number])
        if operation == MATCH:
            # LANES bases are compared at once, with a bit for each in these masks.
            for done in range(0, size, LANES):
                inside = (1 << min(size - done, LANES)) - 1
                low, high, ambiguous = reference_bits(text, position + done)
                read = load_vector(edits.codes, offset + done)
                read_low = lanes_with(read, CODE_C | CODE_T)
                read_high = lanes_with(read, CODE_G | CODE_T)
                read_n = lanes_with(read, CODE_A) & read_low
                different = ((low ^ read_low) | (high ^ read_high) | ambiguous | read_n) & inside
                ambiguous_bases += count_ones(ambiguous & inside)
                while different:
                    place = position + done + lowest_one(different)
                    different &= different - 1  # clears the lowest bit
                    edits.mismatches[mismatches] = offset + place - position
                    at = put_decimal(md, at, place - run_start)
                    store8(md, at, CODE_LETTERS[reference_code(text, place)])
                    at += 1
                    run_start = place + 1
                    mismatches += 1
            offset += size
            position += size
        elif operation == DELETION:
            at = put_decimal(md, at, position - run_start)
            store8(md, at, CARET)
            for done in range(size):
                code = reference_code(text, position + done)
                store8(md, at + 1 + done, CODE_LETTERS[code])
                ambiguous_bases += code == CODE_N
            at += 1 + size
            position += size
            run_start = position
        else:
            offset += size
    edits.md_length = put_decimal(md, at, position - run_start)
    edits.ambiguous_bases = ambiguous_bases
    edits.mismatch_count = mismatches


@native
def split_matches(edits: Any) -> None:
    """Turns each M of the CIGAR into runs of = and X."""
    plain = edits.cigar[: edits.operations].copy()
    edits.operations = offset = mismatch = 0
    for word in plain:
        operation = operation_kind(word)
        size = operation_size(word)
        end = offset if operation == DELETION else offset + size
        if operation == MATCH:
            while mismatch < edits.mismatch_count and edits.mismatches[mismatch] < end:
                first = stop = signed(edits.mismatches[mismatch])
                while mismatch < edits.mismatch_count and edits.mismatches[mismatch] == stop < end:
                    mismatch += 1
                    stop += 1
                _add_operation(edits, first - offset, EQUAL)
                _add_operation(edits, stop - first, DIFFERENT)
                offset = stop
            operation = EQUAL
            size = end - offset
        _add_operation(edits, size, operation)
        offset = end


@native
def harden_clips(edits: Any, length: int) -> int:
    """Turns the CIGAR's soft clips into hard ones, and drops their bases. Returns how many bases are left."""
    kept = length
    left_clip = operation_size(edits.cigar[0]) if operation_kind(edits.cigar[0]) == SOFT_CLIP else 0
    for number in 0, edits.operations - 1:
        if operation_kind(edits.cigar[number]) == SOFT_CLIP:
            kept -= operation_size(edits.cigar[number])
            edits.cigar[number] = pack_operation(operation_size(edits.cigar[number]), HARD_CLIP)
    put_bytes(edits.codes, 0, edits.codes, signed(left_clip), kept)
    store8(edits.codes, kept, 0)  # as `letters_to_codes` does
    return kept


@inlined
def orient_read(edits: Any, read_text: np.ndarray, read: Any, reverse: bool) -> None:
    """Fills `edits.codes` with the read, or with its reverse complement."""
    length = whole_length(read)
    prefetch_following(read_text, read)
    put_oriented(edits.codes, signed(0), read_text, signed(read.bases), length, reverse, signed(0))
    letters_to_codes(edits.codes, length, reverse)


@inlined
def find_edits(
    edits: Any,
    read_text: np.ndarray,
    read: Any,
    alignment: Any,
    gaps: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
) -> None:
    """Fills one EDITS record from one READ, its ALIGNMENT and that alignment's row of gaps.

    The alignment knows nothing of the bases that were trimmed. Here they join the clip at the 3' end.
    """
    length = whole_length(read)
    mapped = alignment.sequence >= 0
    if length > LONGEST_READ:
        raise ValueError("a read is longer than the buffers allow")
    orient_read(edits, read_text, read, mapped & (alignment.reverse != 0))
    edits.span = edits.operations = edits.md_length = 0
    edits.mismatch_count = edits.gap_bases = edits.ambiguous_bases = 0
    if mapped:
        trimmed_left = signed(read.trimmed) if alignment.reverse else 0
        done = trimmed_left + signed(alignment.left_clip)
        end = trimmed_left + signed(read.length) - signed(alignment.right_clip)
        position = signed(starts[alignment.sequence]) + alignment.position
        span = end - done
        for gap in range(alignment.gap_count):
            span += gaps[gap] >> GAP_SHIFT
        room = min(LONGEST_SPAN, signed(starts[alignment.sequence + 1]) - position)
        if alignment.position < 0 or not 0 <= span <= room:
            raise ValueError("an alignment does not lie within its sequence")
        edits.span = span
        _add_operation(edits, done, SOFT_CLIP)
        if alignment.gap_count:
            done = _add_gaps(edits, gaps[: alignment.gap_count], trimmed_left, done, text, position)
        _add_operation(edits, end - done, MATCH)
        _add_operation(edits, length - end, SOFT_CLIP)
        if alignment.exact:
            edits.md_length = put_decimal(edits.md, signed(0), span)
        else:
            _compare(edits, text, position)
