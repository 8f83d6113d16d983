"""Under --split, a pair that fits two places as well as each other gets a low MAPQ, however they hide."""

import random

import pytest
from oracles import reverse_complement
from samples import random_bases, substituted

import jaxalign

pytestmark = pytest.mark.slow  # the mode has programs of its own
rng = random.Random(1)
LEFT, MIDDLE, RIGHT = (random_bases(rng, length) for length in (150, 100, 150))
FRAGMENT = LEFT + MIDDLE + RIGHT
PAIRS = 200  # all the same, but each draws among a repeat's copies by its own name


def aligned(pieces, first, second, deviation=40):
    """Aligns the pair to a genome that holds these pieces far apart."""
    spacers = random.Random(2)
    index = jaxalign.build_index({"one": "".join(random_bases(spacers, 700) + piece for piece in pieces)})
    options = jaxalign.Options(split=True, fragment_lengths=(400, deviation))
    aligner = jaxalign.Aligner(index, options, jaxalign.Running(device="cpu"))
    names = [f"r{number}" for number in range(PAIRS)]
    return aligner.align([first] * PAIRS, [reverse_complement(second)] * PAIRS, names=names)


def test_both_mates_have_more_copies_than_are_searched():
    assert aligned([FRAGMENT] * 2 + [LEFT, RIGHT] * 40, LEFT, RIGHT).mapq.max() < 10


def test_a_mate_with_a_gap_has_more_copies_than_are_kept():
    for at in 40, 72, 105:
        assert aligned([FRAGMENT] * 2 + [RIGHT] * 40, LEFT, RIGHT[:at] + RIGHT[at + 1 :]).mapq.max() < 10


def test_the_lead_comes_from_a_clip():
    """5S145M scores 145, less 5 for the clip. So does the whole read with two mismatches."""
    pieces = [substituted(FRAGMENT, range(5)), substituted(FRAGMENT, [60, 90])]
    assert aligned(pieces, LEFT, RIGHT).mapq.max() < 10


def test_one_mate_with_a_single_place_settles_the_other():
    assert aligned([FRAGMENT] + [RIGHT] * 40, LEFT, RIGHT).mapq.min() == 40


def test_a_tie_of_one_mate_does_not_hide_the_others_rival():
    seedless = substituted(LEFT, range(9, 150, 15))
    found = aligned([seedless + LEFT + RIGHT + RIGHT], LEFT, RIGHT, deviation=100)
    assert set(found.second_score[0::2]) == {150 - 10 * 5}
