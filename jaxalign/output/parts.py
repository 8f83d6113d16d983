"""Picks the parts of split reads out of `Alignments.extras`."""

import numpy as np

from jaxalign.alignments import Alignments, Role


def supplementaries_of_split_reads(extras: Alignments | None) -> np.ndarray:
    """Returns an item for each read that is split: the count of its supplementary alignments."""
    if extras is None:
        return np.zeros(0, np.int64)
    reads = extras.records["read"][extras.records["role"] == Role.SUPPLEMENTARY]
    return np.unique(reads, return_counts=True)[1]


def with_supplementaries(alignments: Alignments) -> Alignments:
    """Returns alignments with no extras, in which each primary is followed by its read's other parts."""
    extras = alignments.extras
    if extras is None:
        return alignments
    chosen = extras.records["role"] == Role.SUPPLEMENTARY
    records = np.concatenate([alignments.records, extras.records[chosen]])
    tables = alignments.gaps, extras.gaps[chosen]
    width = max(table.shape[1] for table in tables)
    gaps = np.concatenate([np.pad(table, [(0, 0), (0, width - table.shape[1])]) for table in tables])
    order = np.argsort(records["read"], kind="stable")
    return Alignments(records[order], gaps[order])
