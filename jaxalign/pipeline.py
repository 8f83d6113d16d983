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
from jaxalign.search.together import align_together
from jaxalign.sink import Run, Sink
from jaxalign.stages.reduce import Fragments
from jaxalign.support.ordered import in_order

# Under -k and -a a batch may yield any number of records. Past this many for each read that it has room
# for, the rest wait their turn.
RECORDS_AHEAD = 8
LARGEST_GROUP = 4096  # chunks


class EncodedPart(NamedTuple):
    """Holds some of a batch's records, encoded and ready to write. Only -k and -a need several a batch."""

    writes: list[Callable[[], None]]  # one for each sink, to be called in input order
    summary: Summary
    records: int


class AlignedGroup(NamedTuple):
    """Holds what a worker thread has made of one group of chunks."""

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


def _grouped(chunks: Iterable[ReadChunk], batch_reads: int) -> Iterator[list[ReadChunk] | JaxalignError]:
    """Yields lists of chunks from one lane, each enough to fill half a batch.

    A list has several chunks only where a lane mixes pairs and single reads. An error in reading is yielded
    last, not raised, since parsing an earlier chunk may yet find its real cause.
    """
    group: list[ReadChunk] = []
    reads = 0
    fault = None
    try:
        for chunk in chunks:
            if group and chunk.lane != group[0].lane:
                yield group
                group, reads = [], 0
            group.append(chunk)
            reads += chunk.reads
            if 2 * reads >= batch_reads or len(group) == LARGEST_GROUP:
                yield group
                group, reads = [], 0
    except JaxalignError as error:
        fault = error
    if group:
        yield group
    if fault:
        yield fault


def align_chunks(
    run: Run,
    aligner: Aligner,
    chunks: Iterable[ReadChunk],
    fragments: Mapping[int, Fragments],
    sinks: Sequence[Sink],
    progress: Callable[[int], None],
) -> Summary:
    """Aligns every chunk, hands the records to the sinks in input order, and returns their counts.

    Each batch is parsed, aligned and encoded by one thread. `fragments` maps a lane's number to what is known
    of its fragment lengths. `progress` is called with the number of reads written so far.
    """
    clock = run.clock
    summary = Summary()

    def align_and_encode(batches: list[ReadBatch]) -> Iterator[EncodedPart]:
        align = partial(aligner.align_batch, fragments=fragments.get(batches[0].lane))
        for batch, alignments in align_together(batches, align):
            with clock("encode and compress"):
                writes = [sink.take(batch, alignments) for sink in sinks]
                counts = Summary.of(alignments.records, alignments.extras)
                part = EncodedPart(writes, counts, len(alignments.records))
            yield part

    def work(group: list[ReadChunk] | JaxalignError) -> AlignedGroup:
        if isinstance(group, JaxalignError):
            raise group
        with clock("parse"):
            batches = [parse(chunk) for chunk in group]
        own = [batch.shard(*run.source.shard) for batch in batches] if run.source.shard else batches
        of_other_shards = sum(len(batch.reads) for batch in batches) - sum(len(batch.reads) for batch in own)
        parts = _encode_ahead(align_and_encode(own), RECORDS_AHEAD * aligner.batch_reads)
        return AlignedGroup(sum(chunk.reads for chunk in group) - of_other_shards, parts)

    for sink in sinks:
        sink.begin(run)
    reads_in = 0
    # A thread that waits for a GPU to compress uses no core.
    workers = aligner.workers + (0 if run.gpu is None else BESIDE_THE_SEARCH.deflaters)
    with closing(in_order(work, _grouped(chunks, aligner.batch_reads), workers)) as results:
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
