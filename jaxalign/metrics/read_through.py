"""Looks for the known adapters in a run's first reads, so that the advice can name --trim-adapters."""

from collections import Counter

import numpy as np

from jaxalign.alignments import Role
from jaxalign.native import native
from jaxalign.native.instructions import load32, load64, signed
from jaxalign.reads.batch import ReadBatch
from jaxalign.trimming.adapters import KNOWN

SEARCHED_FRAGMENTS = 1000  # reads or pairs
# The first twelve bases of each adapter, as they lie in memory.
ADAPTER_START = np.dtype([("head", "<u8"), ("tail", "<u4")])
ADAPTER_STARTS = np.array([adapter.bases for adapter in KNOWN], "S12").view(ADAPTER_START)
CAPITALS = np.uint64(0xDFDFDFDFDFDFDFDF)  # a mask


def count_read_through(batch: ReadBatch, records: np.ndarray) -> Counter[str]:
    """Counts the reads of these records that are among the first, and those of them that hold an adapter."""
    if batch.first >= SEARCHED_FRAGMENTS:
        return Counter()
    wanted = batch.numbers.searchsorted(SEARCHED_FRAGMENTS) * batch.mates
    reads = batch.reads[records["read"][(records["read"] < wanted) & (records["role"] == Role.PRIMARY)]]
    found = _count_with_adapter(batch.text, reads, ADAPTER_STARTS)
    return Counter(searched_for_adapter=len(reads), with_adapter=found)


@native
def _count_with_adapter(text: np.ndarray, reads: np.ndarray, starts: np.ndarray) -> int:
    count = 0
    for read in reads:
        found = False
        for at in range(signed(read.bases), signed(read.bases) + read.length - 11):
            head = load64(text, at) & CAPITALS
            for start in starts:
                if head == start.head:
                    found |= (load32(text, at + 8) & np.uint32(CAPITALS)) == start.tail
        count += found
    return count
