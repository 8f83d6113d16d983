"""The pairs that would be concordant but for the fragment limit, and the -X that would take them in."""

from collections.abc import Sequence

import numpy as np

from jaxalign.alignments import Kind, Role
from jaxalign.options import Options
from jaxalign.reads.batch import ReadBatch
from jaxalign.search.fragments.spans import outer_spans

# Mates that are further apart than this are of no one fragment.
FARTHEST = 20_000
# Item n of a histogram counts the spans over n - 1 times this, up to n times this.
SPAN_STEP = 50
# The share of all pairs that the advised limit may leave out, so that a few chimeras cannot set it.
LEFT_OUT = 0.002


def spans_past(limit: int, batch: ReadBatch, records: np.ndarray, options: Options) -> np.ndarray:
    """Returns the spans over the limit, of the pairs that lie as the options ask and are surely placed."""
    pairs = records.reshape(-1, 2)
    # Copying records is slow, so the unaligned, which may be nearly all, are left out first.
    loose = pairs[np.flatnonzero((pairs["kind"][:, 0] != Kind.CP) & (pairs["sequence"][:, 0] >= 0))]
    mates = loose[(loose["role"] == Role.PRIMARY).all(axis=1)].reshape(-1)
    spans = outer_spans(mates, batch.reads["length"][mates["read"]], options)
    return spans[spans > limit]


def histogram_of(spans: np.ndarray) -> np.ndarray:
    """Counts the spans up to FARTHEST, in steps of SPAN_STEP."""
    return np.bincount(-(-spans[spans <= FARTHEST] // SPAN_STEP), minlength=FARTHEST // SPAN_STEP + 1)


def limit_that_covers(histogram: Sequence[int], pairs: int) -> int:
    """Returns the least limit that leaves out few of all `pairs`, from the histogram of the long ones."""
    left_out = sum(histogram) - np.cumsum(histogram)
    return SPAN_STEP * int(np.argmax(left_out <= LEFT_OUT * pairs))
