"""--metrics against the BAM file of the same run, and `jaxalign report` against a run of all the reads."""

import json
import random
import re
from pathlib import Path

import pytest
from metrics_samples import assert_agrees_with_bam, measure
from output_oracle import Genome, Read
from output_samples import arrays_of, random_genome, random_reads, write
from samples import assorted_pairs

from jaxalign.cli.main import main
from jaxalign.options import Output

GENOME = random_genome(random.Random(1))
SMALL = Genome({"one": "ACGTTGCA"})


def mostly_aligned_parts():
    """With clips, gaps, secondaries and filtered reads, of pairs and not."""
    rng = random.Random(2)
    return [arrays_of(random_reads(rng, GENOME, paired, 150), GENOME) for paired in (True, False, True)]


@pytest.fixture
def no_probe(monkeypatch):
    """The made-up genome has no tables to search."""
    monkeypatch.setattr("jaxalign.metrics.evidence.probe", lambda index, reads: [None] * len(reads))


def without(document, *keys):
    return {key: value for key, value in document.items() if key not in keys}


def test_made_up_alignments_agree_with_their_bam(tmp_path, no_probe):
    parts = mostly_aligned_parts()
    write(Output(path=tmp_path / "out.bam"), GENOME.index, parts)
    document = measure(tmp_path, GENOME.index, parts)
    assert all(document["histograms"].values()) and document["best_and_second"]
    assert_agrees_with_bam(document, tmp_path / "out.bam")


def test_a_run_agrees_with_its_bam_and_its_shards_add_up_to_it(command, tmp_path, capfd):
    inputs = command.inputs(assorted_pairs(random.Random(3), 300))
    assert command.run(*inputs, "-o", tmp_path / "all.bam", "--metrics", tmp_path / "all.json") == 0
    whole = json.loads((tmp_path / "all.json").read_text())
    log = command.err
    assert_agrees_with_bam(whole, tmp_path / "all.bam")
    assert whole["stage_seconds"]["all batches"] <= whole["runs"][0]["seconds"]

    shards = [tmp_path / f"{number}.json" for number in (1, 2)]
    for number, path in enumerate(shards, 1):
        assert command.run(*inputs, "--shard", f"{number}/2", "--metrics", path) == 0
    outputs = "--metrics", tmp_path / "sum.json", "--report", tmp_path / "sum.html"
    assert main(["report", *map(str, [*shards, *outputs])]) == 0
    printed = capfd.readouterr().err
    total = json.loads((tmp_path / "sum.json").read_text())
    assert printed.startswith("300 reads; of these:\n") and log.endswith(printed)
    own_keys = "runs", "stage_seconds", "sample"
    assert without(total, *own_keys) == without(whole, *own_keys)
    assert "Shard 2 of 2" in (tmp_path / "sum.html").read_text()


def test_seed_statistics(tmp_path):
    batch, alignments = arrays_of([Read("ACGT", sequence=0) for _ in range(4)], SMALL)
    seeds = alignments.records[["seed_ranges", "seed_rows", "top_rows", "most_rows"]]
    seeds[:] = [(0, 0, 0, 0), (1, 1, 1, 1), (2, 7, 3, 4), (5, 2**32 - 1, 4, 9)]
    document = measure(tmp_path, SMALL.index, [(batch, alignments)] * 2)
    assert document["histograms"]["seed_hits"] == [2, 2, 0, 2, *[0] * 28, 2]
    assert document["histograms"]["rarest_seed_hits"] == [2, 2, 2, 2]
    assert document["seed_totals"] == {
        "ranges": 16,
        "hits": 2**33 + 14,
        "rarest_hits": 16,
        "commonest_hits": 28,
    }
    assert document["seed_maxima"] == {"ranges": 5, "hits": 2**32 - 1, "rarest_hits": 4, "commonest_hits": 9}


def test_every_key_is_documented(tmp_path):
    document = measure(tmp_path, SMALL.index, [])
    nested = [
        value for value in without(document, "options", "stage_seconds").values() if isinstance(value, dict)
    ]
    keys = set(document).union(document["runs"][0], *nested)
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text()
    assert keys - set(re.findall(r"`(\w+)`", manual)) == set()


@pytest.fixture
def report(tmp_path, capfd):
    def report(*names):
        paths = [str(tmp_path / f"{name}.json") for name in names]
        return main(["report", *paths, "--metrics", str(tmp_path / "sum.json")]), capfd.readouterr().err

    return report


def test_report_adds_times_and_follows_the_options_of_the_runs(tmp_path, report, no_probe):
    for number, part in enumerate(mostly_aligned_parts()[:2], 1):
        measure(tmp_path, GENOME.index, [part], str(number), shard=(number, 4), mixed=False, seed=number)
    code, err = report(1, 2)
    assert code == 0 and err.startswith("Warning: the total lacks the shards 3/4, 4/4\n")
    assert "aligned discordantly" in err and "mates make up" not in err
    assert json.loads((tmp_path / "sum.json").read_text())["stage_seconds"] == {"seed": 2.5}


@pytest.mark.parametrize(
    ("index", "changes", "cause"),
    [
        (SMALL.index, {"shard": (1, 2)}, "counted already"),
        (SMALL.index, {"shard": (2, 3)}, "another number of shards"),
        (SMALL.index, {"shard": None}, "another number of shards"),
        (SMALL.index, {"shard": (2, 2), "max_fragment": 99}, "option max_fragment differs"),
        (Genome({"one": "ACGT"}).index, {"shard": (2, 2)}, "reference differs"),
    ],
)
def test_report_refuses_what_does_not_belong_together(tmp_path, report, index, changes, cause):
    measure(tmp_path, SMALL.index, [], "a", shard=(1, 2))
    measure(tmp_path, index, [], "b", **changes)
    code, err = report("a", "b")
    assert code == 1 and re.fullmatch(f"jaxalign: .*b.json: .*{cause}; .*\n", err)
    assert not (tmp_path / "sum.json").exists()


@pytest.mark.parametrize("damage", [lambda text: text[:-9], lambda text: "", lambda text: '{"reads": 1}'])
def test_report_refuses_other_files(tmp_path, report, damage):
    measure(tmp_path, SMALL.index, [])
    (tmp_path / "run.json").write_text(damage((tmp_path / "run.json").read_text()))
    code, err = report("run")
    assert code == 1 and re.fullmatch("jaxalign: .*run.json: this is not a whole metrics file.*\n", err)


def test_report_does_not_overwrite_an_input(tmp_path, report):
    measure(tmp_path, SMALL.index, [], "sum")
    assert report("sum")[0] == 2
