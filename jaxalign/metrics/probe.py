"""Takes a second look at a few unaligned reads: does part of each, or all of it, match the reference?

It finds exact seeds and extends them without gaps, so it finds no more than --local would.

This is a small aligner beside the real one, on purpose. Asking the stages would mean compiling their --local
programs at the end of an end-to-end run, which takes far longer than looking up a few hundred reads on the
host. tests/metrics/test_probe.py holds its verdicts to the real aligner's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.index.export import letters_between, reference_of
from jaxalign.index.layout import Index
from jaxalign.index.search import find_words
from jaxalign.options import Options
from jaxalign.symbols import N_SYMBOL

LOCAL_OPTIONS = Options(local=True)
PROBE_SEED_LENGTH = LOCAL_OPTIONS.seeding.seed_length
END_TO_END_MINIMUM = Options().scoring.min_score
BASE_LETTERS = np.frombuffer(b"ACGT", np.uint8)


class ProbeMatch(NamedTuple):
    """The best ungapped local alignment that the probe found for a read."""

    sequence: int
    start: int  # of the part that matches, in the text
    end: int
    reverse: bool
    whole: bool  # the read would be a valid alignment end to end, by the default scores


def probe(index: Index, reads: Sequence[np.ndarray]) -> list[ProbeMatch | None]:
    """Returns each read's best match, or None. A read is an array of the bytes of `jaxalign.symbols`."""
    scoring = LOCAL_OPTIONS.scoring
    penalties = np.array([scoring.mismatch_penalty(quality) for quality in range(N_SYMBOL // 4)])
    penalties = np.append(penalties, scoring.n_penalty)
    return [_best_match(index, read, penalties) for read in reads]


def _best_match(index: Index, read: np.ndarray, penalties: np.ndarray) -> ProbeMatch | None:
    best = None
    best_score = LOCAL_OPTIONS.scoring.min_score(len(read)) - 1
    for reverse in False, True:
        symbols = read[::-1] if reverse else read
        bases = symbols & 3
        if reverse:
            bases = 3 - bases
        for origin in _origins(index, bases):
            under = letters_between(reference_of(index), origin, origin + len(read))
            if len(under) < len(read):
                continue
            matches = (under == BASE_LETTERS[bases]) & (symbols != N_SYMBOL)
            losses = np.where(matches, 0, penalties[symbols >> 2])
            score, first, stop = _best_stretch(losses)
            if score > best_score:
                starts = index.tables.starts
                sequence = int(starts.searchsorted(starts.dtype.type(origin + first), "right")) - 1
                whole = -losses.sum() >= END_TO_END_MINIMUM(len(read))
                best = ProbeMatch(sequence, origin + first, origin + stop, reverse, whole)
                best_score = score
    return best


def _origins(index: Index, bases: np.ndarray) -> list[int]:
    """Returns the positions in the text at which the read would start, by one hit of each of its seeds."""
    offsets = PROBE_SEED_LENGTH * np.arange(len(bases) // PROBE_SEED_LENGTH)
    seeds = bases[: len(offsets) * PROBE_SEED_LENGTH].reshape(-1, PROBE_SEED_LENGTH)
    origins = find_words(index, seeds) - offsets  # negative for a seed that has no hit
    return sorted(set(origins[origins >= 0].tolist()))


def _best_stretch(losses: np.ndarray) -> tuple[int, int, int]:
    """Returns the greatest local score and where it starts and ends, given the penalty at each base."""
    sums = np.append(0, np.where(losses, -losses, LOCAL_OPTIONS.scoring.match_bonus).cumsum())
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    first = int(sums[: stop + 1].argmin())
    return int(sums[stop] - sums[first]), first, stop
