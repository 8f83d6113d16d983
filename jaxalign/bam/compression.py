"""Compresses bytes into BGZF blocks, with whichever library is fastest at the level asked for."""

import threading

import numpy as np

from jaxalign.errors import UsageError
from jaxalign.io import bgzf
from jaxalign.native import inlined, native
from jaxalign.native.codecs import (
    FUNCTIONS,
    GZIP_HEADER_BYTES,
    Deflater,
    Functions,
    fit_codes,
    isal_deflater,
    libdeflate_deflater,
    put_member,
)
from jaxalign.native.instructions import load16, store16

# The defaults keep a file within 15% of the size that samtools makes. Sorted records have more to gain from a
# careful search for repeats, as neighbours overlap.
FASTEST_LEVEL = 1
SORTED_LEVEL = 4
DEFLATERS_BY_LEVEL = [
    (libdeflate_deflater, 0),
    (isal_deflater, 0),
    (isal_deflater, 1),
    *((libdeflate_deflater, level) for level in (1, 4, 5, 7, 8, 10, 12)),
]
# Level 1 saves a pass over each block by sharing Huffman codes, fitted to the first, among this many bytes.
FITTED_BYTES = 24 * bgzf.LARGEST_PAYLOAD
# A *virtual offset* names a byte of a BGZF file. Its low bits, this many, are the byte's place in its
# inflated block. The bits above are the block's offset in the file.
WITHIN_BLOCK_BITS = 16
_HEADER = np.frombuffer(bgzf.HEADER, np.uint8)
# A gzip member is placed this far into its block, so that the longer header of BGZF ends where its own does.
_MEMBER_START = bgzf.SIZED_HEADER_BYTES - GZIP_HEADER_BYTES
GZIP_FLAGS = 3  # the byte that says which optional fields a member's header has


def room_for(size: int) -> int:
    """Returns the most bytes that `size` bytes can take once they are BGZF blocks."""
    return -(-size // bgzf.LARGEST_PAYLOAD) * bgzf.LARGEST_BLOCK


class Compressor(threading.local):
    """Makes BGZF blocks at one level. Each thread that uses it gets working memory of its own."""

    def __init__(self, level: int) -> None:
        if not 0 <= level < len(DEFLATERS_BY_LEVEL):
            raise UsageError(
                f"the compression level must be from 0 to {len(DEFLATERS_BY_LEVEL) - 1}, not {level}"
            )
        new_deflater, codec_level = DEFLATERS_BY_LEVEL[level]
        self._deflater = new_deflater(codec_level)

    def put_blocks(self, out: np.ndarray, at: int, data: memoryview) -> int:
        """Writes `data` as whole blocks from out[at] on, and returns where they end."""
        payloads = np.frombuffer(data.toreadonly(), np.uint8)  # so one compiled loop serves all callers
        return _put_blocks(FUNCTIONS, self._deflater, out, at, payloads)

    def blocks(self, data: memoryview) -> bytes:
        out = np.empty(room_for(len(data)), np.uint8)
        return out[: self.put_blocks(out, 0, data)].tobytes()


@native
def _put_blocks(functions: Functions, deflater: Deflater, out: np.ndarray, at: int, data: np.ndarray) -> int:
    for start in range(0, len(data), bgzf.LARGEST_PAYLOAD):
        payload = data[start : start + bgzf.LARGEST_PAYLOAD]
        if start % FITTED_BYTES == 0:
            fit_codes(functions, deflater, payload)
        size = put_member(functions, deflater, out[at + _MEMBER_START : at + bgzf.LARGEST_BLOCK], payload)
        if not size:  # both libraries store what will not shrink, so only a short `out` leads here
            raise ValueError("a compressed block does not fit")
        at = _make_block(out, at, size)
    return at


@native
def put_members(out: np.ndarray, at: int, rows: np.ndarray, sizes: np.ndarray) -> int:
    """Writes the gzip member at the start of each row as a block, from out[at] on. Returns where they end."""
    for number, size in enumerate(sizes):
        if rows[number, GZIP_FLAGS]:
            raise ValueError("a gzip member has a longer header than a block has room for")
        member = out[at + _MEMBER_START :]
        for place in range(size):
            member[place] = rows[number, place]
        at = _make_block(out, at, size)
    return at


@inlined
def _make_block(out: np.ndarray, at: int, member_size: int) -> int:
    """Writes BGZF's header at out[at], over that of the member which lies there. Returns the block's end."""
    for place in range(len(_HEADER)):
        out[at + place] = _HEADER[place]
    store16(out, at + len(_HEADER), _MEMBER_START + member_size - 1)
    return at + _MEMBER_START + member_size


@native
def block_sizes(blocks: np.ndarray) -> np.ndarray:
    """Returns the size of each of a run of BGZF blocks, which a Compressor must have written."""
    sizes = []
    at = 0
    while at < len(blocks):
        sizes.append(load16(blocks, at + len(_HEADER)) + 1)
        at += sizes[-1]
    return np.array(sizes)
