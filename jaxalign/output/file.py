"""The sink that writes records in input order."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from jaxalign.alignments import Alignments
from jaxalign.options import Output, ReadGroup
from jaxalign.output.destination import Destination
from jaxalign.output.encoder import Encoder
from jaxalign.output.header import header_text
from jaxalign.output.shard_label import ShardLabel
from jaxalign.reads.batch import ReadBatch
from jaxalign.sink import Claim, Run


class AlignmentFile:
    """Encodes each batch and writes it at once. A shard's header also gets its label."""

    takes_both_kinds = True

    def __init__(
        self, output: Output, header_groups: Sequence[ReadGroup], claim: Claim, stack: ExitStack
    ) -> None:
        self.header_groups = header_groups
        self._output = output
        self._destination = Destination(output, claim, stack)

    def begin(self, run: Run) -> None:
        output = self._output
        comments = list(run.comments)
        if run.source.shard and output.format == "bam":
            comments.append(str(ShardLabel.of(run, output)))
            output = replace(output, unaligned_records=True)
        header = header_text(
            run.index, self.header_groups, run.command_line, comments, False, output.sequence_lines
        )
        self._encoder = Encoder(run.index, output, run.edits)
        self._destination.begin(run.index, header, run.threads, run.gpu)

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        form = self._destination.format
        slices = self._encoder.slices(batch, alignments, form.unit, form.slice_bytes)
        return partial(self._destination.write, form.pieces(slices))

    def finish(self) -> None:
        self._destination.finish()
