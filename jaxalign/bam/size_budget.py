"""Keeps a sorted BAM near the size that samtools would make, while a GPU compresses much of it quickly."""

import threading

import numpy as np

from jaxalign.bam.compression import Compressor
from jaxalign.io import bgzf

SAMTOOLS_LEVEL = 6
MOST_SIZE = 1.149  # times that of samtools; a little under the 1.15 that is promised, as it is an estimate
DEPOSIT = 0.05  # of a quick load's bytes are set aside until its size is known; at 30x it overdraws by 0.03


class SizeBudget:
    """Counts the bytes by which the file is under its limit so far. Any number of threads may use it."""

    def __init__(self) -> None:
        self._as_samtools = Compressor(SAMTOOLS_LEVEL)
        self._saved = 0.0
        self._lock = threading.Lock()

    def allows_quick(self, size: int) -> bool:
        """Says whether so many bytes of records may be compressed quickly. `count` must follow."""
        with self._lock:
            if self._saved < DEPOSIT * size:
                return False
            self._saved -= DEPOSIT * size
            return True

    def count(self, records: np.ndarray, compressed_size: int, was_quick: bool) -> None:
        """Judges what samtools would have made of the records by one block from their middle."""
        sample = records[len(records) // 2 :][: bgzf.LARGEST_PAYLOAD]
        theirs = len(records) * len(self._as_samtools.blocks(sample.data)) / len(sample)
        with self._lock:
            self._saved += MOST_SIZE * theirs - compressed_size + was_quick * DEPOSIT * len(records)
