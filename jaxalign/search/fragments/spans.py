"""The fragment lengths that pairs of records show."""

import numpy as np

from jaxalign.options.search import Options

CONFIDENT_MAPQ = 20


def outer_spans(records: np.ndarray, lengths: np.ndarray, options: Options) -> np.ndarray:
    """The spans, gaps aside, of the pairs whose mates are placed with confidence and lie as the options ask.

    Mates are side by side in `records`, and `lengths` has the length of each one's read.
    """
    pairs = records.reshape(-1, 2)
    downstream = pairs["reverse"] != np.array(options.reversed_when_upstream)
    confident = pairs["mapq"].min(axis=1) >= CONFIDENT_MAPQ
    facing = (pairs["sequence"][:, 0] == pairs["sequence"][:, 1]) & (downstream[:, 0] != downstream[:, 1])
    start = pairs["position"].astype(np.int64)
    end = start + lengths.reshape(-1, 2) - pairs["left_clip"] - pairs["right_clip"]
    spans = np.where(downstream, end, -start).sum(axis=1)[confident & facing]
    return spans[spans > 0]
