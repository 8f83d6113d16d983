"""An index as one file: a preamble, a JSON description, and each table at a page boundary.

An index of several parts is written while it is built, so its description and a second preamble come last.
"""

import ctypes
import json
import math
import mmap
import os
import struct
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import xxhash

from jaxalign.errors import DataError
from jaxalign.index.layout import Index, Part, Tables
from jaxalign.io.files import atomic_output

SUFFIX = ".jxi"
MAGIC = b"\x89JXI\r\n\x1a\n"
FORMAT_VERSION = 3
# Format 2 has the same tables. It treats U as ambiguous, and has checksums even where they may be wrong.
OLDEST_VERSION = 2
PARTED_VERSION = 4
# The magic, the format version, and the description's size and checksum.
PREAMBLE = struct.Struct("<8sQQQ")
PAGE_BYTES = 4096
BYTES_PER_HASH = 2**24
BYTES_HELD = 32 * BYTES_PER_HASH  # of a mapped file that is only passed through
RELEASED_AT_ONCE = 2**24
REMEDY = "build it again with `jaxalign index`"

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class Source(NamedTuple):
    """Identifies the FASTA file, or a file of Bowtie2's or BWA's index, that an index was built from."""

    path: str
    checksum: str
    changed_ns: int  # the file's ctime


def index_path(prefix: str | Path) -> Path:
    return Path(str(prefix).removesuffix(SUFFIX) + SUFFIX)


def save_index(index: Index, prefix: str | Path, threads: int = 1, source: Source | None = None) -> None:
    with atomic_output(index_path(prefix)) as stream:
        write_index(index, stream, threads, source)


def write_index(index: Index, stream: BinaryIO, threads: int, source: Source | None) -> None:
    if index.parts:
        _write_parted(index, stream, threads, source)
        return
    arrays = [*index.tables, index.rare_letters]
    contents = [_bytes_of(array) for array in arrays]
    description = _described(index, source, [array.shape for array in arrays], checksum(contents, threads))
    encoded = json.dumps(description).encode()
    size = stream.write(_preamble(FORMAT_VERSION, encoded)) + stream.write(encoded)
    for content in contents:
        size += _write_table(stream, size, content)


def _write_parted(index: Index, stream: BinaryIO, threads: int, source: Source | None) -> None:
    """Writes the tables of each part but its text; and then the starts, the text and the rare letters."""
    size = stream.write(_preamble(PARTED_VERSION, b""))
    shapes = []
    digests = []

    def write(array: np.ndarray) -> None:
        nonlocal size
        shapes.append(array.shape)
        size += _write_table(stream, size, memoryview(b""))
        for some in _passing_through(_bytes_of(array)):
            digests.extend(_digests([some], threads))
            size += _write_table(stream, size, some)

    def write_part(part: Part) -> tuple[int, int]:
        starts, text, *others = part.tables
        for array in starts, *others:
            write(array)
        return part.offset, len(text)

    stretches = list(map(write_part, index.parts))  # a loop's variable would hold one while the next is built
    for array in index.tables.starts, index.tables.text, index.rare_letters:
        write(np.ascontiguousarray(array).view(np.uint32))
    description = _described(index, source, shapes, _checksum_of(digests)) | {"parts": stretches}
    encoded = json.dumps(description).encode()
    stream.writelines([encoded, _preamble(PARTED_VERSION, encoded)])


def _bytes_of(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array, "<u4").ravel().view(np.uint8).data


def _preamble(version: int, description: bytes | memoryview) -> bytes:
    return PREAMBLE.pack(MAGIC, version, len(description), xxhash.xxh3_64_intdigest(description))


def _write_table(stream: BinaryIO, size: int, content: memoryview) -> int:
    """Writes from the next page boundary, in pieces so that an interrupt is noticed. Returns the bytes."""
    return stream.write(bytes(-size % PAGE_BYTES)) + sum(stream.write(piece) for piece in _pieces(content))


def _described(index: Index, source: Source | None, shapes: list, of_tables: str) -> dict[str, Any]:
    description = {
        "names": index.names,
        "m5": index.checksums,
        "jump_length": index.jump_length,
        "sample_rates": index.sample_rates,
        "shapes": shapes,
        "checksum": of_tables,
        "source": source,
    }
    if index.listed_alts is not None:
        description["alt"] = index.listed_alts
    return description


def load_index(prefix: str | Path, threads: int, source: Source | None = None) -> Index:
    """Maps a stored index into memory and checks it. The tables are read-only views of the file.

    If a source is given, the index must have been built from that content.
    """
    path = index_path(prefix)
    description, content, end = _read_description(map_file(path), path)
    if source and not (description["source"] and Source(*description["source"]).checksum == source.checksum):
        raise DataError(f"{path}: the index is not that of {source.path} as it is now; {REMEDY}")
    gaps = []
    contents = []
    for shape in description["shapes"]:
        start = end + (-end % PAGE_BYTES)  # the next page boundary
        gaps.append(content[end:start])
        end = start + 4 * math.prod(shape)
        contents.append(content[start:end])
    if len(content) < end:
        raise DataError(f"{path}: the index is truncated, at {len(content):,} of {end:,} bytes; {REMEDY}")
    if len(content) > end or any(b"".join(gaps)) or checksum(contents, threads) != description["checksum"]:
        raise DataError(f"{path}: the index is damaged; {REMEDY}")
    shaped = zip(contents, description["shapes"], strict=True)
    *arrays, rare_letters = (np.frombuffer(array, "<u4").reshape(shape) for array, shape in shaped)
    parts: list[Part] = []
    if "parts" in description:
        *of_parts, starts, text = arrays
        parts = list(_parts_of(description["parts"], of_parts, text))
        arrays, rare_letters = [starts.view("<i8"), text], rare_letters.view("<i8")
    return Index(
        names=description["names"],
        tables=Tables(*arrays),
        jump_length=description["jump_length"],
        sample_rates=tuple(description["sample_rates"]),
        checksums=_sure_checksums(description),
        rare_letters=rare_letters,
        path=path,
        listed_alts=description.get("alt"),
        parts=tuple(parts),
    )


def _parts_of(stretches: list[list[int]], arrays: list[np.ndarray], text: np.ndarray) -> Iterator[Part]:
    each = len(Tables._fields) - 1
    for number, (offset, rows) in enumerate(stretches):
        starts, *others = arrays[each * number :][:each]
        yield Part(offset, Tables(starts, text[offset // 32 :][:rows], *others))


def _sure_checksums(description: dict[str, Any]) -> list[str]:
    """Leaves out those that format 2 took from a Bowtie2 index, whose letters may not be the FASTA file's."""
    source = description["source"]
    if source and Source(*source).path.endswith((".1.bt2", ".1.bt2l")):
        return []
    return description["m5"]


def release_pages(index: Index) -> None:
    """Lets a mapped index leave this process's memory, once a GPU has its copy. It stays readable."""
    if mapped := _mapping_of(index.tables.text):
        release_array(np.frombuffer(mapped, np.uint8))


def release_array(array: np.ndarray) -> None:
    """Does the same for the pages of one contiguous array, if it is a view of a mapped file."""
    if not (array.size and _mapping_of(array)):
        return
    # In steps and without the GIL, which mmap's own madvise keeps, so that other threads are not held up.
    end = array.ctypes.data + array.nbytes
    for start in range(array.ctypes.data // mmap.PAGESIZE * mmap.PAGESIZE, end, RELEASED_AT_ONCE):
        _madvise(start, min(RELEASED_AT_ONCE, end - start), mmap.MADV_DONTNEED)


def _mapping_of(memory: Any) -> mmap.mmap | None:
    while isinstance(memory, np.ndarray | memoryview):
        memory = memory.base if isinstance(memory, np.ndarray) else memory.obj
    return memory if isinstance(memory, mmap.mmap) else None


def source_of(prefix: str | Path) -> Source | None:
    """Returns what a stored index says that it was built from, or None if that was no regular file."""
    path = index_path(prefix)
    source = _read_description(map_file(path), path)[0]["source"]
    return Source(*source) if source else None


def version_of(prefix: str | Path) -> int:
    """Gives the format version of an index that has been opened."""
    return PREAMBLE.unpack_from(map_file(index_path(prefix)))[1]


def map_file(path: Path) -> memoryview:
    try:
        with path.open("rb") as file:
            empty = os.fstat(file.fileno()).st_size == 0
            return memoryview(b"" if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}; check the path and its permissions") from error


def checksum(contents: Iterable[memoryview], threads: int) -> str:
    """Returns a hash of the contents. It is a hash of the hashes of fixed pieces, so threads can share it."""
    return _checksum_of(_digests(contents, threads))


def checksum_of_files(paths: Iterable[Path], threads: int) -> str:
    """Returns the checksum of the files' contents, without holding them in this process's memory."""
    contents = (some for path in paths for some in _passing_through(map_file(path)))
    return _checksum_of([digest for some in contents for digest in _digests([some], threads)])


def _passing_through(content: memoryview) -> Iterator[memoryview]:
    """Yields the content in long pieces, and lets go of each one's pages before the next."""
    for some in _pieces(content, BYTES_HELD):
        yield some
        release_array(np.asarray(some))


def _digests(contents: Iterable[memoryview], threads: int) -> list[bytes]:
    pieces = [piece for content in contents for piece in _pieces(content)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(_hash_without_gil, pieces))


def _checksum_of(digests: list[bytes]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(digests))


def _hash_without_gil(piece: memoryview) -> bytes:
    hasher = xxhash.xxh3_128()
    hasher.update(piece)  # the one-call functions of xxhash 3 keep the GIL
    return hasher.digest()


def _pieces(content: memoryview, size: int = BYTES_PER_HASH) -> list[memoryview]:
    return [content[start : start + size] for start in range(0, len(content), size)]


def _read_description(content: memoryview, path: Path) -> tuple[dict[str, Any], memoryview, int]:
    """Returns an index file's checked description, the file up to its tables' end, and where those begin."""
    if not MAGIC.startswith(content[: len(MAGIC)]):
        raise DataError(f"{path}: this is not a jaxalign index, or its start is damaged; {REMEDY}")
    if len(content) < PREAMBLE.size:
        raise DataError(f"{path}: the index is truncated; {REMEDY}")
    _, version, size, expected = PREAMBLE.unpack_from(content)
    if version not in (OLDEST_VERSION, FORMAT_VERSION, PARTED_VERSION):
        raise DataError(
            f"{path}: the index has format version {version}, and this jaxalign reads "
            f"versions {OLDEST_VERSION}, {FORMAT_VERSION} and {PARTED_VERSION}; {REMEDY}"
        )
    if version == PARTED_VERSION:
        return _read_last_description(content, path)
    end = PREAMBLE.size + size
    if len(content) < end:
        raise DataError(f"{path}: the index is truncated; {REMEDY}")
    if xxhash.xxh3_64_intdigest(content[PREAMBLE.size : end]) != expected:
        raise DataError(f"{path}: the index is damaged; {REMEDY}")
    return json.loads(bytes(content[PREAMBLE.size : end])), content, end


def _read_last_description(content: memoryview, path: Path) -> tuple[dict[str, Any], memoryview, int]:
    first, last = content[: PREAMBLE.size], content[-PREAMBLE.size :]
    rest = content[: -PREAMBLE.size]
    start = max(len(rest) - PREAMBLE.unpack(last)[2], 0)
    encoded = rest[start:]
    if not encoded or first != _preamble(PARTED_VERSION, b"") or last != _preamble(PARTED_VERSION, encoded):
        raise DataError(f"{path}: the index is truncated or damaged; {REMEDY}")
    return json.loads(bytes(encoded)), rest[:start], PREAMBLE.size
