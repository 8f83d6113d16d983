"""From read files to an output file. Reading, aligning and writing overlap, and batches leave in order."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from jaxalign.aligner import Aligner
from jaxalign.bam.gpu_compression import BESIDE_THE_SEARCH
from jaxalign.errors import JaxalignError
from jaxalign.output.summary import Summary
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.chunks import ReadChunk
from jaxalign.reads.parse import parse
from jaxalign.search.mixed import align_kinds
from jaxalign.sink import Run, Sink
from jaxalign.stages.reduce import Fragments
from jaxalign.support.ordered import in_order

# Under -k and -a a batch may yield any number of records. Past this many for each read that it has room
# for, the rest wait their turn.
RECORDS_AHEAD = 8


class EncodedPart(NamedTuple):
    """Holds some of a batch's records, encoded and ready to write. Only -k and -a need several a batch."""

    writes: list[Callable[[], None]]  # one for each sink, to be called in input order
    summary: Summary
    records: int


class AlignedChunk(NamedTuple):
    """Holds what a worker thread has made of one chunk."""

    reads: int  # those that this run must write; the rest belong to other shards
    parts: Iterator[EncodedPart]


def _encode_ahead(parts: Iterator[EncodedPart], most_records: int) -> Iterator[EncodedPart]:
    """Encodes parts on this thread until they hold `most_records`, and returns an iterator over all parts.

    Any that are left are made one by one as the writer asks for them, which bounds the memory held.
    """
    ready = []
    records = 0
    for part in parts:
        ready.append(part)
        records += part.records
        if records >= most_records:
            break
    return itertools.chain(ready, parts)


def _then_any_fault(chunks: Iterable[ReadChunk]) -> Iterator[ReadChunk | JaxalignError]:
    """An error in reading is yielded last, not raised, since parsing an earlier chunk may find its cause."""
    try:
        yield from chunks
    except JaxalignError as error:
        yield error


def align_chunks(
    run: Run,
    aligner: Aligner,
    chunks: Iterable[ReadChunk],
    fragments: Mapping[int, Fragments],
    sinks: Sequence[Sink],
    progress: Callable[[int], None],
) -> Summary:
    """Aligns every chunk, hands the records to the sinks in input order, and returns their counts.

    Each chunk is parsed, aligned and encoded by one thread. `fragments` maps a lane's number to what is known
    of its fragment lengths. `progress` is called with the number of reads written so far.
    """
    clock = run.clock
    summary = Summary()

    def align_and_encode(batches: list[ReadBatch]) -> Iterator[EncodedPart]:
        align = partial(aligner.align_batch, fragments=fragments.get(batches[0].lane))
        for by_kind, woven in align_kinds(batches, align):
            with clock("encode and compress"):
                writes = [
                    sink.take(*aligned)
                    for sink in sinks
                    for aligned in ([woven] if sink.takes_both_kinds else by_kind)
                ]
                _, alignments = woven
                counts = Summary.of(alignments.records, alignments.extras)
                part = EncodedPart(writes, counts, len(alignments.records))
            yield part

    def work(chunk: ReadChunk | JaxalignError) -> AlignedChunk:
        if isinstance(chunk, JaxalignError):
            raise chunk
        with clock("parse"):
            batches = [parse(kind) for kind in chunk.kinds()]
        own = [batch.shard(*run.source.shard) for batch in batches] if run.source.shard else batches
        of_other_shards = sum(len(batch.reads) for batch in batches) - sum(len(batch.reads) for batch in own)
        parts = _encode_ahead(align_and_encode(own), RECORDS_AHEAD * aligner.batch_reads)
        return AlignedChunk(chunk.reads - of_other_shards, parts)

    for sink in sinks:
        sink.begin(run)
    reads_in = 0
    # A thread that waits for a GPU to compress uses no core.
    workers = aligner.workers + (0 if run.gpu is None else BESIDE_THE_SEARCH.threads)
    ahead = max(2, workers // 3)  # so that the others go on past a batch that the host has to compress
    with closing(in_order(work, _then_any_fault(chunks), workers, ahead)) as results:
        for aligned in results:
            reads_in += aligned.reads
            for part in aligned.parts:
                with clock("write"):
                    for write in part.writes:
                        write()
                summary += part.summary
            progress(summary.reads)
    if summary.reads != reads_in:
        raise JaxalignError(f"{reads_in} reads came in but {summary.reads} were written; please report this")
    return summary
