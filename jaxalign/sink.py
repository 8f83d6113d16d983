"""What the pipeline asks of anything that consumes alignments: a file, a sorter, a report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from jaxalign.alignments import Alignments, FragmentLimit
from jaxalign.index.layout import Index
from jaxalign.options import Input, Options
from jaxalign.reads.batch import ReadBatch
from jaxalign.support.timing import Clock
from jaxalign.tally import EditTally

# Opens an output, which gets its name only if the whole run succeeds. Sinks claim theirs as they are made,
# so that a path that cannot be written, or that names an input, is found before the work starts.
Claim = Callable[[Path], BinaryIO]


@dataclass(frozen=True)
class Run:
    """What is known by the time that the first batch is aligned."""

    index: Index
    source: Input
    options: Options
    command_line: Sequence[str]
    devices: Sequence[str]  # in words
    fragment_limits: Mapping[int, FragmentLimit]  # by lane; a lane of pairs is added when it is reached
    comments: Sequence[str]  # for the header
    threads: int
    clock: Clock
    notify: Callable[[str], None]
    gpu: Any = None  # a JAX device that a sink may use
    edits: EditTally = field(default_factory=EditTally)  # filled by the sink that encodes the records


class Sink(Protocol):
    def begin(self, run: Run) -> None: ...

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        """Does the heavy work, on many threads at once. What it returns is called in input order, on one."""

    def finish(self) -> None:
        """Is not called if the run fails."""
