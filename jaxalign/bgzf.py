"""BGZF, the gzip of samtools: a series of small gzip members that each state their own size."""

# A block is this header, its whole size less one as two bytes, deflated data, CRC-32 and payload size.
HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
END_BLOCK = HEADER + bytes.fromhex("1b0003000000000000000000")
LARGEST_PAYLOAD = 0xFF00  # leaves room for data that deflate cannot shrink
SIZED_HEADER_BYTES = len(HEADER) + 2


def block_size(data: bytes, start: int = 0) -> int:
    """The size of the block whose header is at `start`, or 0 if that is no BGZF header."""
    header = data[start : start + SIZED_HEADER_BYTES]
    # The six bytes between hold a time, a level and a system, which writers are free to choose.
    if header[:4] != HEADER[:4] or header[10:16] != HEADER[10:]:
        return 0
    return int.from_bytes(header[16:], "little") + 1
