"""The aligner that Python programs and the command share. docs/python.md describes its public part."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from jaxalign.alignments import Alignments
from jaxalign.errors import UsageError
from jaxalign.index.layout import Index
from jaxalign.options import Options, Running
from jaxalign.output.results import Results, Rows, rows_of_results
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.memory import Texts, batch_from_sequences
from jaxalign.runtime.devices import choose_devices, why_not_pallas
from jaxalign.runtime.gpu_memory import BATCHES_AT_ONCE
from jaxalign.runtime.runner import Runner
from jaxalign.search.batches import BatchSearch
from jaxalign.search.fragments.limit import Learnt, learn_fragments
from jaxalign.search.fragments.sample import sample_pairs
from jaxalign.search.self_check import check_kernels
from jaxalign.stages.reduce import Fragments
from jaxalign.support.ordered import in_order
from jaxalign.support.timing import Clock

# One thread ranks all of a batch's alignments, so where lists are long, batches are small.
LONG_LIST = 16
LONG_LIST_BATCH = 1 << 14

_log = logging.getLogger("jaxalign")


def _by_turns(first: Texts | None, second: Texts | None, what: str) -> Texts | None:
    """Interleaves the two mates' lists. `what` names them in the error if they do not match."""
    if first is None and second is None:
        return None
    if (
        first is None
        or second is None
        or isinstance(first, str | bytes)
        or isinstance(second, str | bytes)
        or len(first) != len(second)
    ):
        raise UsageError(f"give both mates' {what} as lists of equal length")
    return list(itertools.chain.from_iterable(zip(first, second, strict=True)))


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
        self.devices = choose_devices(running.device, running.kernels)
        for warning in self.options.warnings:
            notify(warning)
        for device in self.devices:
            if device.is_gpu and device.kernels == "xla" and not device.kernels_asked_for:
                _log.warning(f"Aligning on {device}, as {why_not_pallas(device.jax_device)}")
            else:
                notify(f"Aligning on {device}")
        runners = [Runner(index, self.options, device, self._clock, notify) for device in self.devices]
        for runner in runners:
            check_kernels(runner)
        self._searches = itertools.cycle([BatchSearch(runner) for runner in runners])
        sizes = [runner.device.batch_reads for runner in runners]
        if self.options.most_listed >= LONG_LIST:
            sizes.append(LONG_LIST_BATCH)
        self.batch_reads = running.batch_size or min(sizes)
        # A thread that waits for a GPU uses no core.
        self.workers = running.threads + sum(BATCHES_AT_ONCE for device in self.devices if device.is_gpu)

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
        paired = mates is not None or mate_qualities is not None
        if paired:
            reads = _by_turns(reads, mates, "bases") or []
            qualities = _by_turns(qualities, mate_qualities, "qualities")
            names = _by_turns(names, names, "names")
        whole = batch_from_sequences(reads, qualities, names, paired)
        size = self.batch_reads + self.batch_reads % 2
        fragments = self.learn_fragments([whole]).fragments if paired and len(reads) else None

        def work(first: int) -> list[Rows]:
            batch = replace(whole, reads=whole.reads[first : first + size])
            parts = self.align_batch(batch, fragments)
            return [rows_of_results(self.index, batch, part, first) for part in parts]

        batches = in_order(work, range(0, len(reads), size), self.workers)
        return Results.of(list(itertools.chain.from_iterable(batches)), paired)

    def learn_fragments(self, batches: Iterable[ReadBatch]) -> Learnt:
        """Learns from one lane's batches, which begin with a pair. It takes no more of them than it needs."""
        with self._clock("learn fragments"):
            return learn_fragments(next(self._searches).outer_spans(sample_pairs(batches)), self.options)

    def align_batch(self, batch: ReadBatch, fragments: Fragments | None) -> Iterator[Alignments]:
        """Aligns a batch on the device whose turn it is, and yields its alignments in parts."""
        return next(self._searches).align(batch, fragments)
