"""Bytes as BGZF blocks, by whichever library is fastest for the size asked for."""

import struct
from collections.abc import Callable

import deflate
from isal import igzip_lib

from jaxalign import bgzf
from jaxalign.errors import UsageError

# The fastest whose files are within 15% of the size that samtools makes.
DEFAULT_COMPRESSION_LEVEL = 2
LARGEST_BLOCK = 2**16

# Gives a payload deflated, then its CRC-32 and size. It is one call, since each hands the GIL over.
Codec = Callable[[memoryview], bytes | memoryview]


def _isal(level: int) -> Codec:
    return lambda payload: igzip_lib.compress(payload, level, igzip_lib.COMP_GZIP_NO_HDR)


def _libdeflate(level: int) -> Codec:
    gzip_header_bytes = 10
    return lambda payload: memoryview(deflate.gzip_compress(payload, level))[gzip_header_bytes:]


STORE = _libdeflate(0)
CODECS = [STORE, _isal(0), _isal(1), *map(_libdeflate, (1, 4, 5, 7, 8, 10, 12))]
_size_field = struct.Struct("<H").pack


class Compressor:
    def __init__(self, level: int) -> None:
        if not 0 <= level < len(CODECS):
            raise UsageError(f"the compression level must be from 0 to {len(CODECS) - 1}, not {level}")
        self._codec = CODECS[level]

    def block_parts(self, data: memoryview) -> list[bytes | memoryview]:
        """Joined, the parts are whole blocks. None of them refers to `data`."""
        parts: list[bytes | memoryview] = []
        for start in range(0, len(data), bgzf.LARGEST_PAYLOAD):
            payload = data[start : start + bgzf.LARGEST_PAYLOAD]
            body = self._codec(payload)
            if bgzf.SIZED_HEADER_BYTES + len(body) > LARGEST_BLOCK:
                body = STORE(payload)
            parts += bgzf.HEADER, _size_field(bgzf.SIZED_HEADER_BYTES + len(body) - 1), body
        return parts
