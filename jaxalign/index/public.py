"""Opening and building an index from Python."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path

from jaxalign.index import build, cache
from jaxalign.index.cautions import index_warnings
from jaxalign.index.layout import Index
from jaxalign.index.reference import Reference
from jaxalign.support.limits import usable_cores

_log = logging.getLogger("jaxalign")


def open_index(path: str | Path) -> Index:
    """Opens an index from what `-x` takes: an index's prefix (ours, Bowtie2's or BWA's), or a FASTA file."""
    index = cache.open_index(path, usable_cores(), _log.info)
    for warning in index_warnings(index):  # a program does not see the log unless it asks to
        warnings.warn(f"{path}: {warning}", stacklevel=2)
    return index


def build_index(sequences: Mapping[str, str | bytes]) -> Index:
    """Builds an index in memory from each sequence's name and letters."""
    return build.build_index(Reference.from_sequences(sequences), usable_cores())
