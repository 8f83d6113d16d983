"""Finds the end of a fragment that is shorter than its reads, from the overlap of the two mates.

If the fragment has n bases, the first n of each mate are the reverse complement of the other's first n:

    mate 1                 |-- fragment --> adapter
    mate 2, turned  adapter <-- fragment --|

What follows the fragment in a mate is its *overhang*. Mates also overlap in this way if a long fragment
merely begins as it ends, as in a tandem repeat. Their overhangs are then no adapter, and the overlap is
*bare*. So is that of a short fragment whose adapter is unknown.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxalign.bam.fields import LOWER_A, LOWER_C, LOWER_G, LOWER_T, PHRED_OFFSET, put_oriented
from jaxalign.native import inlined, native
from jaxalign.native.instructions import count_ones, load8, lowest_one, signed
from jaxalign.native.vectors import (
    LANES,
    SPAN,
    fill_lanes,
    load_vector,
    same_letters,
    store_vector,
    where_letter,
)
from jaxalign.options import LONGEST_READ
from jaxalign.trimming.adapters import Cause
from jaxalign.trimming.probes import PLACES, PROBE, near_matches, turned_probe_of
from jaxalign.trimming.tails import low_bits, ungapped_score

TURNED_BYTES = LONGEST_READ + 2 * LANES
MOST_PROBE_MISMATCHES = 4
# A match scores 1. A mismatch costs 1 for each so many points of its lower quality, up to a limit.
QUALITY_STEP = 5
GREATEST_PENALTY = 4
# The two overhangs are adapter if they score this much together.
CONFIRMING_SCORE = 8
CONFIRMED_SCORE = 24  # of the overlap and the overhangs together
# A bare overlap must score this, and half a point for each further base.
BARE_SCORE = 20
SHORT_OVERHANG = 4  # fewer bases cannot show whether they are adapter


class Rules(NamedTuple):
    """Holds what the overlap's meaning depends on in one lane."""

    inset: int  # the bases that -5 took from each mate, which still stand before the other's adapter
    believes_bare: bool


@inlined
def _complement(letters: Any) -> Any:
    """Returns lower-case letters, with 0 for all that is not a base."""
    other = where_letter(letters, LOWER_A, LOWER_T, fill_lanes(0))
    other = where_letter(letters, LOWER_C, LOWER_G, other)
    other = where_letter(letters, LOWER_G, LOWER_C, other)
    return where_letter(letters, LOWER_T, LOWER_A, other)


@inlined
def _turn(turned: np.ndarray, text: np.ndarray, read: Any) -> None:
    """Writes the read's reverse complement."""
    length = signed(read.length)
    put_oriented(turned, signed(0), text, signed(read.bases), length, length > 0, signed(0))
    for at in range(0, length, LANES):
        store_vector(turned, at, _complement(load_vector(turned, at)))


@inlined
def _likely_ends(text: np.ndarray, read: Any, probe: int, block: int) -> int:
    """Looks for its mate's probe in a read. Bit i stands for a fragment of block + i + PROBE."""
    if block + PROBE > read.length:
        return 0
    hits = near_matches(text, signed(read.bases) + block, probe, MOST_PROBE_MISMATCHES)
    return hits & low_bits(read.length - PROBE + 1 - block)


@native
def _overlap(text: np.ndarray, one: Any, two: Any, turned: np.ndarray, fragment: int) -> tuple[int, int]:
    """Returns how many bases the mates share if the fragment has this length, and their score."""
    first = max(fragment - two.length, 0)
    stop = min(fragment, signed(one.length))
    score = stop - first
    for at in range(first, stop, LANES):
        ours = load_vector(text, signed(one.bases) + at)
        theirs = load_vector(turned, at + two.length - fragment)
        different = ~same_letters(ours, theirs) & low_bits(min(stop - at, LANES))
        if at == first and count_ones(different) > LANES * 5 // 8:  # as unrelated bases are
            return stop - first, 0
        while different:
            place = at + lowest_one(different)
            different &= different - 1
            quality = min(
                load8(text, signed(one.qualities) + place),
                load8(text, signed(two.qualities) + fragment - 1 - place),
            )
            score -= 1 + min((quality - PHRED_OFFSET) // QUALITY_STEP, GREATEST_PENALTY)
    return stop - first, score


@native
def _overhang(text: np.ndarray, read: Any, place: int, adapters: np.ndarray) -> tuple[int, int]:
    """Returns the score of the adapter that fits best from this place in the read on, and its cause."""
    room = min(read.length - place, PROBE)
    if room <= 0:
        return 0, Cause.OTHER.value
    best, cause = -SPAN, Cause.OTHER.value
    for number in range(len(adapters)):
        score = ungapped_score(text, signed(read.bases) + place, room, adapters[number])
        if score > best:
            best, cause = score, adapters[number].cause
    return best, cause


@native
def _is_repeat(text: np.ndarray, one: Any, two: Any, turned: np.ndarray, fragment: int) -> bool:
    """Says whether the mates would overlap well at another length of fragment too."""
    for other in range(PROBE, one.length + two.length - PROBE + 1):
        shared, score = _overlap(text, one, two, turned, other)
        if other != fragment and 3 * score > shared and score >= PROBE:
            return True
    return False


@native
def _judged(
    text: np.ndarray,
    one: Any,
    two: Any,
    turned: np.ndarray,
    fragment: int,
    adapters: np.ndarray,
    rules: Rules,
) -> tuple[int, bool, int]:
    """Returns the merit of one length of fragment, or 0; whether adapter confirms it; and its Cause."""
    shared, score = _overlap(text, one, two, turned, fragment)
    if 4 * score < shared:
        return 0, False, Cause.NONE.value
    score_1, cause_1 = _overhang(text, one, fragment + rules.inset, adapters)
    score_2, cause_2 = _overhang(text, two, fragment + rules.inset, adapters)
    support = max(score_1 + score_2, 0)
    cause = cause_1 if score_1 >= score_2 else cause_2
    if support >= CONFIRMING_SCORE and score + support >= CONFIRMED_SCORE:
        return score + support, True, cause
    is_short = max(one.length, two.length) - fragment < rules.inset + SHORT_OVERHANG
    if (rules.believes_bare or is_short or support > 0) and 2 * (score + support) >= shared + BARE_SCORE:
        return score + support, False, cause if support > 0 else Cause.OTHER.value
    return 0, False, Cause.NONE.value


@inlined
def fragment_end(
    text: np.ndarray, one: Any, two: Any, adapters: np.ndarray, rules: Rules, turned: np.ndarray
) -> tuple[int, int]:
    """Returns the fragment's length and a Cause, which is NONE unless a mate runs past the fragment's end.

    `one` and `two` are READs, and `turned` is room for TURNED_BYTES.
    """
    found = best = 0
    cause = Cause.NONE.value
    is_turned = is_confirmed = False
    if min(one.length, two.length) < PROBE:
        return found, cause
    longest = signed(max(one.length, two.length))
    # Either mate's probe will do, in case the other has errors there.
    probe_1 = turned_probe_of(load_vector(text, signed(one.bases)))
    probe_2 = turned_probe_of(load_vector(text, signed(two.bases)))
    for block in range(0, longest - PROBE, PLACES):
        hits = _likely_ends(text, one, probe_2, block) | _likely_ends(text, two, probe_1, block)
        hits &= low_bits(longest - PROBE - block)
        while hits:
            fragment = block + lowest_one(hits) + PROBE
            hits &= hits - 1
            if not is_turned:
                _turn(turned, text, two)
                is_turned = True
            verdict = _judged(text, one, two, turned, fragment, adapters, rules)
            if verdict[0] > best:
                found = fragment
                best, is_confirmed, cause = verdict
    if cause and not is_confirmed and _is_repeat(text, one, two, turned, found):
        cause = Cause.NONE.value
    return found, cause
