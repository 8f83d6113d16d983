"""The pairs that a lane's fragment lengths are learnt from: a sample, drawn by lot, of its leading ones.

A pair's lot is a hash of its name and bases. So the sample does not depend on the order of the leading pairs,
nor on how they were cut into batches.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from jaxalign.native import native
from jaxalign.native.vectors import SPAN
from jaxalign.reads.batch import READ, ReadBatch
from jaxalign.reads.names import name_hash

LEADING_PAIRS = 250_000
SAMPLED_PAIRS = 4000


def sample_pairs(batches: Iterable[ReadBatch]) -> ReadBatch:
    """Draws the sample from batches of pairs. It takes no more of them than it needs."""
    leading = list(_leading_pairs(batches))
    lots = np.concatenate([_lots(batch.text, batch.reads) for batch in leading])
    drawn = np.ones(len(lots), bool)
    drawn[np.argpartition(lots, min(SAMPLED_PAIRS, len(lots) - 1))[SAMPLED_PAIRS:]] = False
    ends = np.cumsum([len(batch.reads) for batch in leading])
    by_batch = zip(leading, np.split(drawn.repeat(2), ends[:-1]), strict=True)
    return as_one([replace(batch, reads=batch.reads[own]) for batch, own in by_batch])


def _leading_pairs(batches: Iterable[ReadBatch]) -> Iterator[ReadBatch]:
    pairs = 0
    for batch in batches:
        yield replace(batch, reads=batch.reads[: 2 * (LEADING_PAIRS - pairs)])
        pairs += len(batch.reads) // 2
        if pairs >= LEADING_PAIRS:
            return


def as_one(batches: Sequence[ReadBatch]) -> ReadBatch:
    """Joins batches. The result holds only what the search reads: bases and qualities."""
    # NumPy would compare the fields of every array, which takes longer than the copy.
    reads = np.frombuffer(bytearray().join(batch.reads.tobytes() for batch in batches), READ)
    text = np.zeros(2 * int(reads["length"].sum()) + SPAN, np.uint8)
    first = filled = 0
    for batch in batches:
        filled = _copy_letters(batch.text, reads[first : first + len(batch.reads)], text, filled)
        first += len(batch.reads)
    return ReadBatch(text, reads, paired=True)


@native
def _copy_letters(source: np.ndarray, reads: np.ndarray, text: np.ndarray, filled: int) -> int:
    """Appends the reads' bases and qualities to the text, and points the reads there. Returns its size."""
    for read in reads:
        length = read["length"]
        for offset in range(length):
            text[filled + offset] = source[read["bases"] + offset]
            text[filled + length + offset] = source[read["qualities"] + offset]
        read["bases"] = filled
        read["qualities"] = filled + length
        filled += 2 * length
    return filled


@native
def _lots(text: np.ndarray, reads: np.ndarray) -> np.ndarray:
    lots = np.zeros(len(reads) // 2, np.uint64)
    for number, read in enumerate(reads):
        own = name_hash(text, read["bases"], read["length"]) ^ np.uint64(read["name_hash"])
        lots[number // 2] = (lots[number // 2] << np.uint64(32)) | own
    return lots
