"""The bigWig and the fragments file, against what pysam, samtools and tabix make of the same BAM."""

import gzip
import random
import re
import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyBigWig
import pysam
import pytest
from output_oracle import Read
from output_samples import random_genome, random_read, write
from sorting_oracle import GROUPS, crowded_genome, parts_of
from sorting_samples import SPILLING, SortingSample, take_small_steps
from tracks_oracle import depths_in, fragments_in, values_in

from jaxalign.alignments import Kind
from jaxalign.errors import DataError
from jaxalign.options import Output
from jaxalign.sorting import stretches
from jaxalign.tracks import coverage
from jaxalign.tracks.bins import Bins
from jaxalign.tracks.changes import LARGEST_STEP, added_up, pack_change, position_of, step_of
from jaxalign.tracks.depth import Runs

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    take_small_steps(monkeypatch)
    monkeypatch.setattr(stretches, "STRETCH_RECORDS", 97)
    monkeypatch.setattr(coverage, "RUNS_AT_ONCE", 100)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return SortingSample(tmp_path_factory.mktemp("tracks"), 1, 2000)


def write_pairs(genome, pairs, **options):
    parts = parts_of([(0, pair) for pair in pairs], genome, 200)
    write(Output(sort=True, **options), genome.index, parts)


def assert_equal(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=2e-7, err_msg=name)


def rows_of(lines):
    rows = [line.split("\t") for line in lines]
    assert all(count == "1" for *_, count in rows)
    return [(name, int(start), int(end), sample) for name, start, end, sample, _ in rows]


def rows_in(path):
    return rows_of(gzip.decompress(path.read_bytes()).decode().splitlines())


@pytest.mark.parametrize("whole_fragments", [False, True])
@pytest.mark.parametrize("least_mapq", [0, 10])
def test_depth_at_each_base(sample, tmp_path, least_mapq, whole_fragments):
    options = {"bin_size": 1, "track_mapq": least_mapq, "whole_fragments": whole_fragments}
    bam = sample.write(tmp_path / "s.bam", mark_duplicates=True, coverage=tmp_path / "s.bw", **options)
    assert_equal(values_in("s.bw"), depths_in(bam, least_mapq, whole_fragments)[0])


@pytest.mark.parametrize("xeq", [False, True])
def test_mates_that_overlap_with_gaps_and_clips_count_once(tmp_path, xeq):
    rng = random.Random(2)
    genome = random_genome(rng)
    pairs = [[random_read(rng, genome, True, name=f"r{n}", kind=Kind.UP) for _ in "12"] for n in range(300)]
    files = {"path": tmp_path / "s.bam", "coverage": tmp_path / "s.bw"}
    write_pairs(genome, pairs, bin_size=1, track_mapq=50, xeq=xeq, **files)
    assert_equal(values_in("s.bw"), depths_in("s.bam", 50)[0])


def test_depth_of_ordinary_pairs_is_that_of_samtools(tmp_path):
    rng = random.Random(3)
    genome = crowded_genome(rng)
    pairs = []
    for number in range(500):
        one = Read("A" * 50, name=f"r{number}", sequence=3, position=rng.randrange(900), kind=Kind.CP)
        pairs.append([one, replace(one, position=one.position + rng.randrange(90), reverse=True)])
    write_pairs(genome, pairs, path=tmp_path / "s.bam", coverage=tmp_path / "s.bw", bin_size=1, track_mapq=0)
    theirs = [int(line.split()[2]) for line in pysam.depth("-s", "-a", "s.bam").splitlines()]
    assert values_in("s.bw")["last"].tolist() == theirs


@pytest.mark.parametrize(("size", "per_million"), [(7, False), (50, False), (50, True), (50_000, False)])
def test_bins_hold_means(sample, tmp_path, size, per_million):
    options = {"coverage": tmp_path / "s.bw", "bin_size": size, "per_million": per_million}
    depths, reads = depths_in(sample.write(tmp_path / "s.bam", mark_duplicates=True, **options))
    scale = 1e6 / reads if per_million else 1
    means = {}
    for name, depth in depths.items():
        bins = np.split(depth, range(size, len(depth), size))
        means[name] = np.concatenate([np.full(len(own), scale * own.mean()) for own in bins])
    assert_equal(values_in("s.bw"), means)
    with pyBigWig.open("s.bw") as file:  # which answers from a zoom level
        assert file.stats("first") == pytest.approx([means["first"].mean()], rel=1e-4)


@pytest.mark.parametrize("size", [1, 3, 10, 1000])
def test_bins_do_not_depend_on_where_pieces_and_sequences_end(size):
    rng = np.random.default_rng(size)
    starts = np.append(0, rng.choice([0, 1, 3, 10, 20, 47], 200).cumsum())
    depth = rng.integers(3, size=starts[-1]).repeat(7)[: starts[-1]]
    bins = Bins(starts, size)
    found = []
    for start, stop in pairwise(np.unique([0, *rng.integers(starts[-1], size=300), starts[-1]])):
        ends = np.append(start + 1 + np.flatnonzero(np.diff(depth[start:stop])), stop).repeat(2)
        found.append(bins.add(bins.of(start, Runs(ends, depth[ends - 1]))))
    ends, means = map(np.concatenate, zip(*found, bins.last, strict=True))
    edges = [edge for start, stop in pairwise(starts) for edge in range(start, stop, size)]
    expected = [np.full(len(own), own.mean(), np.float32) for own in np.split(depth, edges[1:])]
    assert means.repeat(np.diff(ends, prepend=0)).tolist() == np.concatenate(expected).tolist()
    assert np.diff(means).all()


@pytest.mark.parametrize("per_million", [False, True])
def test_depth_past_32_bits_is_that_of_the_same_reads_nearer_the_start(tmp_path, per_million):
    found = []
    for skipped in 1000, 2**31 - 10**5:
        sample = SortingSample(tmp_path, 2, 500, skipped)
        sample.write(
            tmp_path / "s.bam", sort=True, coverage=tmp_path / "s.bw", bin_size=1, per_million=per_million
        )
        with pyBigWig.open("s.bw") as file:
            found.append(file.values("last", skipped, skipped + 40_000))
    assert found[0] == found[1] and any(found[0])


def test_a_step_too_large_for_one_change_takes_two():
    steps = [(2**33, -LARGEST_STEP), (2**33, -1), (2**33, -1), (2**33 + 1, 3), (2**33 + 1, LARGEST_STEP)]
    changes, total = added_up(np.array([pack_change.py_func(*step) for step in steps]))
    found = [(position_of.py_func(change), step_of.py_func(change)) for change in changes]
    assert (found, total) == ([steps[0], (2**33, -2), *steps[3:]], 1)


@pytest.mark.parametrize(
    ("skipped", "suffix"), [(0, ".tbi"), (2**29 - 2**14, ".csi"), (2**31 - 10**5, ".csi")]
)
def test_fragments_and_their_index(tmp_path, skipped, suffix):
    path = tmp_path / "f.tsv.gz"
    for stale in ".tbi", ".csi":
        (tmp_path / f"f.tsv.gz{stale}").write_text("of an earlier run")
    bam = SortingSample(tmp_path, 2, 1500, skipped).write(
        tmp_path / "s.bam", mark_duplicates=True, fragments=path
    )
    rows = rows_in(path)
    assert sorted(rows) == sorted(fragments_in(bam, samples={"ab": "s"}))
    assert {sample for *_, sample in rows} == {"s", "sample"}
    assert [found.suffix for found in tmp_path.glob("f.tsv.gz.*")] == [suffix]
    pysam.tabix_index(shutil.copy(path, "sorted.gz"), preset="bed", csi=True)  # which refuses any disorder
    rng = random.Random(3)
    with pysam.TabixFile(str(path), index=f"{path}{suffix}") as file:
        for _ in range(200):
            name, *edges, _ = rng.choice(rows)
            name = rng.choice([name, name, "unused"])
            start = max(rng.choice(edges) + rng.choice([-20_000, -1, 0, 1]), 0)
            end = start + rng.choice([1, 100, 20_000])
            expected = [row for row in rows if row[0] == name and row[1] < end and start < row[2]]
            assert rows_of(file.fetch(name, start, end)) == expected


def test_tn5_shift_drops_only_what_it_leaves_empty(tmp_path):
    genome = crowded_genome(random.Random(1))
    reads = [Read("A" * n, name=f"r{n}", sequence=0, position=n, kind=Kind.CP, mapq=40) for n in (9, 10, 60)]
    pairs = [[read, replace(read, reverse=True)] for read in reads]
    write_pairs(genome, pairs, path=tmp_path / "s.bam", fragments=tmp_path / "f.gz", tn5_shift=True)
    assert rows_in(tmp_path / "f.gz") == [("first", 14, 15, "sample"), ("first", 64, 115, "sample")]


def test_tracks_do_not_depend_on_threads_spills_or_format(sample, tmp_path):
    found = set()
    for threads, memory, name in zip([1, 2, 3], SPILLING.values(), ["s.bam", "s.sam", "s.bam"], strict=True):
        tracks = {"coverage": tmp_path / "s.bw", "fragments": tmp_path / "f.gz"}
        sample.write(tmp_path / name, threads, mark_duplicates=True, sort_memory=memory, **tracks)
        found.add((tracks["coverage"].read_bytes(), tuple(rows_in(tracks["fragments"]))))
    assert len(found) == 1


def test_no_reads_give_tracks_that_open(sample, tmp_path):
    tracks = {"coverage": tmp_path / "s.bw", "fragments": tmp_path / "f.gz", "per_million": True}
    write(
        Output(path=tmp_path / "s.bam", sort=True, read_groups=GROUPS, **tracks), sample.genome.index, [], 3
    )
    assert_equal(values_in("s.bw"), depths_in("s.bam")[0])
    with pysam.TabixFile("f.gz") as file:
        assert list(file.fetch("first")) == []


@pytest.mark.parametrize("step", ["write", "close"])
def test_a_failure_while_the_track_is_written_leaves_no_file(sample, tmp_path, monkeypatch, step):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(coverage.import_with_loops_cached("figwig").BigWigWriter, step, full_disk)
    with pytest.raises(DataError, match=r"s\.bw: cannot be written \(No space"):
        sample.write(tmp_path / "s.bam", sort=True, coverage=tmp_path / "s.bw", fragments=tmp_path / "f.gz")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--coverage s.bw", "--coverage needs --sort"),
        ("--fragments f.gz --shard 1/2", "--fragments needs --sort.*jaxalign merge"),
        ("--sort --bin-size 10", "--bin-size needs --coverage"),
        ("--sort --per-million", "--per-million needs --coverage"),
        ("--sort --whole-fragments", "--whole-fragments needs --coverage"),
        ("--sort --coverage s.bw --tn5-shift", "--tn5-shift needs --fragments"),
        ("--sort --coverage s.bw --bin-size 0", "--bin-size 0 is out of range"),
        ("--sort --coverage -", "cannot be written to a stream"),
        ("--sort --coverage s.bam", "two outputs have this name"),
        ("--sort --fragments f.tsv", "end its name in .gz"),
        ("--sort --fragments f.gz -U 1.fq", "--fragments needs pairs"),
    ],
)
def test_refusals(command, tmp_path, options, message):
    for name in "1.fq", "2.fq":
        (tmp_path / name).touch()
    reads = [] if "-U" in options else ["-1", "1.fq", "-2", "2.fq"]
    assert command.run("-x", command.index, "-o", "s.bam", *reads, *options.split()) == 2
    assert re.search(message, command.err)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.fq", "2.fq"]
