"""The loop of -k, -a and best-exact: all of a batch's hits, in chunks of one size whoever owns them."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxalign.runtime.devices import Device
from jaxalign.runtime.runner import Runner
from jaxalign.search.lists.placements import Listed, Lots
from jaxalign.search.lists.ranking import Ranker
from jaxalign.stages import flow
from jaxalign.stages.flow import Inputs

# Finished reads are ranked and reported once this many alignments are held.
MOST_HELD = 1 << 19


def list_alignments(
    runner: Runner, device: Device, inputs: Inputs, done: dict, reads: int
) -> Iterator[Sequence[np.ndarray]]:
    """The report's arrays for the first `reads` of the inputs, in parts. `done` is the best flow's."""

    def run(stage: flow.Flow, state: dict) -> Any:
        return runner.run(device, stage, inputs, state, keep=stage)[next(iter(stage))]

    def run_listing(stage: flow.Flow, state: dict) -> Listed:
        packed = run(stage, state)
        count = int(packed.rows)
        blocks = runner.fetch(packed.blocks[: count // len(packed.blocks[0]) + 1])
        with runner.clock("rank"):  # a copy, since pinned memory is scarce
            return Listed(np.concatenate([block[: count - k * len(block)] for k, block in enumerate(blocks)]))

    prepared, counts, capacity = done["prepare"], done["seed"].counts, inputs.lengths.size
    tiles = run(flow.MATCH_TILES, done)
    read_ends, lengths, lots = runner.fetch(
        (tiles.read_ends, prepared.length, Lots(prepared.hash, done["seed"].drawn_strand))
    )
    known = run_listing(flow.LIST_FOUND, done)
    done.clear()
    ranker = Ranker(runner.index, runner.options, jax.device_get(inputs.fragments), lengths, lots)
    held: list[Listed] = []
    hits_at_once = device.backend().sizes.hits
    first_read = first_hit = held_count = 0
    while first_read < reads:
        if first_hit < read_ends[-1]:
            state = {"prepare": prepared, "tiles": tiles, "first": runner.place(np.int64(first_hit))}
            held.append(run_listing(flow.LIST_HITS, state))
            first_hit, held_count = first_hit + hits_at_once, held_count + len(held[-1].read)
        finished = min(int(np.searchsorted(read_ends, first_hit, "right")), reads)
        finished -= finished % ranker.mates
        if finished < reads and (finished == first_read or held_count < MOST_HELD):
            continue
        with runner.clock("rank"):
            ready, (known, *rest) = zip(*(part.before(finished) for part in (known, *held)), strict=True)
            ranked = ranker.rank(Listed.joined(ready), range(first_read, finished))
        held, first_read = [part for part in rest if len(part.read)], finished
        held_count = sum(len(part.read) for part in held)
        for start in range(0, len(ranked.read), capacity):
            state = {
                "prepare": prepared,
                "counts": counts,
                "chosen": runner.place(ranked.part(start, capacity)),
            }
            yield [
                array[: len(ranked.read) - start] for array in runner.fetch(run(flow.REPORT_LISTED, state))
            ]
