"""A small made-up genome, and pairs that are planted in it, so that their right records are known."""

import random
from typing import NamedTuple

BASES = "ACGT"
COMPLEMENTS = str.maketrans(BASES, "TGCA")
SEQUENCE_LENGTH = 12_000
PAIRS = 200
BETWEEN_MATES = 60
# The default penalties at quality 40.
MISMATCH, GAP_OPEN, GAP_EXTEND = 6, 5, 3
# What is done to each pair's reverse mate in turn: a mismatch every so many bases, and a gap in its middle.
# Mismatches 14 apart spoil every seed, so that only the search beside the other mate finds the read.
FLAWS = (0, 0), (60, 0), (0, 3), (0, -2), (14, 0)


class Planted(NamedTuple):
    """A read, and its record under the default options."""

    bases: str
    sequence: int
    position: int
    reverse: int
    score: int
    gap: int  # the length of its one gap, which is negative for an insertion


def planted_genome() -> dict[str, str]:
    draw = random.Random(0).random  # the one method whose numbers are the same in every Python
    return {name: "".join(BASES[int(4 * draw())] for _ in range(SEQUENCE_LENGTH)) for name in "abc"}


def planted_pairs(length: int) -> list[Planted]:
    """Returns reads of this length, with mates side by side."""
    sequences = list(planted_genome().values())
    reads: list[Planted] = []
    for pair in range(PAIRS):
        number, start = pair % len(sequences), 100 + 41 * pair
        flaw = FLAWS[pair % len(FLAWS)]
        forward = _read(sequences, number, start, length, 0, 0)
        other = _read(sequences, number, start + length + BETWEEN_MATES, length, *flaw)
        reverse = other._replace(bases=other.bases.translate(COMPLEMENTS)[::-1], reverse=1)
        reads += (forward, reverse) if pair % 2 else (reverse, forward)
    return reads


def _read(sequences: list[str], number: int, start: int, length: int, spacing: int, gap: int) -> Planted:
    text = sequences[number][start : start + length + gap]
    middle = length // 2
    bases = list(text[:middle] + text[middle + gap :])  # an insertion repeats the bases before it
    mismatched = range(spacing // 2, length, spacing) if spacing else ()
    for place in mismatched:
        bases[place] = bases[place].translate(COMPLEMENTS)
    penalty = MISMATCH * len(mismatched) + (GAP_OPEN + GAP_EXTEND * abs(gap) if gap else 0)
    return Planted("".join(bases), number, start, 0, -penalty, gap)
