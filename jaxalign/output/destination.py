"""The SAM, BAM or CRAM file of a run, and the files that belong beside it."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from jaxalign.index.layout import Index
from jaxalign.io.files import atomic_output, is_stream
from jaxalign.options import Output
from jaxalign.output.cram import CramWriter
from jaxalign.output.formats import BamForCram, BamFormat, Format, SamFormat
from jaxalign.sink import Claim
from jaxalign.support.atomic import writing

INDEX_SUFFIXES = {"sam": (), "bam": (".bai", ".csi"), "cram": (".crai",)}


class Destination:
    """Writes a run's alignment file in its format, and opens the index beside it.

    When the run succeeds, old indexes are removed, then the file gets its name, and then the new index does.
    So a reader never finds an index beside a file that it does not describe.
    """

    format: Format

    def __init__(self, output: Output, claim: Claim, stack: ExitStack) -> None:
        self._output = output
        self._stack = stack
        path = output.destination
        self._named_last = stack.enter_context(ExitStack())
        self._stream = claim(path)
        is_file = not is_stream(path)
        if is_file:
            stack.push(lambda failure, *_: None if failure else self._remove_indexes())
        self.indexed = is_file and output.sorts and output.format != "sam"
        self.temporary_folder = output.tmp_dir or (path.parent if is_file else Path(tempfile.gettempdir()))
        beside = path.with_suffix(".duplicates.txt") if is_file and output.mark_duplicates else None
        self.duplicate_metrics = output.duplicate_metrics or beside
        self.size = 0
        self._write: Callable[[Sequence[bytes | memoryview]], None] = self._stream.writelines
        self._end: Callable[[], None] = self._stream.flush

    def open_index(self, suffix: str) -> BinaryIO:
        return self._named_last.enter_context(atomic_output(f"{self._output.destination}{suffix}"))

    def begin(self, index: Index, header_text: str, threads: int, gpu: int | None) -> None:
        """Chooses the format and writes the header."""
        output = self._output
        if output.format == "sam":
            self.format = SamFormat(index, header_text if output.header else "")
        elif output.format == "bam":
            self.format = BamFormat(index, header_text, output.compression_level, threads, gpu, output.sorts)
        else:
            self.format = BamForCram(index, header_text)
            streams = self._stream, self.open_index(".crai") if self.indexed else None
            cram = CramWriter(
                output, *streams, index, header_text, threads, self.temporary_folder, self._stack
            )
            self._write = cram.write
            self._end = cram.finish
        self.write([self.format.opening])

    def write(self, pieces: Sequence[bytes | memoryview]) -> None:
        self._write(pieces)
        self.size += sum(map(len, pieces))

    def finish(self) -> None:
        """Ends the file and flushes it, so that an index written afterwards is never the older of the two."""
        self.write([self.format.closing])
        self._end()

    def _remove_indexes(self) -> None:
        given = self._output.destination
        for path in {given, Path(os.path.realpath(given))}:
            for suffix in INDEX_SUFFIXES[self._output.format]:
                for index in Path(f"{path}{suffix}"), path.with_suffix(suffix):  # readers try both
                    with writing(index):
                        index.unlink(missing_ok=True)
