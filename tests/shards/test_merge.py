"""`jaxalign merge` gives what the unsharded run does, and only from all the shards of one run."""

import gzip
import random
import shutil
from dataclasses import replace

import pysam
import pytest
from output_samples import write
from samples import GENOME, Read
from sorting_oracle import (
    GROUPS,
    crowded_fragments,
    duplicates_in,
    indexed_genome,
    metrics_in,
    parts_of,
    sorted_lines,
)

from jaxalign.alignments import Role
from jaxalign.bam.compression import Compressor
from jaxalign.cli.main import main
from jaxalign.io import bgzf
from jaxalign.options import Input, Options, Output
from jaxalign.shards import interleave


class Sample:
    def __init__(self, folder):
        rng = random.Random(1)
        self.folder = folder
        self.genome = indexed_genome(rng, folder)
        self.fragments = list(crowded_fragments(rng, self.genome, 1501))
        lane, (read, *_) = self.fragments[-5]
        secondary = replace(read, sequence=0, position=9, role=Role.SECONDARY)
        self.fragments[-5] = lane, [read, *[secondary] * 300]  # more than a shard's buffer holds

    def align(self, path, shard=None, fragments=None, options=(), **changes):
        fragments = self.fragments if fragments is None else fragments
        own = fragments[shard[0] - 1 :: shard[1]] if shard else fragments
        output = Output(path=path, read_groups=GROUPS, **dict(options))
        write(output, self.genome.index, parts_of(own, self.genome, 200), 3, shard=shard, **changes)
        return path

    def shards(self, folder, count, **more):
        return [self.align(folder / f"{n}.bam", (n, count), **more) for n in range(1, count + 1)]

    def merge(self, *arguments):
        return main(["merge", "-x", str(self.folder / "genome"), *map(str, arguments)])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("merge"))


@pytest.fixture(scope="module")
def three(sample):
    return sample.shards(sample.folder, 3)


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    monkeypatch.setattr(interleave, "ROUND_BYTES", 30_000)
    monkeypatch.setattr(interleave, "LEAST_SHARD_BYTES", 1)


@pytest.mark.parametrize(
    ("count", "reads", "unaligned", "memory"),
    [
        (1, 1501, True, "1G"),
        (3, 1501, False, "1G"),
        (7, 1501, True, "200K"),
        (4, 2, True, "1G"),
        (2, 0, True, "1"),
    ],
)
def test_merged_shards_equal_the_whole_run(sample, tmp_path, count, reads, unaligned, memory):
    run = {"fragments": sample.fragments[:reads], "options": {"unaligned_records": unaligned}}
    shards = sample.shards(tmp_path, count, comments=["a note"], **run)
    merged = tmp_path / "merged.bam"
    assert sample.merge(*reversed(shards), "-o", merged, "--mark-duplicates", "--sort-memory", memory) == 0
    unsorted = sample.align(tmp_path / "unsorted.bam", **run)
    assert pysam.view(str(merged)).splitlines() == sorted_lines(unsorted, True)
    header = pysam.view("-H", str(merged))
    assert "@RG\tID:ab\tSM:s\tLB:two\n" in header and "@CO\ta note\n" in header
    assert pysam.view("-c", str(merged), "last") == pysam.view("-c", "-e", 'rname=="last"', str(unsorted))


def test_merged_tracks_equal_those_of_the_whole_run(sample, three, tmp_path):
    tracks = {"coverage": tmp_path / "whole.bw", "fragments": tmp_path / "whole.gz"}
    options = {"mark_duplicates": True, "bin_size": 5, "tn5_shift": True}
    sample.align(tmp_path / "whole.bam", options=tracks | options)
    typed = "--coverage", tmp_path / "merged.bw", "--fragments", tmp_path / "merged.gz", "--tn5-shift"
    assert sample.merge(*three, "-o", tmp_path / "m.bam", "--mark-duplicates", "--bin-size", 5, *typed) == 0
    assert (tmp_path / "merged.bw").read_bytes() == tracks["coverage"].read_bytes()
    whole, merged = (gzip.decompress((tmp_path / f"{name}.gz").read_bytes()) for name in ("whole", "merged"))
    assert merged == whole != b""


def test_the_merge_counts_optical_duplicates_at_its_own_distance(sample, three, tmp_path):
    options = "--mark-duplicates", "--optical-distance", 250, "--sort-memory", "200K"
    assert sample.merge(*three, "-o", tmp_path / "merged.bam", *options) == 0
    found = metrics_in(tmp_path / "merged.duplicates.txt")
    for library, counts in duplicates_in(sample.align(tmp_path / "unsorted.bam"), 250)[1].items():
        assert counts["READ_PAIR_OPTICAL_DUPLICATES"] > 0
        assert {column: found[library][column] for column in counts} == counts


def test_shards_from_the_command(command, tmp_path):
    bases = max(GENOME.values(), key=len)
    rng = random.Random(2)
    starts = [rng.randrange(1000, 1040) for _ in range(101)]
    pairs = [
        (
            Read(bases[at : at + 150], "I" * 150),
            Read(*Read(bases[at + 200 : at + 350], "I" * 150).flipped(True)),
        )
        for at in starts
    ]
    inputs = command.inputs(pairs)
    whole = command.lines(pairs, "--mark-duplicates")
    assert sum((int(line.split()[1]) & 0x400) > 0 for line in whole) == 2 * (len(starts) - len(set(starts)))
    shards = [str(tmp_path / f"{number}.bam") for number in (1, 2, 3)]
    for number, path in enumerate(shards, 1):
        assert command.run(*inputs, "--shard", f"{number}/3", "--batch-size", 20 * number, "-o", path) == 0
    merged = str(tmp_path / "merged.bam")
    assert main(["merge", "-x", str(command.index), *shards, "--mark-duplicates", "-o", merged]) == 0
    assert pysam.view(merged).splitlines() == whole


def refusal(sample, folder, capfd, *shards):
    assert sample.merge(*shards, "-o", folder / "merged.bam") == 1
    assert not list(folder.glob("*merged*"))
    [line] = capfd.readouterr().err.splitlines()
    return line


def test_missing_and_repeated_shards_are_refused(sample, three, tmp_path, capfd):
    assert "shard 2/3 is missing" in refusal(sample, tmp_path, capfd, three[0], three[2])
    assert "shard 3/3 is missing" in refusal(sample, tmp_path, capfd, *three[:2])
    assert "both shard 2" in refusal(sample, tmp_path, capfd, *three, shutil.copy(three[1], tmp_path))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"shard": (3, 4)}, "number of shards"),
        ({"shard": None}, "not a shard"),
        ({"options": {"xeq": True}}, "options"),
        ({"comments": ["Longest concordant fragment (-X): 700, learnt from 50 pairs"]}, "options"),
        ({"source": Input(unpaired=("reads.fq",) * 3, shard=(3, 3), trim5=1)}, "options"),
        ({"source": Input(unpaired=(__file__,) * 3, shard=(3, 3))}, "read files"),
        ({"fragments": []}, "too few reads"),
    ],
)
def test_a_shard_of_another_run_is_refused(sample, three, tmp_path, capfd, changes, complaint):
    other = sample.align(tmp_path / "other.bam", **{"shard": (3, 3)} | changes)
    assert complaint in refusal(sample, tmp_path, capfd, *three[:2], other)


def test_other_search_options_and_another_reference_are_refused(sample, three, tmp_path, capfd):
    output = Output(path=tmp_path / "other.bam", read_groups=GROUPS)
    other = indexed_genome(random.Random(9), tmp_path)
    write(output, sample.genome.index, [], 3, shard=(3, 3), options=Options(seed=1))
    assert "options" in refusal(sample, tmp_path, capfd, *three[:2], output.path)
    write(output, other.index, [], 3, shard=(3, 3))
    assert "another reference" in refusal(sample, tmp_path, capfd, *three[:2], output.path)


def test_a_damaged_shard_is_refused(sample, three, tmp_path, capfd):
    whole = three[2].read_bytes()
    bad = tmp_path / "bad.bam"
    mid_record = Compressor(2).blocks(memoryview(gzip.decompress(whole)[:-7])) + bgzf.END_BLOCK
    for content in whole[: len(whole) // 2], whole[: -len(bgzf.END_BLOCK)], mid_record:
        bad.write_bytes(content)
        assert "cut off" in refusal(sample, tmp_path, capfd, *three[:2], bad)
    pysam.sort("-o", str(bad), str(three[2]))
    assert "rewritten" in refusal(sample, tmp_path, capfd, *three[:2], bad)
    one_fewer = sample.align(bad, (1, 3), sample.fragments[:-4])
    assert "too few reads" in refusal(sample, tmp_path, capfd, one_fewer, *three[1:])
