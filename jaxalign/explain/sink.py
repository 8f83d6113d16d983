"""Finds the read as batches go by, and runs it through the stages again with an observer.

A read's result depends on neither its batch nor the device, so the story is that of its real records.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import jax
import numpy as np

from jaxalign.alignments import Alignments, Filter, Role
from jaxalign.explain.drawing import drawing
from jaxalign.explain.story import Story
from jaxalign.index.layout import Index
from jaxalign.output.cigars import cigars
from jaxalign.reads.batch import ReadBatch
from jaxalign.runtime.devices import choose_devices
from jaxalign.runtime.runner import Runner
from jaxalign.search.batches import BatchSearch
from jaxalign.sink import Run
from jaxalign.stages.reduce import Fragments
from jaxalign.support.timing import Clock
from jaxalign.trimming.adapters import CAUSE_NAMES, Cause

EXPLAINED_BATCH_READS = 16  # holds a pair of the longest reads


class ExplainRead:
    """The sink of --debug-read, which tells the story of the first read or pair of that name."""

    takes_both_kinds = False

    def __init__(self, name: str, fragments: Mapping[int, Fragments]) -> None:
        self._name = name
        self._fragments = fragments
        self._device = replace(choose_devices("cpu")[0], batch_reads=EXPLAINED_BATCH_READS)
        self._found: ReadBatch | None = None

    def begin(self, run: Run) -> None:
        self._run = run

    def take(self, batch: ReadBatch, alignments: Alignments) -> Callable[[], None]:
        name = os.fsencode(self._name)
        mates = 2 if batch.paired else 1
        rows = mates * np.flatnonzero(batch.reads["name_length"][::mates] == len(name))
        for offset, letter in enumerate(name):
            rows = rows[batch.text[batch.reads["name"][rows] + offset] == letter]

        def keep_first() -> None:
            if not rows.size:
                return
            number = int(batch.numbers[rows[0] // mates])
            if not self._found or number < self._found.first:  # a chunk's pairs come before its single reads
                reads = batch.reads[rows[0] :][:mates].copy()
                self._found = replace(batch, reads=reads, first=number, offsets=None)

        return keep_first

    def finish(self) -> None:
        lines = self._told(self._found) if self._found else [f"--debug-read: no read is named {self._name}"]
        print(*lines, sep="\n", file=sys.stderr)

    def _told(self, batch: ReadBatch) -> Iterator[str]:
        """Aligns a batch of one read or pair again, and yields the lines of its story."""
        index = self._run.index
        options = self._run.options
        story = Story(index, options, batch.reads["length"].tolist())
        search = BatchSearch(Runner(index, options, self._device, Clock(), self._run.notify, observer=story))
        found = list(search.align(batch, self._fragments.get(batch.lane)))
        jax.effects_barrier()
        for mate, (read, record) in enumerate(zip(batch.reads, found[0].records, strict=False)):
            title = f"{self._name}, mate {mate + 1}" if batch.paired else self._name
            yield f"== {title}: {read['length']} bases"
            if read["trimmed"]:
                cause = CAUSE_NAMES[Cause(read["trim_cause"])]
                yield f"trimmed: {read['trimmed']} more bases at the 3' end ({cause})"
            if record["filter"]:
                yield f"filtered: {Filter(record['filter']).name}"
                continue
            yield from story.lines[mate]
            yield from reported_lines(index, story, batch, found, mate)


def reported_lines(
    index: Index, story: Story, batch: ReadBatch, found: Sequence[Alignments], mate: int
) -> Iterator[str]:
    """Yields what was reported for one read of the batch: its primary, and any further parts and rivals."""
    first = found[0]
    if first.records[mate]["sequence"] < 0:
        yield "reported: unaligned"
        return
    shown = [(first.records[mate], cigars(index, batch, first)[mate])]
    if first.extras is not None:
        extras = zip(first.extras.records, cigars(index, batch, first.extras), strict=True)
        shown += [(record, cigar) for record, cigar in extras if record["read"] == mate]
    roles = np.concatenate([part.records["role"] for part in found])
    secondaries = (roles[mate :: len(batch.reads)] == Role.SECONDARY).sum()
    others_text = f", and {secondaries} secondaries" if secondaries else ""
    read = batch.reads[mate]
    bases = batch.text[read["bases"] :][: read["length"] + read["trimmed"]].tobytes().decode("latin-1")

    for record, cigar in shown:
        sequence, position, reverse = (int(record[name]) for name in ("sequence", "position", "reverse"))
        alignment = f"{story.place(sequence, position, reverse)} {cigar}, score {record['score']}"
        if record["role"] == Role.ALTERNATIVE:
            yield f"  also fits: {alignment}"
            continue
        label = "supplementary" if record["role"] == Role.SUPPLEMENTARY else "reported"
        yield f"{label}: {alignment}, MAPQ {record['mapq']}{others_text}"
        yield from drawing(index, bases, sequence, position, bool(reverse), cigar)
