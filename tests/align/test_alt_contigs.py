"""A hit on an ALT contig takes neither the primary place nor confidence from one on the primary assembly."""

import functools
import random

import numpy as np
import pytest
from oracles import reverse_complement
from samples import random_bases, substituted

import jaxalign

rng = random.Random(1)
CHROMOSOME, INSERTION = random_bases(rng, 6000), random_bases(rng, 600)
# The ALT contig has a SNP every 200 bases, a short deletion, and a stretch that the chromosome lacks.
VARIANT = substituted(CHROMOSOME[1000:4000], range(50, 3000, 200))
VARIANT = VARIANT[:1520] + VARIANT[1523:]
SEQUENCES = {"chr1_a_alt": VARIANT + INSERTION, "chr1": CHROMOSOME, "chr1_b_alt": CHROMOSOME[1000:4000]}
FRAGMENTS = [text[at : at + 350] for text in (CHROMOSOME[1000:], VARIANT) for at in range(0, 2600, 37)]
MODES = [
    pytest.param({}, id="default"),
    pytest.param({"mode": "best-exact"}, id="best-exact"),
    pytest.param({"local": True}, id="local", marks=pytest.mark.slow),
    pytest.param({"split": True}, id="split", marks=pytest.mark.slow),
]


@functools.cache
def index_of(*names):
    return jaxalign.build_index({name: SEQUENCES[name] for name in names})


def align(fragments, paired, names=tuple(SEQUENCES), **options):
    options = jaxalign.Options(max_fragment=500, **options)
    aligner = jaxalign.Aligner(index_of(*names), options, jaxalign.Running(device="cpu"))
    mates = [reverse_complement(fragment)[:150] for fragment in fragments]
    return aligner.align([fragment[:150] for fragment in fragments], mates if paired else None)


@pytest.mark.parametrize("paired", [False, True], ids=["single", "paired"])
@pytest.mark.parametrize("mode", MODES)
def test_reads_get_what_they_would_without_the_alt_contigs(mode, paired):
    found, expected = align(FRAGMENTS, paired, **mode), align(FRAGMENTS, paired, ["chr1"], **mode)
    assert set(found.sequence) == {1}
    assert expected.mapq.min() >= 20
    for name in "position", "mapq", "cigar", "concordant":
        assert getattr(found, name).tolist() == getattr(expected, name).tolist()


@pytest.mark.parametrize("paired", [False, True], ids=["single", "paired"])
@pytest.mark.parametrize("mode", MODES)
def test_a_read_that_only_an_alt_contig_holds_goes_there(mode, paired):
    found = align([INSERTION[100:450]], paired, **mode)
    assert set(found.sequence) == {0} and found.mapq.min() >= 40


def test_a_mate_on_an_alt_contig_does_not_draw_the_other_there():
    found = align([SEQUENCES["chr1_a_alt"][2820:3170]], paired=True)
    assert found.sequence.tolist() == [1, 0]


def test_the_option_makes_them_rivals():
    assert align(FRAGMENTS[:20], paired=False, alt_aware=False).mapq.max() <= 1


@pytest.mark.parametrize("paired", [False, True], ids=["single", "paired"])
def test_lists_hold_them_after_the_primary(paired):
    found = align(FRAGMENTS, paired, mode="all")
    assert set(found.sequence[~found.secondary]) == {1}
    assert set(found.mapq[~found.secondary]) == {255}
    assert np.bincount(found.sequence).tolist() == [len(FRAGMENTS) * (1 + paired)] * 3
