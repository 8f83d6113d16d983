"""Ties an index to its origin: builds it, finds it, sees it go stale.

An origin is a FASTA file, or an index of Bowtie2 or BWA.
"""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import xxhash

from jaxalign.errors import DataError
from jaxalign.index import bowtie2, bwa, paths, placeholders
from jaxalign.index.alt import with_alt_file
from jaxalign.index.cautions import index_warnings
from jaxalign.index.fasta import read_fastas
from jaxalign.index.layout import Index
from jaxalign.index.parts import forced_part_bases
from jaxalign.index.store import (
    FORMAT_VERSION,
    Source,
    checksum_of_files,
    index_path,
    load_index,
    save_index,
    source_of,
    write_index,
)
from jaxalign.io.files import atomic_output
from jaxalign.support import eviction
from jaxalign.support.atomic import atomic_file
from jaxalign.support.caches import own_cache, user_cache

Notify = Callable[[str], None]


def index_fasta(fasta: str | Path, prefix: str | Path, threads: int, notify: Notify) -> None:
    """Builds and stores an index, for `jaxalign index`. A path that cannot be written is found first."""
    origin = _find_origin(Path(fasta), ours_first=False) or Path(fasta)
    if behind := placeholders.index_behind(origin):
        raise DataError(f"{fasta} is a jaxalign index already; use or copy {behind}")
    with atomic_output(index_path(prefix)) as stream:
        source = _identify(origin, threads)
        index = _build(origin, source, threads, notify, index_path(prefix).parent)
        write_index(with_alt_file(index, [origin, Path(fasta)], notify), stream, threads, source)


def open_index(prefix_or_fasta: str | Path, threads: int, notify: Notify) -> Index:
    """Opens what `-x` names: our index or its prefix, or an origin, which is indexed unless it has been."""
    given = Path(prefix_or_fasta)
    stored = index_path(prefix_or_fasta)
    origin = _find_origin(given, ours_first=True)
    if origin and (behind := placeholders.index_behind(origin)):
        stored = behind
    elif origin:
        # The cache never holds what a `.alt` file said, so a change to that file counts at once.
        return with_alt_file(_open_origin(origin, threads, notify), [origin, given], notify)
    if not stored.exists():
        raise DataError(
            f"{given}: there is no such FASTA file or index; "
            "give a FASTA file, or a prefix made by `jaxalign index`, `bowtie2-build` or `bwa index`"
        )
    index = _load(stored, threads, notify)
    _refuse_if_stale(stored, threads)
    references = [stored]
    if source := source_of(stored):
        references.append(Path(source.path))
    return with_alt_file(index, references, notify)


def index_inputs(given: Path) -> list[Path]:
    """Returns the files that `-x` may stand for, which no output should replace."""
    firsts = [Path(f"{given}.1{ending}") for ending in bowtie2.WORD_BYTES]
    of_bowtie2 = [bowtie2.part_of(first, part) for first in firsts for part in bowtie2.PARTS]
    of_bwa = [*paths.bwa_paths(given), *paths.files_read_with(given)]
    return [given, index_path(given), *paths.alt_paths(given), *of_bowtie2, *of_bwa]


def _find_origin(given: Path, ours_first: bool) -> Path | None:
    """Returns the FASTA file, or the file that stands for Bowtie2's or BWA's index, that `given` names.

    It is None if there is no such file. With `ours_first`, our own index wins over theirs of the same prefix.
    """
    stored = index_path(given)
    try:
        if given != stored and (given.is_file() or given.is_fifo() or given.is_char_device()):
            return paths.files_read_with(given)[0]
        if ours_first and stored.exists():
            return None
        # BWA's comes first, as it keeps all of the reference's letters.
        return paths.find_bwa_index(given) or bowtie2.first_file(given)
    except OSError as error:
        raise DataError(f"{given}: {error.strerror}; check the path and its permissions") from error


def _open_origin(origin: Path, threads: int, notify: Notify) -> Index:
    """Returns the index that lies beside the origin or in the cache, or else builds one and caches it."""
    source = _identify(origin, threads)
    if source is None:
        if origin.exists():  # or else it is a missing file of an index, which reading will report
            notify(f"Indexing {origin} for this run only, since it is not a regular file")
        return _for_this_run(_build(origin, source, threads, notify), threads)

    with contextlib.suppress(DataError):  # missing, stale, damaged or of another version
        return _load(index_path(origin), threads, notify, source)

    # It is named for the content, so that copies of a file share one index wherever they lie.
    key = xxhash.xxh3_128_hexdigest(f"{FORMAT_VERSION} {source.checksum}{forced_part_bases() or ''}".encode())
    cached = index_path(own_cache() / f"index-{key}")
    for found in dict.fromkeys([user_cache() / cached.name, cached]):
        if os.path.isfile(found):  # noqa: PTH113 (Path.is_file raises in an unreadable folder)
            with contextlib.suppress(DataError), eviction.hold(found):
                return _in_use(_load(found, threads, notify, source), found)

    notify(f"Indexing {origin} into {cached}")
    index = _build(origin, source, threads, notify, cached.parent)
    if fault := _fault_in_storing(index, cached, threads, source):
        notify(f"The index serves this run only: {fault}")
        return _for_this_run(index, threads)
    index = _in_use(load_index(cached, threads) if index.parts else index, cached)
    eviction.trim(cached.parent)
    with contextlib.suppress(OSError):  # the cache may be deleted at any time
        if cached.stat().st_size > eviction.size_limit():
            notify(
                "The index is larger than the whole cache, so another run may remove it; "
                "keep it with `jaxalign index`, or raise JAXALIGN_CACHE_SIZE"
            )
    return index


def _fault_in_storing(index: Index, path: Path, threads: int, source: Source) -> str | None:
    """Returns a failure as text, since the error itself would keep a half-written part in memory."""
    try:
        with atomic_file(path) as stream:
            write_index(index, stream, threads, source)
    except DataError as error:
        return str(error)
    return None


def _for_this_run(index: Index, threads: int) -> Index:
    """Returns an index that is ready to search. Parts are built into a temporary file, which stays mapped."""
    if not index.parts:
        return index
    with tempfile.TemporaryDirectory(prefix="jaxalign-") as folder:
        prefix = Path(folder, "index")
        save_index(index, prefix, threads)
        return replace(load_index(prefix, threads), path=None)


def _load(stored: Path, threads: int, notify: Notify, source: Source | None = None) -> Index:
    """Opens a stored index, and gives the warnings that it calls for."""
    index = load_index(stored, threads, source)
    for warning in index_warnings(index):
        notify(f"{stored}: {warning}")
    return index


def _in_use(index: Index, cached: Path) -> Index:
    """Keeps the file in the cache for as long as this process has the index's tables."""
    weakref.finalize(index.tables.text, eviction.hold(cached).close)
    return replace(index, path=cached)


def _files_of(origin: Path) -> list[Path]:
    if bowtie2.is_first_file(origin):
        return [origin, bowtie2.part_of(origin, "4")]
    return paths.files_read_with(origin)


def _changed_ns(origin: Path) -> int:
    return max(file.stat().st_ctime_ns for file in _files_of(origin))


def _identify(origin: Path, threads: int) -> Source | None:
    """Returns the path, checksum and time of an origin, or None for a pipe, which can be read only once."""
    if not os.path.isfile(origin):  # noqa: PTH113 (Path.is_file raises in an unreadable folder)
        return None
    files = _files_of(origin)
    of_contents = checksum_of_files(files, threads)
    changed_ns = _changed_ns(origin)
    # A link to one of an index's files may lead to any name, away from the others.
    path = origin.parent.resolve() / origin.name if len(files) > 1 else origin.resolve()
    return Source(str(path), of_contents, changed_ns)


def _build(
    origin: Path, source: Source | None, threads: int, notify: Notify, folder: Path | None = None
) -> Index:
    """Returns the index to write. A long text waits for that in `folder`."""
    folder = folder if folder and os.access(folder, os.W_OK) else None
    if bowtie2.is_first_file(origin):
        reference = bowtie2.read_bowtie2(origin, notify, folder)
    elif paths.is_bwa_file(origin):
        reference = bwa.read_bwa(origin, notify, folder)
    else:
        reference = read_fastas([origin], notify, folder)
    if source and _has_changed(source, threads):
        raise DataError(f"{origin}: the file changed while it was being read; run again once it is complete")
    from jaxalign.index.build import index_to_write  # imports Numba, which a stored index does not need

    return index_to_write(reference, threads)


def _has_changed(source: Source, threads: int) -> bool:
    now = _identify(Path(source.path), threads)
    return now is not None and now.checksum != source.checksum


def _refuse_if_stale(stored: Path, threads: int) -> None:
    """Refuses an index whose origin has changed. An origin that is gone or elsewhere is no fault."""
    if (source := source_of(stored)) is None:
        return
    placeholders.refuse_if_built_over(stored, source)
    try:
        # The ctime spares each run from reading gigabytes that it has no other use for.
        stale = _changed_ns(Path(source.path)) != source.changed_ns and _has_changed(source, threads)
    except (OSError, DataError):
        return
    if stale:
        raise DataError(
            f"{stored}: the index is stale, as {source.path} has changed since it was built; "
            "build it again with `jaxalign index`, or rename that file to use the index as it is"
        )
