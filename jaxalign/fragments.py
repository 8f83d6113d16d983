"""Learning a library's fragment lengths from its leading pairs."""

import numpy as np

from jaxalign.options import LONGEST_FRAGMENT, Options
from jaxalign.stages.reduce import Fragments

LEADING_PAIRS = 4000
LEAST_LIMIT, GREATEST_LIMIT = 500, 10_000
# Fewer spans than this say too little about the tail.
FEWEST_SPANS = 20
CONFIDENT_MAPQ = 20


def _fragments(*spans: int) -> Fragments:
    values: list = [np.int32(span) for span in spans]
    return Fragments(*values)


# With these limits no pair is concordant, so that the mates are placed each on its own merits.
APART = _fragments(1, 0, 0)


def outer_spans(alignments: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Of the pairs whose mates are both placed with confidence, and face each other."""
    first, second = alignments[0::2], alignments[1::2]
    confident = np.minimum(first["mapq"], second["mapq"]) >= CONFIDENT_MAPQ
    facing = (first["sequence"] == second["sequence"]) & (first["reverse"] != second["reverse"])
    edges = np.where(
        alignments["reverse"], alignments["position"] + lengths.astype(np.int64), -alignments["position"]
    )
    spans = (edges[0::2] + edges[1::2])[confident & facing]
    return spans[(spans > 0) & (spans <= GREATEST_LIMIT)]


def learn_fragments(spans: np.ndarray, options: Options) -> Fragments:
    """The limit is a fence far out in the tail, which a few chimeras cannot move."""
    limit = min(max(LEAST_LIMIT, 2 * options.min_fragment), LONGEST_FRAGMENT)
    typical = limit // 2
    if len(spans) >= FEWEST_SPANS:
        typical, tail = (int(span) for span in np.percentile(spans, [50, 90], method="lower"))
        fence = min(tail + 3 * (tail - typical), GREATEST_LIMIT)
        limit = max(limit, -(-fence // 50) * 50)
    return _fragments(
        options.min_fragment, limit if options.max_fragment is None else options.max_fragment, typical
    )
