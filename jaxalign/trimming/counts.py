"""Counts what was trimmed from a batch, in arrays that can be added up."""

import numpy as np

from jaxalign.alignments import Alignments, Role
from jaxalign.native import native
from jaxalign.options import LONGEST_READ
from jaxalign.reads.batch import ReadBatch
from jaxalign.trimming.adapters import Cause

# The first axis is the Cause. The second has first mates and single reads, and then second mates.
TRIM_COUNTS = np.dtype(
    [
        ("by_cycle", "<i8", (len(Cause), 2, LONGEST_READ)),  # reads, by their first trimmed cycle from 0
        ("bases", "<i8", (len(Cause), 2)),
    ]
)


def count_trimming(batch: ReadBatch, alignments: Alignments) -> np.ndarray:
    """Returns one TRIM_COUNTS, of the reads whose primary records are among these alignments."""
    counts = np.zeros(1, TRIM_COUNTS)
    _count(counts, batch.reads, alignments.records, 2 if batch.paired else 1)
    return counts


@native
def _count(counts: np.ndarray, reads: np.ndarray, records: np.ndarray, mates: int) -> None:
    own = counts[0]
    for record in records:
        row = record.read
        read = reads[row]
        if read.trimmed and record.role == Role.PRIMARY:
            own.by_cycle[read.trim_cause, row % mates, read.length] += 1
            own.bases[read.trim_cause, row % mates] += read.trimmed
