"""BGZF, the gzip of samtools: a series of small gzip members that each state their own size."""

from typing import Any

# A block is this header, its whole size less one as two bytes, deflated data, CRC-32 and payload size.
HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
END_BLOCK = HEADER + bytes.fromhex("1b0003000000000000000000")
LARGEST_PAYLOAD = 0xFF00  # leaves room for data that deflate cannot shrink
LARGEST_BLOCK = 2**16
SIZED_HEADER_BYTES = len(HEADER) + 2
# Bytes 4 to 9 hold a time, a level and a system, which writers are free to choose.
_FIXED_BYTES = tuple((place, byte) for place, byte in enumerate(HEADER) if not 4 <= place <= 9)


def block_size(data: Any, start: int = 0) -> int:
    """Returns the size of the block whose header is at `start`, or 0 if that is no BGZF header.

    `data` is bytes or a memoryview; Numba compiles this too, for an array.
    """
    end = start + SIZED_HEADER_BYTES
    if end > len(data):
        return 0
    for place, byte in _FIXED_BYTES:
        if data[start + place] != byte:
            return 0
    return data[end - 2] + 256 * data[end - 1] + 1
