"""Records in input order; and the choice between that and sorting."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from jaxalign.alignments import Alignments
from jaxalign.errors import UsageError
from jaxalign.options import Input, Output, ReadGroup
from jaxalign.output.destination import Destination
from jaxalign.output.encoder import Encoder
from jaxalign.output.header import check_read_groups, header_text
from jaxalign.output.read_groups import in_order_of_lanes, preserved_groups
from jaxalign.output.shard_label import ShardLabel
from jaxalign.reads.batch import ReadBatch
from jaxalign.sink import Claim, Run, Sink


class AlignmentFile:
    def __init__(
        self, output: Output, header_groups: Sequence[ReadGroup], claim: Claim, stack: ExitStack
    ) -> None:
        self._header_groups = header_groups
        self._output, self._destination = output, Destination(output, claim, stack)

    def begin(self, run: Run) -> None:
        output, comments = self._output, list(run.comments)
        if run.source.shard and output.format == "bam":
            comments.append(str(ShardLabel.of(run, output)))
            output = replace(output, unaligned_records=True)
        header = header_text(
            run.index, self._header_groups, run.command_line, comments, False, output.sequence_lines
        )
        self._encoder = Encoder(run.index, output, run.edits)
        self._destination.begin(run.index, header, run.threads)

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        form = self._destination.format
        return partial(
            self._destination.write, form.pieces(self._encoder.slices(batch, alignments, form.unit))
        )

    def finish(self) -> None:
        self._destination.finish()


def open_alignment_file(
    source: Input, output: Output, claim: Claim, stack: ExitStack, threads: int = 1
) -> Sink:
    """`threads` inflate an unaligned BAM from a pipe, if that must be opened now for its read groups."""
    check_read_groups(output.read_groups, len(source.lanes))
    if output.sorts and source.shard:
        raise UsageError("--shard cannot go with --sort or --mark-duplicates; `jaxalign merge` does both")
    header_groups = output.read_groups or preserved_groups(source, threads, stack)
    output = replace(output, read_groups=in_order_of_lanes(output.read_groups, source))
    if not output.sorts:
        return AlignmentFile(output, header_groups, claim, stack)
    from jaxalign.sorting.file import SortedFile

    return SortedFile(output, header_groups, claim, stack)
