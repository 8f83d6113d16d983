"""Each scoring option, and local mode, against textbook DP under the same scheme."""

import random

import oracles
import pytest
from oracles import LOCAL, Scheme
from repeats import OTHER_UNIT, REPEATS
from sam import aligned
from samples import GENOME, PLAIN, Read, mutated, pair_at, random_bases, read_of, substituted, with_qualities

EDIT_DISTANCE = Scheme(0, (1, 1), 1, (0, 1), (0, 1))


def singles(command, reads, *options, scheme=oracles.DEFAULT):
    return [line for [line] in aligned(command, GENOME, reads, *options, scheme=scheme)]


def damaged(rng, adapter=0):
    """A read with an intact first third, and the text around its origin."""
    start, gap = rng.randrange(100, 18_000), (rng.randrange(80, 150), rng.choice([0, 1, -1, 2, -3]))
    bases = substituted(
        mutated(rng, PLAIN[start:], 150 - adapter, 0, [gap]), rng.sample(range(50, 150 - adapter), 2)
    )
    bases = bases[:70] + "N" + bases[71:] + random_bases(rng, adapter)
    return with_qualities(rng, bases), PLAIN[start - 60 : start + 210]


@pytest.mark.parametrize(
    ("options", "scheme"),
    [
        ("--mp 5,1", Scheme(mismatch=(5, 1))),
        ("--mp 4", Scheme(mismatch=(4, 2))),
        ("--ignore-quals", Scheme(mismatch=(6, 6))),
        ("--np 7", Scheme(n_penalty=7)),
        ("--rdg 9,2", Scheme(deletion=(9, 2))),
        ("--rfg 2,6", Scheme(insertion=(2, 6))),
        ("--rdg 0,4 --rfg 0,4", Scheme(deletion=(0, 4), insertion=(0, 4))),
        ("--gbar 20 --score-min C,-100", Scheme(barrier=20)),
        ("--scoring ed", EDIT_DISTANCE),
        ("--local", LOCAL),
        ("--very-sensitive-local --end-to-end --sensitive", oracles.DEFAULT),
        ("--local --ma 3", Scheme(bonus=3)),
    ],
)
def test_scores_are_optimal_under_the_scheme(command, options, scheme):
    rng = random.Random(1)
    cases = [damaged(rng, rng.choice([0, 30]) if scheme.bonus else 0) for _ in range(60)]
    reads = [read.flipped(n % 2) for n, (read, _) in enumerate(cases)]
    best = [oracles.gotoh(*read, text, scheme=scheme).max() for read, text in cases]
    assert [line.score for line in singles(command, reads, *options.split(), scheme=scheme)] == best
    assert scheme == oracles.DEFAULT or best != [oracles.gotoh(*read, text).max() for read, text in cases]


def test_local_mode_clips_adapters_and_overhangs(command):
    def unlike(bases):
        return substituted(bases, range(len(bases)))

    reads = [
        unlike(PLAIN[980:1000]) + PLAIN[1000:1100] + unlike(PLAIN[1100:1130]),
        PLAIN[-100:] + GENOME["next"][:50],
    ]
    reads += [PLAIN[-50:] + GENOME["next"][:100], PLAIN[3000:3029] + "N" * 20 + unlike(PLAIN[3049:3150])]
    found = singles(command, [read_of(bases) for bases in reads], "--local", scheme=LOCAL)
    assert [(line.place, line.cigar, line.score) for line in found] == [
        (("plain", 1000, False), "20S100M30S", 200),
        (("plain", 19_900, False), "100M50S", 200),
        (("next", 0, False), "50S100M", 200),
        (None, "*", None),  # 58 is under the minimum of 60
    ]


def test_a_local_end_that_nets_nothing_is_clipped_on_the_left_and_kept_on_the_right(command):
    read = read_of(substituted(PLAIN[500:650], [3, 146]))
    found = singles(command, [read, read.flipped()], "--local", scheme=LOCAL)
    assert [line.cigar for line in found] == ["4S146M"] * 2


def test_a_copy_in_the_same_band_is_the_second_best_in_local_mode(command, repeats_index):
    command.index, read = repeats_index, read_of((OTHER_UNIT * 20)[:130] + "N" * 20)
    [[line]] = aligned(command, REPEATS, [read], "--local", scheme=LOCAL)
    assert (line.sequence, line.score, line.tags["XS"], line.mapq) == ("shorter", 260, 260, 1)


def test_local_mapq_follows_its_own_table(command):
    reads = [
        read_of(PLAIN[:kept] + substituted(PLAIN[kept:150], range(150 - kept)))
        for kept in (150, 118, 106, 95, 82, 70, 40)
    ]
    assert [line.mapq for line in singles(command, reads, "--local", scheme=LOCAL)] == [
        44,
        42,
        41,
        36,
        28,
        24,
        22,
    ]


def test_a_read_too_short_for_the_local_minimum_is_filtered(command):
    found = singles(command, [read_of(PLAIN[:length]) for length in (21, 22, 150)], "--local", scheme=LOCAL)
    assert [(line.score, line.tags.get("YF")) for line in found] == [(None, "SC"), (44, None), (300, None)]


def test_the_minimum_score_and_the_most_edits_can_be_set(command):
    reads = [read_of(substituted(PLAIN[:150], range(100, 100 + 5 * count, 5))) for count in (2, 3, 4)]
    assert [line.score for line in singles(command, reads, "--score-min", "L,0,-0.12")] == [-12, -18, None]
    found = singles(command, reads, "--ed", "--max-dist", 3, scheme=EDIT_DISTANCE)
    assert [line.score for line in found] == [-2, -3, None]


def test_the_n_ceiling_can_be_set(command):
    reads = [read_of("N" * count + PLAIN[count:150]) for count in (3, 4)]
    found = singles(command, reads, "--n-ceil", "C,3")
    assert [(line.score, line.tags.get("YF")) for line in found] == [(-3, None), (None, "NS")]


@pytest.mark.parametrize(("dpad", "longest", "too_long"), [(0, 0, 1), (3, 6, 7), (15, 30, 33), (25, 50, 51)])
def test_the_band_follows_dpad_and_a_longer_gap_is_not_bent_to_fit(command, dpad, longest, too_long):
    reads = [read_of(PLAIN[:75] + PLAIN[75 + size :][:75]) for size in (longest, too_long)]
    found = singles(command, reads, "--dpad", dpad, "--score-min", f"C,{-25 - 3 * too_long}")
    assert [line.score for line in found] == [-5 - 3 * longest if longest else 0, None]


def test_max_dist_sets_the_band_too(command):
    reads = [read_of(PLAIN[:75] + PLAIN[75 + size :][:75]) for size in (6, 12)]
    assert [line.score for line in singles(command, reads, "--max-dist", 6)] == [-23, None]


def test_a_minimum_over_zero_is_taken_as_zero_with_a_warning(command):
    reads = [read_of(PLAIN[:150]), read_of(substituted(PLAIN[:150], [9]))]
    assert [line.score for line in singles(command, reads, "--score-min", "C,5")] == [0, None]
    assert "--score-min is over 0" in command.err


@pytest.mark.parametrize(
    ("cost", "local"), [(100, False), (1000, False), pytest.param(10_000, True, marks=pytest.mark.slow)]
)
def test_gaps_can_be_priced_out(command, cost, local):
    scheme = Scheme(bonus=2 * local, deletion=(cost, cost), insertion=(cost, cost))
    options = "--rdg", f"{cost},{cost}", "--rfg", f"{cost},{cost}", *["--local"] * local
    left, right = pair_at(1000, 400)
    seedless = read_of(substituted(right.bases, range(5, 150, 10)), "#")
    [(_, rescued)] = aligned(command, GENOME, [(left, seedless)], *options, scheme=scheme)
    assert (rescued.position, rescued.cigar, rescued.score) == (1250, "150M", 240 if local else -30)


@pytest.mark.slow
def test_penalties_too_large_for_a_byte_are_exact(command):
    read = Read(substituted(PLAIN[:150], [100]), "I" * 150)
    scheme = Scheme(mismatch=(300, 300), deletion=(400, 1), insertion=(400, 1))
    options = "--mp", "300,300", "--rdg", "400,1", "--rfg", "400,1", "--score-min", "C,-1000"
    gapped = read_of(PLAIN[:75] + PLAIN[78:153])
    assert [line.score for line in singles(command, [read, gapped], *options, scheme=scheme)] == [-300, -403]
