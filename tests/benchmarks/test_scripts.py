"""Each benchmark script runs to its end, on inputs too small for its figures to mean anything."""

import gzip
import sys

import pytest

from benchmarks import chart, example, tricks
from benchmarks.__main__ import main as benchmark

EXAMPLE = chart.CHECKOUT / "example"


def test_the_chart_is_that_of_the_readme_s_table():
    """`python -m benchmarks.chart` redraws it."""
    assert chart.CHART.read_text() == chart.drawn(chart.races_in(chart.README.read_text()))


def test_the_example_is_remade_from_its_own_reference(tmp_path, monkeypatch):
    monkeypatch.setattr(example, "SLICE", slice(None))
    monkeypatch.setattr(sys, "argv", ["example", str(EXAMPLE / "reference.fa.gz"), str(tmp_path)])
    example.main()
    for name in "reference.fa.gz", "reads_1.fq.gz", "reads_2.fq.gz":
        same = gzip.decompress((tmp_path / name).read_bytes()) == gzip.decompress(
            (EXAMPLE / name).read_bytes()
        )
        assert same, name


@pytest.mark.slow
def test_the_benchmark_prints_a_table(tmp_path, capsys):
    files = ["--reference", str(EXAMPLE / "reference.fa.gz"), "--work", str(tmp_path)]
    assert benchmark([*files, "--cases", "cpu", "--reads", "1000", "--peers"]) == 0
    assert "| Two CPU cores, 1,000 reads |" in capsys.readouterr().out


@pytest.mark.slow
def test_every_trick_can_be_traced(genome_index, monkeypatch, capsys):
    """They are not compiled or timed, to keep this quick."""

    def traced(function, search, items):
        tricks.jax.eval_shape(function, search, items)
        return 0.0

    monkeypatch.setattr(tricks, "milliseconds", traced)
    tricks.main(str(genome_index), str(EXAMPLE / "reads_1.fq.gz"), str(EXAMPLE / "reads_2.fq.gz"))
    assert capsys.readouterr().out.count("| 0.000 | 0.000 |") == 7
