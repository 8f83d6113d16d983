"""Alignments as Python programs get them. docs/python.md describes `Results`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import NO_SCORE, Alignments, Kind, Role
from jaxalign.index.layout import Index
from jaxalign.native import native
from jaxalign.output import tables
from jaxalign.output.cigars import Cigars, cigars_and_distances
from jaxalign.output.edits import read_only
from jaxalign.output.parts import with_supplementaries
from jaxalign.reads.batch import ReadBatch

# The arrays of `Results` that hold numbers, those of them that have masks, and those that hold flags.
NUMBERS = "read", "mate", "sequence", "position", "score", "second_score", "mapq", "edit_distance"
MASKED = "score", "second_score", "edit_distance"
FLAGS = "reverse", "concordant", "secondary", "supplementary"


@dataclass(frozen=True, repr=False)
class Results:
    """Alignments as arrays with an element for each record, in the reads' order, with mate 1 first."""

    read: np.ndarray  # the read's, or the pair's, place in the input
    mate: np.ndarray  # 1 or 2; 0 if unpaired
    sequence: np.ndarray  # its place in `sequence_names`; -1 if unaligned
    position: np.ndarray  # of the first aligned base, from 0; -1 if unaligned
    reverse: np.ndarray
    score: np.ndarray  # masked if unaligned
    second_score: np.ndarray  # masked if there is no other alignment
    mapq: np.ndarray
    cigar: np.ndarray
    concordant: np.ndarray
    secondary: np.ndarray
    supplementary: np.ndarray  # a further part of a split read
    edit_distance: np.ndarray  # NM; masked if unaligned
    sequence_names: Sequence[str]  # the index's

    def __len__(self) -> int:
        return len(self.read)

    def to_pandas(self) -> Any:
        """Returns a pandas DataFrame with a row for each record."""
        return tables.as_pandas(self._columns(), self.sequence_names)

    def to_polars(self) -> Any:
        """Returns a Polars DataFrame with a row for each record."""
        return tables.as_polars(self._columns(), self.sequence_names)

    def __repr__(self) -> str:
        return tables.as_text(self._columns(), self.sequence_names)

    def _repr_html_(self) -> str:
        return tables.as_html(self._columns(), self.sequence_names)

    def _columns(self) -> tables.Columns:
        return {name: column for name, column in vars(self).items() if name != "sequence_names"}


class Rows(NamedTuple):
    """Holds some of a batch's results."""

    records: np.ndarray  # ALIGNMENT
    cigars: Cigars
    distances: np.ndarray
    first_read: int  # the place in the input of the batch's first, counting each mate

    @classmethod
    def of(cls, index: Index, batch: ReadBatch, alignments: Alignments, first_read: int) -> "Rows":
        alignments = with_supplementaries(alignments)
        written = alignments.records["role"] != Role.POINTED_TO
        # This copy also lets go of the device's buffer.
        alignments = alignments.take(np.flatnonzero(written))
        return cls(alignments.records, *cigars_and_distances(index, batch, alignments), first_read)


class ResultArrays:
    """Room for a known number of records. Any number of threads may fill in their rows at once."""

    def __init__(self, count: int, paired: bool) -> None:
        self._paired = paired
        self._numbers = tuple(np.empty(count, np.int32) for _ in NUMBERS)
        self._masks = tuple(np.empty(count, bool) for _ in MASKED)
        self._flags = tuple(np.empty(count, bool) for _ in FLAGS)
        self._cigars = np.empty(count, np.dtypes.StringDType())

    def put(self, at: int, rows: Rows) -> int:
        """Fills the places from `at` on, and returns how many."""
        own = self._cigars[at : at + len(rows.records)]
        if len(own) != len(rows.records):
            raise ValueError("there are more records than expected; please report this")
        arrays = self._numbers, self._masks, self._flags
        _put_rows(*arrays, at, read_only(rows.records), rows.distances, rows.first_read, self._paired)
        rows.cigars.put(own)
        return len(own)

    def results(self, index: Index) -> Results:
        columns: dict[str, Any] = dict(zip(NUMBERS + FLAGS, self._numbers + self._flags, strict=True))
        for name, mask in zip(MASKED, self._masks, strict=True):
            columns[name] = np.ma.MaskedArray(columns[name], mask, fill_value=NO_SCORE)
        return Results(**columns, cigar=self._cigars, sequence_names=index.names)


def results_of(index: Index, parts: Sequence[Rows], paired: bool, threads: int = 1) -> Results:
    """Joins the rows of all batches."""
    starts = np.cumsum([0, *(len(rows.records) for rows in parts)]).tolist()
    arrays = ResultArrays(starts[-1], paired)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(arrays.put, starts, parts))
    return arrays.results(index)


@native
def _put_rows(
    numbers: tuple[np.ndarray, ...],
    masks: tuple[np.ndarray, ...],
    flags: tuple[np.ndarray, ...],
    at: int,
    records: np.ndarray,
    distances: np.ndarray,
    first_read: int,
    paired: bool,
) -> None:
    read, mate, sequence, position, score, second_score, mapq, edit_distance = numbers
    no_score, no_second_score, no_edit_distance = masks
    reverse, concordant, secondary, supplementary = flags
    for number, record in enumerate(records):
        row = at + number
        read[row] = (first_read + record.read) >> paired
        mate[row] = (record.read & 1) + 1 if paired else 0
        sequence[row] = record.sequence
        position[row] = record.position
        score[row] = record.score
        second_score[row] = record.second_score
        mapq[row] = record.mapq
        edit_distance[row] = distances[number] if record.sequence >= 0 else NO_SCORE
        no_score[row] = record.sequence < 0
        no_second_score[row] = record.second_score == NO_SCORE
        no_edit_distance[row] = record.sequence < 0
        reverse[row] = record.reverse != 0
        concordant[row] = record.kind == Kind.CP
        secondary[row] = record.role == Role.SECONDARY
        supplementary[row] = record.role == Role.SUPPLEMENTARY
