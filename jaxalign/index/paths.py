"""The names of a BWA index's files, and of the `.alt` file that lies beside a reference.

The workflow uses these too, where NumPy may not be installed.
"""

import os
from collections.abc import Iterable
from pathlib import Path

# The files of a BWA index that hold the reference. The index is known here by the first.
BWA_REFERENCE_ENDINGS = ".pac", ".ann", ".amb"
BWA_ENDINGS = *BWA_REFERENCE_ENDINGS, ".bwt", ".sa"
BWA_WIDE = ".64"  # `bwa index -6` adds this to the prefix
ALT_ENDINGS = ".alt", f"{BWA_WIDE}.alt"
COMPRESSED_ENDINGS = ".gz", ".bgz", ".bz2", ".xz", ".zst"


def is_bwa_file(path: Path) -> bool:
    return path.suffix in BWA_ENDINGS


def bwa_paths(prefix: Path, endings: Iterable[str] = BWA_ENDINGS) -> list[Path]:
    """Lists the files that a BWA index with this prefix may have, with PREFIX.64's first, as BWA prefers."""
    return [Path(f"{prefix}{wide}{ending}") for ending in endings for wide in (BWA_WIDE, "")]


def find_bwa_index(prefix: Path) -> Path | None:
    """Returns the `.pac` file of the BWA index with this prefix, or None if there is no sign of one."""
    found = (path for path in bwa_paths(prefix, BWA_REFERENCE_ENDINGS) if path.exists())
    return next((path.with_suffix(".pac") for path in found), None)


def files_read_with(reference: Path) -> list[Path]:
    """Lists the files that hold the reference if this is a file of a BWA index, and otherwise only itself."""
    if is_bwa_file(reference):
        return [reference.with_suffix(ending) for ending in BWA_REFERENCE_ENDINGS]
    return [reference]


def alt_paths(reference: Path) -> list[Path]:
    """Lists where the `.alt` file of a FASTA file or an index may lie, in order of preference."""
    stems = [reference]
    while is_bwa_file(stems[-1]) or stems[-1].suffix in (".jxi", BWA_WIDE, *COMPRESSED_ENDINGS):
        stems.append(stems[-1].with_suffix(""))
    return [Path(f"{stem}{ending}") for stem in stems for ending in ALT_ENDINGS]


def find_alt_file(references: Iterable[Path]) -> Path | None:
    """Returns the first `.alt` file that lies beside one of these names of a reference, or None."""
    paths = (path for reference in references for path in alt_paths(reference))
    # A broken link counts, so that it is refused and not passed over in silence.
    return next(filter(os.path.lexists, paths), None)
