"""What a user may set, with its defaults and its consistency check."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from jaxalign.errors import UsageError

LONGEST_FRAGMENT = 100_000


@dataclass(frozen=True)
class LengthFunction:
    """Bowtie2's `T,a,b`: a + b g(length), truncated toward zero."""

    kind: Literal["L", "S"]
    constant: float
    slope: float

    def __call__(self, length: int) -> int:
        return int(self.constant + self.slope * (length if self.kind == "L" else math.sqrt(length)))


# Bowtie2 holds this default as a float32, which decides the minimum where 0.6 (L + 1) is whole.
_SCORE_SLOPE = float(np.float32(-0.6))


@dataclass(frozen=True)
class Scoring:
    """Bowtie2's end-to-end scheme. A gap of n bases costs open + n * extend."""

    mismatch_max: int = 6
    mismatch_min: int = 2
    n_penalty: int = 1
    deletion_open: int = 5
    deletion_extend: int = 3
    insertion_open: int = 5
    insertion_extend: int = 3
    gap_barrier: int = 4
    min_score: LengthFunction = LengthFunction("L", _SCORE_SLOPE, _SCORE_SLOPE)
    n_ceiling: LengthFunction = LengthFunction("L", 0, 0.15)

    def mismatch_penalty(self, quality: int) -> int:
        return self.mismatch_min + (self.mismatch_max - self.mismatch_min) * min(quality, 40) // 40

    @property
    def cheapest_gap(self) -> int:
        return min(self.deletion_open + self.deletion_extend, self.insertion_open + self.insertion_extend)


@dataclass(frozen=True)
class Effort:
    """How hard the search tries. Every limit is per read, so no read's answer depends on its batch."""

    seed_length: int = 22
    seed_interval: LengthFunction = LengthFunction("S", 1, 1.15)
    reseeds: int = 2
    # A seed with more rows than this grows until it has no more. Each reseeding allows four times as many.
    seed_rows: int = 8
    # The hits that a read may locate in the first round; likewise four times as many in each later one.
    hits: int = 48
    # Extensions in a row that may fail to improve a read's best two alignments.
    tries: int = 8


@dataclass(frozen=True)
class Options:
    scoring: Scoring = field(default_factory=Scoring)
    effort: Effort = field(default_factory=Effort)
    seed: int = 0  # of the choice among equally good places
    min_fragment: int = 0
    max_fragment: int | None = None  # None: learnt from the leading pairs

    def __post_init__(self) -> None:
        for name, value in ("-I", self.min_fragment), ("-X", self.max_fragment or 0):
            if not 0 <= value <= LONGEST_FRAGMENT:
                raise UsageError(f"{name} {value} is out of range: give 0 to {LONGEST_FRAGMENT}")
        if self.max_fragment is not None and self.min_fragment > self.max_fragment:
            raise UsageError(f"-I {self.min_fragment} is more than -X {self.max_fragment}")
