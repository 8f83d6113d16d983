"""The documented Python interface, with no files involved."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from sam import Line
from samples import GENOME, PLAIN, TRIPLE, assorted_pairs

import jaxalign

ON_CPU = jaxalign.Running(device="cpu", batch_size=64)


@pytest.fixture(scope="module")
def index():
    return jaxalign.build_index(GENOME)


def test_reads_give_arrays(index):
    found = jaxalign.Aligner(index, running=ON_CPU).align(
        [PLAIN[:150], "AC" * 75, PLAIN[500:560] + PLAIN[563:650]]
    )
    assert found.position.tolist() == [0, -1, 500]
    assert found.score.tolist() == [0, None, -14]
    assert found.mapq.tolist() == [42, 0, 42]
    assert [re.sub(r"\d+M", "M", cigar) for cigar in found.cigar] == ["M", "*", "M3DM"]


def test_pairs_give_what_the_command_writes(index, command):
    pairs = assorted_pairs(random.Random(1), 200)
    (first, first_qualities), (second, second_qualities) = (
        zip(*mates, strict=True) for mates in zip(*pairs, strict=True)
    )
    names = [f"r{n}" for n in range(len(pairs))]
    found = jaxalign.Aligner(index, running=ON_CPU).align(
        first, second, qualities=first_qualities, mate_qualities=second_qualities, names=names
    )
    lines = sorted(
        map(Line.parse, command.lines(pairs)), key=lambda line: (int(line.name[1:]), line.flag & 128)
    )
    assert (found.read.tolist(), found.mate.tolist()) == ([n // 2 for n in range(400)], [1, 2] * 200)
    for n, line in enumerate(lines):
        place = (
            (index.names[found.sequence[n]], found.position[n], found.reverse[n])
            if found.sequence[n] >= 0
            else None
        )
        assert (place, found.cigar[n], found.mapq[n], found.concordant[n]) == (
            line.place,
            line.cigar,
            line.mapq,
            bool(line.flag & 2),
        )
    assert found.score.tolist() == [line.score for line in lines]
    assert found.edit_distance.tolist() == [line.tags.get("NM") for line in lines]
    assert len(found) == 400


@pytest.mark.parametrize("paired", [False, True])
def test_arrays_in_small_batches_give_what_lists_give_in_one(index, paired):
    pairs = assorted_pairs(random.Random(2), 32)
    lists = [[pair[mate][0] for pair in pairs] for mate in range(1 + paired)]
    aligner = jaxalign.Aligner(index, running=ON_CPU)
    expected = aligner.align(*lists)
    aligner.batch_reads = 7
    found = aligner.align(*(np.array(reads, "S") for reads in lists))
    for name, column in vars(expected).items():
        assert np.ma.array(getattr(found, name)).tolist() == np.ma.array(column).tolist()


def test_an_error_counts_reads_from_the_start_of_the_input(index):
    with pytest.raises(jaxalign.JaxalignError, match=r"second mates: record 70 .*'!' is not a base"):
        jaxalign.Aligner(index, running=ON_CPU).align(["A"] * 70, ["A"] * 69 + ["!"])


def test_lists_name_their_reads(index):
    found = jaxalign.Aligner(index, jaxalign.Options(mode="all"), ON_CPU).align([PLAIN[:150], TRIPLE[:150]])
    assert (found.read.tolist(), found.secondary.tolist()) == ([0, 1, 1, 1], [False, False, True, True])
    assert sorted(found.position[1:]) == [600, 1600, 2600]


def test_no_reads_give_empty_arrays(index):
    aligner = jaxalign.Aligner(index, running=ON_CPU)
    assert aligner.align([]).position.size == aligner.align([], []).cigar.size == 0


@pytest.mark.parametrize("arguments", [["ACGT"], [["ACGT"], []], [["ACGT"], "A"], [["A" * 1001]]])
def test_bad_reads_raise(index, arguments):
    with pytest.raises(jaxalign.JaxalignError):
        jaxalign.Aligner(index, running=ON_CPU).align(*arguments)


def test_the_example_in_the_docs_prints_what_it_says(capsys, monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(root)
    code, printed = re.search(
        r"```python\n(.*?)```\s+```\n(.*?)```", (root / "docs/python.md").read_text(), re.S
    ).groups()
    exec(code, {})
    assert capsys.readouterr().out == printed


def test_a_very_short_read_is_not_lost_beside_a_long_run_of_n():
    index = jaxalign.build_index({"a": "GATTCAGGCATC" + "N" * 4_000_000 + "TTGACC"})
    found = jaxalign.Aligner(index, running=ON_CPU).align(
        ["TTCAG", "CTGAA", "TGACC", "GGCA", "AAAAA", PLAIN[:150]]
    )
    assert found.position.tolist() == [2, 2, 4_000_013, 6, -1, -1]
