"""Split reads are sorted, marked, indexed, sharded and merged with all of their parts."""

import random

import pysam
import pytest
from output_samples import write
from sorting_oracle import GROUPS, crowded_fragments, duplicates_in, indexed_genome, metrics_in, sorted_lines
from sorting_samples import SPILLING, lines_of, take_small_steps
from split_samples import split_fragments, split_parts_of

from jaxalign.cli.main import main
from jaxalign.options import Options, Output
from jaxalign.shards import interleave


class Sample:
    def __init__(self, folder):
        rng = random.Random(1)
        self.folder = folder
        self.genome = indexed_genome(rng, folder)
        self.fragments = split_fragments(rng, self.genome, list(crowded_fragments(rng, self.genome, 600)))

    def write(self, path, shard=None, **options):
        own = self.fragments[shard[0] - 1 :: shard[1]] if shard else self.fragments
        output = Output(path=path, read_groups=GROUPS, **options)
        parts = split_parts_of(own, self.genome, 37)
        write(output, self.genome.index, parts, 3, shard=shard, options=Options(split=True))
        return path

    def merge(self, *arguments):
        return main(["merge", "-x", str(self.folder / "genome"), *map(str, arguments)])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("split"))


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    take_small_steps(monkeypatch)
    monkeypatch.setattr(interleave, "ROUND_BYTES", 10_000)
    monkeypatch.setattr(interleave, "LEAST_SHARD_BYTES", 1)


@pytest.mark.parametrize(
    ("sort_memory", "options"),
    [
        (SPILLING["in memory"], {"soft_clip_supplementary": True}),
        (SPILLING["a few spills"], {"supplementary_as_secondary": True}),
        (SPILLING["spills of spills"], {"unaligned_records": False}),
    ],
)
def test_a_duplicates_parts_are_flagged_with_it(sample, tmp_path, sort_memory, options):
    unsorted = sample.write(tmp_path / "unsorted.bam", **options)
    marked = sample.write(tmp_path / "s.bam", mark_duplicates=True, sort_memory=sort_memory, **options)
    lines = lines_of(marked)
    assert lines == sorted_lines(unsorted, True)
    assert lines_of(marked, "-f", "0x400", "--rf", "0x900")
    assert lines_of(marked, "last") == [line for line in lines if line.split("\t")[2] == "last"]
    found = metrics_in(tmp_path / "s.duplicates.txt")
    for library, counts in duplicates_in(unsorted)[1].items():
        assert {column: found[library][column] for column in counts} == counts


@pytest.mark.parametrize("as_secondary", [False, True])
def test_merged_shards_equal_the_whole_run(sample, tmp_path, as_secondary):
    options = {"supplementary_as_secondary": as_secondary, "unaligned_records": as_secondary}
    shards = [sample.write(tmp_path / f"{n}.bam", (n, 3), **options) for n in (1, 2, 3)]
    assert sample.merge(*shards, "--mark-duplicates", "-o", tmp_path / "merged.bam") == 0
    unsorted = sample.write(tmp_path / "unsorted.bam", **options)
    assert lines_of(tmp_path / "merged.bam") == sorted_lines(unsorted, True)


def test_shards_that_clip_differently_are_refused(sample, tmp_path, capfd):
    shards = [sample.write(tmp_path / f"{n}.bam", (n, 2), soft_clip_supplementary=n == 1) for n in (1, 2)]
    assert sample.merge(*shards, "-o", tmp_path / "merged.bam") == 1
    assert "options" in capfd.readouterr().err


@pytest.mark.parametrize("sort", [False, True])
def test_cram_decodes_to_the_records_of_the_bam(sample, tmp_path, sort):
    def decoded(name):
        path = sample.write(tmp_path / name, sort=sort)
        lines = pysam.view("-T", str(sample.folder / "genome.fa"), str(path)).splitlines()
        return [(line.split("\t")[:11], sorted(line.split("\t")[11:])) for line in lines]

    assert decoded("s.cram") == decoded("s.bam")
