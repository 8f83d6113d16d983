"""Holds an output of simulated pairs to their true places."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pysam

from benchmarks.simulation import FOREIGN, Truth

TOLERANCE = 20  # bases, since an indel near the left end moves the position
CONFIDENT = 10


@dataclass(frozen=True)
class Placement:
    """Each array has an entry for every read that comes from the genome."""

    offset: np.ndarray  # the true place among all sequences joined
    confident: np.ndarray
    right: np.ndarray


def placement(path: Path, truth: Truth) -> Placement:
    """The records must be in the order of the input."""
    sequence, position, reverse = (column.ravel() for column in truth)
    with pysam.AlignmentFile(str(path)) as file:
        starts = np.cumsum([0, *file.lengths])
        primary = (record for record in file if not record.is_secondary and not record.is_supplementary)
        found = np.zeros((len(sequence), 4), np.int64)
        count = 0
        for count, record in enumerate(itertools.islice(primary, len(sequence)), 1):
            place = -1 if record.is_unmapped else record.reference_id
            row = (count - 1) // 2 * 2 + record.is_read2
            found[row] = place, record.reference_start, record.is_reverse, record.mapping_quality
    if count < len(sequence):
        raise ValueError(f"{path} has records of {count:,} reads out of {len(sequence):,}")
    right = (found[:, 0] == sequence) & (abs(found[:, 1] - position) <= TOLERANCE) & (found[:, 2] == reverse)
    planted = sequence != FOREIGN
    return Placement((starts[sequence] + position)[planted], found[planted, 3] >= CONFIDENT, right[planted])
