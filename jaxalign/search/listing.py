"""The loop of -k, -a and best-exact: all of a batch's hits, in chunks of one size whoever owns them."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxalign.alignments import NO_SCORE
from jaxalign.runtime.devices import Device
from jaxalign.runtime.runner import Runner
from jaxalign.search.ranking import Listed, Ranker
from jaxalign.stages import flow
from jaxalign.stages.flow import Inputs
from jaxalign.stages.score import Slots

# Finished reads are ranked and reported once this many alignments are held.
MOST_HELD = 1 << 19


def _valid(read: np.ndarray, slots: Slots) -> Listed:
    """From [slots, n] arrays and the read of each column."""
    places = np.flatnonzero(slots.score > NO_SCORE)
    return Listed(read[places % len(read)], jax.tree.map(lambda array: array.take(places), slots))


def list_alignments(
    runner: Runner, device: Device, inputs: Inputs, done: dict, reads: int
) -> Iterator[Sequence[np.ndarray]]:
    """The report's arrays for the first `reads` of the inputs, in parts. `done` is the best flow's."""

    def run(stage: flow.Flow, state: dict) -> Any:
        return runner.run(device, stage, inputs, state, keep=stage)[next(iter(stage))]

    prepared, counts, capacity = done["prepare"], done["seed"].counts, inputs.lengths.size
    tiles = run(flow.MATCH_TILES, done)
    slots, read_ends, lengths, hashes = runner.fetch(
        (flow.found_slots(done), tiles.read_ends, prepared.length, prepared.hash)
    )
    done.clear()
    ranker = Ranker(runner.index, runner.options, jax.device_get(inputs.fragments), lengths, hashes)
    known, held = _valid(np.arange(capacity, dtype=np.int32), slots), []
    first_read = first_hit = held_count = 0
    while first_read < reads:
        if first_hit < read_ends[-1]:
            state = {"prepare": prepared, "tiles": tiles, "first": runner.place(np.int64(first_hit))}
            read, found = runner.fetch(run(flow.LIST_HITS, state))
            held.append(_valid(read, found))
            first_hit, held_count = first_hit + len(read), held_count + len(held[-1].read)
        finished = min(int(np.searchsorted(read_ends, first_hit, "right")), reads)
        finished -= finished % ranker.mates
        if finished < reads and (finished == first_read or held_count < MOST_HELD):
            continue
        with runner.clock("rank"):
            listed = Listed.joined([known.of((known.read >= first_read) & (known.read < finished)), *held])
            ranked = ranker.rank(listed.of(listed.read < finished), range(first_read, finished))
        held, first_read = [listed.of(listed.read >= finished)], finished
        held_count = len(held[0].read)
        for start in range(0, len(ranked.read), capacity):
            state = {
                "prepare": prepared,
                "counts": counts,
                "chosen": runner.place(ranked.part(start, capacity)),
            }
            yield [
                array[: len(ranked.read) - start] for array in runner.fetch(run(flow.REPORT_LISTED, state))
            ]
