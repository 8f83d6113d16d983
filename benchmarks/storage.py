"""Writes very large files fast: a short distinct part is compressed once, and then copied in parallel."""

import mmap
import re
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
from zlib_ng import zlib_ng

from benchmarks.threads import in_parallel, slices
from jaxalign.bam.compression import Compressor
from jaxalign.io import bgzf

PIECE = 64 * bgzf.LARGEST_PAYLOAD
LEVEL = 4  # the default of bcl2fastq
WINDOW = 1 << 15
GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"
LAST_DEFLATE_BLOCK = b"\x03\x00"


class Text(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> np.ndarray: ...


@contextmanager
def mapped_output(path: Path, size: int) -> Iterator[np.ndarray]:
    """A file's bytes, which threads can fill at once, as they cannot with `write`. It appears when whole."""
    if size > (free := shutil.disk_usage(path.parent).free):
        raise OSError(f"{path} needs {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free")
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("w+b") as file:
            file.truncate(size)
            yield np.frombuffer(mmap.mmap(file.fileno(), size), np.uint8)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def free_bytes(folder: Path) -> int:
    """A folder in memory may claim more room than the machine has left."""
    available = re.findall(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())
    return min(shutil.disk_usage(folder).free, 1024 * int(available[0]))


def mapped_input(path: Path) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r"))


def write_plain(path: Path, text: np.ndarray, times: int) -> None:
    _write_pieces(path, [text[part].data for part in slices(len(text), PIECE)] * times)


def write_gzip(path: Path, text: Text, times: int) -> None:
    """One gzip member, made as pigz makes it: each piece may refer back into the piece before."""

    def deflate(part: slice) -> tuple[bytes, int, int]:
        history = text[max(part.start - WINDOW, 0) : part.start].tobytes()
        packer = zlib_ng.compressobj(LEVEL, wbits=-15, zdict=history)
        piece = text[part].data
        return packer.compress(piece) + packer.flush(zlib_ng.Z_SYNC_FLUSH), zlib_ng.crc32(piece), len(piece)

    pieces = in_parallel(deflate, slices(len(text), PIECE)) * times
    checksum = 0
    for _, piece_checksum, size in pieces:
        checksum = zlib_ng.crc32_combine(checksum, piece_checksum, size)
    trailer = LAST_DEFLATE_BLOCK + struct.pack("<II", checksum, len(text) * times % 2**32)
    _write_pieces(path, [GZIP_HEADER, *(packed for packed, _, _ in pieces), trailer])


def write_bgzf(path: Path, text: np.ndarray, times: int) -> None:
    compressor = Compressor(LEVEL)
    pieces = in_parallel(lambda part: compressor.blocks(text[part].data), slices(len(text), PIECE))
    _write_pieces(path, [*pieces * times, bgzf.END_BLOCK])


def _write_pieces(path: Path, pieces: list) -> None:
    starts = np.cumsum([0, *map(len, pieces)])
    with mapped_output(path, int(starts[-1])) as out:

        def copy(k: int) -> None:
            out[starts[k] : starts[k + 1]] = np.frombuffer(pieces[k], np.uint8)

        in_parallel(copy, range(len(pieces)))
