"""Converts uncompressed BAM records into the bytes of a BAM or SAM file.

Records arrive in *slices*, and leave in *pieces* that are ready to be written.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from jaxalign.bam.compression import (
    FASTEST_LEVEL,
    SORTED_LEVEL,
    WITHIN_BLOCK_BITS,
    Compressor,
    block_sizes,
    room_for,
)
from jaxalign.bam.gpu_compression import BESIDE_THE_SEARCH, WHILE_SORTING, gpu_compressor
from jaxalign.bam.mate_cigars import put_with_plain_mate_cigars
from jaxalign.bam.sam import MOST_GROWTH, name_table, put_lines
from jaxalign.bam.size_budget import SizeBudget
from jaxalign.index.layout import Index
from jaxalign.io import bgzf
from jaxalign.native import native
from jaxalign.native.vectors import LANES
from jaxalign.output.encoder import SLICE
from jaxalign.output.header import as_bytes, bam_header
from jaxalign.output.records import LARGEST_RECORD
from jaxalign.support.buffers import shared_pool

PIECE = 2**22  # pieces are about this large


class Format(ABC):
    """A file is `opening`, then pieces, then `closing`. Any number of threads may make pieces at once."""

    opening: bytes
    closing: bytes
    unit: int  # slices are best cut at multiples of this
    slice_bytes = SLICE  # and are best about this large
    waiting_threads = 0  # so many may be waiting for a GPU, and using no core

    def __init__(self, overshoot: int) -> None:
        self._buffers = shared_pool(PIECE + overshoot)

    @abstractmethod
    def _put(self, out: np.ndarray, at: int, records: np.ndarray, done: int) -> tuple[int, int]:
        """Converts some of records[done:] to out[at:]. Returns how far it came in each."""

    def pieces(self, slices: Iterable[np.ndarray]) -> list[memoryview]:
        """Converts slices of records, each of which must be followed in memory by LANES spare bytes.

        The memory of a piece is used again once the caller drops it.
        """
        pieces = []
        out = None
        at = 0
        for records in slices:
            done = 0
            while done < len(records):
                if out is None:
                    out = self._buffers.take()
                    at = 0
                at, done = self._put(out, at, records, done)
                if at >= PIECE:
                    pieces.append(out.data[:at])
                    out = None
        return pieces if out is None else [*pieces, out.data[:at]]


class Blocks(Format):
    """Compresses records into BGZF blocks. Every block of a slice but its last holds `unit` bytes."""

    opening = b""
    closing = bgzf.END_BLOCK
    unit = bgzf.LARGEST_PAYLOAD

    def __init__(
        self, compression_level: int | None, threads: int, gpu: int | None = None, is_sorted: bool = False
    ) -> None:
        """At the default level and the fastest, the card whose number is `gpu` shares the work if it can."""
        default = SORTED_LEVEL if is_sorted else FASTEST_LEVEL
        self._compressor = Compressor(default if compression_level is None else compression_level)
        self._gpu = self._budget = None
        self._host_turn: AbstractContextManager = nullcontext()
        if gpu is not None and compression_level in (None, FASTEST_LEVEL):
            self._gpu = gpu_compressor(gpu, WHILE_SORTING if is_sorted else BESIDE_THE_SEARCH)
        if self._gpu:
            self._budget = SizeBudget() if is_sorted and compression_level is None else None
            self.slice_bytes = self._gpu.share.load
            self.waiting_threads = self._gpu.share.threads
            # There are then more threads than cores, and those that feed the card and the file must find one.
            self._host_turn = threading.Semaphore(threads - threads // 8)
        super().__init__(room_for(self.slice_bytes))

    def _put(self, out: np.ndarray, at: int, records: np.ndarray, done: int) -> tuple[int, int]:
        some = records[done : done + self.slice_bytes]
        thorough = self._budget is not None and not self._budget.allows_quick(len(some))
        end = self._gpu.put_blocks(out, at, some, thorough) if self._gpu else None
        if end is None:
            with self._host_turn:
                end = self._compressor.put_blocks(out, at, some.data)
        if self._budget:
            self._budget.count(some, end - at, was_quick=not thorough)
        return end, done + len(some)


def virtual_offsets(pieces: Iterable[memoryview], offsets: np.ndarray) -> np.ndarray:
    """Turns offsets in one slice into virtual offsets in the pieces that were made of it."""
    sizes = np.concatenate([[0], *(block_sizes(np.asarray(piece)) for piece in pieces)])
    return _virtual_offsets(sizes.cumsum(), np.ascontiguousarray(offsets))


@native
def _virtual_offsets(block_starts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    virtual = np.empty(len(offsets), np.int64)
    for number, offset in enumerate(offsets):
        block, within = divmod(offset, bgzf.LARGEST_PAYLOAD)
        virtual[number] = (block_starts[block] << WITHIN_BLOCK_BITS) | within
    return virtual


class BamFormat(Blocks):
    def __init__(
        self,
        index: Index,
        header_text: str,
        compression_level: int | None,
        threads: int,
        gpu: int | None = None,
        is_sorted: bool = False,
    ) -> None:
        super().__init__(compression_level, threads, gpu, is_sorted)
        self.opening = self._compressor.blocks(memoryview(bam_header(index, header_text)))


class BamForCram(BamFormat):
    """Makes the uncompressed BAM that samtools turns into CRAM."""

    unit = 1

    def __init__(self, index: Index, header_text: str) -> None:
        super().__init__(index, header_text, compression_level=0, threads=1)

    def pieces(self, slices: Iterable[np.ndarray]) -> list[memoryview]:
        return super().pieces(map(_with_plain_mate_cigars, slices))


def _with_plain_mate_cigars(records: np.ndarray) -> np.ndarray:
    out = np.empty(len(records) + LANES, np.uint8)
    return out[: put_with_plain_mate_cigars(out, _with_spare_bytes(records), len(records))]


def _with_spare_bytes(records: np.ndarray) -> np.ndarray:
    """Extends a slice over the LANES bytes that follow it in memory."""
    return np.lib.stride_tricks.as_strided(records, (len(records) + LANES,))


class SamFormat(Format):
    closing = b""
    unit = 1

    def __init__(self, index: Index, header_text: str) -> None:
        self.opening = as_bytes(header_text)
        self._names = name_table([as_bytes(name) for name in index.names])
        longest_name = np.diff(self._names[1]).max()
        super().__init__(MOST_GROWTH * LARGEST_RECORD + 2 * longest_name)

    def _put(self, out: np.ndarray, at: int, records: np.ndarray, done: int) -> tuple[int, int]:
        return put_lines(out, at, PIECE, _with_spare_bytes(records), done, len(records), *self._names)
