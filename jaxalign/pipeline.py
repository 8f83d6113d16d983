"""From read files to an output file. Reading, aligning and writing overlap, and batches leave in order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

import numpy as np

from jaxalign.aligner import DeviceAligner
from jaxalign.errors import JaxalignError
from jaxalign.fragments import LEADING_PAIRS, learn_fragments
from jaxalign.gpu_memory import BATCHES_AT_ONCE
from jaxalign.options import Options
from jaxalign.output.summary import Summary
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.chunks import Chunk
from jaxalign.reads.fastq import parse
from jaxalign.sink import Run, Sink
from jaxalign.stages.reduce import Fragments

Job = TypeVar("Job")
Result = TypeVar("Result")
Part = tuple[list[Callable[[], None]], Summary]

# Under -k and -a a batch may yield any number of records. Past this many parts, the rest wait their turn.
PARTS_AHEAD = 8


def in_order(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Generator[Result, None, None]:
    """`map` on threads, with few jobs taken on ahead of the one that is awaited."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            while pending and (pending[0].done() or len(pending) > threads + 2):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def learn_from_leading_pairs(
    aligner: DeviceAligner, chunks: Iterator[Chunk], options: Options
) -> tuple[Fragments, int | None, Iterator[Chunk]]:
    """The fragment lengths; how many pairs they rest on, or None if the input does not start with pairs;
    and the chunks again from the first."""
    taken: deque[Chunk] = deque()
    spans, wanted = [], LEADING_PAIRS
    while wanted and (chunk := next(chunks, None)):
        taken.append(chunk)
        if not chunk.paired:
            break
        batch = parse(chunk)
        spans.append(aligner.outer_spans(batch, wanted))
        wanted -= min(len(batch.reads) // 2, wanted)
    all_spans = np.concatenate([np.zeros(0, np.int64), *spans])
    again = (taken.popleft() for _ in range(len(taken)))
    return (
        learn_fragments(all_spans, options),
        len(all_spans) if spans else None,
        itertools.chain(again, chunks),
    )


def align_chunks(
    run: Run,
    aligners: Sequence[DeviceAligner],
    chunks: Iterable[Chunk],
    fragments: Fragments,
    sinks: Sequence[Sink],
    progress: Callable[[int], None],
) -> Summary:
    """Each batch is parsed, aligned and encoded by one thread, and the devices take turns."""
    clock, summary = run.clock, Summary()

    def parts(aligner: DeviceAligner, batch: ReadBatch) -> Iterator[Part]:
        for alignments in aligner.align(batch, fragments):
            with clock("encode and compress"):
                part = [sink.take(batch, alignments) for sink in sinks], Summary.of(alignments.records)
            yield part

    def work(job: tuple[DeviceAligner, Chunk]) -> tuple[int, int, Iterator[Part]]:
        aligner, chunk = job
        with clock("parse"):
            batch = parse(chunk)
        own = batch.shard(*run.source.shard) if run.source.shard else batch
        rest = parts(aligner, own)
        ready = list(itertools.islice(rest, PARTS_AHEAD))
        return chunk.reads, len(batch.reads) - len(own.reads), itertools.chain(ready, rest)

    for sink in sinks:
        sink.begin(run)
    # A thread that waits for a GPU uses no core.
    waiting = sum(BATCHES_AT_ONCE for aligner in aligners if aligner.device.is_gpu)
    reads_in = 0
    with closing(in_order(work, zip(itertools.cycle(aligners), chunks), run.threads + waiting)) as results:
        for reads, of_other_shards, batch_parts in results:
            reads_in += reads - of_other_shards
            for writes, counts in batch_parts:
                with clock("write"):
                    for write in writes:
                        write()
                summary += counts
            progress(summary.reads)
    if summary.reads != reads_in:
        raise JaxalignError(f"{reads_in} reads came in but {summary.reads} were written; please report this")
    return summary
