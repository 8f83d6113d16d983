"""Each lane's fragment lengths are learnt when its first pair is reached, before that is aligned."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from jaxalign.alignments import FragmentLimit
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.chunks import ReadChunk
from jaxalign.reads.parse import parse
from jaxalign.search.fragments.limit import Learnt
from jaxalign.stages.reduce import Fragments

# All reads up to the last leading pair are held in memory, so the single ones among them are limited too.
MOST_SINGLE_READS = 500_000


class LaneFragments:
    """Learns and keeps each lane's fragment lengths. `fragments` and `limits` go by lane number."""

    def __init__(
        self, learn: Callable[[Iterator[ReadBatch]], Learnt], announce: Callable[[int, FragmentLimit], None]
    ) -> None:
        self._learn = learn
        self._announce = announce
        self.fragments: dict[int, Fragments] = {}
        self.limits: dict[int, FragmentLimit] = {}

    def learning(self, chunks: Iterable[ReadChunk]) -> Iterator[ReadChunk]:
        """Yields the same chunks, and holds a lane's leading ones back until it has learnt from them."""
        for lane, own in itertools.groupby(chunks, lambda chunk: chunk.lane):
            yield from self._one_lane(lane, own)

    def _one_lane(self, lane: int, chunks: Iterator[ReadChunk]) -> Iterator[ReadChunk]:
        for chunk in chunks:
            if chunk.pairs and lane not in self.fragments:
                yield from self._learn_lane(lane, itertools.chain([chunk], chunks))
            else:
                yield chunk

    def _learn_lane(self, lane: int, chunks: Iterator[ReadChunk]) -> Iterator[ReadChunk]:
        """Yields the chunks that the learning took."""
        taken: deque[ReadChunk] = deque()

        def batches() -> Iterator[ReadBatch]:
            single_reads = 0
            for chunk in chunks:
                taken.append(chunk)
                end = np.cumsum(~chunk.in_pairs).searchsorted(MOST_SINGLE_READS - single_reads)
                yield from (parse(kind) for kind in chunk[:end].kinds() if kind.pairs)
                single_reads += chunk.fragments - chunk.pairs
                if single_reads >= MOST_SINGLE_READS:
                    return

        self.fragments[lane], self.limits[lane] = self._learn(batches())
        self._announce(lane, self.limits[lane])
        while taken:
            yield taken.popleft()
