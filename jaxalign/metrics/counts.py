"""The histograms of a batch's primary records."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import NO_SCORE, Alignments, Filter, Kind, Role
from jaxalign.index.layout import Index
from jaxalign.native import inlined, native
from jaxalign.native.instructions import bit_length, borrowed, signed
from jaxalign.options import LONGEST_READ
from jaxalign.output.edits import EDITS, find_edits, prefetch_reference
from jaxalign.reads.batch import ReadBatch

PRIMARY, UU, CP, DP = Role.PRIMARY.value, Kind.UU.value, Kind.CP.value, Kind.DP.value
SEED_FIELDS = "seed_ranges", "seed_rows", "top_rows", "most_rows"
PREFETCH_AHEAD = 16

# Those by cycle have a row for first mates and unpaired reads, and one for second mates.
HISTOGRAMS = np.dtype(
    [
        ("filter", "<i8", len(Filter)),
        ("read_length", "<i8", LONGEST_READ + 1),
        ("mapq", "<i8", 256),
        ("edit_distance", "<i8", LONGEST_READ + 1),  # the last holds all greater ones
        ("mismatches", "<i8", (2, LONGEST_READ + 1)),
        ("aligned_changes", "<i8", (2, LONGEST_READ + 1)),  # alignments that start there, less those that end
        ("seed_rows", "<i8", 33),  # by the count's number of bits
        ("top_rows", "<i8", 33),
        ("seed_totals", "<i8", len(SEED_FIELDS)),
    ]
)


class Sparse(NamedTuple):
    """A histogram whose keys are too many to have a place each."""

    keys: np.ndarray = np.zeros(0, np.int32)
    counts: np.ndarray = np.zeros(0, np.int64)

    @classmethod
    def of(cls, keys: np.ndarray) -> "Sparse":
        return cls(*np.unique(keys, return_counts=True))

    def plus(self, other: "Sparse") -> "Sparse":
        keys = np.union1d(self.keys, other.keys)
        counts = np.zeros(len(keys), np.int64)
        for part in self, other:
            counts[keys.searchsorted(part.keys)] += part.counts
        return Sparse(keys, counts)


@dataclass
class Counts:
    fragments: np.ndarray  # [concordant or discordant, the pair's outer span]
    histograms: np.ndarray = field(default_factory=lambda: np.zeros(1, HISTOGRAMS))
    seed_maxima: np.ndarray = field(default_factory=lambda: np.zeros(len(SEED_FIELDS), np.int64))
    scores: Sparse = field(default_factory=Sparse)  # by AS and XS, the high and low half of a key

    @classmethod
    def none(cls, longest_span: int) -> "Counts":
        return cls(np.zeros((2, longest_span + 1), np.int64))

    def add(self, other: "Counts") -> None:
        self.fragments += other.fragments
        self.histograms.view(np.int64)[:] += other.histograms.view(np.int64)
        self.seed_maxima = np.maximum(self.seed_maxima, other.seed_maxima)
        self.scores = self.scores.plus(other.scores)

    def score_rows(self) -> list[list[int]]:
        """Each AS and XS that occur together, and how often."""
        second, best = self.scores.keys.view(np.int16).reshape(-1, 2).T
        return sorted(np.stack([best, second, self.scores.counts], axis=1).tolist())


def count_batch(
    index: Index, batch: ReadBatch, alignments: Alignments, longest_span: int
) -> tuple[Counts, Sparse]:
    """The histograms; and apart from them, as there may be millions, the reads on each sequence."""
    counts, tables = Counts.none(longest_span), index.tables
    sequences, scores = _count(
        counts.histograms, counts.fragments, counts.seed_maxima, np.empty(1, EDITS), *alignments,
        batch.text, batch.reads, tables.starts, tables.text,
    )  # fmt: skip
    counts.scores = Sparse.of(scores)
    return counts, Sparse.of(sequences)


@inlined
def _count_seeds(counts: Any, maxima: np.ndarray, own: Any) -> None:
    counts.seed_rows[bit_length(own.seed_rows)] += 1
    counts.top_rows[bit_length(own.top_rows)] += 1
    values = own.seed_ranges, own.seed_rows, own.top_rows, own.most_rows
    for number in range(len(values)):
        counts.seed_totals[number] += signed(values[number])
        maxima[number] = max(maxima[number], signed(values[number]))


@native
def _count(
    histograms: np.ndarray,
    fragments: np.ndarray,
    seed_maxima: np.ndarray,
    scratch: np.ndarray,
    records: np.ndarray,
    gaps: np.ndarray,
    read_text: np.ndarray,
    reads: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sequence of each aligned read, and the scores of each that has an XS tag."""
    read_text, gaps, starts, text = borrowed(read_text), borrowed(gaps), borrowed(starts), borrowed(text)
    counts, edits, seed_maxima = histograms[0], scratch[0], borrowed(seed_maxima)
    sequences, scores = np.empty(len(records), np.int32), np.empty(len(records), np.int32)
    aligned = with_second = first_mate_end = 0
    for number in range(len(records)):
        coming = records[min(number + PREFETCH_AHEAD, len(records) - 1)]
        if (coming.sequence >= 0) & (coming.exact == 0):
            read = reads[coming.read]
            prefetch_reference(text, signed(starts[coming.sequence]) + coming.position, read.length)

        own = records[number]
        if own.role != PRIMARY:
            continue
        read = reads[own.read]
        length = signed(read.length)
        counts.filter[own.filter] += 1
        counts.read_length[length] += 1
        _count_seeds(counts, seed_maxima, own)
        if own.sequence < 0:
            continue

        counts.mapq[own.mapq] += 1
        sequences[aligned] = own.sequence
        aligned += 1
        scores[with_second] = signed(own.score) << 16 | signed(own.second_score) & 0xFFFF
        with_second += (own.second_score != NO_SCORE) & ((own.kind == UU) | (own.kind == CP))

        mate, reverse = (own.kind != UU) & (number & 1), own.reverse != 0
        left, right = signed(own.left_clip), signed(own.right_clip)
        counts.aligned_changes[mate, right if reverse else left] += 1
        counts.aligned_changes[mate, length - (left if reverse else right)] -= 1
        span, distance = length - left - right, 0
        if not own.exact:
            find_edits(edits, read_text, read, own, gaps[number], starts, text)
            span, distance = edits.span, edits.mismatch_count + edits.gap_bases
            for mismatch in range(edits.mismatch_count):
                offset = signed(edits.mismatches[mismatch])
                counts.mismatches[mate, length - 1 - offset if reverse else offset] += 1
        counts.edit_distance[min(distance, LONGEST_READ)] += 1

        end = own.position + span
        if mate and (own.kind == CP) | (own.kind == DP) and own.sequence == records[number - 1].sequence:
            outer = max(end, first_mate_end) - min(own.position, records[number - 1].position)
            if outer < fragments.shape[1]:
                fragments[signed(own.kind == DP), outer] += 1
        first_mate_end = end
    return sequences[:aligned], scores[:with_second]
