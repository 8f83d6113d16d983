"""How a read differs from the reference: its CIGAR, its MD string and the counts behind the X tags.

`codes` is the read in reference orientation, a BAM code to a byte. `text` is the index's, and positions
count from its start.
"""

import numpy as np

from jaxalign.alignments import GAP_SHIFT
from jaxalign.native import inlined, native
from jaxalign.native.instructions import (
    count_ones,
    load8,
    load32,
    lowest_one,
    prefetch,
    signed,
    store8,
    store32,
)
from jaxalign.native.vectors import LANES, lanes_with, load_vector
from jaxalign.output.fields import CODE_A, CODE_C, CODE_G, CODE_LETTERS, CODE_N, CODE_T, put_decimal

MATCH, INSERTION, DELETION = 0, 1, 2
OPERATION_LETTERS = np.frombuffer(b"MIDNSHP=X", np.uint8)
CARET = ord("^")
# Byte offsets in a row of the text, and the row's size.
LOW_BITS, HIGH_BITS, AMBIGUITY, ROW = 0, 4, 8, 12


@inlined
def prefetch_reference(text: np.ndarray, position: int, length: int) -> None:
    prefetch(text, (position >> 5) * ROW)
    prefetch(text, (((position + length) >> 5) + 2) * ROW - 1)


@native
def reference_bits(text: np.ndarray, position: int) -> tuple[int, int, int]:
    """The low bits, high bits and ambiguity from `position` on. Only the first 32 of each mean anything."""
    row, shift = (position >> 5) * ROW, position & 31
    return (
        (load32(text, row + LOW_BITS) | load32(text, row + ROW + LOW_BITS) << 32) >> shift,
        (load32(text, row + HIGH_BITS) | load32(text, row + ROW + HIGH_BITS) << 32) >> shift,
        (load32(text, row + AMBIGUITY) | load32(text, row + ROW + AMBIGUITY) << 32) >> shift,
    )


@native
def reference_code(text: np.ndarray, position: int) -> int:
    low, high, ambiguous = reference_bits(text, position)
    return 1 << ((low & 1) + 2 * (high & 1)) | CODE_N * (ambiguous & 1)


@native
def reference_span(gaps: np.ndarray, read: int, gap_count: int, length: int) -> int:
    while gap_count:
        gap_count -= 1
        length += gaps[read, gap_count] >> GAP_SHIFT
    return length


@native
def put_gapped_cigar(
    out: np.ndarray,
    at: int,
    gaps: np.ndarray,
    codes: np.ndarray,
    length: int,
    text: np.ndarray,
    position: int,
) -> int:
    """Writes the operations, with each gap slid left over matching bases as far as it will go."""
    done = 0  # the read's bases that operations cover so far; `position` keeps step
    for number in range(len(gaps) - 1, -1, -1):
        size = signed(gaps[number] >> GAP_SHIFT)
        run = (gaps[number] & ((1 << GAP_SHIFT) - 1)) - done
        while run > 1:
            before = load8(codes, done + run - 1)
            if size < 0:
                last = load8(codes, done + run - size - 1)
            else:
                last = reference_code(text, position + run + size - 1)
            if before == CODE_N or before != last or before != reference_code(text, position + run - 1):
                break
            run -= 1
        if run:
            store32(out, at, run << 4 | MATCH)
            at += 4
        store32(out, at, abs(size) << 4 | (INSERTION if size < 0 else DELETION))
        at += 4
        done += run + max(-size, 0)
        position += run + max(size, 0)
    if done < length:
        store32(out, at, (length - done) << 4 | MATCH)
        at += 4
    return at


@native
def compare(
    md: np.ndarray,
    record: np.ndarray,
    cigar: int,
    cigar_end: int,
    codes: np.ndarray,
    text: np.ndarray,
    position: int,
) -> tuple[int, int, int, int]:
    """Follows the CIGAR in `record` and writes MD. Returns its length, XN, XM and XG."""
    at = offset = ambiguous_bases = mismatches = gap_bases = signed(0)
    run_start = position
    while cigar < cigar_end:
        operation, size = load32(record, cigar) & 15, load32(record, cigar) >> 4
        cigar += 4
        if operation == MATCH:
            for done in range(0, size, LANES):
                inside = (1 << min(size - done, LANES)) - 1
                low, high, ambiguous = reference_bits(text, position + done)
                read = load_vector(codes, offset + done)
                read_low, read_high = lanes_with(read, CODE_C | CODE_T), lanes_with(read, CODE_G | CODE_T)
                read_n = lanes_with(read, CODE_A) & read_low
                different = ((low ^ read_low) | (high ^ read_high) | ambiguous | read_n) & inside
                ambiguous_bases += count_ones(ambiguous & inside)
                while different:
                    place = position + done + lowest_one(different)
                    different &= different - 1
                    at = put_decimal(md, at, place - run_start)
                    store8(md, at, CODE_LETTERS[reference_code(text, place)])
                    at, run_start, mismatches = at + 1, place + 1, mismatches + 1
            offset, position = offset + size, position + size
        elif operation == INSERTION:
            offset, gap_bases = offset + size, gap_bases + size
        else:
            at = put_decimal(md, at, position - run_start)
            store8(md, at, CARET)
            for done in range(size):
                code = reference_code(text, position + done)
                store8(md, at + 1 + done, CODE_LETTERS[code])
                ambiguous_bases += code == CODE_N
            at, position, gap_bases = at + 1 + size, position + size, gap_bases + size
            run_start = position
    return put_decimal(md, at, position - run_start), ambiguous_bases, mismatches, gap_bases
