"""The aligner that Python programs and the command share. docs/python.md describes its public part."""

import copy
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator

from jaxalign.alignments import Alignments
from jaxalign.errors import JaxalignError
from jaxalign.index.layout import Index
from jaxalign.options import Options, Running
from jaxalign.output.results import ResultArrays, Results, Rows, results_of
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.memory import USUAL_RECORD, HeldReads, batch_of, held_mates
from jaxalign.reads.strings import Texts
from jaxalign.runtime.devices import Device, choose_devices, why_not_pallas
from jaxalign.runtime.gpu_memory import BATCHES_AT_ONCE
from jaxalign.runtime.runner import Runner
from jaxalign.search.batches import BatchSearch
from jaxalign.search.fragments.joint import JointSearch
from jaxalign.search.fragments.limit import Learnt, learn_fragments
from jaxalign.search.fragments.sample import LEADING_PAIRS, sample_pairs
from jaxalign.search.fragments.spans import outer_spans
from jaxalign.search.self_check import check_kernels
from jaxalign.stages.reduce import Fragments
from jaxalign.support.buffers import BufferPool
from jaxalign.support.ordered import in_order
from jaxalign.support.timing import Clock
from jaxalign.trimming.recognition import LEADING_READS, recognise

# One thread ranks all of a batch's alignments, so where lists are long, batches are small.
LONG_LIST = 16
LONG_LIST_BATCH = 1 << 14
# So many keep a GPU busy with reads from memory. More would only need fresh memory, which is slow to map.
THREADS_FOR_A_GPU = 10

_log = logging.getLogger("jaxalign")


class Aligner:
    """Holds an index on one or more devices. Any number of threads may use it at once."""

    def __init__(
        self,
        index: Index,
        options: Options | None = None,
        running: Running | None = None,
        *,
        notify: Callable[[str], None] = lambda line: None,
        clock: Clock | None = None,
    ) -> None:
        self.index = index
        self.options = options or Options()
        running = running or Running()
        self._clock = clock or Clock()
        for warning in self.options.warnings:
            notify(warning)
        runners = self._place_index(running, notify)
        self.devices = [runner.device for runner in runners]
        for device in self.devices:
            if device.is_gpu and device.kernels == "xla" and not device.kernels_asked_for:
                _log.warning(f"Aligning on {device}, as {why_not_pallas(device.jax_device)}")
            else:
                notify(f"Aligning on {device}")
        for runner in runners:
            check_kernels(runner)
        searches = [BatchSearch(runner) for runner in runners]
        self._searches = itertools.cycle(searches)
        place_apart = searches[0].place_apart
        self._place_apart = JointSearch(place_apart) if self.devices[0].is_gpu else place_apart
        sizes = [runner.device.batch_reads for runner in runners]
        if self.options.most_listed >= LONG_LIST:
            sizes.append(LONG_LIST_BATCH)
        self.batch_reads = running.batch_size or min(sizes)
        self._threads = running.threads
        self._texts = BufferPool(self.batch_reads * USUAL_RECORD)

    def _place_index(self, running: Running, notify: Callable[[str], None]) -> list[Runner]:
        """A GPU that other jobs have left no room on gives way to the CPU, unless it was asked for.

        So does one that an index of several parts does not fit, since each search needs all of them.
        """

        def on(devices: list[Device]) -> list[Runner]:
            return [Runner(self.index, self.options, device, self._clock, notify) for device in devices]

        devices = choose_devices(running.device, running.kernels)
        try:
            return on(devices)
        except JaxalignError as no_room:
            if (running.device != "auto" and not self.index.parts) or running.kernels:
                raise
            _log.warning(f"Leaving the GPU alone, as {str(no_room).partition(';')[0]}")
            return on(choose_devices("cpu"))

    @property
    def workers(self) -> int:
        """How many batches to work on at once. A thread that waits for a GPU uses no core."""
        return self._threads + sum(BATCHES_AT_ONCE for device in self.devices if device.is_gpu)

    def with_threads(self, threads: int) -> "Aligner":
        """Returns an aligner that shares all else with this one."""
        other = copy.copy(self)
        other._threads = threads
        return other

    def align(
        self,
        reads: Texts,
        mates: Texts | None = None,
        *,
        qualities: Texts | None = None,
        mate_qualities: Texts | None = None,
        names: Texts | None = None,
    ) -> Results:
        """Aligns reads, or with `mates` pairs. Qualities are Phred+33, and Q40 if there are none."""
        return self._align_held(held_mates(reads, mates, qualities, mate_qualities, names))

    def _align_held(self, held: list[HeldReads]) -> Results:
        """Each batch is laid out, aligned and turned into results by one thread."""
        paired = len(held) == 2
        step = -(-self.batch_reads // len(held))
        firsts = range(0, len(held[0]), step)
        threads = self.workers
        several_records = self.options.lists or self.options.split
        if all(device.is_gpu for device in self.devices) and not several_records:
            threads = min(threads, THREADS_FOR_A_GPU * len(self.devices))

        trimmer = None
        if self.options.trim_adapters and firsts:
            trimmer = recognise([batch_of(held, slice(0, LEADING_READS // len(held)))], self.options.adapters)

        def batch_at(first: int) -> ReadBatch:
            batch = batch_of(held, slice(first, first + step), self._texts)
            if trimmer:
                trimmer.trim(batch)
            return batch

        leading: dict[int, ReadBatch] = {}
        fragments = None
        if paired and firsts:
            sampled = range(0, min(len(held[0]), LEADING_PAIRS), step)
            leading.update(zip(sampled, in_order(batch_at, sampled, threads), strict=True))
            fragments = self.learn_fragments(leading.values()).fragments

        def rows_at(first: int) -> list[Rows]:
            batch = leading.pop(first) if first in leading else batch_at(first)
            parts = self.align_batch(batch, fragments)
            return [Rows.of(self.index, batch, part, first * len(held)) for part in parts]

        if several_records:  # a batch's place among the results is known only when all are aligned
            parts = list(itertools.chain.from_iterable(in_order(rows_at, firsts, threads)))
            return results_of(self.index, parts, paired, threads)
        count = len(held[0]) * len(held)
        arrays = ResultArrays(count, paired)

        def fill(first: int) -> int:
            at = first * len(held)
            for rows in rows_at(first):
                at += arrays.put(at, rows)
            return at - first * len(held)

        if sum(in_order(fill, firsts, threads)) != count:
            raise JaxalignError("some reads have no record; please report this")
        return arrays.results(self.index)

    def learn_fragments(self, batches: Iterable[ReadBatch]) -> Learnt:
        """Learns from one lane's batches of pairs. It takes no more of them than it needs."""
        with self._clock("learn fragments"):
            sample = sample_pairs(batches)
            spans = outer_spans(self._place_apart(sample), sample.reads["length"], self.options)
            return learn_fragments(spans, self.options)

    def align_batch(self, batch: ReadBatch, fragments: Fragments | None) -> Iterator[Alignments]:
        """Aligns a batch on the device whose turn it is, and yields its alignments in parts."""
        return next(self._searches).align(batch, fragments)
