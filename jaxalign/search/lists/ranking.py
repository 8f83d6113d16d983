"""From any number of alignments for each read to the records that -k, -a and best-exact report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxalign.alignments import NO_SCORE, Kind, Role
from jaxalign.index.layout import Index
from jaxalign.options import Options
from jaxalign.search.lists.placements import Listed, Lots
from jaxalign.stages.bit_fields import BitFields
from jaxalign.stages.reduce import MOST_LIKENESS, Fragments, concordant_span, pair_merit, score_of
from jaxalign.stages.report import Choice

NONE = -1  # the row of no alignment
# How many combinations of mates are tried, or turned into records, at a time. In a tandem repeat one pair
# may have a million.
COMBINATIONS = 1 << 17
# Sorted by this, a pair's alignments lie together and in the order of the text.
_PLACE_KEY = BitFields(pair=26, position=37)
# Sorted by this, a pair's concordant placings lie together, the best first.
_RANK_KEY = BitFields(read=31, demerit=32)
_HIGHEST_MERIT = np.int64(2**31 - 1)


class Ranked(NamedTuple):
    """Records in the order that they are written."""

    read: np.ndarray
    row: np.ndarray  # of `alignments`, whose last is empty
    verdicts: Sequence[ArrayLike]  # the rest of a Choice
    alignments: Listed

    def part(self, start: int, size: int) -> tuple[np.ndarray, Choice]:
        """Returns the reads and choices of `size` records from `start`, padded with empty records."""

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
        """Returns the row of each owner that has this rank, or NONE if it has too few."""
        return np.where(rank < self.counts[owner], self.starts[owner] + rank, NONE)


def _units(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives owner i `counts[i]` units, and returns each unit's owner and its rank among that owner's."""
    owner = np.arange(len(counts)).repeat(counts)
    return owner, np.arange(len(owner)) - (counts.cumsum() - counts)[owner]


class _Partners(NamedTuple):
    """For each row of a first mate, the rows of the second that start within a fragment of it."""

    first: np.ndarray
    counts: np.ndarray
    starts: np.ndarray  # in `seconds`
    seconds: np.ndarray

    def of(self, some: np.ndarray | slice) -> "_Partners":
        return _Partners(self.first[some], self.counts[some], self.starts[some], self.seconds)

    def combinations(self) -> tuple[np.ndarray, np.ndarray]:
        owner, rank = _units(self.counts)
        return self.first[owner], self.seconds[self.starts[owner] + rank]


def _blocks(counts: np.ndarray) -> Iterator[slice]:
    """Cuts the owners into runs whose counts, but for the first's, add up to less than COMBINATIONS."""
    cuts = np.flatnonzero(np.diff(counts.cumsum() // COMBINATIONS)) + 1
    return map(slice, [0, *cuts], [*cuts, len(counts)])


def _by_turns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack([first, second], axis=1).reshape(-1)


def _next_in_pairs(listed: Listed, pairs: Runs, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Returns each read's best row in any concordant placing, apart from its row in the first, or NONE."""
    beyond = len(listed.read)
    best = np.full(2 * len(pairs.counts), beyond)
    for rows in one, other:
        others = rows[rows != rows[pairs.starts[listed.read[rows] >> 1]]]
        np.minimum.at(best, listed.read[others], others)  # a read's rows go by falling score
    return np.where(best < beyond, best, NONE)


@dataclass(frozen=True)
class Ranker:
    """Orders a batch's alignments into records. It agrees with stages/reduce.py on the best two."""

    index: Index
    options: Options
    fragments: Fragments | None
    lengths: np.ndarray
    lots: Lots

    @property
    def mates(self) -> int:
        return 1 if self.fragments is None else 2

    @property
    def _most(self) -> int:
        return max(self.options.most_listed, 1)

    @cached_property
    def _alt(self) -> np.ndarray:
        return self.index.alt & self.options.alt_aware

    def _as_rival(self, alignments: Listed, rival: np.ndarray, winner: np.ndarray) -> np.ndarray:
        """Returns the rivals' scores. One on an ALT contig is no rival to a winner that is on none."""
        slots = alignments.slots
        if not self._alt.any():
            return np.asarray(slots.score[rival])
        demoted = self._alt[slots.sequence[rival]] & ~self._alt[slots.sequence[winner]]
        return np.where(demoted, NO_SCORE, slots.score[rival])

    def _alts_last(
        self, listed: Listed, runs: Runs, one: np.ndarray, other: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Puts a pair's concordant placings on ALT contigs after its others.

        They are dropped if they would take the primary place from a mate on the primary assembly.
        """
        on_alt = self._alt[listed.slots.sequence]
        pair = listed.read[one] >> 1
        placed = np.isin(pair, pair[~on_alt[one]])
        only_on_alts = on_alt[runs.starts[2 * pair]] & on_alt[runs.starts[2 * pair + 1]]
        order = np.lexsort((on_alt[one], pair))
        order = order[(placed | only_on_alts)[order]]
        return one[order], other[order]

    def rank(self, listed: Listed, reads: range) -> Iterator[Ranked]:
        """Yields these reads' records in parts. `listed` is all that was found for them, in any order."""
        alignments = listed.distinct(self.index.tables.starts, self.lengths, self.lots)
        if self._alt.any():  # a read's alignments on ALT contigs come after its others
            listed = Listed(alignments.rows[:NONE])
            alignments.rows[:NONE] = listed.rows[np.lexsort((self._alt[listed.slots.sequence], listed.read))]
        listed = Listed(alignments.rows[:NONE])
        runs = Runs.of(listed.read, reads.stop)
        if self.fragments is not None:
            partners = self._partners(listed)
            pair = (listed.read[partners.first] - reads.start) >> 1
            for block in _blocks(np.bincount(pair, partners.counts, len(reads) // 2).astype(np.int64)):
                own = partners.of(slice(*pair.searchsorted([block.start, block.stop])))
                yield from self._rank_pairs(alignments, runs, reads[2 * block.start : 2 * block.stop], own)
            return
        read, rank = _units(runs.counts[reads.start :].clip(1, self._most))
        read += reads.start
        second_score = self._as_rival(alignments, runs.nth(read, 1), runs.nth(read, 0))
        role = np.where(rank, Role.SECONDARY, Role.PRIMARY)
        verdicts = second_score, second_score, np.full_like(read, Kind.UU), role
        yield Ranked(read=read, row=runs.nth(read, rank), verdicts=verdicts, alignments=alignments)

    def _partners(self, listed: Listed) -> _Partners:
        fragments = self.fragments
        assert fragments is not None
        position = self.index.tables.starts[listed.slots.sequence].astype(np.int64) + listed.slots.start
        place = _PLACE_KEY.pack(np.int64, pair=listed.read >> 1, position=position)
        firsts, seconds = (np.flatnonzero((listed.read & 1) == mate) for mate in (0, 1))
        seconds = seconds[np.argsort(place[seconds], kind="stable")]
        reach = np.max(listed.slots.end - listed.slots.start, initial=int(fragments.longest))
        near, far = np.searchsorted(place[seconds], place[firsts] + [[-reach], [reach]])
        return _Partners(firsts, far - near, near, seconds)

    def _concordant(self, listed: Listed, partners: _Partners) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rows of the two mates of every concordant placing, by pair and by falling merit."""
        fragments = self.fragments
        assert fragments is not None
        found = []
        for block in _blocks(partners.counts):
            one, other = partners.of(block).combinations()
            merit = pair_merit(listed.slots_at(one), listed.slots_at(other), fragments)
            found.append(np.stack([one, other, merit])[:, score_of(merit) > NO_SCORE])
        one, other, merits = np.concatenate(found, axis=1)
        if fragments.longest > MOST_LIKENESS:
            # Merits cannot tell such long spans apart. The sort below keeps this order among equals.
            span = np.asarray(concordant_span(listed.slots_at(one), listed.slots_at(other), fragments))
            order = np.argsort(abs(span - fragments.typical), kind="stable")
            one, other, merits = one[order], other[order], merits[order]
        keys = _RANK_KEY.pack(np.int64, read=listed.read[one], demerit=_HIGHEST_MERIT - merits)
        order = np.argsort(keys, kind="stable")
        return one[order], other[order]

    def _rank_pairs(
        self, alignments: Listed, runs: Runs, reads: range, partners: _Partners
    ) -> Iterator[Ranked]:
        """Yields the records of pairs, which list their concordant placings by merit.

        A pair that has none lists its mates' primaries, and then each mate's secondaries.
        """
        listed = Listed(alignments.rows[:NONE])
        one, other = self._concordant(listed, partners)
        if self._alt.any():
            one, other = self._alts_last(listed, runs, one, other)
        pairs = Runs.of(listed.read[one] >> 1, len(runs.counts) // 2)
        placings = np.append(one, NONE), np.append(other, NONE)
        paired_rivals = None if self.options.mixed else _next_in_pairs(listed, pairs, one, other)

        # A *line* is two records, one for each mate. Mates that are listed singly share their first line.
        singly = runs.counts.clip(1, self._most if self.options.mixed else 1)
        lines = np.where(pairs.counts, pairs.counts.clip(1, self._most), singly[0::2] + singly[1::2] - 1)
        all_pairs, all_lines = _units(lines[reads.start // 2 : reads.stop // 2])
        for first in range(0, len(all_lines), COMBINATIONS):
            pair, line = (column[first : first + COMBINATIONS] for column in (all_pairs, all_lines))
            pair = pair + reads.start // 2
            yield self._lines(alignments, runs, pairs, placings, paired_rivals, singly, pair, line)

    def _lines(
        self,
        alignments: Listed,
        runs: Runs,
        pairs: Runs,
        placings: tuple[np.ndarray, np.ndarray],
        paired_rivals: np.ndarray | None,
        singly: np.ndarray,
        pair: np.ndarray,
        line: np.ndarray,
    ) -> Ranked:
        """Returns these lines of these pairs. `pairs` says where each one's concordant `placings` lie."""
        one, other = placings
        score = alignments.slots.score
        read = _by_turns(2 * pair, 2 * pair + 1)
        concordant = (pairs.counts[pair] > 0).repeat(2)
        first_mate_lines = singly[2 * pair]
        rank = _by_turns(
            np.where(line < first_mate_lines, line, 0), np.maximum(line - first_mate_lines + 1, 0)
        )

        def rows(line: np.ndarray | int, rank: np.ndarray | int) -> np.ndarray:
            at = pairs.nth(pair, line)
            return np.where(concordant, _by_turns(one[at], other[at]), runs.nth(read, rank))

        best = runs.nth(read, 0)
        rival = np.where(rows(0, 0) == best, runs.nth(read, 1), best)
        if paired_rivals is not None:  # under --no-mixed, only they give a concordant mate its XS
            rival = np.where(concordant, paired_rivals[read], rival)
        second_score = self._as_rival(alignments, rival, best)
        runner_up = pairs.nth(pair, 1)
        second_pair = self._as_rival(alignments, one[runner_up], one[pairs.nth(pair, 0)])
        second_pair = np.where(second_pair == NO_SCORE, NO_SCORE, second_pair + score[other[runner_up]])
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
        return Ranked(read=read, row=rows(line, rank), verdicts=verdicts, alignments=alignments)
