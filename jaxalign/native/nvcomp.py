"""Deflates on a GPU with NVIDIA's nvCOMP, which comes with the extras `cuda12` and `cuda13`."""

import ctypes
from ctypes import byref, c_size_t

import numpy as np

from jaxalign.support.cuda import Card, CudaError, Stream, call

ALIGNMENT = 256
# Of nvCOMP's algorithms: the fastest that does as well as ISA-L, and one that does about as well as zlib.
QUICK, THOROUGH = 2, 4


class _Options(ctypes.Structure):
    _fields_ = [("algorithm", ctypes.c_int), ("reserved", ctypes.c_char * 60)]


def installed_library() -> ctypes.CDLL | None:
    try:
        from nvidia.libnvcomp import load_library
    except ImportError:
        return None
    return load_library()


def _aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class Layout:
    """The memory that the current card needs to deflate `chunks` chunks of `chunk_bytes` at a time."""

    def __init__(self, library: ctypes.CDLL, chunks: int, chunk_bytes: int) -> None:
        self.library = library
        self.chunks = chunks
        self.chunk_bytes = chunk_bytes
        self.input_bytes = _aligned(chunks * chunk_bytes)
        self.member_bytes = self.scratch_bytes = 0
        size = c_size_t()
        for options in _Options(QUICK), _Options(THOROUGH):
            call(library, "nvcompBatchedGzipCompressGetMaxOutputChunkSize", chunk_bytes, options, byref(size))
            self.member_bytes = max(self.member_bytes, _aligned(size.value))
            arguments = chunks, chunk_bytes, options, byref(size), chunks * chunk_bytes, None
            call(library, "nvcompBatchedGzipCompressGetTempSize", *arguments)
            self.scratch_bytes = max(self.scratch_bytes, size.value)
        self.card_bytes = self.input_bytes + chunks * self.member_bytes + self.scratch_bytes


class GpuDeflater:
    """Has a stream and memory of its own. One thread may use it at a time, with its card current."""

    def __init__(self, card: Card, layout: Layout) -> None:
        self._layout = layout
        self._stream = Stream()
        self._input = card.allocate(layout.card_bytes)
        self._members = self._input + layout.input_bytes
        self._scratch = self._members + layout.chunks * layout.member_bytes
        self._staging = np.ctypeslib.as_array(card.pinned(layout.chunks * layout.chunk_bytes))
        # The card reads and writes these short tables where they are.
        self._tables = np.ctypeslib.as_array(card.pinned(5 * 8 * layout.chunks)).view(np.int64).reshape(5, -1)
        chunks, _, members, _, _ = self._tables
        chunks[:] = self._input + layout.chunk_bytes * np.arange(layout.chunks)
        members[:] = self._members + layout.member_bytes * np.arange(layout.chunks)

    def members(self, data: np.ndarray, thorough: bool) -> tuple[np.ndarray, np.ndarray] | None:
        """Makes a gzip member of each chunk of `data`. Returns a row for each, and their sizes.

        Both last until the next call. If any member is larger than a whole chunk, it returns None.
        """
        layout = self._layout
        count = -(-len(data) // layout.chunk_bytes)
        _, chunk_sizes, _, member_sizes, statuses = self._tables[:, :count]
        chunk_sizes[:] = layout.chunk_bytes
        chunk_sizes[-1] -= count * layout.chunk_bytes - len(data)
        self._staging[: len(data)] = data
        self._stream.send(self._input, self._staging[: len(data)])
        addresses = [table.ctypes.data for table in self._tables]
        call(
            layout.library, "nvcompBatchedGzipCompressAsync",
            *addresses[:2], layout.chunk_bytes, count, self._scratch, layout.scratch_bytes,
            *addresses[2:4], _Options(THOROUGH if thorough else QUICK), addresses[4], self._stream.handle,
        )  # fmt: skip
        self._stream.wait()
        if status := statuses.view(np.int32)[:count].max():
            raise CudaError(f"nvCOMP failed on a chunk with error {status}")
        widest = int(member_sizes.max())
        if widest > layout.chunk_bytes:
            return None
        rows = self._staging.reshape(layout.chunks, -1)[:count]
        self._stream.fetch_rows(rows[:, :widest], self._members, layout.member_bytes)
        self._stream.wait()
        return rows, member_sizes
