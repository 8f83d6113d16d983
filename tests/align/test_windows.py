"""What the window beside a mate must yield: rivals for the MAPQ, long gaps, and mates just out of bounds."""

import random

import oracles
import pytest
from samples import PLAIN, Read, pair_at, random_bases, read_of, substituted

import jaxalign
from jaxalign.alignments import Kind

rng = random.Random(1)
BOTH_MODES = pytest.mark.parametrize("local", [False, pytest.param(True, marks=pytest.mark.slow)])


def align(text, fragments, **options):
    """Aligns the 150 bases at either end of each fragment, and then the same pairs with the mates swapped."""
    ends = [fragment[:150] for fragment in fragments]
    other_ends = [oracles.reverse_complement(fragment)[:150] for fragment in fragments]
    options = jaxalign.Options(max_fragment=500, **options)
    aligner = jaxalign.Aligner(jaxalign.build_index({"one": text}), options, jaxalign.Running(device="cpu"))
    return aligner.align(ends + other_ends, other_ends + ends)


def tandem_loci(count):
    return [
        random_bases(rng, 300) + "TAA" * rng.randint(53, 60) + random_bases(rng, 300) for _ in range(count)
    ]


@BOTH_MODES
def test_a_mate_that_slides_in_a_common_tandem_repeat_is_tied(local):
    loci = tandem_loci(200)
    found = align("".join(loci), [locus[100:453] for locus in loci], local=local)
    assert found.concordant.all()
    assert set(found.mapq) == {1}


def test_the_winner_does_not_depend_on_how_common_the_mates_seeds_are():
    loci = tandem_loci(200)
    fragments = [locus[200:456] for locus in loci[:5]]
    rare, common = (align("".join(loci[:count]), fragments) for count in (5, 200))
    # With no length learnt, the likeliest fragment has 250 bases, and these loci allow 250.
    starts = [sum(map(len, loci[:n])) for n in range(5)]
    assert rare.position[:10].tolist() == [start + at for start in starts for at in (200, 300)]
    assert common.position.tolist() == rare.position.tolist()


@pytest.mark.parametrize("spacer", [0, 90])
def test_a_rival_with_no_intact_seed_beside_the_same_anchor_lowers_the_mapq(spacer):
    mate = random_bases(rng, 150)
    rival = substituted(mate, range(8, 150, 17))
    text = random_bases(rng, 200) + mate + random_bases(rng, spacer) + rival + random_bases(rng, 200)
    found = align(text, [text[100:350]])
    assert found.second_score.tolist() == [None, -54, -54, None]
    assert set(found.mapq) == {oracles.mapq(0, -54, -180)}


def test_a_rival_two_mismatches_behind_beside_another_anchor_lowers_the_mapq():
    unique, common = random_bases(rng, 150), random_bases(rng, 150)
    best, rival = (copy + random_bases(rng, 50) + common for copy in (unique, substituted(unique, [40, 110])))
    text = "".join(copy + random_bases(rng, 600) for copy in (best, rival)) + (common + "ACGT") * 3000
    assert set(align(text, [best]).mapq) == {oracles.mapq(0, -12, -180)}


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_mate_with_no_intact_seed_just_past_the_limit_is_discordant(command, mirrored):
    spans = range(501, 525)
    pairs = [pair_at(4000, span)[:: -1 if mirrored else 1] for span in spans]
    # It loses 86 of the 90 that it may, so it cannot be bent into its window.
    wrong = [number * 7 // 2 for number in range(43)]
    pairs = [(one, Read(substituted(two.bases, wrong), "#" * 150)) for one, two in pairs]
    assert not command.align([pairs[0][1]])[0].mapped
    found = command.align(pairs, "-X", 500)
    assert [(two.kind, two.cigar, two.score) for _, two in found] == [(Kind.DP, "150M", -2 * len(wrong))] * 24


def with_gap(start, length, size):
    """A read of PLAIN with a deletion in its middle, or an insertion if the size is negative."""
    side = (length + min(size, 0)) // 2
    middle = start + side
    bases = PLAIN[start:middle] + random_bases(rng, max(-size, 0)) + PLAIN[middle + max(size, 0) :]
    return read_of(bases[:length])


@pytest.mark.slow
@pytest.mark.parametrize(("length", "longest"), [(250, 48), (500, 98)])
def test_any_gap_that_the_minimum_score_allows_survives_a_rescue(command, length, longest):
    assert -5 - 3 * longest >= oracles.min_score(length) > -5 - 3 * (longest + 1)
    sizes = [sign * size for size in (33, 40, longest - 7, longest) for sign in (1, -1)]
    # The gapped mate lies near its anchor and far from it, upstream and downstream.
    pairs = [
        (
            with_gap(5000, length, size).flipped(offset < 0),
            read_of(PLAIN[5000 + offset :][:length]).flipped(offset > 0),
        )
        for size in sizes
        for offset in (-1400, -450, 250, 430, 1300)
    ]
    found = command.align(pairs, "-X", 2000)
    assert all(one.kind == Kind.CP and one.position == 5000 for one, _ in found)
    assert [one.score for one, _ in found] == [-5 - 3 * abs(size) for size in sizes for _ in range(5)]


@pytest.mark.slow
def test_a_long_gap_is_bridged_in_local_mode_where_that_beats_a_clip(command):
    sizes = 33, 45, 70
    pairs = [(with_gap(5000, 250, size), read_of(PLAIN[5400:5650]).flipped()) for size in sizes]
    lines = command.lines(pairs, "--local", "-X", 1000)
    for line, size in zip(lines[::2], sizes, strict=True):
        assert f"M{size}D" in line and f"AS:i:{500 - 5 - 3 * size}\t" in line


@pytest.mark.parametrize("flaw", ["too many Ns", "too far off"])
def test_a_find_that_makes_no_pair_spares_no_other_window(flaw):
    left, spacer, right = (random_bases(rng, length) for length in (150, 200, 150))
    decoy = spacer + right[:60] + "N" * 25 + right[85:] if flaw == "too many Ns" else spacer + "ACG" + right
    # Beside the second-best anchor no seed and no run of the mate is whole, so only full DP finds it.
    true = substituted(left, [75]) + spacer[:100] + substituted(right, range(1, 150, 4))
    index = jaxalign.build_index({"decoy": left + decoy + random_bases(rng, 100), "true": true})
    aligner = jaxalign.Aligner(index, jaxalign.Options(max_fragment=500), jaxalign.Running(device="cpu"))
    found = aligner.align(
        [left], [oracles.reverse_complement(right)], qualities=["I" * 150], mate_qualities=["#" * 150]
    )
    assert found.concordant.all()
    assert found.score.tolist() == [-6, -2 * 38]
