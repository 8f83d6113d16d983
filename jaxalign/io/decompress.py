"""Undoes whatever compression a stream has. BGZF and gzip go to several threads."""

import io
import lzma
import os
import select
import zlib
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, BinaryIO, cast

import numpy as np
import xopen
from isal import igzip, isal_zlib

from jaxalign.io import bgzf
from jaxalign.support.ahead import Ahead
from jaxalign.support.buffers import shared_pool

CODEC_ERRORS: tuple[type[Exception], ...] = (
    EOFError,
    OSError,
    cast(type[Exception], isal_zlib.error),
    zlib.error,
    lzma.LZMAError,
    xopen.zstd.ZstdError,
)
# Each is large, because every call that lets go of the GIL may wait long to get it back.
RUN_BYTES = 1 << 21  # of BGZF blocks, for one thread to inflate at a time
RUN_CONTENT_BYTES = 1 << 24  # a run that holds more is divided
GZIP_PART_BYTES = 1 << 22
GZIP_PARTS_AHEAD = 3
# Divided by the threads. On a smaller file they gain too little to pay for loading or compiling their loops.
SMALL_GZIP_BYTES = 1 << 26
PIPE_PART_BYTES = 1 << 19  # a codec waits until it has this much, while the writer may wait on another pipe
GZIP_MAGIC = bgzf.HEADER[:2]


def decompressed(file: io.RawIOBase, threads: int) -> io.RawIOBase:
    """Returns a stream of the file's content, decompressed. Reading it may raise any of CODEC_ERRORS."""
    head = b""
    while len(head) < bgzf.SIZED_HEADER_BYTES and (more := file.read(bgzf.SIZED_HEADER_BYTES - len(head))):
        head += more
    # A pipe's text is handed on as it comes, since its writer may be waiting for the other mate to be read.
    joined = partial(_Gathered, threads=threads) if file.seekable() and threads > 2 else Concatenated
    if bgzf.block_size(head):
        return joined(_inflate_blocks(head, file, threads))
    if not head.startswith(GZIP_MAGIC):
        return _Decoded(_Rewound(head, file), None if file.seekable() else PIPE_PART_BYTES)
    if file.seekable() and os.fstat(file.fileno()).st_size < SMALL_GZIP_BYTES // threads:
        return Concatenated(_inflate_ahead(_Decoded(_Rewound(head, file), None)))
    from jaxalign.io.gunzip.schedule import inflate_gzip  # Numba is slow to import

    return joined(inflate_gzip(head, file, threads))


class _Rewound(io.RawIOBase):
    """Reads a file with its first bytes put back, as a pipe cannot seek. It has no name to mislead xopen."""

    def __init__(self, head: bytes, rest: io.RawIOBase) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest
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
    """Reads a file through the codec that xopen picks by its first bytes."""

    def __init__(self, file: _Rewound, largest_read: int | None) -> None:
        self._file = file
        self._largest_read = largest_read
        self._content: Any = xopen.xopen(cast(BinaryIO, file), "rb", threads=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._content.readinto(memoryview(buffer)[: self._largest_read])
        # The bzip2 and xz modules take a damaged member, unless it is the first, for the end of the data.
        if size == 0 and not self._file.exhausted:
            raise EOFError("what follows a complete member cannot be decoded")
        return size


class Concatenated(io.RawIOBase):
    """Reads the parts that a generator yields as one stream."""

    def __init__(self, parts: Generator[memoryview, None, None]) -> None:
        self._parts = parts
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = self._take(len(buffer))
        np.asarray(buffer)[: len(text)] = text  # NumPy lets go of the GIL to copy
        return len(text)

    def close(self) -> None:
        self._parts.close()
        super().close()

    def _take(self, most: int) -> memoryview:
        if not self._unread:
            self._unread = next(filter(None, self._parts), memoryview(b""))
        text, self._unread = self._unread[:most], self._unread[most:]
        return text


class _Gathered(Concatenated):
    """Fills a whole buffer, with a thread for each part, since one core copies only a few GB a second."""

    def __init__(self, parts: Generator[memoryview, None, None], threads: int) -> None:
        super().__init__(parts)
        self._pool = ThreadPoolExecutor(threads, "read")
        self._failure: Exception | None = None  # raised once the text before it has been read

    def readinto(self, buffer: Any) -> int:
        copies = []
        size = 0
        try:
            while size < len(buffer) and (text := self._take(len(buffer) - size)):
                copies.append(self._pool.submit(np.copyto, np.asarray(buffer)[size:][: len(text)], text))
                size += len(text)
        except CODEC_ERRORS as error:
            self._failure = error
        for copy in copies:
            copy.result()
        if self._failure and not size:
            raise self._failure
        return size

    def close(self) -> None:
        self._pool.shutdown()
        super().close()


def _inflate_ahead(content: io.RawIOBase) -> Generator[memoryview, None, None]:
    """Yields a small gzip file's content, which one thread inflates ahead of its use."""

    def parts() -> Generator[memoryview, None, None]:
        buffers = shared_pool(GZIP_PART_BYTES)
        while size := content.readinto(part := buffers.take().data):
            yield part[:size]

    ahead: Ahead[memoryview] = Ahead(GZIP_PARTS_AHEAD, "inflate")
    ahead.start(parts())
    try:
        yield from ahead
    finally:
        ahead.stop()
        ahead.join()


def _inflate_blocks(head: bytes, file: io.RawIOBase, threads: int) -> Generator[memoryview, None, None]:
    """Yields, in order, the content of a BGZF stream that begins with `head` and goes on in `file`."""
    from jaxalign.io.inflate import inflate_run, leading_run  # Numba is slow to import, and --help needs none

    runs = shared_pool(bgzf.LARGEST_BLOCK + RUN_BYTES)
    contents = shared_pool(RUN_CONTENT_BYTES)
    inflating: deque[Future[memoryview]] = deque()
    arrivals = select.poll()
    arrivals.register(file, select.POLLIN)
    may_idle = not file.seekable()
    ended = False  # whether the last block so far is the empty one that ends a file
    rest = memoryview(head)  # what has been read, but is not yet a whole block
    with ThreadPoolExecutor(threads, "inflate") as pool:
        while True:
            data = runs.take()
            data.data[: len(rest)] = rest
            more = file.readinto(data.data[len(rest) :][:RUN_BYTES]) or 0
            data = data[: len(rest) + more]
            while 0 < bgzf.block_size(data.data) <= len(data):
                last, end = leading_run(data, RUN_CONTENT_BYTES)
                if not end:
                    raise OSError("a BGZF block states an impossible size")
                ended = data.data[last + len(bgzf.HEADER) : end] == bgzf.END_BLOCK[len(bgzf.HEADER) :]
                inflating.append(pool.submit(inflate_run, contents.take(), data[:end]))
                data = data[end:]
                if len(inflating) > threads + 1:
                    yield inflating.popleft().result()
            rest = data.data
            # More input helps only a header or a block that is not yet whole.
            if not more or len(rest) >= max(bgzf.SIZED_HEADER_BYTES, bgzf.block_size(rest)):
                break
            # To wait on an idle pipe with content in hand could stall a writer that feeds both mates.
            while may_idle and inflating and not arrivals.poll(0):
                yield inflating.popleft().result()
        while inflating:
            yield inflating.popleft().result()
    if rest:  # a cut-off block, or ordinary gzip that was appended
        with igzip.open(_Rewound(bytes(rest), file)) as appended:
            while part := appended.read(bgzf.LARGEST_BLOCK):
                yield memoryview(part)
    elif not ended:
        raise EOFError("the block that ends a BGZF file is missing")
