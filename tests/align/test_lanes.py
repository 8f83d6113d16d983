"""Each lane's fragment limit is learnt from that lane, whatever the order of lanes and of pairs."""

import json
import random
import re
from dataclasses import replace

import pytest
from command import record_lines
from samples import PLAIN, library, pair_at, read_of

from jaxalign.reads.memory import batch_from_sequences
from jaxalign.search.fragments import sample

rng = random.Random(1)
LIBRARIES = {
    "short": library(rng, 200, 300, 30),
    "long": library(rng, 100, 650, 80),
    "tiny": [pair_at(0, 300)],
}


def lanes(folder, *names):
    for name in names:
        for mate in 0, 1:
            reads = enumerate(pair[mate] for pair in LIBRARIES[name])
            text = "".join(f"@{name}{n}\n{read.bases}\n+\n{read.qualities}\n" for n, read in reads)
            (folder / f"{name}{mate}.fq").write_text(text)
    first, second = (",".join(str(folder / f"{name}{mate}.fq") for name in names) for mate in (0, 1))
    return "-1", first, "-2", second


def test_a_lane_gets_the_records_that_it_would_get_alone(command):
    def records(*names, options=()):
        assert command.run("-x", command.index, *lanes(command.folder, *names), *options) == 0
        return record_lines(command.out)

    short, long = records("short"), records("long")
    assert all(int(line.split("\t")[1]) & 2 for line in short + long)
    assert records("short", "long") == short + long
    assert records("long", "short", options=["--batch-size", 38]) == long + short
    shards = [records("short", "long", options=["--shard", f"{number}/2"]) for number in (1, 2)]
    assert sorted(shards[0] + shards[1]) == sorted(short + long)


def test_the_log_and_the_metrics_give_each_lanes_limit(command):
    metrics = command.folder / "metrics.json"
    assert command.run("-x", command.index, *lanes(command.folder, *LIBRARIES), "--metrics", metrics) == 0
    [run] = json.loads(metrics.read_text())["runs"]
    limit = run["longest_fragment"]
    assert max(650 + 3 * 80, 500) < limit < 650 + 8 * 80
    found = [(lane["longest_fragment"], lane["learnt_from_pairs"]) for lane in run["lanes"]]
    assert found[1:] == [(limit, 100), (500, 0)]
    assert re.findall(r"\(-X\): (.*)", command.err) == [
        f"{found[0][0]}, learnt from 200 pairs, in lane 1",
        f"{limit}, learnt from 100 pairs, in lane 2",
        "500, the default, as too few pairs were placed with confidence, in lane 3",
    ]


def test_a_default_limit_is_called_one(command):
    report = command.folder / "report.html"
    command.lines(LIBRARIES["tiny"], "--report", report)
    assert "(-X): 500, the default" in command.err
    assert "learnt" not in command.out + command.err + report.read_text()


def test_amplicons_that_follow_each_other_are_all_concordant(command, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLED_PAIRS", 100)
    lines = command.lines([pair_at(1000, 300)] * 150 + [pair_at(9000, 620)] * 150, "--batch-size", 100)
    assert all("\tYT:Z:CP" in line for line in lines)


def test_pairs_that_follow_single_reads_in_one_file_are_learnt_from(command):
    single, path = read_of(PLAIN[:150]), command.folder / "reads.tab5"
    rows = [single] * 3 + [(*one, *two) for one, two in LIBRARIES["long"]] + [single]
    path.write_text("".join("\t".join([f"r{n}", *row]) + "\n" for n, row in enumerate(rows)))
    assert command.run("-x", command.index, "--tab5", path) == 0
    assert command.out.count("YT:Z:CP") == 200


@pytest.mark.parametrize("batch_pairs", [1, 7, 500])
def test_the_sample_depends_on_neither_order_nor_batches(monkeypatch, batch_pairs):
    monkeypatch.setattr(sample, "LEADING_PAIRS", 150)
    monkeypatch.setattr(sample, "SAMPLED_PAIRS", 30)

    def sampled(pairs, batch_pairs):
        bases = [read.bases for pair in pairs for read in pair]
        whole = batch_from_sequences(bases, names=["same"] * len(bases), paired=True)
        starts = range(0, len(bases), 2 * batch_pairs)
        drawn = sample.sample_pairs(
            replace(whole, reads=whole.reads[at:][: 2 * batch_pairs]) for at in starts
        )
        texts = [drawn.text[read["bases"] :][: read["length"]].tobytes().decode() for read in drawn.reads]
        return sorted(zip(texts[::2], texts[1::2], strict=True))

    leading, rest = LIBRARIES["short"][:150], LIBRARIES["short"][150:]
    expected = sampled(leading, 150)
    assert len(expected) == 30
    assert set(expected) <= {(one.bases, two.bases) for one, two in leading}
    assert sampled(leading[::-1] + rest, batch_pairs) == expected
