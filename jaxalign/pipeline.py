"""From read files to an output file. Reading, aligning and writing overlap, and batches leave in order."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from jaxalign.aligner import Aligner
from jaxalign.errors import JaxalignError
from jaxalign.output.summary import Summary
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.chunks import Chunk
from jaxalign.reads.parse import parse
from jaxalign.search.together import align_together
from jaxalign.sink import Run, Sink
from jaxalign.stages.reduce import Fragments
from jaxalign.support.ordered import in_order

# Under -k and -a a batch may yield any number of records. Past this many for each read that it has room
# for, the rest wait their turn.
RECORDS_AHEAD = 8
LARGEST_GROUP = 4096


class Part(NamedTuple):
    writes: list[Callable[[], None]]
    summary: Summary
    records: int


def _begun(parts: Iterator[Part], most_records: int) -> Iterator[Part]:
    """The same parts, with the first of them made now."""
    ready, records = [], 0
    for part in parts:
        ready.append(part)
        if (records := records + part.records) >= most_records:
            break
    return itertools.chain(ready, parts)


def _grouped(chunks: Iterable[Chunk], batch_reads: int) -> Iterator[list[Chunk] | JaxalignError]:
    """Chunks of one lane, enough to fill half a batch. Only a lane that mixes pairs and single reads has
    several so small. The reader's fault takes its turn, since parsing may yet find its cause further up."""
    group: list[Chunk] = []
    faults, reads = [], 0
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
    except JaxalignError as fault:
        faults.append(fault)
    yield from filter(None, [group, *faults])


def align_chunks(
    run: Run,
    aligner: Aligner,
    chunks: Iterable[Chunk],
    fragments: Mapping[int, Fragments],
    sinks: Sequence[Sink],
    progress: Callable[[int], None],
) -> Summary:
    """Each batch is parsed, aligned and encoded by one thread. `fragments` goes by lane."""
    clock, summary = run.clock, Summary()

    def parts(batches: list[ReadBatch]) -> Iterator[Part]:
        align = partial(aligner.align_batch, fragments=fragments.get(batches[0].lane))
        for batch, alignments in align_together(batches, align):
            with clock("encode and compress"):
                writes = [sink.take(batch, alignments) for sink in sinks]
                part = Part(writes, Summary.of(alignments.records), len(alignments.records))
            yield part

    def work(group: list[Chunk] | JaxalignError) -> tuple[int, int, Iterator[Part]]:
        if isinstance(group, JaxalignError):
            raise group
        with clock("parse"):
            batches = [parse(chunk) for chunk in group]
        own = [batch.shard(*run.source.shard) for batch in batches] if run.source.shard else batches
        of_other_shards = sum(len(batch.reads) for batch in batches) - sum(len(batch.reads) for batch in own)
        begun = _begun(parts(own), RECORDS_AHEAD * aligner.batch_reads)
        return sum(chunk.reads for chunk in group), of_other_shards, begun

    for sink in sinks:
        sink.begin(run)
    reads_in = 0
    with closing(in_order(work, _grouped(chunks, aligner.batch_reads), aligner.workers)) as results:
        for reads, of_other_shards, batch_parts in results:
            reads_in += reads - of_other_shards
            for writes, counts, _ in batch_parts:
                with clock("write"):
                    for write in writes:
                        write()
                summary += counts
            progress(summary.reads)
    if summary.reads != reads_in:
        raise JaxalignError(f"{reads_in} reads came in but {summary.reads} were written; please report this")
    return summary
