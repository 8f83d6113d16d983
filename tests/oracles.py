"""Naive search, textbook DP and Bowtie2's default scoring and MAPQ. Nothing here comes from the package."""

import numba
import numpy as np

GAP_OPEN, GAP_EXTEND, GAP_BARRIER, N_PENALTY = 5, 3, 4, 1
UNREACHED = -(10**6)


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


def occurrences(text, pattern):
    found = [text.find(pattern)]
    while found[-1] >= 0:
        found.append(text.find(pattern, found[-1] + 1))
    return found[:-1]


def min_score(length):
    return int(float(np.float32(-0.6)) * (1 + length))


def mismatch_penalty(quality):
    return 2 + min(ord(quality) - 33, 40) // 10


def ungapped_penalty(bases, qualities, text):
    return sum(
        N_PENALTY if "N" in (ours, theirs) else mismatch_penalty(quality) * (ours != theirs)
        for ours, quality, theirs in zip(bases, qualities, text, strict=True)
    )


def path_score(bases, qualities, text, start, gaps):
    """The score and end of an alignment. Gaps are (offset in the read, size), with insertions negative."""
    score, done, at = 0, 0, start
    for offset, size in [*gaps, (len(bases), 0)]:
        score -= ungapped_penalty(bases[done:offset], qualities[done:offset], text[at : at + offset - done])
        score -= GAP_OPEN + GAP_EXTEND * abs(size) if size else 0
        done, at = offset + max(-size, 0), at + offset - done + max(size, 0)
    return score, at


@numba.njit
def _last_row(bases, penalties, text, first_row, lowest, highest):
    best = np.full((len(bases) + 1, len(text) + 1), UNREACHED)
    inserting, deleting = best.copy(), best.copy()
    for j in range(max(lowest, 0), min(highest, len(text)) + 1):
        best[0, j] = first_row[j]
    for i in range(1, len(bases) + 1):
        for j in range(max(i + lowest, 1), min(i + highest, len(text)) + 1):
            if GAP_BARRIER < i <= len(bases) - GAP_BARRIER:
                inserting[i, j] = max(best[i - 1, j] - GAP_OPEN, inserting[i - 1, j]) - GAP_EXTEND
                deleting[i, j] = max(best[i, j - 1] - GAP_OPEN, deleting[i, j - 1]) - GAP_EXTEND
            cost = 0 if bases[i - 1] == text[j - 1] else penalties[i - 1]
            if bases[i - 1] == ord("N") or text[j - 1] == ord("N"):
                cost = N_PENALTY
            best[i, j] = max(best[i - 1, j - 1] - cost, inserting[i, j], deleting[i, j])
    return best[-1]


def gotoh(bases, qualities, text, starts=None, diagonals=None):
    """The whole read's best score for each end in the text, given ranges of starts and of diagonals."""
    first_row = np.array([0 if starts is None or j in starts else UNREACHED for j in range(len(text) + 1)])
    diagonals = diagonals or range(-len(bases), len(text) + 1)
    penalties = np.array([mismatch_penalty(quality) for quality in qualities])
    bases, text = (np.frombuffer(letters.encode(), np.uint8) for letters in (bases, text))
    return _last_row(bases, penalties, text, first_row, diagonals[0], diagonals[-1])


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
