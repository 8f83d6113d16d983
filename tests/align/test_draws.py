"""Every copy of a repeat has the same chance, whatever its strand."""

import functools
import random

import numpy as np
import pytest
from oracles import reverse_complement
from samples import mutated, random_bases

import jaxalign

READS, SPACING = 2000, 900
UNIT = random_bases(random.Random(1), 400)


@functools.cache
def index_of(forward, reverse):
    rng = random.Random(2)
    copies = [UNIT] * forward + [reverse_complement(UNIT)] * reverse
    return jaxalign.build_index({"one": "".join(random_bases(rng, 500) + copy for copy in copies)})


def copies_drawn(forward, reverse, paired=False, gaps=(), **options):
    rng, reads, mates = random.Random(3), [], []
    for _ in range(READS):
        fragment = rng.choice([UNIT, reverse_complement(UNIT)])[rng.randrange(100) :][:300]
        reads.append(mutated(rng, fragment, 150, rng.choice([0, 1]), gaps))
        mates.append(reverse_complement(fragment)[:150])
    options = jaxalign.Options(max_fragment=500, **options)
    aligner = jaxalign.Aligner(index_of(forward, reverse), options, jaxalign.Running(device="cpu"))
    found = aligner.align(reads, mates if paired else None)
    assert (found.sequence == 0).all() and found.concordant.all() == paired
    return found.position[~found.secondary & (found.mate < 2)] // SPACING


def assert_fair(count, share):
    """Within four standard deviations of a binomial draw."""
    assert abs(count - READS * share) < 4 * (READS * share * (1 - share)) ** 0.5


@pytest.mark.parametrize("paired", [False, True], ids=["single", "paired"])
@pytest.mark.parametrize(("forward", "reverse"), [(300, 100), (600, 6), (250, 1000), (30, 10)])
def test_each_strand_gets_its_share(forward, reverse, paired):
    assert_fair((copies_drawn(forward, reverse, paired) >= forward).sum(), reverse / (forward + reverse))


@pytest.mark.parametrize(("forward", "reverse"), [(300, 100), (30, 10)])
def test_so_it_does_of_reads_with_a_gap(forward, reverse):
    assert_fair((copies_drawn(forward, reverse, gaps=[(70, 5)]) >= forward).sum(), 0.25)


@pytest.mark.parametrize("options", [{"most_reported": 2}, {"mode": "best-exact"}], ids=["-k", "best-exact"])
@pytest.mark.parametrize("paired", [False, True], ids=["single", "paired"])
def test_so_it_does_of_the_primaries_of_lists(options, paired):
    assert_fair((copies_drawn(300, 100, paired, **options) >= 300).sum(), 0.25)


def test_the_copies_on_one_strand_are_drawn_evenly():
    counts = np.bincount(copies_drawn(400, 0), minlength=400)
    chi_squared = ((counts - 5) ** 2 / 5).sum()
    assert chi_squared < 399 + 4 * (2 * 399) ** 0.5
