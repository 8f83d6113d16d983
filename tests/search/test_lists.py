"""-k, -a and best-exact, against planted copies and brute force."""

import itertools
import random

import oracles
import pytest
from command import record_lines
from repeats import ABUNDANT, ABUNDANT_PLACES, COPIED, COPIED_PLACES, FAMILY, REPEATS, UNIT
from sam import aligned
from samples import mutated, pair_at, random_bases, read_of, substituted, with_qualities

from jaxalign.search.lists import listing, ranking

UNIQUE = REPEATS["unique"]


@pytest.fixture
def listed(command, repeats_index):
    command.index = repeats_index
    return lambda fragments, *options, **more: aligned(command, REPEATS, fragments, *options, **more)


def copies_of(start, end):
    """Where COPIED[start:end] lies."""
    return sorted(("copied", at + (400 - end if turned else start), turned) for at, turned in COPIED_PLACES)


def check_list(lines):
    """Scores fall, only the first is primary, and no two share a column."""
    assert [line.score for line in lines] == sorted((line.score for line in lines), reverse=True)
    assert [(line.secondary, line.mapq == 255) for line in lines[1:]] == [(True, True)] * (len(lines) - 1)
    assert {line.tags.get("XS") for line in lines} == {lines[1].score if lines[1:] else None}
    assert (lines[0].secondary, lines[0].mapq == 255) == (False, len(lines) == 1)
    columns = [(line.sequence, line.flag & 16, *column) for line in lines for column in line.columns()]
    assert len(columns) == len(set(columns))


@pytest.mark.parametrize(
    "local", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["end-to-end", "local"]
)
def test_all_finds_every_copy_once(listed, local):
    reads = (
        COPIED[100:250],
        COPIED[100:170] + COPIED[173:250],
        substituted(COPIED[100:250], range(20, 130, 25)),
    )
    scheme = oracles.LOCAL if local else oracles.DEFAULT
    for lines in listed([read_of(bases) for bases in reads], "-a", *["--local"] * local, scheme=scheme):
        check_list(lines)
        assert sorted(line.place for line in lines) == copies_of(100, 250)


def test_all_lists_each_shift_of_a_tandem_repeat(listed):
    [lines] = listed([read_of((UNIT * 22)[:150])], "-a", "--score-min", "C,-5")
    check_list(lines)
    assert sorted(line.position for line in lines) == oracles.occurrences(
        REPEATS["tandem"], (UNIT * 22)[:150]
    )


def test_all_lists_each_relative_at_its_optimal_score(listed):
    read, text = read_of(FAMILY[5:155]), REPEATS["family"]
    [lines] = listed([read], "--all")
    check_list(lines)
    assert len(lines) == 120
    for line in lines:
        assert (
            line.score
            == oracles.gotoh(line.bases, line.qualities, text[max(line.position - 20, 0) :][:190]).max()
        )


@pytest.mark.slow
def test_records_do_not_depend_on_how_hits_and_records_are_cut(listed, monkeypatch):
    reads = [
        read_of(bases)
        for bases in (UNIQUE[:150], ABUNDANT, "", ABUNDANT, ABUNDANT, UNIQUE[:200], ABUNDANT, "N" * 99)
    ]
    whole = listed(reads, "-a")
    assert [len(lines) for lines in whole] == [1, 3000, 1, 3000, 3000, 1, 3000, 1]
    assert sorted(line.place[1:] for line in whole[1]) == ABUNDANT_PLACES
    monkeypatch.setattr(listing, "MOST_HELD", 10)
    assert listed(reads, "-a") == listed(reads, "-a", "--batch-size", 3) == whole


@pytest.mark.parametrize("most", [1, 2, 5, 39, 200])
def test_k_reports_that_many(listed, most):
    unique, repeated, foreign = listed(
        [read_of(bases) for bases in (UNIQUE[:150], COPIED[:150], "AC" * 75)], "-k", most
    )
    for lines in unique, repeated:
        check_list(lines)
    assert (len(unique), len(repeated), [line.flag for line in foreign]) == (1, min(most, 40), [4])
    assert {line.place for line in repeated} <= set(copies_of(0, 150))


def test_with_n_1_a_list_has_the_copies_whose_every_seed_holds_a_mismatch(listed):
    read = read_of(UNIQUE[1000:1150], "#")
    assert [[line.score for line in listed([read], "-a", "-N", n)[0]] for n in (0, 1)] == [[0], [0, -18]]


def test_the_primary_of_a_list_falls_evenly(listed):
    assert len({lines[0].place for lines in listed([read_of(COPIED[:150])] * 200, "-k", 2)}) > 30


@pytest.mark.parametrize(("options", "count"), [(["-a"], 40), (["-k", 7], 7), (["-k", 1], 1)])
def test_pairs_are_listed_with_their_own_mates(listed, monkeypatch, options, count):
    monkeypatch.setattr(ranking, "COMBINATIONS", 16)
    [lines, unique] = listed([pair_at(0, 400, COPIED), pair_at(0, 300, UNIQUE)], *options)
    pairs = list(zip(lines[0::2], lines[1::2], strict=True))
    assert len({one.place for one, _ in pairs}) == len(pairs) == count
    assert {one.place for one, _ in pairs} <= set(copies_of(0, 150))
    for n, (one, two) in enumerate(pairs):
        assert (one.flag & ~256, two.flag & ~256) in [(99, 147), (83, 163)]
        assert (one.mate_position, two.mate_position) == (two.position, one.position)
        assert (abs(one.position - two.position), one.secondary, two.secondary) == (250, n > 0, n > 0)
        assert one.mapq == two.mapq == (1 if n == 0 and count > 1 else 255)
    assert [(line.flag, line.mapq) for line in unique] == [(99, 255), (147, 255)]


def test_mixed_mates_list_their_secondaries_after_both_primaries(listed):
    pair = read_of(COPIED[:150]), read_of(ABUNDANT)
    [(one, two, *others)] = listed([pair], "-k", 3)
    assert [(line.flag & 0x1C2, line.mate_position) for line in others] == [(0x140, two.position)] * 2 + [
        (0x180, one.position)
    ] * 2
    assert [line.tags["MQ"] for line in others] == [two.mapq] * 2 + [one.mapq] * 2 == [1] * 4
    assert [line.flag for line in listed([pair], "-k", 3, "--no-mixed")[0]] == [77, 141]
    [discordant] = listed([pair_at(0, 1500, UNIQUE)], "-a")
    assert [line.tags["YT"] for line in discordant] == ["DP", "DP"]


def relatives(rng, length, count):
    """Reads from the family with as many edits as the bound allows, and their best scores by brute force."""
    text, edits, cases = REPEATS["family"], max(length // 22, 2) - 1, []
    for _ in range(count):
        gap = rng.choice([0, 0, 1, -1])
        bases = mutated(
            rng,
            text[rng.randrange(len(text) - 200) :],
            length,
            edits - abs(gap),
            [(rng.randrange(8, length - 8), gap)],
        )
        read = with_qualities(rng, bases)
        cases.append(
            (read, max(oracles.gotoh(*read.flipped(turned), text).max() for turned in (False, True)))
        )
    return cases


@pytest.mark.parametrize("length", [36, 100, 150])
def test_best_exact_equals_brute_force_however_little_the_usual_search_finds(listed, length):
    reads, best = zip(*relatives(random.Random(length), length, 25), strict=True)
    reads, feeble = (
        [*reads, read_of(random_bases(random.Random(0), 150))],
        ("--max-ext", 1, "-R", 0, "--no-1mm-upfront"),
    )
    assert [line.score for [line] in listed(reads, "--mode", "best-exact", *feeble)] == [*best, None]
    assert [line.score for [line] in listed(reads, "--best-exact")] == [*best, None]
    assert [line.score for [line] in listed(reads, *feeble)] != [*best, None]


def test_best_exact_finds_the_best_concordant_pair(listed):
    rng, text = random.Random(7), REPEATS["family"]
    pairs = [pair_at(rng.randrange(len(text) - 400), 320, text) for _ in range(40)]
    pairs = [tuple(read_of(substituted(mate.bases, [rng.randrange(150)])) for mate in pair) for pair in pairs]
    found = listed(pairs, "--best-exact", "--max-ext", 1, "-R", 0, "--no-1mm-upfront")
    assert all(one.tags["YT"] == "CP" and one.score + two.score >= -12 for one, two in found)
    assert not any(line.secondary for line in itertools.chain(*found))


@pytest.mark.parametrize("options", [[], ["-a"]], ids=["best", "all"])
def test_a_file_that_mixes_pairs_and_single_reads_gives_each_its_own_records(
    command, repeats_index, tmp_path, options
):
    rng, lines = random.Random(3), []
    for number in range(300):
        mates = pair_at(rng.randrange(50), 320, rng.choice([COPIED, UNIQUE]))[: rng.choice([1, 2])]
        lines.append("\t".join([f"r{number}", *itertools.chain(*mates)]) + "\n")

    def records(own):
        (tmp_path / "reads.tab").write_text("".join(own))
        assert command.run("-x", repeats_index, "--tab5", tmp_path / "reads.tab", "-X", 500, *options) == 0
        return record_lines(command.out)

    apart = [
        *records(line for line in lines if line.count("\t") == 2),
        *records(line for line in lines if line.count("\t") == 4),
    ]
    assert records(lines) == sorted(apart, key=lambda record: int(record.split("\t")[0][1:]))
