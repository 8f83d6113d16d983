"""--un, --al, --un-conc and --al-conc: the input's own records, sorted into files by how they aligned."""

import bz2
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xopen

from jaxalign.alignments import Alignments, Kind, Role
from jaxalign.bam.compression import FASTEST_LEVEL
from jaxalign.options import Output, ReadFile
from jaxalign.output.encoder import SLICE
from jaxalign.output.formats import PIECE, Blocks, Format
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.records import Records
from jaxalign.sink import Claim, Run

# Reads are copied and compressed so many at a time, in memory that is used again and stays in the cache.
READS_AT_ONCE = 4096


@dataclass(frozen=True)
class _Codec:
    """Turns texts into pieces that may follow each other in a file."""

    compress: Callable[[Iterable[np.ndarray]], Sequence[Any]]
    ending: bytes
    reads_at_once: int = READS_AT_ONCE


@dataclass(frozen=True)
class _Target:
    """One of the four options, with its open files."""

    aligned: bool  # for pairs, concordantly
    streams: list[BinaryIO]  # one for each mate
    compression: str | None


class _Plain(Format):
    """Gathers texts as they are, in pieces whose memory is used again."""

    def __init__(self) -> None:
        super().__init__(overshoot=0)

    def _put(self, out: np.ndarray, at: int, records: np.ndarray, done: int) -> tuple[int, int]:
        size = min(PIECE - at, len(records) - done)
        out[at : at + size] = records[done : done + size]
        return at + size, done + size


class ReadFiles:
    """The sink that copies each read, as it stood in the input, to the files that it belongs in."""

    takes_both_kinds = False

    def __init__(self, output: Output, claim: Claim, stack: ExitStack) -> None:
        kinds = [
            (output.un, False, False, "un-seqs"),
            (output.al, True, False, "al-seqs"),
            (output.un_conc, False, True, "un-conc-mate"),
            (output.al_conc, True, True, "al-conc-mate"),
        ]
        self._targets = [
            _Target(aligned, [claim(path) for path in _paths(file, paired, default)], file.compression)
            for file, aligned, paired, default in kinds
            if file
        ]
        # Mates are written at once, since a program that reads them from two pipes takes from each in turn.
        self._second_mates = ThreadPoolExecutor(1, "write")
        stack.callback(self._second_mates.shutdown, wait=False)

    def begin(self, run: Run) -> None:
        self._codecs = {target.compression: _codec(target.compression, run) for target in self._targets}

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        mates = len(batch.as_read)
        records = alignments.records[::mates]
        primary = records["role"] == Role.PRIMARY
        aligned = records["kind"] == Kind.CP if batch.paired else records["sequence"] >= 0
        parts = []
        for target in self._targets:
            rows = records["read"][primary & (aligned == target.aligned)] // mates
            if len(target.streams) == mates and len(rows):
                codec = self._codecs[target.compression]
                texts = (_texts(reads, rows, codec.reads_at_once) for reads in batch.as_read)
                parts.append((target, list(map(codec.compress, texts))))

        def write() -> None:
            for target, contents in parts:
                self._write(target, contents)

        return write

    def finish(self) -> None:
        for target in self._targets:
            self._write(target, [[self._codecs[target.compression].ending]] * len(target.streams))

    def _write(self, target: _Target, contents: list) -> None:
        first, *others = zip(target.streams, contents, strict=True)
        writing = [self._second_mates.submit(_write_through, *other) for other in others]
        _write_through(*first)
        for future in writing:
            future.result()


def _texts(reads: Records, rows: np.ndarray, at_once: int) -> Iterator[np.ndarray]:
    for start in range(0, len(rows), at_once):
        lines = reads.lines.take(rows[start : start + at_once], axis=0)
        yield reads.layout.copied(replace(reads, lines=lines))


def _write_through(stream: BinaryIO, pieces: Sequence[Any]) -> None:
    stream.writelines(pieces)
    stream.flush()


def _paths(file: ReadFile, paired: bool, default_name: str) -> list[Path]:
    """Returns the path for unpaired reads, or one for each mate, by Bowtie2's rules for naming them."""
    path = file.path / default_name if os.path.isdir(file.path) else file.path  # noqa: PTH112 (never raises)
    if not paired or path == Path(os.devnull):
        return [path, path] if paired else [path]
    if "%" in path.name:
        return [path.with_name(path.name.replace("%", mate)) for mate in "12"]
    return [path.with_name(f"{path.stem}.{mate}{path.suffix}") for mate in "12"]


def _codec(compression: str | None, run: Run) -> _Codec:
    if compression == "gz":
        blocks = Blocks(FASTEST_LEVEL, run.threads, run.gpu)
        return _Codec(blocks.pieces, blocks.closing, READS_AT_ONCE * (blocks.slice_bytes // SLICE))
    if compression is None:
        return _Codec(_Plain().pieces, b"")
    compress = bz2.compress if compression == "bz2" else _zstd_frame
    return _Codec(lambda texts: [compress(text.data) for text in texts], compress(memoryview(b"")))


def _zstd_frame(content: memoryview) -> bytes:
    return xopen.zstd.compress(content, options={xopen.zstd.CompressionParameter.checksum_flag: 1})
