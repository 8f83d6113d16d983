"""Duplicate flags and metrics, against a plain statement of Picard's rule."""

import math

import pytest
from output_oracle import Genome, Read
from output_samples import arrays_of, write
from sorting_oracle import (
    duplicates_in,
    metrics_in,
    sorted_lines,
)
from sorting_samples import SPILLING, SortingSample, lines_of, take_small_steps

from jaxalign.alignments import Kind
from jaxalign.options import Output


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    take_small_steps(monkeypatch)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return SortingSample(tmp_path_factory.mktemp("duplicates"), 1, 3000)


def test_without_read_groups_there_is_one_library(sample, tmp_path):
    unsorted = sample.write(tmp_path / "unsorted.bam", read_groups=())
    marked = sample.write(tmp_path / "s.sam", read_groups=(), mark_duplicates=True, threads=5)
    assert lines_of(marked) == sorted_lines(unsorted, True)
    assert duplicates_in(unsorted)[0] > duplicates_in(sample.unsorted)[0]


def test_an_end_that_overhangs_one_sequence_is_not_on_the_other(tmp_path):
    genome = Genome({"one": "ACGT" * 5, "two": "ACGT" * 5})
    reads = [Read("ACGT", sequence=0, position=16), Read("ACGTACGT", sequence=1, left_clip=4)]
    write(Output(path=tmp_path / "s.bam", mark_duplicates=True), genome.index, [arrays_of(reads * 2, genome)])
    assert [line.split()[1] for line in lines_of(tmp_path / "s.bam")] == ["0", "1024", "0", "1024"]


@pytest.mark.parametrize("sort_memory", SPILLING.values(), ids=list(SPILLING))
@pytest.mark.parametrize("distance", [100, 2500])
def test_duplicate_metrics(sample, tmp_path, sort_memory, distance):
    metrics = tmp_path / "metrics"
    options = {"duplicate_metrics": metrics, "optical_distance": distance, "sort_memory": sort_memory}
    sample.write(tmp_path / "s.bam", mark_duplicates=True, **options)
    found = metrics_in(metrics)
    assert list(found) == ["one", "two"]
    for library, counts in duplicates_in(sample.unsorted, distance)[1].items():
        row = found[library]
        assert len(+counts) == 7
        assert {column: row[column] for column in counts} == counts
        pairs = row["READ_PAIRS_EXAMINED"]
        repeated = row["READ_PAIR_DUPLICATES"]
        size = row["ESTIMATED_LIBRARY_SIZE"]
        share = (2 * repeated + row["UNPAIRED_READ_DUPLICATES"]) / (
            2 * pairs + row["UNPAIRED_READS_EXAMINED"]
        )
        assert row["PERCENT_DUPLICATION"] == round(share, 6)
        draws = pairs - row["READ_PAIR_OPTICAL_DUPLICATES"]
        fewer, more = (molecules * (1 - math.exp(-draws / molecules)) for molecules in (size, size + 1))
        assert fewer <= pairs - repeated < more


def test_the_metrics_begin_as_picard_needs_and_end_as_multiqc_does(sample, tmp_path):
    sample.write(tmp_path / "s.bam", mark_duplicates=True)
    lines = (tmp_path / "s.duplicates.txt").read_text().splitlines()
    assert lines[0] == "## htsjdk.samtools.metrics.StringHeader" and lines[1].startswith("# ")
    assert lines[-1].startswith("two\t")


@pytest.mark.parametrize(
    ("places", "optical"),
    [
        (["1:0:0", "1:100:100"], 1),
        (["1:0:0", "1:101:0", "1:0:101", "2:0:0"], 0),
        (["1:0:0", "1:200:0", "1:100:0"], 2),
        (["1:-50:-50", "1:50:50", "1:-151:0"], 1),
        (["1:5:5"] * 3 + ["1:6:6"], 3),
        (["1:9:32760", "1:9:32770", "1:9:98296"], 1),
    ],
)
def test_optical_duplicates_are_linked_by_their_neighbours(tmp_path, places, optical):
    genome = Genome({"one": "ACGT" * 50})
    pairs = [
        [Read("ACGT", name=f"M:1:{place}", kind=Kind.CP, sequence=0, position=at) for at in (0, 40)]
        for place in places
    ]
    output = Output(path=tmp_path / "s.bam", mark_duplicates=True, sort_memory=1)
    write(output, genome.index, [arrays_of(pair, genome) for pair in pairs])
    [row] = metrics_in(tmp_path / "s.duplicates.txt").values()
    assert (row["READ_PAIR_DUPLICATES"], row["READ_PAIR_OPTICAL_DUPLICATES"]) == (len(places) - 1, optical)
    assert (row["ESTIMATED_LIBRARY_SIZE"] is None) == (optical == len(places) - 1)
