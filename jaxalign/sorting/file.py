"""The sink of a run with --sort."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from jaxalign.alignments import Alignments
from jaxalign.options import Output, ReadGroup
from jaxalign.output.encoder import Encoder
from jaxalign.reads.batch import ReadBatch
from jaxalign.sink import Claim, Run
from jaxalign.sorting.sorter import Sorter


class SortedFile:
    """Encodes each batch and hands its records to a Sorter."""

    takes_both_kinds = True

    def __init__(
        self, output: Output, header_groups: Sequence[ReadGroup], claim: Claim, stack: ExitStack
    ) -> None:
        self.header_groups = header_groups
        self._output = output
        self._sorter = Sorter(output, claim, stack)

    def begin(self, run: Run) -> None:
        self._encoder = Encoder(run.index, self._output, run.edits)
        self._figures = run.sorted_figures
        self._sorter.begin(
            run.index,
            self.header_groups,
            run.command_line,
            run.comments,
            run.threads,
            run.clock,
            run.gpu,
            bool(run.source.umi),
        )

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        """Encodes records straight into the sorter's arena, where they stay until they are written."""
        arena = self._sorter.arena
        overshoot = self._encoder.overshoot(alignments)
        records = []
        done = 0
        while done < len(alignments.records):
            out = arena.room(overshoot + 1)
            size, done = self._encoder.fill(out, 0, len(out) - overshoot, batch, alignments, done)
            records.append(arena.keep(size))
        extras = 0 if alignments.extras is None else len(alignments.extras.records)
        return self._sorter.take(records, done + extras)

    def finish(self) -> None:
        self._sorter.finish(self._figures)
