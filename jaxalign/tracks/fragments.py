"""--fragments: a line for each proper pair, in BGZF, with a tabix index."""

import struct
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from jaxalign.bam import layout
from jaxalign.bam.arena import Scratch
from jaxalign.bam.compression import Compressor
from jaxalign.bam.fields import put_bytes
from jaxalign.bam.layout import load_signed
from jaxalign.bam.region_index import EXTENT, Notes, RegionIndex
from jaxalign.bam.sam import name_table, put_name, put_number
from jaxalign.duplicates.libraries import Groups, group_of, libraries_of
from jaxalign.errors import UsageError
from jaxalign.index.layout import Index
from jaxalign.io import bgzf
from jaxalign.io.files import atomic_output, is_stream
from jaxalign.native import native
from jaxalign.native.instructions import borrowed
from jaxalign.options import Output, ReadGroup
from jaxalign.output.formats import virtual_offsets
from jaxalign.output.header import as_bytes
from jaxalign.sink import Claim
from jaxalign.support.atomic import writing
from jaxalign.tracks.counted import is_counted, is_in_fragment, prefetch_record

# Tn5 cuts the two strands 9 bases apart. These move a fragment's start and end to the middle of that.
TN5_SHIFTS = 4, -5
UNNAMED_SAMPLE = "sample"
NUMBERS_BYTES = 24  # the most that a line's start, end and their tabs take
COMPRESSION_LEVEL = 2
# As for `tabix -p bed`: zero-based; the columns of sequence, start and end; the comment mark; lines to skip.
BED_COLUMNS = struct.pack("<6i", 0x10000, 1, 2, 3, ord("#"), 0)


class FragmentsFile:
    """Writes the five columns of Cell Ranger's file, with the sample for a barcode and 1 for a count."""

    def __init__(self, path: Path, output: Output, claim: Claim, stack: ExitStack) -> None:
        self._path = path
        self._least_mapq = output.track_mapq
        self._shifts = TN5_SHIFTS if output.tn5_shift else (0, 0)
        self._named_last = stack.enter_context(ExitStack())
        self._stream = claim(path)
        self._indexed = not is_stream(path)
        if self._indexed:
            if path.suffix.lower() not in (".gz", ".bgz"):
                raise UsageError(f"--fragments {path}: the file is compressed, so end its name in .gz")
            stack.push(lambda failure, *_: None if failure else self._remove_indexes())
        self._compressor = Compressor(COMPRESSION_LEVEL)
        self._text = Scratch()
        self._size = 0

    def begin(self, index: Index, read_groups: Sequence[ReadGroup]) -> None:
        names = [as_bytes(name) for name in index.names]
        self._names = name_table(names)
        _, self._groups = libraries_of(read_groups)
        samples = [*(group.sample or UNNAMED_SAMPLE for group in read_groups), UNNAMED_SAMPLE]
        self._endings = name_table([as_bytes(f"{sample}\t1\n") for sample in samples])
        self._longest_line = NUMBERS_BYTES + np.diff(self._names[1]).max() + np.diff(self._endings[1]).max()
        listed = b"\0".join([*names, b""])
        self._index = RegionIndex(index, None, BED_COLUMNS + struct.pack("<i", len(listed)) + listed)
        if self._indexed:
            name = f"{self._path}{self._index.suffix}"
            self._index_stream = self._named_last.enter_context(atomic_output(name))

    def take(self, records: np.ndarray, offsets: np.ndarray) -> Callable[[], None]:
        extents, groups = _fragments(records, offsets, self._least_mapq, self._shifts, self._groups)
        text = self._text.room(len(extents) * self._longest_line)
        lines = _put_lines(text, extents, groups, *self._names, *self._endings)
        if not len(extents):
            return lambda: None
        blocks = self._compressor.blocks(text.data[: lines[-1]])
        notes = self._index.notes(extents, virtual_offsets([memoryview(blocks)], lines))
        return partial(self._add, blocks, notes)

    def _add(self, blocks: bytes, notes: Notes) -> None:
        self._index.add(notes, self._size)
        self._stream.write(blocks)
        self._size += len(blocks)

    def finish(self) -> None:
        self._stream.write(bgzf.END_BLOCK)
        self._stream.flush()  # so that the index is never the older of the two
        if self._indexed:
            self._index_stream.write(self._index.content())

    def _remove_indexes(self) -> None:
        for suffix in ".tbi", ".csi":
            with writing(self._path):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)


@native
def _fragments(
    records: np.ndarray, offsets: np.ndarray, least_mapq: int, shifts: tuple[int, int], groups: Groups
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the extent and the read group of each fragment whose leftmost mate is among the records."""
    records, offsets = borrowed(records), borrowed(offsets)
    groups = Groups(borrowed(groups.tags), borrowed(groups.tag_starts), borrowed(groups.libraries))
    extents = np.empty(len(offsets), EXTENT)
    own_groups = np.empty(len(offsets), np.int64)
    count = group = 0
    for number in range(len(offsets) - 1):
        prefetch_record(records, offsets, number)
        record = offsets[number]
        length = load_signed(records, record + layout.TEMPLATE_LENGTH)
        if (
            length + shifts[1] > shifts[0]
            and is_counted(records, record, least_mapq)
            and is_in_fragment(records, record, least_mapq)
        ):
            position = load_signed(records, record + layout.POSITION)
            extent = extents[count]
            extent.sequence = load_signed(records, record + layout.SEQUENCE)
            extent.start = position + shifts[0]
            extent.end = position + length + shifts[1]
            extent.unmapped = False
            own_groups[count] = group = group_of(records, record, groups, group)
            count += 1
    return extents[:count], own_groups[:count]


@native
def _put_lines(
    out: np.ndarray,
    extents: np.ndarray,
    groups: np.ndarray,
    names: np.ndarray,
    name_starts: np.ndarray,
    endings: np.ndarray,
    ending_starts: np.ndarray,
) -> np.ndarray:
    """Writes a line for each fragment. Returns where each starts, and where the last one ends."""
    out = borrowed(out)
    names = borrowed(names)
    name_starts = borrowed(name_starts)
    endings = borrowed(endings)
    lines = np.zeros(len(extents) + 1, np.int64)
    for number in range(len(extents)):
        extent = extents[number]
        at = put_name(out, lines[number], names, name_starts, extent.sequence)
        at = put_number(out, at, extent.start)
        at = put_number(out, at, extent.end)
        ending = ending_starts[groups[number] + 1]
        lines[number + 1] = put_bytes(out, at, endings, ending, ending_starts[groups[number] + 2] - ending)
    return lines
