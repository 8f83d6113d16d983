"""Looks for the known adapters in a run's first reads, so that the advice can name --trim-adapters."""

import re
from collections import Counter

import numpy as np

from jaxalign.alignments import Role
from jaxalign.reads.batch import ReadBatch
from jaxalign.trimming.adapters import KNOWN

SEARCHED_FRAGMENTS = 1000  # reads or pairs
ADAPTER_START = re.compile("|".join(adapter.bases[:12] for adapter in KNOWN).encode())


def count_read_through(batch: ReadBatch, records: np.ndarray) -> Counter[str]:
    """Counts the reads of these records that are among the first, and those of them that hold an adapter."""
    if batch.first >= SEARCHED_FRAGMENTS:
        return Counter()
    wanted = batch.numbers.searchsorted(SEARCHED_FRAGMENTS) * batch.mates
    reads = batch.reads[records["read"][(records["read"] < wanted) & (records["role"] == Role.PRIMARY)]]
    places = zip(reads["bases"].tolist(), reads["length"].tolist(), strict=True)
    found = [ADAPTER_START.search(batch.text[at : at + length].tobytes().upper()) for at, length in places]
    return Counter(searched_for_adapter=len(found), with_adapter=sum(map(bool, found)))
