"""Small samples share a job."""

import os
from types import SimpleNamespace

import pytest
from workflows import PAIRS, header, records, snakemake, write_pairs, write_project

from jaxalign.workflow.groups import groups_of

MB = 10**6


def groups(folder, files, group_size=96, sharded=()):
    for name, size in files.items():
        (folder / name).touch()
        os.truncate(folder / name, size)
    samples = {name: SimpleNamespace(lanes=[SimpleNamespace(files=[str(folder / name)])]) for name in files}
    settings = SimpleNamespace(
        samples=samples, group_size=group_size, shards_of=lambda name: 1 + (name in sharded)
    )
    settings.recipes = dict.fromkeys(settings.samples, "all alike")
    return groups_of(settings)


def test_only_small_unsharded_fastq_is_grouped(tmp_path):
    small = {"a.fq": 400 * MB, "b.fq.gz": 100 * MB, "c.fq": 0, "d.txt": 1}
    others = {"e.fq": 600 * MB, "f.fq.gz": 200 * MB, "g.bam": 1, "h.sam": 1, "i.fq": 1}
    assert groups(tmp_path, others | small, sharded=["i.fq"]) == [list(small)]


@pytest.mark.parametrize(
    ("count", "size", "group_size", "expected"),
    [
        (3, 1, 96, []),
        (200, 1, 96, [96, 96, 8]),
        (45, 500 * MB, 96, [20, 20, 5]),
        (5, 1, 2, [2, 2]),
        (9, 1, 1, []),
    ],
)
def test_groups_are_limited_in_samples_and_in_bytes(tmp_path, count, size, group_size, expected):
    files = {f"{number}.fq": size for number in range(count)}
    assert list(map(len, groups(tmp_path, files, group_size))) == expected


@pytest.mark.slow
def test_a_group_makes_what_a_job_for_each_sample_makes(tmp_path, genome_index):
    rows = "".join(f's{n},"x, {n}_1.fq","x, {n}_2.fq",{{lib}} "{n}\n' for n in range(4))
    write_project(
        tmp_path, f"sample,fq1,fq2,library\n{rows}", f"index: {genome_index}\nmultiqc: false\ngroup_size: 96"
    )
    for n in range(4):
        write_pairs(tmp_path, f"x, {n}", PAIRS[n::4])
    target = tmp_path / "results/s2.bam"

    def made():
        return records(target), header(target)["RG"], target.with_suffix(".duplicates.txt").read_text()

    printed = snakemake(tmp_path, "results/s2.bam", "--set-resources", "align:partition=chosen")
    assert "rule align_group_1:" in printed and "partition=chosen" in printed
    assert len(list(tmp_path.glob("results/*.bam.bai"))) == 4
    grouped = made()
    assert "Nothing to be done" in snakemake(tmp_path, "results/s0.bam", "--dry-run")
    assert "rule align:" in snakemake(tmp_path, "results/s2.bam", "--force", "--config", "group_size=1")
    assert made() == grouped
