"""Puts into words what the stages note about the first read, or pair, of a batch."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxalign.alignments import NO_SCORE, Kind, Role
from jaxalign.index.layout import Index
from jaxalign.options import Options
from jaxalign.stages.candidates import NO_PENALTY
from jaxalign.stages.seeding import EXACT_SEEDS, MISMATCH_SEEDS, WHOLE_READS

ROUND_NAMES = {
    EXACT_SEEDS: "exact seeds",
    WHOLE_READS: "whole read, one mismatch",
    MISMATCH_SEEDS: "seeds with a mismatch",
}
MOST_PLACES_SHOWN = 20
Lines = Iterator[tuple[int, str]]  # each line comes after the number of the mate that it is about


def _at(arrays: Any, *place: int | np.integer) -> Any:
    """Takes the item at one place from each array of a named tuple, and returns a tuple of the same kind."""
    return jax.tree.map(lambda array: array[place].item(), arrays)


class Story:
    """Collects lines of text for each mate, as the observer of a `Plan`.

    Each event that the stages note has a method here, named as the event with an underscore in front. It
    takes the values noted and yields lines.
    """

    def __init__(self, index: Index, options: Options, lengths: list[int]) -> None:
        self._index = index
        self._mates = range(len(lengths))
        self._perfect = [options.scoring.match_bonus * length for length in lengths]
        self._best_two: list[tuple | None] = [None] * len(lengths)
        self._has_ended = False
        self.lines: list[list[str]] = [[] for _ in lengths]

    def __call__(self, event: str, values: dict) -> None:
        if self._has_ended:  # what follows is about the pieces that were left clipped
            return
        self._has_ended = event == "split_mapq"
        for mate, line in getattr(self, f"_{event}")(**jax.tree.map(np.asarray, values)):
            self.lines[mate].append(line)

    def place(self, sequence: int, position: int, reverse: int) -> str:
        return f"{self._index.names[sequence]}:{position + 1}{'+-'[reverse]}"

    def _score(self, mate: int, score: int) -> str:
        """Words a score as AS has it. The stages count scores down from a perfect one of 0."""
        return "none" if score == NO_SCORE else str(score + self._perfect[mate])

    def _alignment(self, mate: int, slot: Any) -> str:
        if slot.score == NO_SCORE:
            return "nothing at or over the minimum score"
        return f"{self.place(slot.sequence, slot.start, slot.reverse)}, score {self._score(mate, slot.score)}"

    def _round(self, round: Any, kind: Any, searched: Any, best: Any, unseen: Any) -> Lines:
        """Tells whether a round of seeding runs, and why."""
        for mate in self._mates:
            found = f"the best hit loses about {best[mate]}" if best[mate] < NO_PENALTY else "there is no hit"
            why = f": {found}, and an unseen one would lose {unseen[mate]} or more" if round else ""
            verdict = "runs" if searched[mate] else "is skipped"
            yield mate, f"round {round + 1} ({ROUND_NAMES[int(kind)]}) {verdict}{why}"

    def _ranges(self, queue: Any, ranges: Any, taken: Any) -> Lines:
        """Tells how many hits each seed has, and how many of them were selected."""
        for place, mate in enumerate(queue.owner[: queue.filled]):
            for column in np.flatnonzero(ranges.size[place] | ranges.seed_end[place].astype(np.uint32)):
                own = _at(ranges, place, column)
                what = f"seed {own.offset + 1}-{own.seed_end}" if own.seed_end else "match"
                yield (
                    mate,
                    f"  {what} on {'+-'[own.reverse]}: range of {own.size}, {taken[place, column]} selected",
                )

    def _hits(self, hits: Any, read: Any, reverse: Any, low: Any, high: Any) -> Lines:
        """Tells where the located hits would put the read, commonest place first."""
        starts = self._index.tables.starts.astype(np.int64)
        origin = (high.astype(np.int64) << 32) | low
        for mate in self._mates:
            own = hits.filled > np.arange(len(read))
            own &= read == mate
            diagonals, counts = np.unique(2 * origin[own] + reverse[own], return_counts=True)
            for at in np.argsort(-counts, kind="stable")[:MOST_PLACES_SHOWN]:
                place, strand = divmod(int(diagonals[at]), 2)
                sequence = int(np.clip(starts.searchsorted(place, "right") - 1, 0, len(starts) - 2))
                yield (
                    mate,
                    f"  located {counts[at]} at {self.place(sequence, place - starts[sequence], strand)}",
                )
            if len(counts) > MOST_PLACES_SHOWN:
                yield mate, f"  and at {len(counts) - MOST_PLACES_SHOWN} more places"

    def _changes(self, best: Any, second: Any) -> Lines:
        """Tells the best alignment and the second-best score, if either has changed."""
        for mate in self._mates:
            now = self._alignment(mate, _at(best, mate)), self._score(mate, second[mate])
            if now != self._best_two[mate]:
                self._best_two[mate] = now
                yield mate, "best: {}; second best: {}".format(*now)

    def _where(self, flags: np.ndarray) -> Iterator[tuple[int, int]]:
        """Yields the slot and the mate of each true item of a [slot, read] array."""
        return ((slot, mate) for mate in self._mates for slot in np.flatnonzero(flags[:, mate]).tolist())

    def _candidates(self, candidates: Any, slots: Any, best: Any, second: Any) -> Lines:
        for slot, mate in self._where(candidates.estimate < NO_PENALTY):
            own = _at(slots, slot, mate)
            place = self.place(own.sequence, own.diagonal, own.reverse)
            guess = -candidates.estimate[slot, mate]
            scores = f"{self._score(mate, own.score)} with no gap, {self._score(mate, guess)} estimated"
            yield mate, f"candidate {slot + 1} at {place}: {scores}"
        yield from self._changes(best, second)

    def _extended(self, chunk: Any, slot: Any, read: Any, found: Any) -> Lines:
        for at, mate in enumerate(read[: chunk.filled].tolist()):
            yield mate, f"extended candidate {slot[at] + 1}: {self._alignment(mate, _at(found, at))}"

    def _stopped(self, pending: Any, tries: Any) -> Lines:
        """Tells why no more candidates were extended."""
        for mate in self._mates:
            left = pending[:, mate].sum()
            why = (
                f"{left} candidates left cannot change the best two"
                if left
                else "no candidate is left to better"
            )
            yield mate, f"stopped: {why if tries[mate] > 0 else 'out of tries (-D)'}"

    def _windows(self, chosen: Any, anchors: Any, bounds: Any) -> Lines:
        """Tells where each read was searched for beside its mate."""
        for slot, mate in self._where(chosen):
            own = _at(bounds, slot, mate)
            anchor = self._alignment(mate, _at(anchors, slot, mate))
            yield 1 - mate, f"searched {own.least_start + 1}-{own.most_end}, beside the mate at {anchor}"

    def _rescued(self, found: Any) -> Lines:
        for slot, mate in self._where(found.score > NO_SCORE):
            yield mate, f"found beside the mate: {self._alignment(mate, _at(found, slot, mate))}"

    def _rivals(self, found: Any) -> Lines:
        for mate in self._mates:
            if found.score[mate] > NO_SCORE:
                yield (
                    mate,
                    f"also fits beside the best pair's mate: {self._alignment(mate, _at(found, mate))}",
                )

    def _bridged(self, bridged: Any, found: Any) -> Lines:
        for slot, mate in self._where(bridged):
            yield mate, f"a long gap beats the clip: {self._alignment(mate, _at(found, slot, mate))}"

    def _split_mapq(self, winner: Any, rival: Any, kind: Any, mapq: Any) -> Lines:
        for mate in self._mates:
            if winner.score[mate] > NO_SCORE:
                second = "no rival" if rival[mate] == NO_SCORE else f"a rival's {rival[mate]}"
                paired = ", in a proper pair" if kind[mate] == Kind.CP else ""
                yield mate, f"MAPQ {mapq[mate]}: score {winner.score[mate]} against {second}{paired}"

    def _listed(self, read: Any, of: Any, score: Any) -> Lines:
        for mate in self._mates:
            hits = (read == mate).sum()
            valid = (score[:, of == mate] > NO_SCORE).sum()
            yield mate, f"exhaustive search: {hits} hits gave {valid} alignments"

    def _mapq(self, read: Any, role: Any, score: Any, rival: Any, least: Any, kind: Any, mapq: Any) -> Lines:
        """Tells the figures that the MAPQ was looked up by."""
        for mate in self._mates:
            # A list is reported after the usual search is, and its first records have the last word.
            if read[mate] != mate or role[mate] != Role.PRIMARY or score[mate] < least[mate]:
                continue
            both = kind[mate] in (Kind.CP, Kind.DP)
            perfect = sum(self._perfect) if both else self._perfect[mate]
            span = max(-least[mate], 1)
            margin = (score[mate] - least[mate]) / span
            lead = abs(score[mate] - rival[mate]) / span
            second = f"the second's {rival[mate] + perfect} is {lead:.0%} behind"
            line = (
                f"MAPQ {mapq[mate]}: the {'pair' if both else 'read'}'s score {score[mate] + perfect} is "
                f"{margin:.0%} of the way from the minimum {least[mate] + perfect} to {perfect}; "
            )
            yield mate, line + ("no second" if rival[mate] == NO_SCORE else second)
