"""Makes BGZF blocks on a GPU, for as many threads at once as it has deflaters. README.md has the sizes."""

import functools
import logging
import threading
from collections import deque
from typing import NamedTuple

import numpy as np

from jaxalign.bam.compression import put_members
from jaxalign.io import bgzf
from jaxalign.native.nvcomp import GpuDeflater, Layout, installed_library
from jaxalign.support.cuda import Card, CudaError

# A deflater is made only while the card has room for so many, since the search needs the memory more.
ROOM_FOR = 4

_log = logging.getLogger("jaxalign")


class Share(NamedTuple):
    """How a GPU takes part. It takes a *load* of blocks at a time, which needs about 1.2 MB for each."""

    blocks: int
    deflaters: int
    queue: int = 0  # so many more threads wait for a deflater, before the next compresses its own load
    thorough: int = 0  # so many of the deflaters may use the slow algorithm at once

    @property
    def threads(self) -> int:
        return self.deflaters + self.queue

    @property
    def load(self) -> int:
        return self.blocks * bgzf.LARGEST_PAYLOAD

    @property
    def least_load(self) -> int:
        """A smaller one would take about as long, and a small run should not wait for nvCOMP to start."""
        return self.load // 4


# A load holds up the search for several milliseconds however small it is, so there they are few and large.
BESIDE_THE_SEARCH = Share(blocks=704, deflaters=2, queue=1)
WHILE_SORTING = Share(blocks=192, deflaters=8, queue=8, thorough=1)


class GpuCompressor:
    """Takes a load if it has a place for it, and else leaves it to the host. So the two share the work."""

    def __init__(self, card: Card, layout: Layout, share: Share) -> None:
        self.share = share
        self._card = card
        self._layout = layout
        # None stands for one that is yet to be made, and is taken only when all the others are busy.
        self._idle: deque[GpuDeflater | None] = deque([None] * share.deflaters)
        self._places = threading.Semaphore(share.threads)
        self._thorough_places = threading.Semaphore(share.thorough)
        self._turn = threading.Semaphore(share.deflaters)
        self._making = threading.Lock()
        self._first_failure = threading.Lock()

    def put_blocks(self, out: np.ndarray, at: int, data: np.ndarray, thorough: bool = False) -> int | None:
        """Writes at most a load as blocks from out[at] on. Returns where they end, or None if it declines."""
        places = self._thorough_places if thorough else self._places
        if len(data) < self.share.least_load or not places.acquire(blocking=False):
            return None
        try:
            with self._turn:
                return self._deflate(out, at, data, thorough)
        finally:
            places.release()

    def _deflate(self, out: np.ndarray, at: int, data: np.ndarray, thorough: bool) -> int | None:
        try:
            deflater = self._idle.pop()
        except IndexError:
            return None
        try:
            with self._card.current():
                if not (deflater := deflater or self._new_deflater()):
                    return None
                members = deflater.members(data, thorough)
        except CudaError as error:  # this deflater is not put back
            if self._first_failure.acquire(blocking=False):
                _log.warning(f"The host will compress more of the output, as on the GPU {error}")
            return None
        end = put_members(out, at, *members) if members else None
        self._idle.append(deflater)
        return end

    def _new_deflater(self) -> GpuDeflater | None:
        with self._making:
            has_room = self._card.free_bytes() >= ROOM_FOR * self._layout.card_bytes
            return GpuDeflater(self._card, self._layout) if has_room else None


@functools.cache
def gpu_compressor(card_number: int, share: Share) -> GpuCompressor | None:
    """Returns the compressor that a process's outputs share on that card, or None if nvCOMP cannot run."""
    try:
        if not (library := installed_library()):
            return None
        card = Card(card_number)
        with card.current():
            return GpuCompressor(card, Layout(library, share.blocks, bgzf.LARGEST_PAYLOAD), share)
    except (CudaError, OSError, AttributeError) as error:  # the last comes from a release that is too old
        _log.warning(f"The host will compress the output, as nvCOMP cannot run ({error})")
        return None
