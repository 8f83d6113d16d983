"""Builds a BAI, TBI or CSI index, from notes taken on each stretch of records as it is compressed."""

import struct
from typing import NamedTuple

import numpy as np

from jaxalign.bam import layout
from jaxalign.bam.compression import FASTEST_LEVEL, WITHIN_BLOCK_BITS, Compressor
from jaxalign.bam.layout import (
    BAI_DEPTH,
    WINDOW_SHIFT,
    first_bin,
    has_flag,
    index_bin,
    load_signed,
    reference_span,
)
from jaxalign.errors import DataError
from jaxalign.index.layout import Index
from jaxalign.io import bgzf
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, store32, store64

CSI_DEPTH = 6  # reaches 2**32
# Where a record, or a line of a table, lies on the reference.
EXTENT = np.dtype([(name, "<i8") for name in ("sequence", "start", "end", "unmapped")])
# Records of one bin that lie close together, from one virtual offset to another.
CHUNK_NOTE = np.dtype([(name, "<i8") for name in ("sequence", "bin", "start", "end", "mapped", "unmapped")])
# The first record of a stretch that reaches into a window.
WINDOW_NOTE = np.dtype([(name, "<i8") for name in ("sequence", "window", "start")])
NO_OFFSET = 2**63 - 1


class Notes(NamedTuple):
    """What the index needs to know of one stretch of sorted records."""

    chunks: np.ndarray
    windows: np.ndarray
    unplaced: int


class RegionIndex:
    """Collects notes and makes the index: BAI, unless CSI is asked for or a sequence is too long for BAI.

    For a table of text, `columns` is what tabix's header says of it, and TBI takes the place of BAI.
    """

    def __init__(self, index: Index, kind: str | None, columns: bytes = b"") -> None:
        self._columns = columns
        self._sequences = len(index.names)
        self._lengths = np.diff(index.tables.starts).astype(np.int64)
        fits_bai = self._lengths.max(initial=0) <= (1 << (WINDOW_SHIFT + 3 * BAI_DEPTH))
        if kind == "bai" and not fits_bai:
            name = index.names[self._lengths.argmax()]
            raise DataError(f"sequence {name} has over 2^29 bases, too many for a .bai index; ask for csi")
        use_bai = fits_bai and kind != "csi"
        self.suffix = (".tbi" if columns else ".bai") if use_bai else ".csi"
        self._depth = BAI_DEPTH if use_bai else CSI_DEPTH
        self._chunks = [np.zeros(0, CHUNK_NOTE)]
        self._windows = [np.zeros(0, WINDOW_NOTE)]
        self._unplaced = 0

    def notes(self, extents: np.ndarray, virtual_offsets: np.ndarray) -> Notes:
        """Takes notes on one stretch. Any thread may call it.

        The offsets count from the stretch's start, and have one more item, for its end.
        """
        return Notes(*_take_notes(extents, virtual_offsets, self._depth))

    def add(self, notes: Notes, file_offset: int) -> None:
        """Takes the notes of the next stretch of the file, which starts at `file_offset`."""
        for offsets in notes.chunks["start"], notes.chunks["end"], notes.windows["start"]:
            offsets += file_offset << WITHIN_BLOCK_BITS
        self._chunks.append(notes.chunks)
        self._windows.append(notes.windows)
        self._unplaced += notes.unplaced

    def content(self) -> bytes:
        """Returns the bytes of the index file."""
        chunks, windows = (
            np.frombuffer(b"".join(part.data for part in rows), rows[0].dtype)
            for rows in (self._chunks, self._windows)
        )
        chunks = chunks[np.argsort((chunks["sequence"] << 32) | chunks["bin"], kind="stable")]
        body = _sequence_indexes(chunks, windows, self._lengths, self._depth).tobytes()
        body += struct.pack("<Q", self._unplaced)
        sequences = struct.pack("<I", self._sequences)
        if self.suffix == ".bai":
            return b"BAI\1" + sequences + body
        if self.suffix == ".tbi":
            whole = b"TBI\1" + sequences + self._columns + body
        else:
            sizes = struct.pack("<III", WINDOW_SHIFT, self._depth, len(self._columns))
            whole = b"CSI\1" + sizes + self._columns + sequences + body
        return Compressor(FASTEST_LEVEL).blocks(memoryview(whole)) + bgzf.END_BLOCK


@inlined
def _level(index_bin: int, depth: int) -> int:
    """Returns the level of the index that a bin is on."""
    while index_bin < first_bin(depth):
        depth -= 1
    return depth


@native
def record_extents(records: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Returns the EXTENT of each BAM record. `offsets` has one more item, for the end."""
    records = borrowed(records)
    extents = np.empty(len(offsets) - 1, EXTENT)
    for number in range(len(extents)):
        record, extent = offsets[number], extents[number]
        extent.sequence = load_signed(records, record + layout.SEQUENCE)
        extent.start = load_signed(records, record + layout.POSITION)
        extent.end = extent.start + max(reference_span(records, record), 1)
        extent.unmapped = has_flag(records, record, layout.UNMAPPED)
    return extents


@native
def _take_notes(extents: np.ndarray, virtual: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray, int]:
    count = len(extents)
    most_windows = 0
    for extent in extents:
        most_windows += 2 + ((extent.end - extent.start) >> WINDOW_SHIFT)
    chunks = np.empty(count, CHUNK_NOTE)
    windows = np.empty(most_windows, WINDOW_NOTE)
    latest = np.full(depth + 1, -1)  # the last chunk of each level
    chunk_count = window_count = unplaced = next_window = 0
    previous = -1
    for number in range(count):
        extent = extents[number]
        sequence, start, end = extent.sequence, extent.start, extent.end
        if sequence < 0:
            unplaced = count - number
            break
        if sequence != previous:
            previous = sequence
            next_window = 0
            latest[:] = -1
        for window in range(max(next_window, start >> WINDOW_SHIFT), ((end - 1) >> WINDOW_SHIFT) + 1):
            note = windows[window_count]
            note.sequence = sequence
            note.window = window
            note.start = virtual[number]
            window_count += 1
            next_window = window + 1

        own_bin = index_bin(start, end, depth)
        level = _level(own_bin, depth)
        chunk = chunks[max(latest[level], 0)]
        # A reader inflates whole blocks, so a gap within one is not worth a new chunk.
        in_same_block = (chunk.end >> WITHIN_BLOCK_BITS) == (virtual[number] >> WITHIN_BLOCK_BITS)
        if latest[level] < 0 or chunk.bin != own_bin or not in_same_block:
            chunk = chunks[chunk_count]
            latest[level] = chunk_count
            chunk_count += 1
            chunk.sequence = sequence
            chunk.bin = own_bin
            chunk.start = virtual[number]
            chunk.mapped = chunk.unmapped = 0
        chunk.end = virtual[number + 1]
        chunk.mapped += not extent.unmapped
        chunk.unmapped += extent.unmapped
    return chunks[:chunk_count].copy(), windows[:window_count].copy(), unplaced


@inlined
def _put_bin(out: np.ndarray, at: int, index_bin: int, first_offset: int, chunks: int, is_csi: bool) -> int:
    """Writes the head of a bin. Only CSI has the offset of the bin's first record there."""
    store32(out, at, index_bin)
    at += 4
    if is_csi:
        store64(out, at, first_offset)
        at += 8
    store32(out, at, chunks)
    return at + 4


@inlined
def _put_pair(out: np.ndarray, at: int, one: int, two: int) -> int:
    store64(out, at, one)
    store64(out, at + 8, two)
    return at + 16


@native
def _linear_index(windows: np.ndarray) -> np.ndarray:
    """Returns, for each window of a sequence, where the first record lies that reaches it or a later one."""
    linear = np.full(windows["window"].max() + 1 if len(windows) else 0, NO_OFFSET)
    for note in windows:
        linear[note.window] = min(linear[note.window], note.start)
    for window in range(len(linear) - 2, -1, -1):
        linear[window] = min(linear[window], linear[window + 1])
    return linear


@native
def _sequence_indexes(chunks: np.ndarray, windows: np.ndarray, lengths: np.ndarray, depth: int) -> np.ndarray:
    """Returns the part of the file that lists each sequence's bins and, in BAI, its windows.

    `chunks` must be in order of sequence and bin, and `windows` in order of sequence.
    """
    out = np.zeros(32 * len(chunks) + 64 * len(lengths) + 8 * (lengths >> WINDOW_SHIFT).sum(), np.uint8)
    is_csi = depth != BAI_DEPTH
    at = chunk = window = 0
    for sequence in range(len(lengths)):
        first_window = window
        while window < len(windows) and windows[window].sequence == sequence:
            window += 1
        linear = _linear_index(windows[first_window:window])
        bin_count_at = at
        at += 4
        bins = end = mapped = unmapped = 0
        while chunk < len(chunks) and chunks[chunk].sequence == sequence:
            first = chunk
            own_bin = chunks[chunk].bin
            while chunk < len(chunks) and chunks[chunk].sequence == sequence and chunks[chunk].bin == own_bin:
                chunk += 1
            level = _level(own_bin, depth)
            first_offset = linear[(own_bin - first_bin(level)) << (3 * (depth - level))]
            at = _put_bin(out, at, own_bin, first_offset, chunk - first, is_csi)
            bins += 1
            for own in chunks[first:chunk]:
                at = _put_pair(out, at, own.start, own.end)
                end = max(end, own.end)
                mapped += own.mapped
                unmapped += own.unmapped
        if bins:  # a bin past the real ones holds the sequence's extent and counts
            at = _put_bin(out, at, first_bin(depth + 1) + 1, 0, 2, is_csi)
            bins += 1
            at = _put_pair(out, at, linear[0], end)
            at = _put_pair(out, at, mapped, unmapped)
        store32(out, bin_count_at, bins)
        if not is_csi:
            store32(out, at, len(linear))
            for number in range(len(linear)):
                store64(out, at + 4 + 8 * number, linear[number])
            at += 4 + 8 * len(linear)
    return out[:at]
