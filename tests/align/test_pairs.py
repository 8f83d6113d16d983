"""Pairs through the whole command. `command.align` also recomputes every record."""

import random
import re

import pytest
from samples import GENOME, PLAIN, TRIPLE, library, pair_at, random_bases, read_of, substituted

from jaxalign.alignments import Kind


def kinds(pairs):
    return [first.kind.name for first, _ in pairs]


def seedless(read):
    """Every tenth base is wrong, at the lowest quality: the score is -30."""
    return read_of(substituted(read.bases, range(5, 150, 10)), "#")


def test_pairs_fall_into_their_classes(command):
    left, right = pair_at(1000, 400)
    foreign = read_of(random_bases(random.Random(1), 150))
    cases = [
        ((left, right), "CP", 2),
        ((right, left), "CP", 2),
        ((left, right.flipped()), "DP", 2),
        ((left.flipped(), right.flipped()), "DP", 2),
        (pair_at(1000, 9000), "DP", 2),
        ((read_of(PLAIN[-150:]), read_of(GENOME["next"][:150]).flipped()), "DP", 2),
        ((left, read_of(TRIPLE[:150])), "UP", 2),
        ((left, foreign), "UP", 1),
        ((foreign, right), "UP", 1),
        ((left, read_of("")), "UP", 1),
        ((read_of("A"), right), "UP", 1),
        ((left, read_of("N" * 150)), "UP", 1),
        ((foreign, foreign), "UP", 0),
    ]
    found = command.align([pair for pair, *_ in cases])
    assert [(one.kind.name, one.mapped + two.mapped) for one, two in found] == [case[1:] for case in cases]


@pytest.mark.parametrize("damage", [lambda read: read, seedless], ids=["seeded", "rescued"])
def test_fragment_limits_are_inclusive(command, damage):
    pairs = [pair_at(2000, span) for span in (299, 300, 450, 451)]
    pairs = [(left, damage(right)) for left, right in pairs] + [
        (right, damage(left)) for left, right in pairs
    ]
    found = command.align(pairs, "-I", 300, "-X", 450)
    assert [kind == "CP" for kind in kinds(found)] == [False, True, True, False] * 2


def test_mates_may_overlap_or_share_an_end_but_not_dovetail(command):
    forward = read_of(PLAIN[3000:3150])
    spans = {
        (3100, 3250): "CP",
        (3000, 3150): "CP",
        (3050, 3150): "CP",
        (2999, 3149): "DP",
        (3020, 3120): "DP",
        (3000, 3100): "DP",
    }
    found = command.align([(forward, read_of(PLAIN[start:end]).flipped()) for start, end in spans])
    assert kinds(found) == list(spans.values())


def test_a_mate_just_past_the_limit_is_not_bent_to_fit(command):
    spans = range(501, 530)
    found = command.align([pair_at(4000, span) for span in spans], "-X", 500)
    assert [(one.kind, one.cigar, two.cigar, two.end - one.position) for one, two in found] == [
        (Kind.DP, "150M", "150M", span) for span in spans
    ]


@pytest.mark.parametrize("limit", [500, 2000])
def test_a_mate_with_no_intact_seed_is_rescued_anywhere_in_its_window(command, limit):
    spans = [*range(150, limit, 13), limit]
    pairs = [pair_at(6000, span) for span in spans]
    assert not command.align([seedless(pairs[0][1])])[0].mapped
    pairs = [(left, seedless(right)) for left, right in pairs] + [
        (seedless(left), right) for left, right in pairs
    ]
    found = command.align(pairs, "-X", limit)
    assert [(one.kind, one.position, two.end, one.score + two.score) for one, two in found] == [
        (Kind.CP, 6000, 6000 + span, -30) for span in spans
    ] * 2


def test_a_mate_with_no_eight_bases_right_in_a_row_is_rescued(command):
    left, right = pair_at(6000, 400)
    [(one, two)] = command.align([(left, read_of(substituted(right.bases, range(3, 150, 8)), "#"))])
    assert (one.kind, two.end, two.score) == (Kind.CP, 6400, -2 * 19)


def test_mates_are_rescued_at_the_ends_of_a_sequence(command):
    (left, right), (last_left, last_right) = (pair_at(start, 300, GENOME["next"]) for start in (0, 2701))
    first, last = command.align([(seedless(left), right), (last_left, seedless(last_right))])
    assert (first[0].place, last[1].place) == (("next", 0, False), ("next", 2851, True))


def test_a_unique_mate_settles_a_repeat_and_two_repeated_mates_do_not(command):
    starts = 400, 1400, 2400
    *settled, tied = command.align([pair_at(start, 400, GENOME["triple"]) for start in (*starts, 600)])
    assert [(two.position, two.second_score, two.mapq) for _, two in settled] == [
        (start + 250, 0, 42) for start in starts
    ]
    assert (tied[0].kind, tied[0].mapq) == (Kind.CP, 1)


@pytest.mark.parametrize("typical", [300, 480])
def test_equal_scores_prefer_the_likelier_fragment(command, typical):
    ambiguous = [pair_at(350, 300, GENOME["tandem"])] * 20
    found = command.align(ambiguous + library(random.Random(2), 100, typical, 10), "-X", 600)
    assert {(two.end - one.position, one.mapq) for one, two in found[:20]} == {(typical, 1)}


@pytest.mark.parametrize(("mean", "least", "most"), [(250, 500, 500), (900, 1000, 1400)])
def test_the_limit_is_learnt_printed_and_recorded(command, mean, least, most):
    found = command.align([pair_at(100, 5000), *library(random.Random(3), 300, mean, 30)])
    [(comment, limit)] = re.findall(r"^@CO\t(.*\(-X\): (\d+).*)$", command.out, re.MULTILINE)
    assert least <= int(limit) <= most
    assert comment in command.err.splitlines()
    assert kinds(found) == ["DP"] + ["CP"] * 300


def test_a_given_limit_is_not_overruled(command):
    found = command.align(library(random.Random(4), 100, 900, 30), "-X", 500)
    assert set(kinds(found)) == {"DP"}
    assert "@CO" not in command.out
