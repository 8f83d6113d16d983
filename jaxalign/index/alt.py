"""Reads the `.alt` file, which names a reference's ALT contigs.

An ALT contig is another version of a stretch of the primary assembly. `Index.alt` says which they are.
"""

import codecs
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from jaxalign.index.fasta import sequence_name
from jaxalign.index.layout import UCSC_ALT_ENDING, Index
from jaxalign.index.paths import find_alt_file
from jaxalign.index.store import map_file


def with_alt_file(index: Index, references: Iterable[Path], notify: Callable[[str], None]) -> Index:
    """Returns the index with the ALT contigs of the first `.alt` file found, or unchanged if none is."""
    path = find_alt_file(references)
    if path is None:
        return index
    # The file is SAM, with a record for each contig. A plain list of names reads the same way.
    lines = bytes(map_file(path)).removeprefix(codecs.BOM_UTF8).splitlines()
    listed = {sequence_name(line) for line in lines if line.strip() and not line.startswith(b"@")}
    names = [name for name in index.names if name in listed]
    if listed and not names:
        notify(f"{path}: warning: it names no sequence of this reference, so none is taken as an ALT contig")
    return replace(index, listed_alts=names)


def alt_notice(index: Index) -> str | None:
    """Returns the line that tells a user about the ALT contigs, or None if there are none."""
    if not index.alt.any():
        return None
    origin = f"their ending {UCSC_ALT_ENDING}" if index.listed_alts is None else "the reference's .alt file"
    return (
        f"ALT contigs: {index.alt.sum():,} of {len(index.names):,} sequences, known by {origin}; "
        "hits on the primary assembly come first"
    )
