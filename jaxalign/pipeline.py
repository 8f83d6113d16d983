"""From read files to an output file. Reading, aligning and writing overlap, and batches leave in order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import BinaryIO, TypeVar

import numpy as np

from jaxalign.aligner import Aligner
from jaxalign.errors import JaxalignError
from jaxalign.fragments import APART, LEADING_PAIRS, learn_fragments, outer_spans
from jaxalign.gpu_memory import BATCHES_AT_ONCE
from jaxalign.options import Options
from jaxalign.output.encoder import Encoder, Piece
from jaxalign.output.summary import Summary
from jaxalign.reads.chunks import Chunk
from jaxalign.reads.fastq import parse
from jaxalign.stages.reduce import Fragments
from jaxalign.timing import Clock

Job = TypeVar("Job")
Result = TypeVar("Result")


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
    aligner: Aligner, chunks: Iterator[Chunk], options: Options
) -> tuple[Fragments, int, Iterator[Chunk]]:
    """The fragment lengths, how many pairs they rest on, and the chunks again from the first."""
    taken: deque[Chunk] = deque()
    spans, wanted = [np.zeros(0, np.int64)], LEADING_PAIRS
    while wanted and (chunk := next(chunks, None)):
        taken.append(chunk)
        batch = parse(chunk)
        batch = replace(batch, reads=batch.reads[: 2 * wanted])
        spans.append(outer_spans(aligner.align(batch, APART)[0], batch.reads["length"]))
        wanted -= len(batch.reads) // 2
    all_spans = np.concatenate(spans)
    again = (taken.popleft() for _ in range(len(taken)))
    return learn_fragments(all_spans, options), len(all_spans), itertools.chain(again, chunks)


def align_chunks(
    aligners: Sequence[Aligner],
    chunks: Iterable[Chunk],
    fragments: Fragments | None,
    encoder: Encoder,
    output: BinaryIO,
    threads: int,
    clock: Clock,
    progress: Callable[[int], None],
) -> Summary:
    """Write the whole file. Each batch is parsed, aligned and encoded by one thread; devices take turns."""

    reads_in, summary = 0, Summary()

    def work(job: tuple[Aligner, Chunk]) -> tuple[list[Piece], Summary]:
        aligner, chunk = job
        with clock("parse"):
            batch = parse(chunk)
        alignments, gaps = aligner.align(batch, fragments)
        with clock("encode and compress"):
            return encoder.encode(batch, alignments, gaps), Summary.of(alignments)

    def jobs() -> Iterator[tuple[Aligner, Chunk]]:
        nonlocal reads_in
        for aligner, chunk in zip(itertools.cycle(aligners), chunks):
            reads_in += chunk.fragments * len(chunk.mates)
            yield aligner, chunk

    # A thread that waits for a GPU uses no core.
    waiting = sum(BATCHES_AT_ONCE for aligner in aligners if aligner.device.is_gpu)
    output.write(encoder.opening())
    with closing(in_order(work, jobs(), threads + waiting)) as results:
        for pieces, counts in results:
            with clock("write"):
                output.writelines(pieces)
            summary += counts
            progress(summary.reads)
    if summary.reads != reads_in:
        raise JaxalignError(f"{reads_in} reads came in but {summary.reads} were written; please report this")
    output.write(encoder.closing())
    return summary
