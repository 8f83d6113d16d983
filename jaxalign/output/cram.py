"""Writes CRAM with the samtools inside pysam, which holds the GIL and so gets a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NoReturn

import numpy as np

from jaxalign.errors import DataError, UsageError
from jaxalign.index.export import LINE_WIDTH, write_fasta
from jaxalign.index.layout import Index
from jaxalign.io.files import is_stream
from jaxalign.io.temporary import TemporaryData
from jaxalign.options import Output
from jaxalign.output.header import as_bytes, sequences_of
from jaxalign.support.atomic import writing

RUN_SAMTOOLS = """
import json, sys
import pysam
for command, *arguments in json.loads(sys.argv[1]):
    getattr(pysam, command)(*arguments, catch_stdout=False)
"""
# Every reader knows version 3.0. MD and NM are stored since a decoder's would differ at ambiguous bases.
CRAM_FORMAT = "cram,version=3.0,store_md=1,store_nm=1"


class CramWriter:
    """Takes the bytes of a BAM file and pipes them to samtools, which writes them as CRAM."""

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
        self._path = output.destination
        self._index_stream = index_stream
        shared = []

        def path_of(file: BinaryIO) -> str:
            shared.append(file.fileno())
            return f"/dev/fd/{file.fileno()}"

        # The FASTA is large, so it has no name that a killed run would leave. htslib gets a link to it.
        fasta = TemporaryData(temporary_folder, stack)
        self._errors = TemporaryData(temporary_folder, stack)
        with writing(temporary_folder):
            write_fasta(index, fasta.file)
            fasta.file.flush()
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jaxalign-")))
            link = folder / "reference.fa"
            header = folder / "header.sam"
            link.symlink_to(path_of(fasta.file))
            Path(f"{link}.fai").write_bytes(_fasta_index(index))
            header.write_bytes(as_bytes(header_text))
        settings = _settings(index, output)
        target = path_of(stream)
        written = [f"{target}##idx##{path_of(index_stream)}", "--write-index"] if index_stream else [target]
        commands = [["view", "--no-PG", f"-@{threads}", "-O", settings, "-T", str(link), "-o", *written, "-"]]
        if not is_stream(self._path):  # htslib has put the link in the header, as the place of the reference
            commands.append(["reheader", "--no-PG", "--in-place", str(header), target])
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", RUN_SAMTOOLS, json.dumps(commands)],
            stdin=subprocess.PIPE,
            stdout=self._errors.file,
            stderr=self._errors.file,
            pass_fds=shared,
            # With the first two set, htslib never asks a server for a reference.
            env=os.environ | {"REF_PATH": os.devnull, "REF_CACHE": os.devnull, "TMPDIR": str(folder)},
        )
        assert self._process.stdin
        self._input = self._process.stdin
        stack.callback(self._stop)

    def write(self, pieces: Sequence[bytes | memoryview]) -> None:
        try:
            self._input.writelines(pieces)
        except BrokenPipeError:
            self._fail()

    def finish(self) -> None:
        with suppress(BrokenPipeError):
            self._input.close()
        if self._process.wait():
            self._fail()
        if self._index_stream:
            os.utime(self._index_stream.fileno())  # readers warn of an index that is older than its file

    def _fail(self) -> NoReturn:
        code = self._process.wait()
        self._errors.file.seek(0)
        messages = self._errors.file.read().decode(errors="replace").splitlines()
        last_words = messages[-1] if messages else f"exit code {code}"
        raise DataError(f"{self._path}: cannot be written as CRAM ({last_words}); check the free space")

    def _stop(self) -> None:
        """Kills samtools before closing its input, so that it cannot end a failed run's file as if whole."""
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._input.close()


def _settings(index: Index, output: Output) -> str:
    """Gives the format and its options, as samtools takes them after -O."""
    settings = [CRAM_FORMAT]
    if output.compression_level is not None:
        settings.append(f"level={output.compression_level}")
    # Newer releases of htslib garble -, . and * as they read a FASTA file of several lines, and then find its
    # checksum wrong. A file that holds the reads' own bases decodes with any release.
    _, _, rare_letters = index.rare_letters
    if np.isin(rare_letters, list(b"-.*")).any():
        settings.append("no_ref=1")
        if output.sorts:  # Picard, which reads only sorted CRAM, fails on such a slice of several sequences
            settings.append("multi_seq_per_slice=0")
    return ",".join(settings)


def _fasta_index(index: Index) -> bytes:
    """Returns the .fai index of the FASTA file that `write_fasta` makes."""
    lines = []
    offset = 0
    for name, length in sequences_of(index):
        offset += len(as_bytes(f">{name}\n"))
        lines.append(f"{name}\t{length}\t{offset}\t{LINE_WIDTH}\t{LINE_WIDTH + 1}\n")
        newlines = -(-length // LINE_WIDTH)
        offset += length + newlines
    return as_bytes("".join(lines))
