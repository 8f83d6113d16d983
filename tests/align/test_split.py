"""--split through the whole command, on reads that are put together from known stretches of the genome."""

import random
import re
from itertools import pairwise
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import reverse_complement
from samples import GENOME, PLAIN, TRIPLE, library, pair_at, random_bases, read_of, substituted

pytestmark = pytest.mark.slow  # the mode has programs of its own
LENGTH = 150


class Part(NamedTuple):
    """An aligned stretch of a read, which is counted from the read's 5' end."""

    begin: int
    end: int
    sequence: str
    position: int
    reverse: bool


class Line(NamedTuple):
    flag: int
    part: Part | None
    mapq: int
    cigar: str
    tags: dict


def parsed(text):
    _, flag, sequence, position, mapq, cigar, *rest = text.split("\t")
    reverse, part = bool(int(flag) & 16), None
    if not int(flag) & 4:
        left, right = (int((re.findall(end, cigar) or [0])[0]) for end in (r"^(\d+)[SH]", r"(\d+)[SH]$"))
        length = sum(map(int, re.findall(r"(\d+)[MISH]", cigar)))
        begin, end = (right, length - left) if reverse else (left, length - right)
        part = Part(begin, end, sequence, int(position) - 1, reverse)
    return Line(int(flag), part, int(mapq), cigar, {tag[:2]: tag[5:] for tag in rest[5:]})


def split(command, fragments, *options):
    """The lines of each read or pair."""
    by_name = {}
    for line in command.lines(fragments, "--split", *options):
        by_name.setdefault(line.split("\t")[0], []).append(parsed(line))
    return list(by_name.values())


def stretch(sequence, position, length, reverse):
    bases = GENOME[sequence][position : position + length]
    return reverse_complement(bases) if reverse else bases


def chimera(rng, lengths):
    """A read of so many parts, each from a place of its own, and those parts."""
    ends = [sum(lengths[:count]) for count in range(len(lengths) + 1)]
    places = rng.sample([("plain", 1000 * n) for n in range(1, 19)] + [("next", 1000)], len(lengths))
    parts = [
        Part(begin, end, sequence, start + rng.randrange(400), rng.random() < 0.5)
        for (begin, end), (sequence, start) in zip(pairwise(ends), places, strict=True)
    ]
    return "".join(stretch(p.sequence, p.position, p.end - p.begin, p.reverse) for p in parts), parts


def best_on_its_diagonal(bases, part):
    """The oracle: of all stretches of the read on this part's diagonal, the best by BWA-MEM's scores."""
    outside = len(bases) - part.end if part.reverse else part.begin
    origin = part.position - outside
    under = GENOME[part.sequence][origin : origin + len(bases)]
    strand = reverse_complement(bases) if part.reverse else bases
    totals = [0]
    for base, other in zip(strand, under, strict=True):
        totals.append(totals[-1] + (1 if base == other else -4))
    # A clip costs 5, and a tie clips.
    start = min(range(outside + 1), key=lambda at: (totals[at] + 5 * (at > 0), -at))
    inner_end = outside + part.end - part.begin
    stop = max(range(inner_end, len(bases) + 1), key=lambda at: (totals[at] - 5 * (at < len(bases)), -at))
    begin, end = (len(bases) - stop, len(bases) - start) if part.reverse else (start, stop)
    return Part(begin, end, part.sequence, origin + start, part.reverse), totals[stop] - totals[start]


def test_junctions_anywhere_give_each_part_a_record(command):
    @settings(max_examples=3)
    @given(st.randoms(use_true_random=True))
    def check(rng):
        cuts = [[at] for at in range(30, LENGTH - 29)]
        cuts += [[at, rng.randint(at + 30, LENGTH - 30)] for at in range(30, LENGTH - 59)] + [
            [37, 75, 112]
        ] * 9
        planted = [chimera(rng, [b - a for a, b in pairwise([0, *own, LENGTH])]) for own in cuts]
        found = split(command, [read_of(bases) for bases, _ in planted])
        for (bases, parts), lines in zip(planted, found, strict=True):
            expected = dict(best_on_its_diagonal(bases, part) for part in parts)
            assert [bool(line.flag & 0x800) for line in lines] == [False] + [True] * (len(parts) - 1)
            scores = [int(line.tags["AS"]) for line in lines]
            assert scores[1:] == sorted(scores[1:], reverse=True) and scores[0] >= max(expected.values())
            assert all(0 < line.mapq <= lines[0].mapq for line in lines)
            # Now and then a gap at a junction adds a point or two, which the oracle does not try.
            for line in lines:
                if not re.search("[ID]", line.cigar):
                    assert expected[line.part] == int(line.tags["AS"])

    check()


def test_a_part_of_under_30_bases_is_only_clipped(command):
    head = PLAIN[1000:1125]
    tail = PLAIN[9000:9025]
    [lines] = split(command, [read_of(head + tail)])
    assert [line.part.position for line in lines] == [1000] and "SA" not in lines[0].tags


@pytest.mark.parametrize(
    ("wrong", "cigar"),
    [([149], "150M"), ([145], "150M"), ([147, 149], "147M3S"), ([145, 149], "145M5S"), ([144, 149], "150M")],
)
def test_an_end_is_clipped_only_where_that_gains_five_points(command, wrong, cigar):
    bases = substituted(PLAIN[2000:2150], wrong)
    mirrored = substituted(PLAIN[2000:2150], [149 - at for at in wrong])
    found = split(command, [read_of(bases), read_of(bases).flipped(), read_of(mirrored)])
    turned = "".join(re.findall(r"\d+\D", cigar)[::-1])
    assert [lines[0].cigar for lines in found] == [cigar, cigar, turned]


def test_a_gap_of_up_to_100_bases_is_bridged_where_that_beats_a_clip(command):
    sizes = 1, 31, 33, 64, 100
    deleted = [read_of(PLAIN[3000:3120] + PLAIN[3120 + size :][:130]) for size in sizes]
    rng = random.Random(1)
    inserted = [
        read_of(PLAIN[3000:3100] + random_bases(rng, size) + PLAIN[3100:][: 150 - size]) for size in (35, 60)
    ]
    too_dear = read_of(PLAIN[3000:3200] + PLAIN[3300:3350])
    *bridged, cut = split(command, [*deleted, *inserted, too_dear])
    gaps = [re.findall(r"\d+[ID]", line.cigar) for (line,) in bridged]
    assert gaps == [[f"{size}D"] for size in sizes] + [["35I"], ["60I"]]
    assert len(cut) == 2


def test_gaps_that_cancel_are_told_from_mismatches_that_cost_as_much(command):
    bases = PLAIN[2000:2150]
    reads = [substituted(bases, [30, 70, 110]), bases[:40] + bases[41:110] + "N" + bases[110:]]
    (plain,), (gapped,) = split(command, list(map(read_of, reads)))
    assert (plain.cigar, plain.tags["AS"]) == ("150M", "135")
    assert (re.findall(r"\d+[ID]", gapped.cigar), gapped.tags["AS"]) == (["1D", "1I"], "135")


def test_only_another_place_for_the_same_part_is_a_rival(command):
    reads = [PLAIN[4000:4090] + TRIPLE[100:160], TRIPLE[100:190] + PLAIN[4000:4060]]
    (unique, repeated), (repeated_primary, capped) = split(command, list(map(read_of, reads)))
    assert (unique.mapq, repeated.mapq, repeated.tags["XA"].count(";")) == (60, 0, 2)
    assert (repeated_primary.mapq, capped.mapq) == (0, 0)
    assert "XA" not in unique.tags | capped.tags


def test_the_five_prime_part_can_be_made_primary_and_then_caps_no_other(command):
    read = read_of(TRIPLE[100:150] + PLAIN[4000:4100])
    found = split(command, [read, read.flipped()], "--five-prime-primary")
    assert [[(line.part.sequence, line.mapq) for line in lines] for lines in found] == [
        [("triple", 0), ("plain", 60)],
        [("plain", 60), ("triple", 0)],
    ]


def test_mapq_follows_the_lead_over_the_rival(command):
    [(line,)] = split(command, [read_of(GENOME["diverged"][:150])])
    # 6.02 x 10 points x (3 / ln 150)^2 is 21.6.
    assert (line.mapq, line.tags["XS"], line.tags["XA"]) == (22, "140", "diverged,+1001,150M,2;")


def test_pairs_are_proper_within_the_learnt_lengths_and_mates_are_rescued(command):
    left, right = pair_at(6000, 400)
    seedless = read_of(substituted(right.bases, range(9, 150, 15)))
    special = [(left, seedless), pair_at(6000, 200), pair_at(6000, 600), pair_at(400, 400, GENOME["triple"])]
    pairs = special + library(random.Random(2), 200, 400, 20)
    rescued, short, long, settled, *usual = split(command, pairs)
    assert all(line.flag & 2 and line.mapq == 60 for lines in usual for line in lines)
    assert (rescued[1].part.position, rescued[1].flag & 2) == (6250, 2)
    assert not any(line.flag & 2 for line in short + long)
    assert [(line.part.position, line.mapq) for line in settled] == [(400, 60), (650, 40)]
    hic = split(command, pairs, "--no-rescue", "--no-pairing", "--five-prime-primary")
    assert hic[0][1].part is None
    assert not any(line.flag & 2 for lines in hic for line in lines)


def test_batches_threads_and_shards_change_nothing(command):
    rng = random.Random(3)
    pairs = library(rng, 60, 400, 20)
    pairs += [(read_of(chimera(rng, [at, LENGTH - at])[0]), mate) for at, (_, mate) in enumerate(pairs, 45)]
    rng.shuffle(pairs)
    expected = command.lines(pairs, "--split", "-p", 1)
    assert sum(bool(parsed(line).flag & 0x800) for line in expected) == 60
    assert command.lines(pairs, "--split", "-p", 3, "--batch-size", 14) == expected
    shards = [
        line for number in (1, 2, 3) for line in command.lines(pairs, "--split", "--shard", f"{number}/3")
    ]
    assert sorted(shards) == sorted(expected)
