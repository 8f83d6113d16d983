"""Each limit on the search loses, or finds, a read that is made for it."""

import pytest
from repeats import COPIED, FAMILY, REPEATS
from sam import aligned
from samples import GENOME, PLAIN, read_of, substituted

from jaxalign import Options

ONE_ROUND = "-R", 0, "--no-1mm-upfront"


def scores(command, reads, *options, genome=GENOME):
    return [line.score for [line] in aligned(command, genome, reads, *options)]


def spoilt(places):
    """Each of these mismatches costs 2."""
    return read_of(substituted(PLAIN[:150], places), "#")


def test_a_mismatch_in_every_seed_needs_n_1(command):
    reads = [spoilt(range(first, 150, 17)).flipped(first % 2) for first in range(17)]
    best = [-2 * len(range(first, 150, 17)) for first in range(17)]
    assert scores(command, reads) == [None] * 17
    assert scores(command, reads, "-N", 1) == scores(command, reads, "-N", 1, "--subseed-len", 6) == best


def test_a_subseed_must_be_exact(command):
    # Only the first seed has as few as one mismatch, in its last base but one.
    reads = [read_of(substituted(PLAIN[:150], [20, *range(30, 150, 5)]), "#")]
    assert scores(command, reads, "-N", 1, *ONE_ROUND) == [-50]
    assert scores(command, reads, "-N", 1, "--subseed-len", 1, *ONE_ROUND) == [-50]
    assert scores(command, reads, "-N", 1, "--subseed-len", 2, *ONE_ROUND) == [None]


def intact(start, end):
    return spoilt([*range(start - 1, -1, -10), *range(end, 150, 10)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("read", "loses", "finds"),
    [
        (intact(0, 21), "-L 22 -R 0", "-L 21 -R 0"),
        (intact(0, 21), "--very-sensitive -L 22", "--very-sensitive"),
        (intact(0, 21), "-L 22 --very-sensitive -R 0", "--very-sensitive -R 0"),
        (intact(16, 38), "-R 0", "-R 0 -i C,16"),
        (intact(5, 27), "-R 0", "-R 1 -L 20 -i C,10"),
        (intact(15, 37), "--very-fast -R 0", "--sensitive -R 0"),
        (intact(15, 37), "--fast -R 0", "--fast -R 1 -L 22"),
    ],
)
def test_seeds_lie_where_the_options_put_them(command, read, loses, finds):
    assert [scores(command, [read], *options.split()) != [None] for options in (loses, finds)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("name", "local", "values"),
    [
        ("very-fast", False, (5, 1, 22, "S,0,2.5")),
        ("fast", False, (10, 2, 22, "S,0,2.5")),
        ("sensitive", False, (15, 2, 22, "S,1,1.15")),
        ("very-sensitive", False, (20, 3, 20, "S,1,0.5")),
        ("very-fast", True, (5, 1, 25, "S,1,2")),
        ("fast", True, (10, 2, 22, "S,1,1.75")),
        ("sensitive", True, (15, 2, 20, "S,1,0.75")),
        ("very-sensitive", True, (20, 3, 20, "S,1,0.5")),
    ],
)
def test_presets_have_bowtie2s_values(name, local, values):
    *numbers, interval = Options(preset=name, local=local).seeding
    assert (*numbers, str(interval)) == values


def test_without_the_whole_read_search_a_short_read_with_a_mismatch_is_lost(command):
    reads = [read_of(substituted(PLAIN[:22], [11]))]
    assert [scores(command, reads, *options) for options in ([], ["--no-1mm-upfront"])] == [[-6], [None]]


def test_short_reads_are_filtered(command):
    found = aligned(
        command, GENOME, [read_of(PLAIN[:length]) for length in (149, 150)], "--min-read-len", 150
    )
    assert [(line.score, line.tags.get("YF")) for [line] in found] == [(None, "LN"), (0, None)]


@pytest.fixture
def repeats(command, repeats_index):
    command.index = repeats_index
    return lambda reads, *options: [line for [line] in aligned(command, REPEATS, reads, *options)]


def test_without_random_rows_every_read_meets_the_same_few_copies(repeats):
    reads = [read_of(COPIED[:150])] * 200
    random, first = (
        {line.place for line in repeats(reads, "--max-ext", 16, *ONE_ROUND, how)}
        for how in ("--rand", "--no-rand")
    )
    assert len(first) == 1 < 10 < len(random)


def test_top_takes_the_whole_of_the_rarest_range(repeats):
    reads, options = [read_of(COPIED[:150])] * 200, ("--no-rand", "--max-hits", 1, *ONE_ROUND)
    few, many = ({line.place for line in repeats(reads, *options, "--top", top)} for top in (0, 1))
    assert len(few) == 8 < len(many)


def test_max_hits_keeps_the_rarest_seeds(repeats):
    # The rarest seeds of this read are those of its last 40 bases, which lie elsewhere.
    read = read_of(COPIED[:110] + REPEATS["unique"][:40], "#")
    assert [repeats([read], *ONE_ROUND, *options)[0].sequence for options in ([], ["--max-hits", 1])] == [
        "copied",
        "*",
    ]


def test_repetitive_seeds_call_for_another_round(repeats):
    reads = [read_of(FAMILY[5:155])] * 100
    options = "--max-ext", 64, "--no-1mm-upfront"
    usual, eager = (repeats(reads, *options, *more) for more in (["-R", 0], ["--rep-seeds", 1]))
    assert sum(line.score for line in eager) > sum(line.score for line in usual)


@pytest.mark.slow
@pytest.mark.parametrize("options", ["-L 1", "-L 3", "-L 3 -N 1", "-L 3 -k 2"])
def test_the_shortest_seeds_find_a_read(command, options):
    read = read_of(substituted(PLAIN[1000:1060], [20, 40]))
    [[line]] = aligned(command, GENOME, [read], *options.split())
    assert (line.position, line.cigar) == (1000, "60M")
