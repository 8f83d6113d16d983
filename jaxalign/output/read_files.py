"""--un, --al, --un-conc and --al-conc: the input's own records, sorted into files by how they aligned."""

import bz2
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xopen

from jaxalign.alignments import Alignments, Kind, Role
from jaxalign.bam.compression import DEFAULT_COMPRESSION_LEVEL, Compressor
from jaxalign.io import bgzf
from jaxalign.options import Output, ReadFile
from jaxalign.reads.batch import ReadBatch
from jaxalign.sink import Claim, Run

# A codec makes whole members, which may follow each other in a file; and has something to end a file with.
Codec = tuple[Callable[[memoryview], Any], bytes]


@dataclass(frozen=True)
class _Target:
    """One of the four options, with its open files."""

    aligned: bool  # for pairs, concordantly
    streams: list[BinaryIO]  # one for each mate
    compress: Callable[[memoryview], Any]
    ending: bytes


class ReadFiles:
    """The sink that copies each read, as it stood in the input, to the files that it belongs in."""

    def __init__(self, output: Output, claim: Claim, stack: ExitStack) -> None:
        kinds = [
            (output.un, False, False, "un-seqs"),
            (output.al, True, False, "al-seqs"),
            (output.un_conc, False, True, "un-conc-mate"),
            (output.al_conc, True, True, "al-conc-mate"),
        ]
        self._targets = [
            _Target(aligned, [claim(path) for path in _paths(file, paired, default)], *_codec(file))
            for file, aligned, paired, default in kinds
            if file
        ]
        # Mates are written at once, since a program that reads them from two pipes takes from each in turn.
        self._second_mates = ThreadPoolExecutor(1, "write")
        stack.callback(self._second_mates.shutdown, wait=False)

    def begin(self, run: Run) -> None:
        pass

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        records = alignments.records
        mates = len(batch.as_read)
        fragments, mate = np.divmod(records["read"], mates)
        counted = (records["role"] == Role.PRIMARY) & (mate == 0)
        aligned = records["kind"] == Kind.CP if batch.paired else records["sequence"] >= 0
        parts = []
        for target in self._targets:
            rows = fragments[counted & (aligned == target.aligned)]
            if len(target.streams) == mates and len(rows):
                chosen = (replace(reads, lines=reads.lines[rows]) for reads in batch.as_read)
                parts.append((target, [target.compress(reads.layout.copied(reads).data) for reads in chosen]))

        def write() -> None:
            for target, contents in parts:
                self._write(target, contents)

        return write

    def finish(self) -> None:
        for target in self._targets:
            self._write(target, [target.ending] * len(target.streams))

    def _write(self, target: _Target, contents: list) -> None:
        first, *others = zip(target.streams, contents, strict=True)
        writing = [self._second_mates.submit(_write_through, *other) for other in others]
        _write_through(*first)
        for future in writing:
            future.result()


def _write_through(stream: BinaryIO, content: bytes) -> None:
    stream.write(content)
    stream.flush()


def _paths(file: ReadFile, paired: bool, default_name: str) -> list[Path]:
    """Returns the path for unpaired reads, or one for each mate, by Bowtie2's rules for naming them."""
    path = file.path / default_name if os.path.isdir(file.path) else file.path  # noqa: PTH112 (never raises)
    if not paired or path == Path(os.devnull):
        return [path, path] if paired else [path]
    if "%" in path.name:
        return [path.with_name(path.name.replace("%", mate)) for mate in "12"]
    return [path.with_name(f"{path.stem}.{mate}{path.suffix}") for mate in "12"]


def _codec(file: ReadFile) -> Codec:
    if file.compression == "gz":
        return Compressor(DEFAULT_COMPRESSION_LEVEL).blocks, bgzf.END_BLOCK
    if file.compression is None:
        return memoryview, b""
    compress = bz2.compress if file.compression == "bz2" else _zstd_frame
    return compress, compress(memoryview(b""))


def _zstd_frame(content: memoryview) -> bytes:
    return xopen.zstd.compress(content, options={xopen.zstd.CompressionParameter.checksum_flag: 1})
