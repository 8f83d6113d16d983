"""Sorted, marked and indexed files, against samtools and a plain statement of Picard's rule."""

import os
import random
import shutil
import tracemalloc
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pysam
import pytest
from output_samples import write
from sorting_oracle import (
    sorted_lines,
)
from sorting_samples import SPILLING, SortingSample, lines_of, take_small_steps

from jaxalign.duplicates import heaps
from jaxalign.errors import DataError, UsageError
from jaxalign.options import Output
from jaxalign.sorting import allowance, keys, sorter, spills, stretches
from jaxalign.sorting.spills import Spiller


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    take_small_steps(monkeypatch)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return SortingSample(tmp_path_factory.mktemp("sorting"), 1, 3000)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("sort_memory", SPILLING.values(), ids=list(SPILLING))
@pytest.mark.parametrize("mark", [False, True])
def test_order_and_flags(sample, tmp_path, sort_memory, mark):
    path = sample.write(tmp_path / "s.bam", sort=not mark, mark_duplicates=mark, sort_memory=sort_memory)
    assert lines_of(path) == sorted_lines(sample.unsorted, mark)
    assert pysam.view("-H", str(path)).startswith("@HD\tVN:1.5\tSO:coordinate\n")
    assert names_in(tmp_path) == ["s.bam", "s.bam.bai", "s.duplicates.txt"][: 2 + mark]


@pytest.mark.parametrize("few", [0, 100], ids=["spilled too", "merged from memory"])
def test_so_they_are_wherever_the_last_records_wait(sample, tmp_path, monkeypatch, few):
    monkeypatch.setattr(sorter, "FEW_SPILLS", few)
    path = sample.write(tmp_path / "s.bam", mark_duplicates=True, sort_memory=300_000)
    assert lines_of(path) == lines_of(sample.write(tmp_path / "whole.bam", mark_duplicates=True))


@pytest.mark.parametrize("sort_memory", SPILLING.values(), ids=list(SPILLING))
def test_so_they_are_past_32_bits(tmp_path, sort_memory):
    sample = SortingSample(tmp_path, 2, 1500, skipped=2**31 - 10**5)
    assert sample.genome.index.tables.starts[-2] > 2**32
    path = sample.write(tmp_path / "s.bam", mark_duplicates=True, sort_memory=sort_memory)
    assert lines_of(path) == sorted_lines(sample.unsorted, True)
    assert lines_of(path, "last") == [line for line in lines_of(path) if line.split("\t")[2] == "last"] != []


@pytest.mark.parametrize(
    ("skipped", "kind", "suffix"),
    [
        (0, None, ".bai"),
        (0, "csi", ".csi"),
        (2**29 - 70_000, None, ".bai"),
        (2**29 - 2**14, None, ".csi"),
        (10**9, None, ".csi"),
    ],
)
def test_queries_find_what_they_do_through_the_index_of_samtools(tmp_path, skipped, kind, suffix):
    sample = SortingSample(tmp_path, 2, 1500, skipped)
    ours = sample.write(tmp_path / "ours.bam", sort=True, sort_memory=300_000, bam_index=kind)
    assert [path.suffix for path in tmp_path.glob("ours.bam.*")] == [suffix]
    theirs = shutil.copy(ours, tmp_path / "theirs.bam")
    pysam.index("-c", str(theirs))
    assert pysam.idxstats(str(ours)) == pysam.idxstats(str(theirs))
    assert lines_of(ours, "*") == lines_of(theirs, "*") != []
    rng = random.Random(3)
    found = 0
    with pysam.AlignmentFile(ours) as our_file, pysam.AlignmentFile(theirs) as their_file:
        for _ in range(300):
            start = rng.choice([rng.randrange(70_000), 2**14 * rng.randrange(5) + rng.randrange(-70, 70)])
            start = max(rng.choice([skipped] * 9 + [0]) + start, 0)
            region = rng.choice(sample.genome.names), start, start + rng.choice([1, 30, 500, 20_000])
            names = [record.query_name for record in our_file.fetch(*region)]
            assert names == [record.query_name for record in their_file.fetch(*region)]
            found += bool(names)
    assert found > 50


def test_no_records_make_a_valid_file_and_index(sample, tmp_path):
    write(Output(path=tmp_path / "s.bam", mark_duplicates=True), sample.genome.index, [])
    assert lines_of(tmp_path / "s.bam", "first") == []
    assert "\nUnknown Library\t0\t0\t" in (tmp_path / "s.duplicates.txt").read_text()


@pytest.mark.parametrize(
    ("spare", "asked_for", "spills"), [(2**50, None, False), (0, None, True), (0, 2**30, False)]
)
def test_only_the_default_spills_when_memory_runs_short(
    sample, tmp_path, monkeypatch, spare, asked_for, spills
):
    monkeypatch.setattr(allowance, "ASK_EVERY", 100_000)
    monkeypatch.setattr(allowance, "spare_memory", lambda: spare)
    with mock.patch.object(Spiller, "write", autospec=True, side_effect=Spiller.write) as spill:
        path = sample.write(tmp_path / "s.bam", sort=True, sort_memory=asked_for)
    assert spill.called == spills
    assert lines_of(path) == sorted_lines(sample.unsorted)


def open_files_in(folder):
    targets = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            targets.append(link.readlink())
    return [target for target in targets if target.parent == folder]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, DataError])
def test_spills_have_no_names_and_a_failure_leaves_the_earlier_output(sample, tmp_path, failure):
    (spill_folder := tmp_path / "spills").mkdir()
    output = Output(path=tmp_path / "s.bam", mark_duplicates=True, sort_memory=1, tmp_dir=spill_folder)
    write(output, sample.genome.index, sample.parts[:1])
    before = {path: path.read_bytes() for path in tmp_path.glob("s.*")}

    def failing_parts():
        yield from sample.parts[:4]
        assert len(open_files_in(spill_folder)) > 3
        assert names_in(spill_folder) == []
        raise failure

    with pytest.raises(failure):
        write(output, sample.genome.index, failing_parts())
    assert open_files_in(spill_folder) == []
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path != spill_folder} == before


def test_a_bai_index_that_cannot_reach_is_refused_before_any_read_is_taken(tmp_path):
    parts = iter([None])
    with pytest.raises(DataError, match=r"over 2\^29 bases"):
        write(
            Output(path=tmp_path / "s.bam", sort=True, bam_index="bai"),
            SortingSample(tmp_path, 2, 10, 2**29).genome.index,
            parts,
        )
    assert (list(parts), list(tmp_path.glob("s.*"))) == ([None], [])


@pytest.mark.parametrize("sort", [False, True])
def test_no_old_index_is_ever_beside_a_new_file(sample, tmp_path, monkeypatch, sort):
    for name in "s.bam", "s.bam.bai", "s.bam.csi", "s.bai":
        (tmp_path / name).write_text("old")
    rename = os.replace
    seen = []

    def watched_rename(source, target):
        rename(source, target)
        seen.append([name for name in names_in(tmp_path) if name.startswith("s.")])

    monkeypatch.setattr(os, "replace", watched_rename)
    sample.write(tmp_path / "s.bam", sort=sort)
    assert seen == [["s.bam"], ["s.bam", "s.bam.bai"]][: 1 + sort]


def test_memory_does_not_grow_with_the_input(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(spills, "MARK_EVERY", 256)
    monkeypatch.setattr(heaps, "ENTRIES_AT_ONCE", 5000)
    for module in stretches, heaps:  # how far threads run ahead is chance, and would set the peak
        monkeypatch.setattr(module, "in_order", lambda work, jobs, threads, *_: map(work, jobs))
    output = Output(path=tmp_path / "s.bam", mark_duplicates=True, sort_memory=2**21)

    def peak(copies, output):
        tracemalloc.start()
        write(output, sample.genome.index, sample.parts * copies, threads=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    write(output, sample.genome.index, sample.parts * 2)  # loading the compiled loops takes memory too
    few = peak(6, output)
    assert peak(60, output) < 1.3 * few < peak(60, replace(output, sort_memory=2**30))


def test_options_that_cannot_work_are_refused_before_any_record(sample, tmp_path):
    with pytest.raises(DataError, match="absent: cannot be written"):
        write(Output(path=tmp_path / "s.bam", sort=True, tmp_dir=tmp_path / "absent"), None, [])
    with pytest.raises(UsageError, match="needs --mark-duplicates"):
        Output(duplicate_metrics=tmp_path / "metrics")
    with pytest.raises(UsageError, match="needs --mark-duplicates"):
        Output(optical_distance=2500)
    with pytest.raises(UsageError, match="jaxalign merge"):
        write(Output(sort=True), None, [], shard=(1, 2))
    assert names_in(tmp_path) == []


def test_keys_past_two_to_the_63_sort_last():
    values = np.random.default_rng(4).integers(0, 2**64, 5001, np.uint64)
    expected = sorted(values.tolist())
    keys.sort_keys(values, 7)
    assert values.tolist() == expected


@pytest.mark.parametrize("rivals", [0, 1, 3])
def test_memory_is_seen_to_run_short_while_other_jobs_grow_as_fast(monkeypatch, rivals):
    memory, held = 128 << 30, 0
    monkeypatch.setattr(allowance, "usable_memory", lambda: memory)
    monkeypatch.setattr(allowance, "spare_memory", lambda: memory // 2 - (1 + rivals) * held)
    watch = allowance.Allowance(None, threads=1)
    while not watch.is_short(held):
        held += 100 << 20
    assert memory // 10 < allowance.spare_memory() < memory // 10 + held // 4 + (100 << 20)
