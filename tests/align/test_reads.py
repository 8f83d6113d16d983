"""Unpaired reads through the whole command. `command.align` also recomputes every record."""

import random
from collections import Counter

import oracles
import pytest
from samples import (
    DIVERGED,
    GENOME,
    PLAIN,
    TRIPLE,
    mutated,
    random_bases,
    read_of,
    substituted,
    with_qualities,
)

from jaxalign.alignments import NO_SCORE, Filter


def planted(rng, length, substitutions, gaps):
    """A read from either strand, and its textbook score: None if that is under the minimum."""
    start = rng.randrange(100, 18_000)
    read = with_qualities(rng, mutated(rng, PLAIN[start:], length, substitutions, gaps))
    best = oracles.gotoh(*read, PLAIN[start - 60 : start + length + 60]).max()
    return read.flipped(rng.random() < 0.5), best if best >= oracles.min_score(length) else None


def assert_optimal(command, cases):
    reads, scores = zip(*cases, strict=True)
    assert tuple(record.score if record.mapped else None for record in command.align(reads)) == scores


def test_substitutions_get_the_optimal_score(command):
    rng = random.Random(1)
    assert_optimal(command, [planted(rng, 150, count, []) for count in range(5) for _ in range(40)])


def test_a_gap_of_up_to_25_bases_gets_the_optimal_score(command):
    rng = random.Random(2)
    gaps = [(rng.randrange(5, 145 + min(size, 0)), size) for size in range(-25, 26) for _ in range(8)]
    assert_optimal(command, [planted(rng, 150, rng.randrange(3), [gap]) for gap in gaps])


def test_gaps_at_every_offset_get_the_optimal_score(command):
    rng = random.Random(3)
    assert_optimal(command, [planted(rng, 150, 0, [(at, size)]) for at in range(150) for size in (-2, 1)])


def test_several_gaps_get_the_optimal_score(command):
    rng = random.Random(4)
    gaps = [[(rng.randrange(150), rng.randint(-4, 4)) for _ in range(3)] for _ in range(150)]
    assert_optimal(command, [planted(rng, 150, 1, own) for own in gaps])


@pytest.mark.parametrize("length", [20, 22, 25, 36])
def test_short_reads_align_with_a_mismatch_anywhere(command, length):
    cases = [(97 * at + 5000 * reverse, at, reverse) for at in range(length) for reverse in (False, True)]
    reads = [
        read_of(substituted(PLAIN[start:][:length], [at])).flipped(reverse) for start, at, reverse in cases
    ]
    found = [(record.place, record.score) for record in command.align(reads)]
    assert found == [(("plain", start, reverse), -6) for start, _, reverse in cases]


def test_the_minimum_score_is_valid_and_one_less_is_not(command):
    at_minimum = read_of(substituted(PLAIN[700:850], range(60, 150, 6)))
    with_n = read_of(at_minimum.bases[:57] + "N" + at_minimum.bases[58:])
    assert oracles.gotoh(*with_n, PLAIN[600:950]).max() == oracles.min_score(150) - 1
    valid, invalid = command.align([at_minimum, with_n])
    assert (valid.score, invalid.mapped) == (oracles.min_score(150), False)


@pytest.mark.parametrize("reverse", [False, True])
def test_reads_reach_both_ends_of_a_sequence(command, reverse):
    reads, expected = [], []
    for name, start in ("plain", 0), ("plain", 19_850), ("next", 0), ("next", 2851), ("gappy", 1373):
        bases = GENOME[name][start : start + 150]
        reads += [read_of(bases), read_of(bases[:70] + bases[72:])]
        expected += [((name, start, reverse), 0), ((name, start, reverse), -11)]
    found = command.align([read.flipped(reverse) for read in reads])
    assert [(record.place, record.score) for record in found] == expected


def test_no_alignment_joins_two_sequences(command):
    reads = [read_of(PLAIN[-left:] + GENOME["next"][: 150 - left]) for left in (1, 2, 10, 75, 140, 148, 149)]
    for read, record in zip(reads, command.align(reads), strict=True):
        best = max(oracles.gotoh(*read, text).max() for text in (PLAIN[-200:], GENOME["next"][:200]))
        assert (record.score if record.mapped else None) == (best if best >= -90 else None)


def test_reference_ns_are_covered_up_to_the_ceiling(command):
    reads = [read_of(GENOME["gappy"][start : start + 150].replace("N", "A")) for start in (440, 940)]
    within, over = command.align(reads)
    assert (within.place, within.score, within.cigar) == (("gappy", 440, False), -22, "150M")
    assert not over.mapped


def test_ns_in_a_read_are_allowed_up_to_the_ceiling(command):
    found = command.align([read_of("N" * count + PLAIN[count:150]) for count in (22, 23, 150)])
    assert (found[0].place, found[0].score) == (("plain", 0, False), -22)
    assert [record.filter for record in found] == [Filter.NONE, Filter.NS, Filter.NS]


def test_foreign_reads_do_not_align(command):
    rng = random.Random(5)
    assert not any(
        record.mapped for record in command.align([read_of(random_bases(rng, 150)) for _ in range(200)])
    )


def test_a_sequence_shorter_than_a_seed_is_found(command):
    assert command.align([read_of(GENOME["tiny"])])[0].place == ("tiny", 0, False)


@pytest.mark.slow
def test_lengths_from_0_to_1000_mix_in_one_file(command):
    rng = random.Random(6)
    cases = [(read_of(""), None), (read_of("A"), None)]
    for length in 63, 64, 65, 128, 129, 160, 161, 250, 256, 513, 999, 1000:
        cases += [planted(rng, length, 0, []), planted(rng, length, length // 70, [(length // 2, -3)])]
    cases.append(planted(rng, 1000, 60, [(200, 20), (500, -25), (800, 9)]))
    rng.shuffle(cases)
    assert_optimal(command, cases)


def test_copies_of_a_repeat_tie_and_share_the_reads_evenly(command):
    records = command.align([read_of(TRIPLE[100:250])] * 600)
    assert {(record.score, record.second_score, record.mapq) for record in records} == {(0, 0, 1)}
    shares = Counter(record.place for record in records)
    assert set(shares) == {("triple", start, False) for start in (700, 1700, 2700)}
    assert all(150 < share < 250 for share in shares.values())


def test_a_diverged_copy_gives_the_second_score(command):
    repeated, unique = command.align([read_of(DIVERGED), read_of(PLAIN[:150])])
    assert (repeated.place, repeated.second_score) == (("diverged", 0, False), -12)
    assert (unique.second_score, unique.mapq) == (NO_SCORE, 42)
