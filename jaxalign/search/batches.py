"""A batch of reads of any lengths, cut to the shapes that the stages are compiled for, and joined again."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxalign.alignments import Alignments, Filter, as_records
from jaxalign.index.filler import filler_of
from jaxalign.reads.batch import ReadBatch, pack_symbols
from jaxalign.runtime.devices import Device
from jaxalign.runtime.runner import Runner
from jaxalign.runtime.transfer import SendingPool
from jaxalign.search.fragments.limit import apart
from jaxalign.search.lists.listing import list_alignments
from jaxalign.search.merging import in_step, joined, renumbered
from jaxalign.search.supplementary import with_supplementaries
from jaxalign.search.widths import LONG_WIDTHS, SHORT_WIDTHS, Group, Widths
from jaxalign.stages.context import Settings, make_settings
from jaxalign.stages.flow import Inputs, best_flow
from jaxalign.stages.reduce import Fragments
from jaxalign.stages.split.report import SplitReport

# The pieces of split reads are few, and so are stray long reads. They go in batches that are smaller by this
# factor, or of this size.
SMALL_SHARE, SMALL_BATCH = 8, 1024
BOTH_STRANDS = 3


class _Job(NamedTuple):
    batch: ReadBatch
    settings: Settings
    fragments: Fragments | None
    lists: bool
    is_small: bool = False  # as the pieces of a batch's split reads are
    least_width: int = 0


class BatchSearch:
    """Aligns batches on one device. Any number of threads may use it at once."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        options = runner.options
        plain = replace(options, mode="best", most_reported=None, min_mapq=0, mixed=True)
        filler = filler_of(runner.index)
        kinds = (options, False), (options, True), (plain, True)
        self._single, self._paired, self._learning = runner.place(
            [make_settings(*kind, filler) for kind in kinds]
        )
        # A further part of a read may lie on either strand, whichever the read was held to.
        self._pieces = self._single._replace(open_strands=runner.place(np.full(2, BOTH_STRANDS, np.int32)))
        jax.block_until_ready((self._single, self._paired, self._learning, self._pieces))
        runner.send_index()
        # Pairs, single reads and pieces each have programs of their own.
        self._widths: dict[tuple[bool, bool], Widths] = defaultdict(
            partial(Widths, runner.device.batch_reads)
        )
        self._symbols = SendingPool(runner.device.batch_reads * SHORT_WIDTHS[-1], runner.device.jax_device)

    def align(self, batch: ReadBatch, fragments: Fragments | None) -> Iterator[Alignments]:
        """Yields the batch's alignments in parts, in the reads' order. Only pairs need `fragments`."""
        settings, own_fragments = (self._paired, fragments) if batch.paired else (self._single, None)
        options = self.runner.options
        parts = self._align(_Job(batch, settings, own_fragments, options.lists))
        if not options.split:
            return parts
        # Pieces are padded as their reads are, so that they need few programs of their own.
        align = partial(self._align_pieces, min(batch.reads["length"].max(initial=0), SHORT_WIDTHS[-1]))
        return with_supplementaries(batch, list(parts), options, align)

    def _align_pieces(self, least_width: int, pieces: ReadBatch) -> Alignments:
        job = _Job(pieces, self._pieces, None, lists=False, is_small=True, least_width=least_width)
        return joined(list(self._align(job)))

    def place_apart(self, pairs: ReadBatch) -> np.ndarray:
        """Returns a record for each mate, which is placed on its own merits."""
        parts = self._align(_Job(pairs, self._learning, apart(self.runner.options), lists=False))
        return np.concatenate([part.records for part in parts])

    def _align(self, job: _Job) -> Iterator[Alignments]:
        lengths = job.batch.reads["length"]
        paired = job.batch.paired
        lengths = (
            np.maximum(lengths[0::2], lengths[1::2]).repeat(2)
            if paired
            else np.maximum(lengths, job.least_width)
        )
        groups = self._widths[paired, job.is_small].groups(lengths)
        streams = [self._in_parts(job, group) for group in groups]

        def place_of(reads: np.ndarray) -> np.ndarray:
            return reads // job.batch.mates

        rounds = in_step(streams, [place_of] * len(streams))
        return (joined(list(parts.values()), place_of) for parts in rounds)

    def _in_parts(self, job: _Job, group: Group) -> Iterator[Alignments]:
        """Aligns rows of one width, as many at a time as the device takes.

        That number is halved whenever the device's memory runs out.
        """
        runner = self.runner
        width, rows, are_strays = group
        while rows.size:
            device = full_size = runner.device
            if job.is_small or are_strays:
                small = max(device.batch_reads // SMALL_SHARE, min(device.batch_reads, SMALL_BATCH))
                device = replace(device, batch_reads=small)
            capacity = device.batch_reads * 128 // width if width in LONG_WIDTHS else device.batch_reads
            own = rows[:capacity]
            failed = job.batch.reads["failed_qc"][own] != 0
            try:
                parts = self._run(job, device, own, failed, (capacity, width))
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                runner.halve_batch(full_size, error)
                continue
            for part in parts:
                yield _numbered(part, own, failed)
            rows = rows[capacity:]

    def _run(
        self, job: _Job, device: Device, rows: np.ndarray, failed: np.ndarray, shape: tuple[int, int]
    ) -> Iterator[Alignments]:
        """Runs the stages on these rows of the batch, and returns their alignments in parts."""
        runner = self.runner
        flow = best_flow(job.batch.paired and runner.options.rescue, runner.options.split)
        # The programs come first, since to pin memory for the reads is to wait until the index has arrived.
        blanks: Any = map(
            jax.ShapeDtypeStruct, (shape, shape[:1], shape[:1]), (np.uint8, np.int32, np.uint32)
        )
        runner.load(device, flow, Inputs(runner.table_shapes, job.settings, job.fragments, *blanks), {})
        packed = self._pack(job.batch, rows, failed, shape)
        inputs = Inputs(runner.table_shapes, job.settings, *runner.place((job.fragments, *packed)))
        done = runner.run(device, flow, inputs, {}, keep=flow if job.lists else ["report"])
        if not job.lists:
            return iter([self._fetch(done["report"], rows.size)])
        listed = list_alignments(runner, device, inputs, done, rows.size)
        parts = (Alignments(as_records(words), gaps) for words, gaps in listed)
        # Making the first part takes all the memory that a listing will, so a shortage is raised from here.
        return itertools.chain([next(parts)], parts)

    def _fetch(self, report: tuple, reads: int) -> Alignments:
        """Brings the report of the first so many reads to the host."""
        words, gaps = self.runner.fetch(report[:2])
        extras = None
        if isinstance(report, SplitReport):
            rows = self.runner.fetch_rows(report.alternatives)
            own_words, own_gaps = map(np.ascontiguousarray, np.split(rows, [words.shape[1]], axis=1))
            extras = Alignments(as_records(own_words), own_gaps)
        records = as_records(words[:reads])
        # Most columns are empty. A copy of the others frees pinned memory, which is slow to get more of.
        return Alignments(records, gaps[:reads, : max(records["gap_count"].max(), 1)].copy(), extras)

    def _pack(self, batch: ReadBatch, rows: np.ndarray, failed: np.ndarray, shape: tuple[int, int]) -> tuple:
        """Returns the rows' symbols, lengths and name hashes, padded to this shape."""
        with self.runner.clock("pack"):
            symbols = self._symbols.take()[: shape[0] * shape[1]].reshape(shape)
            pack_symbols(batch, rows, symbols)
            lengths = np.zeros(shape[0], np.int32)
            hashes = np.zeros(shape[0], np.uint32)
            lengths[: rows.size] = np.where(failed, 0, batch.reads["length"][rows])
            hashes[: rows.size] = batch.reads["name_hash"][rows]
        return symbols, lengths, hashes


def _numbered(alignments: Alignments, rows: np.ndarray, failed: np.ndarray) -> Alignments:
    """Returns the device's alignments with the batch's own read numbers and QC filter.

    The device numbers only the rows that it was given, and takes those that failed QC for empty.
    """
    if rows[-1] == rows.size - 1 and not failed.any():
        return alignments
    own = renumbered(alignments, rows)
    own.records["filter"][failed[alignments.records["read"]]] = Filter.QC
    return own
