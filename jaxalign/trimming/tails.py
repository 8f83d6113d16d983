"""Finds an adapter, or a tail of G, in one read. `start` and `length` say where its bases lie in `text`."""

from typing import Any

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import count_ones, load8, lowest_one, signed
from jaxalign.native.vectors import SPAN, fill_lanes, load_vector, same_letters
from jaxalign.options.trimming import SHORTEST_ADAPTER
from jaxalign.trimming.probes import PLACES, PROBE, near_matches, probe_of

LOWER_CASE = 0x20
LOWER_G = ord("g")
# A base that matches scores 1.
MISMATCH = 2
GAP = 4
IMPOSSIBLE = -1000
# Chance reaches these scores in under 1 human read in 10,000: anywhere in it, and at its very end.
SURE_SCORE = 13
SURE_SCORE_AT_END = 9
# One adapter is found from several neighbouring starts, of which the best counts.
NEIGHBOURS = 4

POLY_G_SCORE = 12
POLY_G_MISMATCH = 5
# The search for a tail is given up once its score is this far under the best so far.
POLY_G_DROP = 15


@inlined
def low_bits(count: int) -> int:
    """Returns a mask of so many bits, from none to all 64."""
    return -1 if count >= SPAN else (1 << max(count, 0)) - 1


@inlined
def before_poly_g(text: np.ndarray, start: int, length: int) -> int:
    """Returns how many bases come before a tail of G, which is all of them if there is none."""
    if length < POLY_G_SCORE:
        return length
    last_ones = same_letters(load_vector(text, start + length - POLY_G_SCORE), fill_lanes(LOWER_G))
    if count_ones(last_ones & low_bits(POLY_G_SCORE)) < POLY_G_SCORE - 3:
        return length
    kept = place = length
    score = 0
    best = POLY_G_SCORE - 1
    while place > 0 and score > (best if kept < length else 0) - POLY_G_DROP:
        place -= 1
        score += 1 if load8(text, start + place) | LOWER_CASE == LOWER_G else -POLY_G_MISMATCH
        if score > best:
            best, kept = score, place
    return kept


@inlined
def ungapped_score(text: np.ndarray, at: int, room: int, adapter: Any) -> int:
    """Scores the adapter's first bases against the `room` bases from text[at] on."""
    compared = min(room, signed(adapter.length))
    matches = count_ones(
        same_letters(load_vector(text, at), load_vector(adapter.letters, 0)) & low_bits(compared)
    )
    return matches - MISMATCH * (compared - matches)


@native
def _gapped_score(text: np.ndarray, at: int, room: int, adapter: Any) -> int:
    """Returns the best score of any first part of the adapter, from text[at] on, with at most one gap.

    With s(d) for the score of the adapter's base i against the read's base i + d:

        deleted  = max(deleted + s(-1), straight - GAP)
        inserted = max(inserted, straight - GAP) + s(1)
        straight = straight + s(0)
    """
    letters = load_vector(adapter.letters, 0)
    # Bit i says that the adapter's base i matches, on each of the three diagonals.
    behind = same_letters(load_vector(text, at - 1), letters) & low_bits(room + 1)
    level = same_letters(load_vector(text, at), letters) & low_bits(room)
    ahead = same_letters(load_vector(text, at + 1), letters) & low_bits(room - 1)
    straight = best = 0
    deleted = inserted = IMPOSSIBLE
    for base in range(min(signed(adapter.length), room + 1)):
        deleted = max(deleted + (1 if (behind >> base) & 1 else -MISMATCH), straight - GAP)
        inserted = max(inserted, straight - GAP) + (1 if (ahead >> base) & 1 else -MISMATCH)
        straight += 1 if (level >> base) & 1 else -MISMATCH
        best = max(best, straight, deleted, inserted)
    return best


@inlined
def adapter_within(text: np.ndarray, start: int, length: int, adapter: Any) -> tuple[int, int]:
    """Finds the adapter where PROBE or more bases are left. Returns its place and score, or a score of 0."""
    probed = min(signed(adapter.length), PROBE)
    probe = probe_of(load_vector(adapter.letters, 0), probed)
    most_mismatches = (probed - 6) // 2  # 5 of 16, which lets most gaps through too
    least_score = min(SURE_SCORE, signed(adapter.length))
    if adapter.common_in:  # then even a short one may have a mismatch
        least_score = min(SURE_SCORE, max(signed(adapter.length) - 1 - MISMATCH, SHORTEST_ADAPTER))
    found, best = length, 0
    # It starts before the read, since a dimer often lacks the adapter's first base.
    for block in range(-1, length - PROBE + 1, PLACES):
        hits = near_matches(text, start + block, probe, most_mismatches)
        hits &= low_bits(length - PROBE + 1 - block)
        while hits:
            hit = block + lowest_one(hits)
            hits &= hits - 1
            for place in range(max(hit - 1, 0), min(hit + 2, found + NEIGHBOURS)):
                score = _gapped_score(text, start + place, length - place, adapter)
                if score >= max(least_score, best + 1):
                    found, best = place, score
    return found, best


@inlined
def adapter_at_end(text: np.ndarray, start: int, length: int, adapter: Any) -> tuple[int, int]:
    """Finds the best match of the read's last few bases, under PROBE. Returns its place and score."""
    found, best = length, 0
    for room in range(1, min(length + 1, PROBE)):
        score = ungapped_score(text, start + length - room, room, adapter)
        if score > best:
            found, best = length - room, score
    return found, best
