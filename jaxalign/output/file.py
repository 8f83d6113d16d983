"""SAM or BAM in input order."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from jaxalign.alignments import Alignments
from jaxalign.options import Input, Output
from jaxalign.output.compression import DEFAULT_COMPRESSION_LEVEL
from jaxalign.output.encoder import Encoder
from jaxalign.output.formats import Bam, Sam
from jaxalign.output.header import check_read_groups, header_text
from jaxalign.reads.batch import ReadBatch
from jaxalign.sink import Claim, Run, Sink


class AlignmentFile:
    def __init__(self, output: Output, claim: Claim) -> None:
        self._output = output
        self._stream = claim(output.destination)

    def begin(self, run: Run) -> None:
        output = self._output
        header = header_text(
            run.index, output.read_groups, run.command_line, run.comments, False, output.sequence_lines
        )
        level = DEFAULT_COMPRESSION_LEVEL if output.compression_level is None else output.compression_level
        self._format = (
            Bam(run.index, header, level)
            if output.format == "bam"
            else Sam(run.index, header * output.header)
        )
        self._encoder = Encoder(run.index, output)
        self._stream.write(self._format.opening)

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        pieces = self._format.pieces(self._encoder.slices(batch, alignments, self._format.unit))
        return partial(self._stream.writelines, pieces)

    def finish(self) -> None:
        self._stream.write(self._format.closing)


def open_alignment_file(source: Input, output: Output, claim: Claim, stack: ExitStack) -> Sink:
    check_read_groups(output.read_groups, len(source.lanes))
    return AlignmentFile(output, claim)
