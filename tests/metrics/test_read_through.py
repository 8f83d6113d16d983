"""Counting the reads that hold the start of a known adapter."""

import random

import numpy as np
from samples import random_bases

from jaxalign.alignments import ALIGNMENT
from jaxalign.metrics.read_through import count_read_through
from jaxalign.reads.memory import batch_from_sequences
from jaxalign.trimming.adapters import KNOWN


def test_twelve_bases_count_anywhere_in_either_case_and_eleven_do_not():
    rng = random.Random(1)
    reads = [
        rng.choice([str.upper, str.lower])(
            random_bases(rng, rng.choice([0, 9])) + adapter.bases[:length] + rng.choice(["", "NACGT"])
        )
        for adapter in KNOWN * 8
        for length in (0, 11, 12, 13)
    ]
    records = np.zeros(len(reads), ALIGNMENT)
    records["read"] = range(len(reads))
    expected = sum(any(adapter.bases[:12] in read.upper() for adapter in KNOWN) for read in reads)
    found = count_read_through(batch_from_sequences(reads), records)
    assert found == {"searched_for_adapter": len(reads), "with_adapter": expected}
