"""A second look at a few unaligned reads: does part of each, or all of it, match the reference?

It finds exact seeds and extends them without gaps, so it finds no more than --local would.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.index.export import letters_between, reference_of
from jaxalign.index.layout import Index
from jaxalign.index.search import find_words
from jaxalign.options import Options
from jaxalign.symbols import N_SYMBOL

LOCAL = Options(local=True)
SEED_LENGTH = LOCAL.seeding.seed_length
END_TO_END_MINIMUM = Options().scoring.min_score
LETTERS = np.frombuffer(b"ACGT", np.uint8)


class Match(NamedTuple):
    sequence: int
    start: int  # of the part that matches, in the text
    end: int
    reverse: bool
    whole: bool  # the read would be a valid alignment end to end, by the default scores


def probe(index: Index, reads: Sequence[np.ndarray]) -> list[Match | None]:
    """Each read is its symbols, as in `reads.batch`."""
    scoring = LOCAL.scoring
    penalties = np.array([scoring.mismatch_penalty(quality) for quality in range(N_SYMBOL // 4)])
    penalties = np.append(penalties, scoring.n_penalty)
    return [_best_match(index, read, penalties) for read in reads]


def _best_match(index: Index, read: np.ndarray, penalties: np.ndarray) -> Match | None:
    best, best_score = None, LOCAL.scoring.min_score(len(read)) - 1
    for reverse in False, True:
        symbols = read[::-1] if reverse else read
        bases = symbols & 3 ^ 3 * reverse
        seeds = bases[: len(bases) // SEED_LENGTH * SEED_LENGTH].reshape(-1, SEED_LENGTH)
        found = enumerate(find_words(index, seeds).tolist())
        for origin in sorted(
            {position - SEED_LENGTH * n for n, position in found if position >= SEED_LENGTH * n}
        ):
            under = letters_between(reference_of(index), origin, origin + len(read))
            if len(under) < len(read):
                continue
            losses = np.where((under == LETTERS[bases]) & (symbols != N_SYMBOL), 0, penalties[symbols >> 2])
            score, first, stop = _best_stretch(losses)
            if score > best_score:
                sequence = int(index.tables.starts.searchsorted(np.uint32(origin + first), "right")) - 1
                whole = -losses.sum() >= END_TO_END_MINIMUM(len(read))
                best, best_score = Match(sequence, origin + first, origin + stop, reverse, whole), score
    return best


def _best_stretch(losses: np.ndarray) -> tuple[int, int, int]:
    """The greatest local score, and where it starts and ends."""
    sums = np.append(0, np.where(losses, -losses, LOCAL.scoring.match_bonus).cumsum())
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    first = int(sums[: stop + 1].argmin())
    return int(sums[stop] - sums[first]), first, stop
