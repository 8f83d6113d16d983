"""Encodes batches and their alignments as uncompressed BAM records."""

import threading
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from jaxalign.alignments import Alignments
from jaxalign.bam.sam import name_table
from jaxalign.bam.tags import group_tag
from jaxalign.index.layout import Index
from jaxalign.io import bgzf
from jaxalign.native.vectors import LANES
from jaxalign.options import Output
from jaxalign.output.edits import EDITS, edit_inputs, read_only
from jaxalign.output.header import as_bytes
from jaxalign.output.other_places import Texts
from jaxalign.output.parts import supplementaries_of_split_reads
from jaxalign.output.records import LARGEST_RECORD, Style, put_records
from jaxalign.output.split_records import EDITS_NEEDED, put_split_records
from jaxalign.reads.batch import ReadBatch
from jaxalign.support.buffers import shared_pool
from jaxalign.tally import EditTally

# Records are encoded this many bytes at a time: few enough to stay in the processor's cache, and
# enough that the two hand-overs of the GIL for each slice are rare.
SLICE = 24 * bgzf.LARGEST_PAYLOAD


class Encoder:
    """Writes records into the caller's buffer or its own. Any number of threads may use it at once."""

    def __init__(self, index: Index, output: Output, tally: EditTally | None = None) -> None:
        self._index = index
        self._tally = tally or EditTally()
        self._style = Style(*(getattr(output, name) for name in Style._fields))
        tags = [group_tag(as_bytes(group.id)) for group in output.read_groups] or [b""]
        self._group_tags = [np.frombuffer(tag + bytes(LANES), np.uint8) for tag in tags]
        self._largest_record = LARGEST_RECORD + max(map(len, self._group_tags))
        self._scratch = _Scratch()

    @cached_property
    def _names(self) -> tuple[np.ndarray, np.ndarray]:
        """The sequences' names, which only the tags of --split need."""
        return name_table([as_bytes(name) for name in self._index.names])

    def overshoot(self, alignments: Alignments) -> int:
        """Returns the most bytes that the records of one read or pair among these can take."""
        most_parts = 1 + int(supplementaries_of_split_reads(alignments.extras).max(initial=0))
        return 2 * most_parts * self._largest_record

    def fill(
        self, out: np.ndarray, at: int, limit: int, batch: ReadBatch, alignments: Alignments, done: int
    ) -> tuple[int, int]:
        """Encodes the alignments after the first `done` from out[at] on, to at most `overshoot` past `limit`.

        Returns where the records end, and how many alignments are now done. Mates are never parted.
        """
        if len(alignments.records) != len(alignments.gaps):
            raise ValueError("each alignment needs one row of gaps")
        lane_tag = self._group_tags[batch.lane if len(self._group_tags) > 1 else 0]
        inputs = edit_inputs(self._index, batch, alignments)
        settings = lane_tag, self._style, self._scratch.edits, self._tally.own()
        if alignments.extras is None:
            return put_records(out, at, limit, done, *inputs, *settings)

        if len(alignments.extras.records) != len(alignments.extras.gaps):
            raise ValueError("each extra alignment needs one row of gaps")
        read_text, reads, records, gaps, starts, text = inputs
        texts = Texts(read_text, starts, text, *self._names)
        _, rest = alignments.split(done)
        assert rest.extras is not None
        rows = reads, records, gaps, read_only(rest.extras.records), read_only(rest.extras.gaps)
        return put_split_records(out, at, limit, done, texts, *rows, *settings)

    def slices(self, batch: ReadBatch, alignments: Alignments, unit: int, size: int) -> Iterator[np.ndarray]:
        """Yields the records about `size` bytes at a time, in a buffer that the next slice overwrites.

        All but the last slice are a multiple of `unit` bytes. With a unit of 1 they are whole records.
        """
        out = self._scratch.records(size + self.overshoot(alignments))
        count = len(alignments.records)
        done = kept = 0
        while done < count:
            end, done = self.fill(out, kept, size, batch, alignments, done)
            kept = end % unit if done < count else 0
            yield out[: end - kept]
            out.data[:kept] = out.data[end - kept : end]


class _Scratch(threading.local):
    """Holds the buffers that each thread gets on first use, and keeps."""

    def __init__(self) -> None:
        self._records = np.zeros(0, np.uint8)
        self.edits = np.zeros(EDITS_NEEDED, EDITS)

    def records(self, size: int) -> np.ndarray:
        """Returns the buffer for records, having made it anew if it was under `size` bytes."""
        if len(self._records) < size:
            self._records = shared_pool(size).take()
        return self._records
