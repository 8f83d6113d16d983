"""Writes CRAM with htslib, whose own threads encode it.

All that is serial is htslib's copying of each record. Records are unpacked for it on other threads.
"""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from jaxalign.bam.arena import Scratch
from jaxalign.errors import DataError, UsageError
from jaxalign.index.layout import Index
from jaxalign.io.inflate import inflate_run
from jaxalign.options import Output
from jaxalign.output.cram_reference import shared_reference
from jaxalign.output.header import as_bytes

# Every reader knows version 3.0. MD and NM are stored since a decoder's would differ at ambiguous bases.
# ignore_md5 spares a pass over each sequence to check the header's checksum, which came from these letters.
CRAM_FORMAT = "version=3.0", "store_md=1", "store_nm=1", "ignore_md5=1"
DEFAULT_LEVEL = 4  # takes 15% less time than htslib's 5, for files that are 1 to 2% larger
FEEDERS = 3  # threads, of which one at a time hands records to htslib while the others unpack theirs


class CramWriter:
    """Takes the bytes of an uncompressed BAM file, and writes them as CRAM.

    The first `write` must bring the header, and each later one whole records.
    """

    def __init__(
        self,
        output: Output,
        stream: BinaryIO,
        index_stream: BinaryIO | None,
        index: Index,
        header_text: str,
        threads: int,
        temporary_folder: Path,
        stack: ExitStack,
    ) -> None:
        if not index.checksums:
            raise UsageError(
                f"{output.destination}: CRAM needs the reference's own letters, and an index made from "
                "Bowtie2's has lost any but A, C, G, T and N; index the FASTA file and give that to -x, "
                "or write BAM"
            )
        from jaxalign.native.htslib import CramFile  # loads pysam, which other formats need not wait for

        self._path = output.destination
        self._index_stream = index_stream
        self._scratch = Scratch()
        self._has_header = self._stopped = False
        self._feeders = ThreadPoolExecutor(FEEDERS, "cram")
        self._steps: deque[Future[None]] = deque()  # each waits for the one before it
        reference = stack.enter_context(shared_reference(index, temporary_folder))
        with self._reporting():
            self._file = CramFile(stream.fileno())
            stack.callback(self._stop)
            for setting in *_settings(index, output), f"nthreads={threads}":
                self._file.set(setting)
            self._file.write_header(as_bytes(header_text))
            if index_stream:
                self._file.begin_index(index_stream.fileno())
        # This goes on while reads are aligned. After the header, htslib no longer notes the path there.
        self._steps.append(self._feeders.submit(self._give_reference, reference.written))

    def write(self, pieces: Sequence[bytes | memoryview]) -> None:
        if self._has_header:
            self._steps.append(self._feeders.submit(self._feed, list(pieces), self._steps[-1]))
        self._has_header = True
        while len(self._steps) > FEEDERS + 1:
            self._steps.popleft().result()

    def finish(self) -> None:
        self._steps[-1].result()
        with self._reporting():
            self._file.close()
        if self._index_stream:
            os.utime(self._index_stream.fileno())  # readers warn of an index that is older than its file

    def _give_reference(self, written: Future[Path | None]) -> None:
        if fasta := written.result():
            with self._reporting():
                self._file.set(f"reference={fasta}")

    def _feed(self, pieces: list[bytes | memoryview], previous: Future[None]) -> None:
        from jaxalign.bam.htslib_records import as_htslib_records

        try:
            out = self._scratch.room(sum(map(len, pieces)))  # stored blocks are larger than their content
            size = 0
            for piece in pieces:
                size += len(inflate_run(out[size:], np.frombuffer(memoryview(piece).toreadonly(), np.uint8)))
            records = as_htslib_records(out, size)
        finally:
            previous.result()
        if not self._stopped:
            with self._reporting():
                self._file.write(records)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot be written as CRAM ({error.strerror}); check the free space"
            raise DataError(f"{self._path}: {problem}") from error

    def _stop(self) -> None:
        """Does not wait for htslib, which may be stuck on a pipe that nobody reads."""

        def close() -> None:
            wait(self._steps)
            self._file.close()

        self._stopped = True
        self._file.disconnect()
        self._feeders.submit(close)
        self._feeders.shutdown(wait=False)


def _settings(index: Index, output: Output) -> list[str]:
    level = DEFAULT_LEVEL if output.compression_level is None else output.compression_level
    settings = [*CRAM_FORMAT, f"level={level}"]
    # Newer releases of htslib garble -, . and * as they read a FASTA file of several lines, and then find its
    # checksum wrong. A file that holds the reads' own bases decodes with any release.
    _, _, rare_letters = index.rare_letters
    if np.isin(rare_letters, list(b"-.*")).any():
        settings.append("no_ref=1")
        if output.sorts:  # Picard, which reads only sorted CRAM, fails on such a slice of several sequences
            settings.append("multi_seq_per_slice=0")
    return settings
