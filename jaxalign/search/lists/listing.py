"""The loop of -k, -a and best-exact: all of a batch's hits, in chunks of one size whoever owns them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxalign.runtime.devices import Device
from jaxalign.runtime.runner import Runner
from jaxalign.search.lists.placements import Listed, Lots
from jaxalign.search.lists.ranking import Ranked, Ranker
from jaxalign.stages import flow
from jaxalign.stages.flow import Inputs
from jaxalign.stages.prepare import Reads
from jaxalign.stages.seeding import SeedCounts

# Finished reads are ranked and reported once this many alignments are held.
MOST_HELD = 1 << 19


@dataclass(frozen=True)
class _ListStages:
    """Runs the stages of a listing, one at a time, on one batch."""

    runner: Runner
    device: Device
    inputs: Inputs

    def run(self, stage: flow.Flow, state: dict) -> Any:
        """Runs a flow of one stage, and returns its result, which stays on the device."""
        (name,) = stage
        return self.runner.run(self.device, stage, self.inputs, state, keep=stage)[name]

    def fetch_list(self, stage: flow.Flow, state: dict) -> Listed:
        """Runs a stage that packs alignments into blocks, and copies the filled rows to the host."""
        return Listed(self.runner.fetch_rows(self.run(stage, state)))

    def report(self, ranked: Ranked, prepared: Reads, counts: SeedCounts) -> Iterator[Sequence[np.ndarray]]:
        """Yields the report's two arrays for the ranked records, as many at a time as the batch has rows."""
        capacity = self.inputs.lengths.size
        records = len(ranked.read)
        for start in range(0, records, capacity):
            chosen = self.runner.place(ranked.part(start, capacity))
            state = {"prepare": prepared, "counts": counts, "chosen": chosen}
            arrays = self.runner.fetch(self.run(flow.REPORT_LISTED, state))
            yield [array[: records - start] for array in arrays]


def list_alignments(
    runner: Runner, device: Device, inputs: Inputs, done: dict, reads: int
) -> Iterator[Sequence[np.ndarray]]:
    """Lists, ranks and reports the alignments of the inputs' first `reads` reads.

    It yields the report's two arrays in parts. `done` holds the best flow's results, and is emptied.
    """
    stages = _ListStages(runner, device, inputs)
    prepared = done["prepare"]
    counts = done["seed"].counts
    tiles = stages.run(flow.MATCH_TILES, done)
    read_ends, lengths, lots = runner.fetch(
        (tiles.read_ends, prepared.length, Lots(prepared.hash, done["seed"].drawn_strand))
    )
    known = stages.fetch_list(flow.LIST_FOUND, done)
    done.clear()  # frees the device's memory

    ranker = Ranker(runner.index, runner.options, jax.device_get(inputs.fragments), lengths, lots)
    held: list[Listed] = []
    hits_at_once = device.backend().sizes.hits
    first_read = first_hit = held_count = 0
    while first_read < reads:
        if first_hit < read_ends[-1]:
            state = {"prepare": prepared, "tiles": tiles, "first": runner.place(np.int64(first_hit))}
            held.append(stages.fetch_list(flow.LIST_HITS, state))
            first_hit = first_hit + hits_at_once
            held_count = held_count + len(held[-1].read)

        # A read is finished once all its hits, and its mate's, have been listed.
        finished = min(int(np.searchsorted(read_ends, first_hit, "right")), reads)
        finished -= finished % ranker.mates
        if finished < reads and (finished == first_read or held_count < MOST_HELD):
            continue
        ready, unfinished = zip(*(part.before(finished) for part in (known, *held)), strict=True)
        known, *rest = unfinished
        parts = ranker.rank(Listed.joined(ready), range(first_read, finished))
        held = [part for part in rest if len(part.read)]
        first_read = finished
        held_count = sum(len(part.read) for part in held)
        while True:
            with runner.clock("rank"):
                ranked = next(parts, None)
            if ranked is None:
                break
            yield from stages.report(ranked, prepared, counts)
