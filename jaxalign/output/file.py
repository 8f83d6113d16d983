"""SAM or BAM in input order."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from jaxalign.alignments import Alignments
from jaxalign.options import Input, Output
from jaxalign.output.compression import DEFAULT_COMPRESSION_LEVEL
from jaxalign.output.encoder import Encoder
from jaxalign.output.header import check_read_group, header_text
from jaxalign.reads.batch import ReadBatch
from jaxalign.sink import Claim, Run, Sink


class AlignmentFile:
    def __init__(self, output: Output, claim: Claim) -> None:
        self._output = output
        self._group = output.read_groups[0] if output.read_groups else (None, ())
        check_read_group(*self._group)
        self._stream = claim(output.destination)

    def begin(self, run: Run) -> None:
        header = header_text(run.index, *self._group, run.command_line, run.comments)
        level = self._output.compression_level
        level = DEFAULT_COMPRESSION_LEVEL if level is None else level
        self._encoder = Encoder(run.index, header, self._group[0], self._output.format == "bam", level)
        self._stream.write(self._encoder.opening())

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        return partial(self._stream.writelines, self._encoder.encode(batch, *alignments))

    def finish(self) -> None:
        self._stream.write(self._encoder.closing())


def open_alignment_file(source: Input, output: Output, claim: Claim, stack: ExitStack) -> Sink:
    return AlignmentFile(output, claim)
