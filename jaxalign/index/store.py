"""An index as one file: a preamble, a JSON description, and each table at a page boundary."""

import json
import math
import mmap
import os
import struct
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import xxhash

from jaxalign.errors import DataError
from jaxalign.index.layout import Index, Tables
from jaxalign.io.files import atomic_output

SUFFIX = ".jxi"
MAGIC = b"\x89JXI\r\n\x1a\n"
FORMAT_VERSION = 3
# Format 2 has the same parts. It treats U as ambiguous, and has checksums even where they may be wrong.
OLDEST_VERSION = 2
# The magic, the format version, and the description's size and checksum.
PREAMBLE = struct.Struct("<8sQQQ")
PAGE_BYTES = 4096
BYTES_PER_HASH = 2**24
REMEDY = "build it again with `jaxalign index`"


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
    arrays = [*index.tables, index.rare_letters]
    contents = [np.ascontiguousarray(array, "<u4").ravel().view(np.uint8).data for array in arrays]
    description = {
        "names": index.names,
        "m5": index.checksums,
        "jump_length": index.jump_length,
        "sample_rates": index.sample_rates,
        "shapes": [array.shape for array in arrays],
        "checksum": checksum(contents, threads),
        "source": source,
    }
    if index.listed_alts is not None:
        description["alt"] = index.listed_alts
    encoded = json.dumps(description).encode()
    stream.write(PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(encoded), xxhash.xxh3_64_intdigest(encoded)))
    stream.write(encoded)
    size = PREAMBLE.size + len(encoded)
    for content in contents:
        size += stream.write(bytes(-size % PAGE_BYTES))
        # In parts, so that an interrupt is noticed.
        size += sum(stream.write(part) for part in _parts(content))


def load_index(prefix: str | Path, threads: int, source: Source | None = None) -> Index:
    """Maps a stored index into memory and checks it. The tables are read-only views of the file.

    If a source is given, the index must have been built from that content.
    """
    path = index_path(prefix)
    content = map_file(path)
    description, end = _read_description(content, path)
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
    *tables, rare_letters = (np.frombuffer(array, "<u4").reshape(shape) for array, shape in shaped)
    return Index(
        names=description["names"],
        tables=Tables(*tables),
        jump_length=description["jump_length"],
        sample_rates=tuple(description["sample_rates"]),
        checksums=_sure_checksums(description),
        rare_letters=rare_letters,
        path=path,
        listed_alts=description.get("alt"),
    )


def _sure_checksums(description: dict[str, Any]) -> list[str]:
    """Leaves out those that format 2 took from a Bowtie2 index, whose letters may not be the FASTA file's."""
    source = description["source"]
    if source and Source(*source).path.endswith((".1.bt2", ".1.bt2l")):
        return []
    return description["m5"]


def release_pages(index: Index) -> None:
    """Lets a mapped index leave this process's memory, once a GPU has its copy. It stays readable."""
    memory: Any = index.tables.text
    while isinstance(memory, np.ndarray):
        memory = memory.base
    if isinstance(memory, memoryview) and isinstance(memory.obj, mmap.mmap):
        memory.obj.madvise(mmap.MADV_DONTNEED)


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
    """Returns a hash of the contents. It is a hash of the hashes of fixed parts, so threads can share it."""
    parts = [part for content in contents for part in _parts(content)]
    with ThreadPoolExecutor(threads) as pool:
        return xxhash.xxh3_128_hexdigest(b"".join(pool.map(_hash_without_gil, parts)))


def _hash_without_gil(part: memoryview) -> bytes:
    hasher = xxhash.xxh3_128()
    hasher.update(part)  # the one-call functions of xxhash 3 keep the GIL
    return hasher.digest()


def _parts(content: memoryview) -> list[memoryview]:
    return [content[start : start + BYTES_PER_HASH] for start in range(0, len(content), BYTES_PER_HASH)]


def _read_description(content: memoryview, path: Path) -> tuple[dict[str, Any], int]:
    """Checks the start of an index file, and returns its JSON description and where that ends."""
    if not MAGIC.startswith(content[: len(MAGIC)]):
        raise DataError(f"{path}: this is not a jaxalign index, or its start is damaged; {REMEDY}")
    if len(content) < PREAMBLE.size:
        raise DataError(f"{path}: the index is truncated; {REMEDY}")
    _, version, size, expected = PREAMBLE.unpack_from(content)
    if version not in (OLDEST_VERSION, FORMAT_VERSION):
        raise DataError(
            f"{path}: the index has format version {version}, and this jaxalign reads "
            f"versions {OLDEST_VERSION} and {FORMAT_VERSION}; {REMEDY}"
        )
    end = PREAMBLE.size + size
    if len(content) < end:
        raise DataError(f"{path}: the index is truncated; {REMEDY}")
    if xxhash.xxh3_64_intdigest(content[PREAMBLE.size : end]) != expected:
        raise DataError(f"{path}: the index is damaged; {REMEDY}")
    return json.loads(bytes(content[PREAMBLE.size : end])), end
