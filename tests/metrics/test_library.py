"""Duplicates, depth and adapters in the metrics, the page and MultiQC's files, against the run's BAM."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pysam
import pytest
from metrics_samples import Page, listed
from samples import GENOME, Read
from sorting_oracle import metrics_in
from tracks_oracle import depths_in

from jaxalign.cli.main import main

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

NEXTERA = "CTGTCTCTTATACACATCTCCGAGCCCACGAG", "CTGTCTCTTATACACATCTGACGCTGCCGACG"
SAMPLE = "<i>s & t"
GROUP = "--rg-id", "a", "--rg", f"SM:{SAMPLE}"


def fragment_lengths(count=120):
    return random.Random(count).choices([90, 120, 200, 260], k=count)


def pairs_with_adapter(lengths):
    """Fragments start at few places, so that many are duplicates."""
    rng = random.Random(1)
    pairs = []
    for length in lengths:
        fragment = Read(max(GENOME.values(), key=len)[rng.randrange(1000, 1040) :][:length], "I" * length)
        mates = zip((fragment.bases, fragment.flipped(True)[0]), NEXTERA, strict=True)
        pairs.append(tuple(Read(f"{own}{adapter}{'AC' * 20}"[:150], "I" * 150) for own, adapter in mates))
    return pairs


def align(command, name, *options, count=120):
    inputs = command.inputs(pairs_with_adapter(fragment_lengths(count)))
    files = "-o", f"{name}.bam", "--metrics", f"{name}.json"
    assert command.run(*inputs, "--trim-adapters", *files, *options) == 0, command.err
    return load(name)


def load(name):
    return json.loads(Path(f"{name}.json").read_text())


def report(*names):
    return main(["report", *(f"{name}.json" for name in names), "--metrics=sum.json", "--report=sum.html"])


def test_the_figures_are_those_of_the_bam(command):
    files = "--report", "s.html", "--multiqc", "s", "--coverage", "s.bw", "--whole-fragments"
    document = align(command, "s", "--mark-duplicates", *GROUP, *files)
    depths, counted = depths_in("s.bam")
    bases = np.concatenate(list(depths.values()))
    depth = document["depth"]
    assert depth["counted_reads"] == counted > 0
    assert (depth["mean"], depth["breadth"]) == pytest.approx((bases.mean(), (bases > 0).mean()))
    assert depth["histogram"] == listed(bases.tolist())
    assert depth["window_sums"] == np.add.reduceat(bases, range(0, len(bases), depth["window"])).tolist()

    rate = int(pysam.view("-c", "-f", "DUP", "s.bam")) / int(pysam.view("-c", "-F", "UNMAP", "s.bam"))
    size = metrics_in(Path("s.duplicates.txt"))["Unknown Library"]["ESTIMATED_LIBRARY_SIZE"]
    assert (document["duplicates"]["rate"], document["duplicates"]["library_size"]) == (rate, int(size))

    lengths = fragment_lengths()
    kept = [length for length in lengths if length < 150] * 2
    trimmed = {"reads": len(kept), "bases": 150 * len(kept) - sum(kept), "first_cycles": listed(kept)}
    assert document["trimming"] == {"nextera": trimmed}
    assert document["histograms"]["concordant_fragments"] == listed(lengths)
    assert document["clipping"]["clipped_2"] == [sum(n <= cycle for n in lengths) for cycle in range(150)]

    page = Page(Path("s.html").read_text())
    assert page.within("h1") == [SAMPLE]
    assert {"Depth along the genome", "Breadth", "Duplicates", "Adapter content"} <= set(page.within("h3"))
    assert {f"{rate:.2%}", f"{(bases > 0).mean():.2%}", f"{len(kept) / 240:.2%}"} <= set(page.within("dd"))
    assert load("s.general_mqc")["data"]["s"] == pytest.approx(
        {
            "duplicates": 100 * rate,
            "library_size": int(size),
            "mean_depth": bases.mean(),
            "breadth": 100 * (bases > 0).mean(),
            "with_adapter": len(kept) / 2.4,
            "median_fragment": sorted(lengths)[59],
        }
    )
    last_cycle = pytest.approx([150, len(kept) / 2.4], abs=1e-3)
    assert load("s.adapters_mqc")["data"]["s"][-1] == last_cycle
    assert load("s.clipping_mqc")["data"]["mate 1 of s"][-1] == last_cycle

    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text()
    assert {*depth, *document["duplicates"], *trimmed} <= set(re.findall(r"`(\w+)`", manual))


def test_shards_and_their_merge_add_up_to_the_whole_run(command, capfd):
    whole = align(command, "whole", "--mark-duplicates", *GROUP)
    for number in "12":
        align(command, number, "--shard", f"{number}/2", *GROUP)
    merge = "merge", "-x", str(command.index), "1.bam", "2.bam", "--mark-duplicates", "-o", "m.bam"
    assert main([*merge, "--metrics", "m.json"]) == 0
    assert report("m", 1, 2) == 0
    for key in whole.keys() - {"runs", "stage_seconds"}:
        assert load("sum")[key] == whole[key], key
    assert report(1, "m") == 1 and "m.json: it cannot be added" in capfd.readouterr().err
    assert report("m") == report(1, 2, "m", "m") == 2


def test_of_runs_sorted_apart_only_what_adds_is_added(command):
    one = align(command, "a", "--mark-duplicates")
    two = align(command, "b", "--mark-duplicates", count=60)
    two["runs"][0]["inputs"] = ["others.fq"]
    Path("b.json").write_text(json.dumps(two))
    assert (one["sample"], two["sample"]) == ("a", "b")
    assert report("a", "b") == 0
    depth, duplicates = load("sum")["depth"], load("sum")["duplicates"]
    assert depth["mean"] == pytest.approx(one["depth"]["mean"] + two["depth"]["mean"])
    assert duplicates["rate"] == pytest.approx(
        (2 * one["duplicates"]["rate"] + two["duplicates"]["rate"]) / 3
    )
    assert depth["breadth"] is duplicates["library_size"] is load("sum")["sample"] is None
    assert "marked apart" in Path("sum.html").read_text()
