"""The pairs that a lane's fragment lengths are learnt from: a sample, drawn by lot, of its leading ones.

A pair's lot is a hash of its name and bases. So the sample does not depend on the order of the leading pairs,
nor on how they were cut into batches.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from jaxalign.native import native
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.names import name_hash
from jaxalign.search.together import as_one

LEADING_PAIRS = 250_000
SAMPLED_PAIRS = 4000
# All reads up to the last leading pair are held in memory, so the single ones among them are limited too.
MOST_SINGLE_READS = 500_000


def sample_pairs(batches: Iterable[ReadBatch]) -> ReadBatch:
    """Draws the sample from batches that begin with a pair. It takes no more of them than it needs."""
    leading = list(_leading_pairs(batches))
    lots = np.concatenate([_lots(batch.text, batch.reads) for batch in leading])
    drawn = np.ones(len(lots), bool)
    drawn[np.argpartition(lots, min(SAMPLED_PAIRS, len(lots) - 1))[SAMPLED_PAIRS:]] = False
    ends = np.cumsum([len(batch.reads) for batch in leading])
    by_batch = zip(leading, np.split(drawn.repeat(2), ends[:-1]), strict=True)
    return as_one([replace(batch, reads=batch.reads[own]) for batch, own in by_batch])


def _leading_pairs(batches: Iterable[ReadBatch]) -> Iterator[ReadBatch]:
    pairs = single_reads = 0
    for batch in batches:
        if batch.paired:
            yield replace(batch, reads=batch.reads[: 2 * (LEADING_PAIRS - pairs)])
            pairs += len(batch.reads) // 2
        else:
            single_reads += len(batch.reads)
        if pairs >= LEADING_PAIRS or single_reads >= MOST_SINGLE_READS:
            return


@native
def _lots(text: np.ndarray, reads: np.ndarray) -> np.ndarray:
    lots = np.zeros(len(reads) // 2, np.uint64)
    for number, read in enumerate(reads):
        own = name_hash(text, read["bases"], read["length"]) ^ np.uint64(read["name_hash"])
        lots[number // 2] = (lots[number // 2] << np.uint64(32)) | own
    return lots
