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


@dataclass
class SortedFigures:
    """Holds what is known only once records have been sorted. Either is None if it was not measured."""

    duplicates: Mapping[str, Sequence[int]] | None = None  # by library, the counts of Picard's columns
    depth: dict[str, Any] | None = None  # with the keys that docs/report.md lists


@dataclass(frozen=True)
class Run:
    """Tells the sinks what is known about the run by the time that its first batch is aligned."""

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
    gpu: int | None = None  # the number, as NVIDIA's driver has it, of a card that a sink may use
    edits: EditTally = field(default_factory=EditTally)  # filled by the sink that encodes the records
    sorted_figures: SortedFigures = field(default_factory=SortedFigures)  # and by its `finish`


class Sink(Protocol):
    """A sink consumes alignments. It gets `begin` once, `take` for each batch, and then `finish`."""

    # Where the input mixes pairs and single reads: whether it gets them in one batch, in input order, or else
    # a batch of each.
    takes_both_kinds: bool

    def begin(self, run: Run) -> None:
        """Writes or prepares whatever comes before the first record, such as a header."""

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        """Does the heavy work for one batch, and returns a function that writes the result.

        Many threads call `take` at once. The functions that it returns are called in input order, on one.
        """

    def finish(self) -> None:
        """Completes the output after the last batch. It is not called if the run fails."""
