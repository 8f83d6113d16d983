"""Makes a whole deflate stream of the bits between two blocks' starts, since libdeflate takes nothing less.

Bits are counted from a byte's lowest, as in RFC 1951. The stream's own are never shifted, because stored
blocks depend on where bytes begin.
"""

import struct
import zlib

WINDOW = 1 << 15  # how far back a block may copy from
LONGEST_LEAD = WINDOW + 64

# Each is a list of (value, bits), and yields no text. The first takes 10 bits and the second 95.
_EMPTY_FIXED_BLOCK = [(0b010, 3), (0, 7)]
_EMPTY_DYNAMIC_BLOCK = [
    (0b100, 3),
    *[(0, 5), (1, 5), (15, 4)],  # 257 literal and length codes, 2 distance codes, 19 code-length codes
    *[(int(place in (2, 17)), 3) for place in range(19)],  # "length 1" is coded as 0, and "many zeros" as 1
    *[(0, 1), (1, 1), (138 - 11, 7), (1, 1), (117 - 11, 7), (0, 1)],  # only byte 0 and the block's end
    *[(0, 1), (0, 1)],  # both distances
    (1, 1),  # the block's end
]

# A last block with codes of its own, so that its text comes out only if it is read from its very first bit.
SEAL_TEXT = bytes(0xF0 + number * number % 251 % 7 for number in range(120))
_packer = zlib.compressobj(wbits=-15, strategy=zlib.Z_HUFFMAN_ONLY)
_SEAL = _packer.compress(SEAL_TEXT) + _packer.flush()
SEAL_BYTES = len(_SEAL) + 1


def _padding(bit: int) -> tuple[int, int]:
    """Returns empty blocks that end just before that bit of a byte, as a number and its count of bits."""
    fields = _EMPTY_DYNAMIC_BLOCK if bit % 2 else []
    while sum(bits for _, bits in fields) % 8 != bit:
        fields = fields + _EMPTY_FIXED_BLOCK
    number = length = 0
    for value, bits in fields:
        number |= value << length
        length += bits
    return number, length


_PADDINGS = [_padding(bit) for bit in range(8)]


def lead(window: bytes, first_byte: int, bit: int) -> bytes:
    """Returns what replaces the byte in which a block starts at `bit`, so that `window` comes out first."""
    number, length = _PADDINGS[bit]
    padded = (number | first_byte >> bit << length).to_bytes(length // 8 + 1, "little")
    return struct.pack("<BHH", 0, len(window), len(window) ^ 0xFFFF) + window + padded


def seal(last_byte: int, bit: int) -> bytes:
    """Returns what replaces the byte in which a block may start at `bit`.

    If one does, the stream then ends with SEAL_TEXT.
    """
    kept = last_byte & ((1 << bit) - 1)
    return (kept | int.from_bytes(_SEAL, "little") << bit).to_bytes(SEAL_BYTES, "little")
