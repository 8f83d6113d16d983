"""All that a sorted output makes of its records along the genome, behind one interface."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from jaxalign.index.layout import Index
from jaxalign.io.temporary import TemporaryData
from jaxalign.options import Output, ReadGroup
from jaxalign.sink import Claim
from jaxalign.tracks.coverage import CoverageFile
from jaxalign.tracks.depth import Depth, DepthReader
from jaxalign.tracks.fragments import FragmentsFile
from jaxalign.tracks.summary import DepthSummary


class Tracks:
    """Makes whichever are wanted of the bigWig, the fragments file and the depth of the metrics."""

    def __init__(
        self, output: Output, claim: Claim, temporary: Callable[[], TemporaryData], stack: ExitStack
    ) -> None:
        self._output = output
        self._coverage = output.coverage and CoverageFile(output.coverage, output, claim, temporary, stack)
        self._fragments = output.fragments and FragmentsFile(output.fragments, output, claim, stack)
        self._stack = stack
        self._summary: DepthSummary | None = None
        self._depths: dict[bool, Depth] = {}  # by whether whole fragments count

    def begin(self, index: Index, read_groups: Sequence[ReadGroup], threads: int) -> None:
        output = self._output
        starts = np.append(0, index.lengths.cumsum(dtype=np.int64))

        def read_depth(reader: DepthReader, whole_fragments: bool) -> None:
            if whole_fragments not in self._depths:
                self._depths[whole_fragments] = Depth(
                    starts, output.track_mapq, whole_fragments, threads, self._stack
                )
            self._depths[whole_fragments].readers.append(reader)

        if self._coverage:
            self._coverage.begin(index, starts, threads)
            read_depth(self._coverage, output.whole_fragments)
        if output.measures:
            self._summary = DepthSummary(int(starts[-1]), output.track_mapq)
            read_depth(self._summary, False)
        self._parts: list[FragmentsFile | Depth] = list(self._depths.values())
        if self._fragments:
            self._fragments.begin(index, read_groups)
            self._parts.append(self._fragments)

    def take(self, records: np.ndarray, offsets: np.ndarray) -> Callable[[], None]:
        """Works on a stretch of flagged records. `offsets` has one more item, for its end.

        As with `Sink.take`, any thread may call this, and the functions that it returns must be called in
        the records' order.
        """
        steps = [part.take(records, offsets) for part in self._parts]

        def add() -> None:
            for step in steps:
                step()

        return add

    def finish(self) -> dict[str, Any] | None:
        """Returns the figures of depth, if there are metrics to hold them.

        The files are complete once the stack has closed.
        """
        for part in self._parts:
            part.finish()
        return self._summary.figures if self._summary else None
