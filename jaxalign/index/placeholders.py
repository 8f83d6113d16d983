"""The small files that our `bowtie2-build` leaves under Bowtie2's six names, as pipelines look for those."""

import os
from contextlib import suppress
from pathlib import Path

from jaxalign.errors import DataError
from jaxalign.index import bowtie2
from jaxalign.index.store import Source, checksum, index_path
from jaxalign.support.atomic import atomic_file

# All six hold the same, as MetaPhlAn takes files of unequal size for an unfinished index.
CONTENT = (
    b"This is a placeholder from jaxalign's bowtie2-build, for pipelines that look for this name.\n"
    b"The index is the .jxi file beside it: keep them together. Bowtie2 cannot use either.\n"
)
_CHECKSUM = checksum([memoryview(CONTENT)], threads=1)


def _files(prefix: Path, ending: str) -> list[Path]:
    return [Path(f"{prefix}.{part}{ending}") for part in bowtie2.PARTS]


def _is_placeholder(path: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size == len(CONTENT) and path.read_bytes() == CONTENT
    return False


def _real_file(prefix: Path) -> Path | None:
    """Returns any file of Bowtie2's own, small or large, that has this prefix."""
    files = (file for ending in bowtie2.WORD_BYTES for file in _files(prefix, ending))
    return next((file for file in files if os.path.lexists(file) and not _is_placeholder(file)), None)


def refuse_real_index(prefix: Path) -> None:
    if file := _real_file(prefix):
        raise DataError(
            f"{file}: a real Bowtie2 index is never replaced; "
            "jaxalign aligns to it as it is, or else remove it or choose another prefix"
        )


def refuse_if_built_over(stored: Path, source: Source) -> None:
    """Refuses an index of our `bowtie2-build`, wherever it now lies, if Bowtie2's has taken its prefix."""
    if source.checksum == _CHECKSUM and (file := _real_file(stored.with_suffix(""))):
        raise DataError(
            f"{stored}: the index is stale, as {file} has been built since; remove it to align to that one"
        )


def write_placeholders(prefix: Path, ending: str) -> None:
    refuse_real_index(prefix)  # one may have been begun while ours was built
    for file in _files(prefix, ending):
        with atomic_file(file) as stream:
            stream.write(CONTENT)


def as_source(prefix: Path, ending: str) -> Source:
    """Ties our index to a placeholder, so that it is stale once Bowtie2 has built another over that.

    It is not tied to the FASTA files, which pipelines rewrite. The first file would mean a real index.
    """
    second = _files(prefix.parent.resolve() / prefix.name, ending)[1]
    return Source(str(second), _CHECKSUM, changed_ns=0)


def index_behind(origin: Path) -> Path | None:
    """Returns our index if `origin` is its first placeholder, or a link to that, as workflows stage files."""
    if not (bowtie2.is_first_file(origin) and _is_placeholder(origin)):
        return None
    stored = index_path(origin.resolve().with_suffix("").with_suffix(""))
    if not stored.exists():
        raise DataError(
            f"{origin}: this is only a placeholder for {stored.name}, which is missing; "
            "copy that file too, or run bowtie2-build again"
        )
    return stored
