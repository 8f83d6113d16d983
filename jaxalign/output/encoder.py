"""Batches and their alignments as the bytes of a BAM or SAM file."""

import threading
from collections.abc import Iterator

import numpy as np

from jaxalign import bgzf
from jaxalign.buffers import BufferPool
from jaxalign.index.layout import Index
from jaxalign.native.vectors import LANES
from jaxalign.output.compression import Compressor, room_for
from jaxalign.output.header import as_bytes, bam_header
from jaxalign.output.records import CODES_SIZE, LARGEST_RECORD, put_records
from jaxalign.output.sam import MOST_GROWTH, name_table, put_lines
from jaxalign.reads.batch import ReadBatch

# Records are encoded this many bytes at a time: few enough to stay in the processor's cache, and
# enough that the two hand-overs of the GIL for each slice are rare.
SLICE = 24 * bgzf.LARGEST_PAYLOAD
PIECE = 2**22  # pieces are about this large

Piece = bytes | memoryview


class Encoder:
    """A file is `opening()`, the pieces of each batch in turn, and `closing()`.

    Any number of threads may call `encode` at once.
    """

    def __init__(
        self, index: Index, header_text: str, read_group_id: str | None, bam: bool, compression_level: int
    ) -> None:
        self._index, self._header_text, self._bam = index, header_text, bam
        self._compressor = Compressor(compression_level)
        self._starts, self._text = _read_only(index.tables.starts), _read_only(index.tables.text)
        last_tags = b"" if read_group_id is None else b"RGZ" + as_bytes(read_group_id) + b"\0"
        self._last_tags = np.frombuffer(last_tags + bytes(LANES), np.uint8)
        self._largest_record = LARGEST_RECORD + len(self._last_tags)
        self._scratch = _Scratch(self._largest_record)
        if bam:
            overshoot = room_for(len(self._scratch.records))
        else:
            self._names, self._name_starts = name_table([as_bytes(name) for name in index.names])
            overshoot = MOST_GROWTH * self._largest_record + 2 * np.diff(self._name_starts).max()
        self._pieces = BufferPool(PIECE + overshoot)

    def opening(self) -> bytes:
        if not self._bam:
            return as_bytes(self._header_text)
        return self._compressor.blocks(memoryview(bam_header(self._index, self._header_text)))

    def encode(self, batch: ReadBatch, alignments: np.ndarray, gaps: np.ndarray) -> list[Piece]:
        """The batch's records, as finished BGZF blocks or as lines. A dropped piece's memory is reused."""
        if not len(batch.reads) == len(alignments) == len(gaps) or (batch.paired and len(gaps) % 2):
            raise ValueError("each read needs one alignment and one row of gaps, and each mate its other")
        if self._bam:
            return list(self._blocks(self._slices(batch, alignments, gaps, bgzf.LARGEST_PAYLOAD)))
        return list(self._lines(self._slices(batch, alignments, gaps, 1)))

    def closing(self) -> bytes:
        return bgzf.END_BLOCK if self._bam else b""

    def _slices(
        self, batch: ReadBatch, alignments: np.ndarray, gaps: np.ndarray, unit: int
    ) -> Iterator[np.ndarray]:
        """The BAM records in this thread's buffer, each slice replacing the last.

        All but the last slice are a multiple of `unit` bytes; with a unit of 1 they are whole records.
        """
        out, codes, md = self._scratch.records, self._scratch.codes, self._scratch.md
        inputs = (
            *(_read_only(batch.text), _read_only(batch.reads), bool(batch.paired)),
            *(_read_only(alignments), _read_only(gaps), self._starts, self._text, self._last_tags),
        )
        done = kept = 0
        while done < len(batch.reads):
            end, done = put_records(out, kept, SLICE, done, *inputs, codes, md)
            kept = end % unit if done < len(batch.reads) else 0
            yield out[: end - kept]
            out.data[:kept] = out.data[end - kept : end]

    def _blocks(self, slices: Iterator[np.ndarray]) -> Iterator[Piece]:
        out, at = None, 0
        for records in slices:
            if out is None:
                out, at = self._pieces.take(), 0
            at = self._compressor.put_blocks(out, at, records.data)
            if at >= PIECE:
                yield out.data[:at]
                out = None
        if out is not None:
            yield out.data[:at]

    def _lines(self, slices: Iterator[np.ndarray]) -> Iterator[Piece]:
        out, at = None, 0
        for records in slices:
            done = 0
            while done < len(records):
                if out is None:
                    out, at = self._pieces.take(), 0
                at, done = put_lines(
                    out, at, PIECE, self._scratch.records, done, len(records), self._names, self._name_starts
                )
                if at >= PIECE:
                    yield out.data[:at]
                    out = None
        if out is not None:
            yield out.data[:at]


class _Scratch(threading.local):
    """Buffers that each thread gets on first use, and keeps."""

    def __init__(self, largest_record: int) -> None:
        self.records = np.zeros(SLICE + largest_record, np.uint8)
        self.codes = np.zeros(CODES_SIZE, np.uint8)
        self.md = np.zeros(LARGEST_RECORD, np.uint8)


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles a loop anew for each mix of writable, read-only and strided arrays."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
