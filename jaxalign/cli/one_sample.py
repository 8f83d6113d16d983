"""Takes one sample from its read files to its sinks."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass

from jaxalign.aligner import Aligner
from jaxalign.cli.limit_log import LimitLog
from jaxalign.options import Input, Running
from jaxalign.pipeline import align_chunks
from jaxalign.reads.chunks import read_chunks
from jaxalign.search.fragments.lanes import LaneFragments
from jaxalign.sink import Run, Sink
from jaxalign.support.collector import resume_collector
from jaxalign.support.ordered import already_begun
from jaxalign.support.timing import Clock
from jaxalign.trimming.lanes import with_trimmers


@dataclass(frozen=True)
class Reporter:
    """Says where the news of a sample goes."""

    notify: Callable[[str], None]
    clock: Clock
    progress: AbstractContextManager[Callable[[int], None]]  # yields what to call with the reads done


def align_sample(
    aligner: Aligner,
    source: Input,
    sinks: list[Sink],
    running: Running,
    command_line: Sequence[str],
    reporter: Reporter,
    header_lines: Sequence[str] = (),
) -> None:
    """Aligns all of the source, and finishes the sinks."""
    options, notify, clock = aligner.options, reporter.notify, reporter.clock
    log = LimitLog(source, options, notify)
    lanes = LaneFragments(aligner.learn_fragments, log.announce)
    with closing(read_chunks(source, aligner.batch_reads, running.threads)) as read:
        chunks = with_trimmers(read, options, notify) if options.trim_adapters else read
        # The header waits for the first chunk, and so for the first lane's limit.
        chunks = already_begun(lanes.learning(chunks))
        if running.debug_read is not None:
            from jaxalign.explain.sink import ExplainRead

            sinks.append(ExplainRead(running.debug_read, lanes.fragments))
        run = Run(
            index=aligner.index,
            source=source,
            options=options,
            command_line=command_line,
            devices=[str(device) for device in aligner.devices],
            fragment_limits=lanes.limits,
            comments=[*header_lines, *log.header_comments()],
            threads=running.threads,
            clock=clock,
            notify=notify,
            gpu=aligner.devices[0].card_number,
        )
        resume_collector()
        with reporter.progress as progress, clock("all batches"):
            summary = align_chunks(run, aligner, chunks, lanes.fragments, sinks, progress)
    notify(summary.text(options).rstrip("\n"))
    with clock("finish"):
        for sink in sinks:
            sink.finish()
