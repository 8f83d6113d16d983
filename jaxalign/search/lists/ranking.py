"""From any number of alignments for each read to the records that -k, -a and best-exact report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxalign.alignments import NO_SCORE, Kind, Role
from jaxalign.index.layout import Index
from jaxalign.options import Options
from jaxalign.search.lists.placements import Listed, Lots
from jaxalign.stages.reduce import Fragments, concordant_span
from jaxalign.stages.report import Choice

NONE = -1  # the row of no alignment
# How many combinations of mates are tried at a time.
COMBINATIONS = 1 << 20


class Ranked(NamedTuple):
    """Records in the order that they are written."""

    read: np.ndarray
    row: np.ndarray  # of `alignments`, whose last is empty
    verdicts: Sequence[ArrayLike]  # the rest of a Choice
    alignments: Listed

    def part(self, start: int, size: int) -> tuple[np.ndarray, Choice]:
        """Padded with empty records."""

        def cut(array: ArrayLike, padding: int = 0) -> np.ndarray:
            own = np.asarray(array)[start : start + size].astype(np.int32)
            return np.pad(own, (0, size - len(own)), constant_values=padding)

        row = cut(self.row, NONE)
        fields: list = [self.alignments.slots_at(row), *map(cut, self.verdicts)]
        return cut(self.read), Choice(*fields)


class Runs(NamedTuple):
    """Where each owner's rows lie, in a list that is sorted by owner."""

    starts: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, owners: np.ndarray, size: int) -> "Runs":
        counts = np.bincount(owners, minlength=size)
        return cls(counts.cumsum() - counts, counts)

    def nth(self, owner: np.ndarray, rank: np.ndarray | int) -> np.ndarray:
        return np.where(rank < self.counts[owner], self.starts[owner] + rank, NONE)


def _units(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's owner, and which of its owner's it is."""
    owner = np.arange(len(counts)).repeat(counts)
    return owner, np.arange(len(owner)) - (counts.cumsum() - counts)[owner]


def _by_turns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack([first, second], axis=1).reshape(-1)


@dataclass(frozen=True)
class Ranker:
    index: Index
    options: Options
    fragments: Fragments | None
    lengths: np.ndarray
    lots: Lots

    @property
    def mates(self) -> int:
        return 1 if self.fragments is None else 2

    def rank(self, listed: Listed, reads: range) -> Ranked:
        """`listed` is all that was found for these reads, in any order and with any repeats."""
        alignments = listed.distinct(self.index.tables.starts, self.lengths, self.lots)
        listed, score = Listed(alignments.rows[:NONE]), alignments.slots.score
        runs, most = Runs.of(listed.read, reads.stop), max(self.options.most_listed, 1)
        if self.fragments is not None:
            return self._rank_pairs(alignments, runs, reads, most)
        read, rank = _units(runs.counts[reads.start :].clip(1, most))
        read += reads.start
        second_score, role = score[runs.nth(read, 1)], np.where(rank, Role.SECONDARY, Role.PRIMARY)
        verdicts = second_score, second_score, np.full_like(read, Kind.UU), role
        return Ranked(read, runs.nth(read, rank), verdicts, alignments)

    def _concordant(self, listed: Listed) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each concordant pair's mates: by pair, falling score, and then likelier span."""
        fragments, place = self.fragments, listed.read.astype(np.int64) >> 1 << 33
        place += self.index.tables.starts[listed.slots.sequence]
        place += listed.slots.start
        assert fragments is not None
        firsts, seconds = (np.flatnonzero(listed.read & 1 == mate) for mate in (0, 1))
        seconds = seconds[np.argsort(place[seconds], kind="stable")]
        near, far = np.searchsorted(
            place[seconds], place[firsts] + [[-fragments.longest], [fragments.longest]]
        )
        found = []
        for block in np.split(
            np.arange(len(firsts)), np.flatnonzero(np.diff((far - near).cumsum() // COMBINATIONS))
        ):
            owner, rank = _units((far - near)[block])
            one, other = firsts[block][owner], seconds[near[block][owner] + rank]
            span = np.asarray(concordant_span(listed.slots_at(one), listed.slots_at(other), fragments))
            found.append(np.stack([one, other, span])[:, span >= 0])
        one, other, span = np.concatenate(found, axis=1)
        penalty = -listed.slots.score[one] - listed.slots.score[other]
        order = np.argsort(
            listed.read[one].astype(np.int64) << 36
            | penalty.astype(np.int64) << 20
            | abs(span - fragments.typical),
            kind="stable",
        )
        return one[order], other[order]

    def _rank_pairs(self, alignments: Listed, runs: Runs, reads: range, most: int) -> Ranked:
        """A pair with no concordant placing has its mates' primaries, and then each mate's secondaries."""
        listed, score = Listed(alignments.rows[:NONE]), alignments.slots.score
        one, other = self._concordant(listed)
        pairs = Runs.of(listed.read[one] >> 1, reads.stop // 2)
        one, other = np.append(one, NONE), np.append(other, NONE)
        singly = runs.counts.clip(1, most if self.options.mixed else 1)
        lines = np.where(pairs.counts, pairs.counts.clip(1, most), singly[0::2] + singly[1::2] - 1)
        pair, line = _units(lines[reads.start // 2 :])
        pair += reads.start // 2
        read, concordant = _by_turns(2 * pair, 2 * pair + 1), (pairs.counts[pair] > 0).repeat(2)
        rank = _by_turns(line * (line < singly[2 * pair]), np.maximum(line - singly[2 * pair] + 1, 0))

        def rows(line: np.ndarray | int, rank: np.ndarray | int) -> np.ndarray:
            at = pairs.nth(pair, line)
            return np.where(concordant, _by_turns(one[at], other[at]), runs.nth(read, rank))

        best = runs.nth(read, 0)
        second_score = score[np.where(rows(0, 0) == best, runs.nth(read, 1), best)]
        runner_up = pairs.nth(pair, 1)
        second_pair = np.where(runner_up == NONE, NO_SCORE, score[one[runner_up]] + score[other[runner_up]])
        verdicts = (
            second_score,
            np.where(concordant, second_pair.repeat(2), second_score),
            np.where(concordant, Kind.CP, Kind.UP),
            np.select(
                [line.repeat(2) == 0, concordant | (rank > 0)],
                [Role.PRIMARY, Role.SECONDARY],
                Role.POINTED_TO,
            ),
        )
        return Ranked(read, rows(line, rank), verdicts, alignments)
