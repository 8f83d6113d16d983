"""Naive search, textbook DP and Bowtie2's default scoring and MAPQ. Nothing here comes from the package."""

import math
from typing import NamedTuple

import numba
import numpy as np

GAP_BARRIER, N_PENALTY = 4, 1
UNREACHED = -(10**6)


class Scheme(NamedTuple):
    """With a bonus, alignments are local."""

    bonus: int = 0
    mismatch: tuple = (6, 2)
    n_penalty: int = N_PENALTY
    deletion: tuple = (5, 3)
    insertion: tuple = (5, 3)
    barrier: int = GAP_BARRIER


DEFAULT, LOCAL = Scheme(), Scheme(bonus=2)


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


def occurrences(text, pattern):
    found = [text.find(pattern)]
    while found[-1] >= 0:
        found.append(text.find(pattern, found[-1] + 1))
    return found[:-1]


def min_score(length, local=False):
    return int(20 + 8 * math.log(length)) if local else int(float(np.float32(-0.6)) * (1 + length))


def mismatch_penalty(quality, scheme=DEFAULT):
    most, least = scheme.mismatch
    return least + math.floor((most - least) * min(ord(quality) - 33, 40) / 40)


def ungapped_penalty(bases, qualities, text, scheme=DEFAULT):
    return sum(
        scheme.n_penalty
        if "N" in (ours, theirs)
        else -scheme.bonus
        if ours == theirs
        else mismatch_penalty(quality, scheme)
        for ours, quality, theirs in zip(bases, qualities, text, strict=True)
    )


def path_score(bases, qualities, text, start, gaps, scheme=DEFAULT):
    """The score and end of an alignment. Gaps are (offset in the read, size), with insertions negative."""
    score, done, at = 0, 0, start
    for offset, size in [*gaps, (len(bases), 0)]:
        score -= ungapped_penalty(
            bases[done:offset], qualities[done:offset], text[at : at + offset - done], scheme
        )
        opening, extension = scheme.deletion if size > 0 else scheme.insertion
        score -= opening + extension * abs(size) if size else 0
        done, at = offset + max(-size, 0), at + offset - done + max(size, 0)
    return score, at


@numba.njit(cache=True)
def _fill(bases, penalties, text, best, lowest, highest, scheme):
    """`best` comes with 0 wherever an alignment may start."""
    inserting, deleting = np.full_like(best, UNREACHED), np.full_like(best, UNREACHED)
    for i in range(1, len(bases) + 1):
        for j in range(max(i + lowest, 1), min(i + highest, len(text)) + 1):
            if scheme.barrier < i <= len(bases) - scheme.barrier:
                inserting[i, j] = (
                    max(best[i - 1, j] - scheme.insertion[0], inserting[i - 1, j]) - scheme.insertion[1]
                )
                deleting[i, j] = (
                    max(best[i, j - 1] - scheme.deletion[0], deleting[i, j - 1]) - scheme.deletion[1]
                )
            cost = -scheme.bonus if bases[i - 1] == text[j - 1] else penalties[i - 1]
            if bases[i - 1] == ord("N") or text[j - 1] == ord("N"):
                cost = scheme.n_penalty
            best[i, j] = max(best[i, j], best[i - 1, j - 1] - cost, inserting[i, j], deleting[i, j])
    return best


def gotoh(bases, qualities, text, starts=None, diagonals=None, scheme=DEFAULT):
    """The best score for each end in the text, given ranges of first diagonals and of all diagonals."""
    diagonals = diagonals or range(-len(bases), len(text) + 1)
    diagonal = np.arange(len(text) + 1) - np.arange(len(bases) + 1)[:, None]
    may_start = (diagonal >= diagonals[0]) & (diagonal <= diagonals[-1])
    may_start &= True if starts is None else np.isin(diagonal, starts)
    may_start[1:] &= scheme.bonus > 0
    penalties = np.array([mismatch_penalty(quality, scheme) for quality in qualities])
    bases, text = (np.frombuffer(letters.encode(), np.uint8) for letters in (bases, text))
    table = _fill(
        bases, penalties, text, np.where(may_start, 0, UNREACHED), diagonals[0], diagonals[-1], scheme
    )
    return table.max(axis=0) if scheme.bonus else table[-1]


def mapq(best, second, least):
    span = max(1, -least)

    def reaches(amount, share):
        return amount >= float(np.float32(share)) * span

    def graded(steps, otherwise):
        return next((value for share, value in steps.items() if reaches(best - least, share)), otherwise)

    if second is None:
        return graded({0.8: 42, 0.7: 40, 0.6: 24, 0.5: 23, 0.4: 8, 0.3: 3}, 0)
    lead = abs(abs(best) - abs(second))
    for share, if_perfect, steps, otherwise in (
        (0.9, 39, {}, 33),
        (0.8, 38, {}, 27),
        (0.7, 37, {}, 26),
        (0.6, 36, {}, 22),
        (0.5, 35, {0.84: 25, 0.68: 16}, 5),
        (0.4, 34, {0.84: 21, 0.68: 14}, 4),
        (0.3, 32, {0.88: 18, 0.67: 15}, 3),
        (0.2, 31, {0.88: 17, 0.67: 11}, 0),
        (0.1, 30, {0.88: 12, 0.67: 7}, 0),
    ):
        if reaches(lead, share):
            return if_perfect if best - least == span else graded(steps, otherwise)
    return graded({0.67: 6}, 2) if lead else graded({0.67: 1}, 0)
