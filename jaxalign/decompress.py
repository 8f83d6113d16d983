"""Undoes whatever compression a stream has. BGZF, whose blocks are independent, goes to several threads."""

import io
import lzma
import select
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO, cast

import deflate
import numpy as np
import xopen
from isal import igzip, isal_zlib

from jaxalign import bgzf

CODEC_ERRORS: tuple[type[Exception], ...] = (
    EOFError,
    OSError,
    deflate.DeflateError,
    cast(type[Exception], isal_zlib.error),
    lzma.LZMAError,
    xopen.zstd.ZstdError,
)
RUN_BYTES = 1 << 19  # of BGZF blocks, for one thread to inflate at a time


def decompressed(file: io.RawIOBase, threads: int) -> io.RawIOBase:
    """The content of `file`. Reading it may raise any of CODEC_ERRORS."""
    head = b""
    while len(head) < bgzf.SIZED_HEADER_BYTES and (more := file.read(bgzf.SIZED_HEADER_BYTES - len(head))):
        head += more
    if bgzf.block_size(head):
        return _Concatenated(_inflate_blocks(head, file, threads))
    return _Decoded(_Rewound(head, file))


class _Rewound(io.RawIOBase):
    """A file with its first bytes put back, as a pipe cannot seek. It has no name to mislead xopen."""

    def __init__(self, head: bytes, rest: io.RawIOBase) -> None:
        self._head, self._rest = io.BytesIO(head), rest
        self.exhausted = False

    def readable(self) -> bool:
        return True

    def peek(self, size: int = 0) -> bytes:
        return self._head.getvalue()[self._head.tell() :]

    def readinto(self, buffer: Any) -> int | None:
        size = self._head.readinto(buffer) or self._rest.readinto(buffer)
        self.exhausted = size == 0
        return size


class _Decoded(io.RawIOBase):
    def __init__(self, file: _Rewound) -> None:
        self._file = file
        self._content: Any = xopen.xopen(cast(BinaryIO, file), "rb", threads=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._content.readinto(buffer)
        # The bzip2 and xz modules take a damaged member, unless it is the first, for the end of the data.
        if size == 0 and not self._file.exhausted:
            raise EOFError("what follows a complete member cannot be decoded")
        return size


class _Concatenated(io.RawIOBase):
    def __init__(self, parts: Generator[bytes, None, None]) -> None:
        self._parts, self._unread = parts, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(next(filter(None, self._parts), b""))
        size = min(len(buffer), len(self._unread))
        np.asarray(buffer)[:size] = self._unread[:size]  # NumPy lets go of the GIL to copy
        self._unread = self._unread[size:]
        return size

    def close(self) -> None:
        self._parts.close()
        super().close()


def _inflate_blocks(data: bytes, file: io.RawIOBase, threads: int) -> Generator[bytes, None, None]:
    """The content of a BGZF stream that begins with `data` and goes on in `file`."""
    inflating: deque[Future[bytes]] = deque()
    arrivals = select.poll()
    arrivals.register(file, select.POLLIN)
    ended = False
    with ThreadPoolExecutor(threads, "inflate") as pool:
        while True:
            more = file.read(RUN_BYTES) or b""
            blocks, data = _cut_blocks(data + more)
            if blocks:
                ended = blocks[-1][len(bgzf.HEADER) :] == bgzf.END_BLOCK[len(bgzf.HEADER) :]
                inflating.append(pool.submit(_inflate, blocks))
            if not more or (len(data) >= bgzf.SIZED_HEADER_BYTES and not bgzf.block_size(data)):
                break
            # To wait on an idle pipe with content in hand could stall a writer that feeds both mates.
            while inflating and (len(inflating) > 2 * threads or not arrivals.poll(0)):
                yield inflating.popleft().result()
        while inflating:
            yield inflating.popleft().result()
    if data:  # a cut-off block, or ordinary gzip that was appended
        with igzip.open(_Rewound(data, file)) as rest:
            yield from iter(lambda: rest.read(RUN_BYTES), b"")
    elif not ended:
        raise EOFError("the block that ends a BGZF file is missing")


def _cut_blocks(data: bytes) -> tuple[list[memoryview], bytes]:
    """The complete BGZF blocks that `data` begins with, and the rest."""
    blocks, start, view = [], 0, memoryview(data)
    while len(data) - start >= bgzf.SIZED_HEADER_BYTES:
        size = bgzf.block_size(data, start)
        if not 0 < size <= len(data) - start:
            break
        blocks.append(view[start : start + size])
        start += size
    return blocks, data[start:]


def _inflate(blocks: list[memoryview]) -> bytes:
    return b"".join([deflate.gzip_decompress(block) for block in blocks])
