"""Reads the header of a gzip member, and guesses where members and blocks start."""

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.codecs import GZIP_HEADER_BYTES, Functions, crc32
from jaxalign.native.instructions import bit_length, borrowed, load16, load32, load64, signed
from jaxalign.native.vectors import SPAN, between

TRAILER_BYTES = 8
INCOMPLETE, INVALID = -1, -2
BLOCK_HEADER_BYTES = 320  # more than a block's codes can take

_OPENING, _OPENING_MASK = 0x00088B1F, 0xE0FFFFFF  # the magic number, deflate, and no reserved flag
_HAS_CRC, _HAS_EXTRA, _HAS_NAME, _HAS_COMMENT = 2, 4, 8, 16
_END_OF_BLOCK = 256
_ALL_CODES = 1 << 15
_LENGTH_ORDER = np.array([16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15])
# For any four code lengths of 3 bits each, the share of all codes that they use up, in 128ths.
_SHARES = np.array([0, 64, 32, 16, 8, 4, 2, 1])[np.arange(4096)[:, None] >> np.arange(0, 12, 3) & 7].sum(1)


@native
def after_header(functions: Functions, data: np.ndarray, start: int) -> int:
    """Returns where the member's header at `start` ends, or INCOMPLETE, or INVALID."""
    at = start + GZIP_HEADER_BYTES
    if at > len(data):
        return INCOMPLETE
    if load32(data, start) & _OPENING_MASK != _OPENING:
        return INVALID
    flags = data[start + 3]
    if flags & _HAS_EXTRA:
        at += 2 + (load16(data, at) if at + 2 <= len(data) else 0)
    for has_text in _HAS_NAME, _HAS_COMMENT:
        if flags & has_text:
            while at < len(data) and data[at]:
                at += 1
            at += 1
    if flags & _HAS_CRC:
        if at + 2 <= len(data) and load16(data, at) != crc32(functions, 0, data[start:at]) & 0xFFFF:
            return INVALID
        at += 2
    return at if at <= len(data) else INCOMPLETE


@native
def last_member_start(data: np.ndarray, first: int) -> int:
    """Returns the last byte from `first` on at which a member seems to start, or -1."""
    data = borrowed(data)
    for at in range(len(data) - SPAN - GZIP_HEADER_BYTES, first - 1, -SPAN):
        found = between(data, at, 0x1F, 0x1F) & between(data, at + 1, 0x8B, 0x8B)
        while found:
            place = bit_length(found) - 1
            found ^= 1 << place
            level, system = data[at + place + 8], data[at + place + 9]
            usual = level <= 4 and (system <= 19 or system == 255)
            if usual and load32(data, at + place) & _OPENING_MASK == _OPENING:
                return at + place
    return -1


@native
def last_block_start(data: np.ndarray, first: int) -> int:
    """Returns the last bit from byte `first` on at which a block seems to start, or -1.

    Only a block with codes of its own can be told from chance (RFC 1951, 3.2.7). A member's last block is
    passed over.
    """
    data = borrowed(data)
    for at in range(len(data) - BLOCK_HEADER_BYTES - 16, first - 1, -6):
        # At 48 bits at once: the type is 0, 0, 1, and neither count of codes is 30 or 31.
        bits = signed(load64(data, at))
        four_ones = bits & bits >> 1 & bits >> 2 & bits >> 3
        found = ~(bits | bits >> 1 | four_ones >> 4 | four_ones >> 9) & bits >> 2 & (1 << 48) - 1
        while found:
            place = bit_length(found) - 1
            found ^= 1 << place
            block = 8 * at + place
            if _has_complete_length_code(data, block) and _has_complete_codes(data, block):
                return block
    return -1


@inlined
def _bits(data: np.ndarray, bit: int, count: int) -> int:
    """Reads a number of at most 57 bits."""
    return signed(load64(data, bit >> 3)) >> (bit & 7) & (1 << count) - 1


@inlined
def _has_complete_length_code(data: np.ndarray, block: int) -> bool:
    """Says whether the code for code lengths, with which a block would begin, uses up all codes."""
    lengths = _bits(data, block + 17, 3 * (4 + _bits(data, block + 13, 4)))
    used = 0
    for shift in range(0, 60, 12):
        used += _SHARES[lengths >> shift & 4095]
    return used == 128


@native
def _has_complete_codes(data: np.ndarray, block: int) -> bool:
    """Says the same of the codes for literals and for distances, and that the block could end."""
    literals, distances = 257 + _bits(data, block + 3, 5), 1 + _bits(data, block + 8, 5)
    at = block + 17
    widths = np.zeros(len(_LENGTH_ORDER), np.int64)
    for symbol in _LENGTH_ORDER[: 4 + _bits(data, block + 13, 4)]:
        widths[symbol] = _bits(data, at, 3)
        at += 3
    symbols = np.empty(1 << 8, np.uint8)  # by a one followed by the code; 255 where more bits must follow
    symbols[:] = 255
    code = 1
    for width in range(1, 8):
        code *= 2
        for symbol in range(len(widths)):
            if widths[symbol] == width:
                symbols[code] = symbol
                code += 1
    done = length = literals_used = distances_used = 0
    can_end = False
    while done < literals + distances:
        code = 1
        while symbols[code] == 255:
            code = 2 * code + _bits(data, at, 1)
            at += 1
        symbol = signed(symbols[code])
        extra_bits, times = (0, 1) if symbol < 16 else ((2, 3), (3, 3), (7, 11))[symbol - 16]
        length = symbol if symbol < 16 else length if symbol == 16 else 0
        times += _bits(data, at, extra_bits)
        at += extra_bits
        share = _ALL_CODES >> length if length else 0
        for coded in range(done, done + times):
            can_end |= coded == _END_OF_BLOCK and length > 0
            literals_used += share * (coded < literals)
            distances_used += share * (coded >= literals)
        done += times
    is_complete = literals_used == _ALL_CODES and distances_used in (0, _ALL_CODES // 2, _ALL_CODES)
    return is_complete and can_end and done == literals + distances
