"""Learning a library's fragment lengths from its leading pairs."""

import numpy as np

from jaxalign.options import LONGEST_FRAGMENT, Options
from jaxalign.stages.reduce import Fragments

LEADING_PAIRS = 4000
LEAST_LIMIT, GREATEST_LIMIT = 500, 10_000
# Fewer spans than this say too little about the tail.
FEWEST_SPANS = 20
CONFIDENT_MAPQ = 20


def _fragments(options: Options, *spans: int) -> Fragments:
    first, second = (strand == "r" for strand in options.orientation)
    # Mate 2 is upstream when the fragment is on the reverse strand, so its own strand is turned once more.
    rules = first + 2 * (not second), options.dovetail, options.contain, options.overlap
    values: list = [np.int32(value) for value in (*spans, *rules)]
    return Fragments(*values)


def apart(options: Options) -> Fragments:
    """With these limits no pair is concordant, so that the mates are placed each on its own merits."""
    return _fragments(options, 1, 0, 0)


def outer_spans(alignments: np.ndarray, lengths: np.ndarray, fragments: Fragments) -> np.ndarray:
    """Of the pairs whose mates are both placed with confidence, and lie as `fragments` asks."""
    first, second = alignments[0::2], alignments[1::2]
    downstream = alignments["reverse"].reshape(-1, 2) ^ (fragments.turned >> np.arange(2) & 1)
    confident = np.minimum(first["mapq"], second["mapq"]) >= CONFIDENT_MAPQ
    facing = (first["sequence"] == second["sequence"]) & (downstream[:, 0] != downstream[:, 1])
    start = alignments["position"].astype(np.int64)
    end = start + lengths - alignments["left_clip"] - alignments["right_clip"]
    spans = np.where(downstream, end.reshape(-1, 2), -start.reshape(-1, 2)).sum(axis=1)[confident & facing]
    return spans[(spans > 0) & (spans <= GREATEST_LIMIT)]


def learn_fragments(spans: np.ndarray, options: Options) -> Fragments:
    """The limit is a fence far out in the tail, which a few chimeras cannot move."""
    limit = min(max(LEAST_LIMIT, 2 * options.min_fragment), LONGEST_FRAGMENT)
    typical = limit // 2
    if len(spans) >= FEWEST_SPANS:
        typical, tail = (int(span) for span in np.percentile(spans, [50, 90], method="lower"))
        fence = min(tail + 3 * (tail - typical), GREATEST_LIMIT)
        limit = max(limit, -(-fence // 50) * 50)
    limit = limit if options.max_fragment is None else options.max_fragment
    return _fragments(options, options.min_fragment, limit, typical)
