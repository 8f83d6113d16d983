"""Alignments as Python programs get them. docs/python.md describes `Results`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxalign.alignments import ALIGNMENT, NO_SCORE, Alignments, Kind, Role
from jaxalign.index.layout import Index
from jaxalign.output.cigars import cigars
from jaxalign.output.parts import with_supplementaries
from jaxalign.reads.batch import ReadBatch


class Rows(NamedTuple):
    """Holds some ALIGNMENT records, whose `read` counts from the start of the input, and their CIGARs."""

    records: np.ndarray
    cigars: list[str]


def rows_of_results(index: Index, batch: ReadBatch, alignments: Alignments, first_read: int) -> Rows:
    """Returns the rows of a batch that starts at the input's `first_read`-th read."""
    alignments = with_supplementaries(alignments)
    records = alignments.records.copy()
    records["read"] += first_read
    return Rows(records, cigars(index, batch, alignments))


@dataclass(frozen=True)
class Results:
    """Alignments as arrays with an element for each record, in the reads' order, with mate 1 first."""

    read: np.ndarray  # the read's, or the pair's, place in the input
    mate: np.ndarray  # 1 or 2; 0 if unpaired
    sequence: np.ndarray  # its place in `index.names`; -1 if unaligned
    position: np.ndarray  # of the first aligned base, from 0; -1 if unaligned
    reverse: np.ndarray
    score: np.ndarray  # masked if unaligned
    second_score: np.ndarray  # masked if there is no other alignment
    mapq: np.ndarray
    cigar: np.ndarray
    concordant: np.ndarray
    secondary: np.ndarray
    supplementary: np.ndarray  # a further part of a split read

    @classmethod
    def of(cls, parts: Sequence[Rows], paired: bool) -> "Results":
        """Joins the rows of all batches."""
        records = np.concatenate([np.zeros(0, ALIGNMENT), *(part.records for part in parts)])
        texts = [cigar for part in parts for cigar in part.cigars]
        written = records["role"] != Role.POINTED_TO
        records = records[written]
        return cls(
            read=records["read"] // 2 if paired else records["read"].copy(),
            mate=(records["read"] & 1) + 1 if paired else np.zeros_like(records["read"]),
            **{name: records[name].astype(np.int32) for name in ("sequence", "position", "mapq")},
            **{
                name: np.ma.masked_equal(records[name].astype(np.int32), NO_SCORE)
                for name in ("score", "second_score")
            },
            reverse=records["reverse"] != 0,
            cigar=np.array(texts, np.dtypes.StringDType())[written],
            concordant=records["kind"] == Kind.CP,
            secondary=records["role"] == Role.SECONDARY,
            supplementary=records["role"] == Role.SUPPLEMENTARY,
        )
