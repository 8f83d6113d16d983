"""The histograms of a batch's primary records."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import GAP_SHIFT, NO_SCORE, Alignments, Filter, Kind, Role
from jaxalign.native import inlined, native
from jaxalign.native.instructions import bit_length, borrowed, signed
from jaxalign.options import LONGEST_READ
from jaxalign.output.edits import read_only
from jaxalign.reads.batch import ReadBatch, whole_length

SEED_FIELDS = "seed_ranges", "seed_rows", "top_rows", "most_rows"

# Those by cycle have a row for first mates and unpaired reads, and one for second mates.
HISTOGRAMS = np.dtype(
    [
        ("filter", "<i8", len(Filter)),
        ("read_length", "<i8", LONGEST_READ + 1),
        ("mapq", "<i8", 256),
        ("aligned_changes", "<i8", (2, LONGEST_READ + 1)),  # alignments that start there, less those that end
        ("aligned_lengths", "<i8", (2, LONGEST_READ + 1)),  # aligned reads by their length, clips and all
        ("longer_fragments", "<i8"),  # pairs that `Counts.fragments` has no room for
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
    """The histograms of one batch, or their sum over many."""

    fragments: np.ndarray  # [concordant or discordant, the pair's outer span]
    histograms: np.ndarray = field(default_factory=lambda: np.zeros(1, HISTOGRAMS))
    seed_maxima: np.ndarray = field(default_factory=lambda: np.zeros(len(SEED_FIELDS), np.int64))
    scores: Sparse = field(default_factory=Sparse)  # by the keys of `_pack_scores`

    @classmethod
    def none(cls, longest_span: int) -> "Counts":
        """Returns empty histograms, with room for fragments up to that length."""
        return cls(np.zeros((2, longest_span + 1), np.int64))

    def add(self, other: "Counts") -> None:
        spans = other.fragments.shape[1]
        if spans > self.fragments.shape[1]:
            self.fragments = np.pad(self.fragments, [(0, 0), (0, spans - self.fragments.shape[1])])
        self.fragments[:, :spans] += other.fragments
        self.histograms.view(np.int64)[:] += other.histograms.view(np.int64)
        self.seed_maxima = np.maximum(self.seed_maxima, other.seed_maxima)
        self.scores = self.scores.plus(other.scores)

    def score_rows(self) -> list[list[int]]:
        """Returns a row for each AS and XS that occur together: the two scores and their count of reads."""
        best, second = _unpack_scores(self.scores.keys)
        return sorted(np.stack([best, second, self.scores.counts], axis=1).tolist())


def count_batch(batch: ReadBatch, alignments: Alignments, longest_span: int) -> tuple[Counts, Sparse]:
    """Returns a batch's histograms, and its count of reads on each sequence.

    The second is kept apart, and sparse, because a reference may have millions of sequences.
    """
    counts = Counts.none(longest_span)
    reads, records, gaps = map(read_only, (batch.reads, alignments.records, alignments.gaps))
    spans = np.empty(len(records), np.int32)
    split = alignments.extras is not None
    sequences, scores = _count_records(
        counts.histograms, counts.seed_maxima, spans, records, gaps, reads, split
    )
    if batch.paired:
        counts.histograms["longer_fragments"] = _count_fragments(counts.fragments, spans, records)
    counts.scores = Sparse.of(scores)
    return counts, Sparse.of(sequences)


@inlined
def _pack_scores(best: int, second: int) -> int:
    """Makes one 32-bit key, with AS in its high half and XS in its low half."""
    return (best << 16) | (second & 0xFFFF)


def _unpack_scores(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    second, best = keys.view(np.int16).reshape(-1, 2).T
    return best, second


@inlined
def _mate(own: Any, number: int) -> int:
    """Returns 1 if the `number`-th record of a batch is a second mate, and otherwise 0."""
    return 0 if own.kind == Kind.UU else number & 1


@inlined
def _count_seeds(counts: Any, maxima: np.ndarray, own: Any) -> None:
    counts.seed_rows[bit_length(own.seed_rows)] += 1
    counts.top_rows[bit_length(own.top_rows)] += 1
    values = own.seed_ranges, own.seed_rows, own.top_rows, own.most_rows
    for number in range(len(values)):
        counts.seed_totals[number] += signed(values[number])
        maxima[number] = max(maxima[number], signed(values[number]))


@native
def _count_records(
    histograms: np.ndarray,
    seed_maxima: np.ndarray,
    spans: np.ndarray,
    records: np.ndarray,
    gaps: np.ndarray,
    reads: np.ndarray,
    split: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Adds each primary record to the histograms, and sets its span on the reference in `spans`.

    Returns the sequence of each aligned read, and the packed scores of those that have XS. Only under
    --split may a mate that is not concordant have it.
    """
    counts = histograms[0]
    seed_maxima = borrowed(seed_maxima)
    sequences = np.empty_like(spans)
    scores = np.empty_like(spans)
    aligned = with_second = 0
    for number in range(len(records)):
        own = records[number]
        if own.role != Role.PRIMARY:
            continue
        length = signed(reads[own.read].length)
        counts.filter[own.filter] += 1
        counts.read_length[length] += 1
        _count_seeds(counts, seed_maxima, own)
        if own.sequence < 0:
            continue
        counts.mapq[own.mapq] += 1
        left, right = signed(own.left_clip), signed(own.right_clip)
        spans[number] = length - left - right
        first = right if own.reverse else left
        counts.aligned_changes[_mate(own, number), first] += 1
        counts.aligned_changes[_mate(own, number), first + spans[number]] -= 1
        counts.aligned_lengths[_mate(own, number), whole_length(reads[own.read])] += 1
        for gap in range(own.gap_count):
            spans[number] += gaps[number, gap] >> GAP_SHIFT
        sequences[aligned] = own.sequence
        scores[with_second] = _pack_scores(signed(own.score), signed(own.second_score))
        aligned += 1
        with_second += (own.second_score != NO_SCORE) & (
            split | (own.kind == Kind.UU) | (own.kind == Kind.CP)
        )
    return sequences[:aligned], scores[:with_second]


@native
def _count_fragments(fragments: np.ndarray, spans: np.ndarray, records: np.ndarray) -> int:
    """Adds each concordant or discordant pair's TLEN to its row. Returns how many were too long for that."""
    longer = 0
    for number in range(0, len(records), 2):
        one, two = records[number], records[number + 1]
        if (
            (one.role == Role.PRIMARY)
            & ((one.kind == Kind.CP) | (one.kind == Kind.DP))
            & (one.sequence == two.sequence)
            & (one.sequence >= 0)
        ):
            end = max(signed(one.position) + spans[number], signed(two.position) + spans[number + 1])
            outer = end - min(one.position, two.position)
            if outer < fragments.shape[1]:
                fragments[signed(one.kind == Kind.DP), outer] += 1
            else:
                longer += 1
    return longer
