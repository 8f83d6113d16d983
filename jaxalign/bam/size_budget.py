"""Keeps a sorted BAM near the size that samtools would make, while a GPU compresses much of it quickly."""

import threading

import numpy as np

from jaxalign.bam.compression import Compressor
from jaxalign.io import bgzf

SAMTOOLS_LEVEL = 6
MOST_SIZE = 1.147  # times that of samtools; a little under the 1.15 that is promised, as it is an estimate
RESERVE = 3 << 20  # bytes, for the loads that a GPU has begun and that are yet to be counted


class SizeBudget:
    """Counts the bytes by which the file is under its limit so far. Any number of threads may use it."""

    def __init__(self) -> None:
        self._as_samtools = Compressor(SAMTOOLS_LEVEL)
        self._saved = 0.0
        self._lock = threading.Lock()

    @property
    def has_room(self) -> bool:
        return self._saved > RESERVE

    def count(self, records: np.ndarray, compressed_size: int) -> None:
        """Judges what samtools would have made of the records by one block from their middle."""
        sample = records[len(records) // 2 :][: bgzf.LARGEST_PAYLOAD]
        theirs = len(records) * len(self._as_samtools.blocks(sample.data)) / len(sample)
        with self._lock:
            self._saved += MOST_SIZE * theirs - compressed_size
