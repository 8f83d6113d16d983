"""Makes BGZF blocks on a GPU, for as many threads at once as it has deflaters. README.md has the sizes."""

import functools
import logging
import threading
from collections import deque

import numpy as np

from jaxalign.bam.compression import put_members
from jaxalign.io import bgzf
from jaxalign.native.cuda import Card, CudaError
from jaxalign.native.nvcomp import GpuDeflater, Layout, installed_library

ALGORITHM = 2  # nvCOMP's fastest that compresses as well as level 1 does
BLOCKS_AT_ONCE = 192
LOAD = BLOCKS_AT_ONCE * bgzf.LARGEST_PAYLOAD
# A smaller load would hold a deflater about as long, and a small run should not wait for nvCOMP to start.
LEAST_LOAD = LOAD // 4
MOST_DEFLATERS = 8
MEMORY_SHARE = 4  # they take at most a quarter of what is free on the card, as the search needs it more

_log = logging.getLogger("jaxalign")


class GpuCompressor:
    """Takes a load if a deflater is idle, and else leaves it to the host. So the two share the work."""

    def __init__(self, card: Card, layout: Layout) -> None:
        self._card = card
        self._layout = layout
        free, _ = card.free_and_total_bytes()
        self.deflaters = min(MOST_DEFLATERS, free // MEMORY_SHARE // layout.card_bytes)
        # None stands for one that is yet to be made, and is taken only when all the others are busy.
        self._idle: deque[GpuDeflater | None] = deque([None] * self.deflaters)
        self._first_failure = threading.Lock()

    def put_blocks(self, out: np.ndarray, at: int, data: np.ndarray) -> int | None:
        """Writes at most LOAD bytes as blocks from out[at] on. Returns their end, or None if it declines."""
        if len(data) < LEAST_LOAD:
            return None
        try:
            deflater = self._idle.pop()
        except IndexError:
            return None
        try:
            with self._card.current():
                deflater = deflater or GpuDeflater(self._card, self._layout)
                members = deflater.members(data)
        except CudaError as error:  # most likely another job has taken the memory. This one is not put back.
            if self._first_failure.acquire(blocking=False):
                _log.warning(f"The host will compress more of the output, as on the GPU {error}")
            return None
        end = put_members(out, at, *members) if members else None
        self._idle.append(deflater)
        return end


@functools.cache
def gpu_compressor(card_number: int) -> GpuCompressor | None:
    """Returns the one compressor that all outputs share on that card, or None if nvCOMP cannot run."""
    if not (library := installed_library()):
        return None
    try:
        card = Card(card_number)
        with card.current():
            return GpuCompressor(card, Layout(library, ALGORITHM, BLOCKS_AT_ONCE, bgzf.LARGEST_PAYLOAD))
    except CudaError as error:
        _log.warning(f"The host will compress the output, as on the GPU {error}")
        return None
