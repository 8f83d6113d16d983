"""Looks for a few bases, a *probe*, at many places of a read at once.

Bits 1 and 2 of their ASCII codes tell A, C, G and T apart in either case. A *plane* is one of those bits, for
each of a row of letters. Any other letter passes for a base, so a hit must still be scored.

A probe is one number: PROBE bits of each plane, and PROBE more that say which of its places count.
"""

from typing import Any

from llvmlite import ir
from numba import types

from jaxalign.native import inlined
from jaxalign.native.instructions import BYTE, LONG, WORD, Code, instruction
from jaxalign.native.vectors import LANES, SPAN, lanes_with, reverse_lanes

PROBE = 16
PLACES = SPAN - PROBE  # that `near_matches` tries
PLANE_BITS = 2, 4  # the second differs between a base and its complement
WHOLE = (1 << PROBE) - 1


@inlined
def probe_of(letters: Any, length: int) -> int:
    """Makes a probe of a vector's first letters, PROBE at most."""
    first, second = lanes_with(letters, PLANE_BITS[0]), lanes_with(letters, PLANE_BITS[1])
    return (first & WHOLE) | ((second & WHOLE) << PROBE) | (((1 << length) - 1) << (2 * PROBE))


@inlined
def turned_probe_of(letters: Any) -> int:
    """Makes a probe of the reverse complement of a vector's first PROBE letters."""
    turned = reverse_lanes(letters)
    first = lanes_with(turned, PLANE_BITS[0]) >> (LANES - PROBE)
    second = (lanes_with(turned, PLANE_BITS[1]) >> (LANES - PROBE)) ^ WHOLE
    return first | (second << PROBE) | (WHOLE << (2 * PROBE))


@instruction(types.int64)
def near_matches(code: Code, text: ir.Value, at: ir.Value, probe: ir.Value, most: ir.Value) -> ir.Value:
    """Bit i of the result says that the text from at + i on differs from the probe in at `most` letters.

    Each plane of SPAN letters is shifted by 0 to 7 bits, into eight words. Byte k of word s then holds the
    eight letters from place 8 k + s on, and is compared with each half of the probe:

        mismatches[8 k + s] = ones(words[s][k] ^ first half) + ones(words[s][k + 1] ^ second half)
    """
    builder = code.builder
    bytes_, words = ir.VectorType(BYTE, SPAN), ir.VectorType(LONG, 8)
    count_ones = builder.module.declare_intrinsic(
        f"llvm.ctpop.v{SPAN}i8", (), ir.FunctionType(bytes_, [bytes_])
    )

    def shuffled(vector: ir.Value, order: list[int]) -> ir.Value:
        return builder.shuffle_vector(vector, vector, ir.VectorType(WORD, len(order))(order))

    def repeated(value: ir.Value, kind: ir.VectorType) -> ir.Value:
        return shuffled(builder.insert_element(kind(None), value, WORD(0)), [0] * kind.count)

    def probe_byte(part: int, half: int) -> ir.Value:
        return repeated(builder.trunc(builder.lshr(probe, LONG(PROBE * part + 8 * half)), BYTE), bytes_)

    def shifted_plane(bit: int) -> ir.Value:
        plane = builder.bitcast(builder.icmp_unsigned("!=", builder.and_(span, bytes_(bit)), bytes_(0)), LONG)
        return builder.bitcast(builder.lshr(repeated(plane, words), words(list(range(8)))), bytes_)

    def mismatches_with(half: int) -> ir.Value:
        first, second = (builder.xor(plane, probe_byte(part, half)) for part, plane in enumerate(planes))
        return builder.call(count_ones, [builder.and_(builder.or_(first, second), probe_byte(2, half))])

    span = code.load(text, at, bytes_, SPAN)
    planes = list(map(shifted_plane, PLANE_BITS))
    a_byte_later = builder.bitcast(builder.lshr(builder.bitcast(mismatches_with(1), words), words(8)), bytes_)
    mismatches = builder.add(mismatches_with(0), a_byte_later)
    by_place = shuffled(mismatches, [8 * (place % 8) + place // 8 for place in range(SPAN)])
    hits = builder.icmp_unsigned("<=", by_place, repeated(builder.trunc(most, BYTE), bytes_))
    return builder.and_(builder.bitcast(hits, LONG), LONG((1 << PLACES) - 1))
