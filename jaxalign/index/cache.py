"""Ties an index to its FASTA file: builds it, finds it again, and notices when it is stale."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import xxhash

from jaxalign.caches import cache_folder
from jaxalign.errors import DataError
from jaxalign.files import atomic_output
from jaxalign.index.fasta import read_fasta
from jaxalign.index.layout import Index
from jaxalign.index.store import (
    Source,
    checksum,
    index_path,
    load_index,
    map_file,
    save_index,
    source_of,
    write_index,
)

Notify = Callable[[str], None]


def index_fasta(fasta: str | Path, prefix: str | Path, threads: int, notify: Notify) -> Index:
    """What `jaxalign index` does. An output that cannot be written is found before the work starts."""
    with atomic_output(index_path(prefix)) as stream:
        source = _identify(Path(fasta), threads)
        index = _build(Path(fasta), source, threads, notify)
        write_index(index, stream, threads, source)
    return index


def open_index(prefix_or_fasta: str | Path, threads: int, notify: Notify) -> Index:
    """What `-x` takes: an index, its prefix, or a FASTA file, which is indexed unless it has been."""
    given, stored = Path(prefix_or_fasta), index_path(prefix_or_fasta)
    try:
        is_fasta = given != stored and (given.is_file() or given.is_fifo() or given.is_char_device())
        if not is_fasta and not stored.exists():
            bowtie2 = " (Bowtie2's indexes cannot be used)" if Path(f"{given}.1.bt2").exists() else ""
            raise DataError(
                f"{given}: there is no such FASTA file or index{bowtie2}; "
                "give a FASTA file, or a prefix made by `jaxalign index`"
            )
    except OSError as error:
        raise DataError(f"{given}: {error.strerror}; check the path and its permissions") from error
    if is_fasta:
        return _open_fasta(given, threads, notify)
    index = load_index(stored, threads)
    _warn_if_stale(stored, threads, notify)
    return index


def _open_fasta(fasta: Path, threads: int, notify: Notify) -> Index:
    source = _identify(fasta, threads)
    if source is None:
        notify(f"Indexing {fasta} for this run only, since it is not a regular file")
        return _build(fasta, source, threads, notify)

    # One name for each path, so that a new index replaces the one that it supersedes.
    cached = index_path(cache_folder() / f"index-{xxhash.xxh3_64_hexdigest(os.fsencode(source.path))}")
    for stored in (index_path(fasta), cached):
        with contextlib.suppress(DataError):  # missing, stale, damaged or of another version
            return load_index(stored, threads, source)

    notify(f"Indexing {fasta} into {cached}")
    index = _build(fasta, source, threads, notify)
    try:
        save_index(index, cached, threads, source)
    except DataError as error:
        notify(f"The index serves this run only: {error}")
    return index


def _identify(fasta: Path, threads: int) -> Source | None:
    """None for a pipe, which can be read only once."""
    if not os.path.isfile(fasta):  # noqa: PTH113 (Path.is_file raises in an unreadable folder)
        return None
    content = map_file(fasta)
    changed_ns = fasta.stat().st_ctime_ns
    return Source(str(fasta.resolve()), checksum([content], threads), changed_ns)


def _build(fasta: Path, source: Source | None, threads: int, notify: Notify) -> Index:
    reference = read_fasta(fasta, notify)
    if source and _has_changed(source, threads):
        raise DataError(f"{fasta}: the file changed while it was being read; run again once it is complete")
    from jaxalign.index.build import build_index  # imports Numba, which a stored index does not need

    return build_index(reference, threads)


def _has_changed(source: Source, threads: int) -> bool:
    now = _identify(Path(source.path), threads)
    return now is not None and now.checksum != source.checksum


def _warn_if_stale(stored: Path, threads: int, notify: Notify) -> None:
    """An index that is named outright is used, even when its FASTA file has changed or gone."""
    source = source_of(stored)
    with contextlib.suppress(OSError, DataError):
        # The ctime spares each run from reading gigabytes that it has no other use for.
        if (
            source
            and Path(source.path).stat().st_ctime_ns != source.changed_ns
            and _has_changed(source, threads)
        ):
            notify(f"Warning: {source.path} has changed since {stored} was built; run `jaxalign index` again")
