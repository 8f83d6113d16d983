"""A small genome with planted repeats and Ns, and ways to cut reads from it."""

import random
from typing import NamedTuple

from oracles import reverse_complement


class Read(NamedTuple):
    bases: str
    qualities: str

    def flipped(self, reverse=True):
        return Read(reverse_complement(self.bases), self.qualities[::-1]) if reverse else self


def read_of(bases, quality="I"):
    return Read(bases, quality * len(bases))


def with_qualities(rng, bases):
    return Read(bases, "".join(rng.choices("!#*+5>?HI~", k=len(bases))))


def random_bases(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def substituted(bases, places):
    letters = list(bases)
    for place in places:
        letters[place] = "CGTAA"["ACGTN".index(letters[place])]
    return "".join(letters)


def mutated(rng, text, length, substitutions=0, gaps=()):
    """`length` bases from the start of `text`. Gaps are (offset, size), with insertions negative."""
    for offset, size in gaps:
        text = text[:offset] + random_bases(rng, max(-size, 0)) + text[offset + max(size, 0) :]
    text = text[:length]
    return substituted(text, rng.sample(range(len(text)), min(substitutions, len(text))))


_rng = random.Random("genome")
TRIPLE, DIVERGED, TANDEM = (random_bases(_rng, length) for length in (400, 150, 150))
GENOME = {
    "plain": random_bases(_rng, 20_000),
    "next": random_bases(_rng, 3001),
    "tiny": random_bases(_rng, 10),
    "triple": "".join(random_bases(_rng, 600) + TRIPLE for _ in range(3)),
    "diverged": DIVERGED + random_bases(_rng, 850) + substituted(DIVERGED, [40, 110]),
    "unknown": "N" * 200,
    "tandem": random_bases(_rng, 500) + TANDEM + random_bases(_rng, 30) + TANDEM + random_bases(_rng, 500),
    # Runs of N at 500 and at 1000.
    "gappy": random_bases(_rng, 500)
    + "N" * 22
    + random_bases(_rng, 478)
    + "N" * 23
    + random_bases(_rng, 500),
}
PLAIN = GENOME["plain"]


def pair_at(start, span, text=PLAIN):
    """Exact mates of 150 bases that face each other."""
    return read_of(text[start : start + 150]), read_of(text[start + span - 150 : start + span]).flipped()


def library(rng, count, mean, deviation):
    return [pair_at(rng.randrange(15_000), round(rng.gauss(mean, deviation))) for _ in range(count)]


def assorted_pairs(rng, count):
    """Mates of 150 bases from all over the genome, with repeats, gaps, Ns and chimeras among them."""
    text = "".join(GENOME.values())[17_000:]

    def mate(start):
        gaps = [(rng.randrange(150), rng.randint(-9, 9)) for _ in range(rng.choice([0, 0, 1, 2]))]
        return with_qualities(
            rng, mutated(rng, text[start : start + 200], 150, rng.choice([0, 1, 3, 15]), gaps)
        )

    pairs = []
    for _ in range(count):
        start, elsewhere = (rng.randrange(len(text) - 600) for _ in range(2))
        other = elsewhere if rng.random() < 0.1 else start + rng.randrange(400)
        pairs.append((mate(start), mate(other).flipped())[:: rng.choice([1, -1])])
    return pairs
