"""The summary, the metrics and the advice under --split."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
from metrics_samples import listed, measure
from output_samples import random_genome
from split_oracle import runs_from
from split_samples import random_split_reads, split_arrays_of

from jaxalign.alignments import NO_SCORE, Role
from jaxalign.cli.main import main
from jaxalign.metrics import evidence
from jaxalign.metrics.advice import advice_for
from jaxalign.options import Options

STORED = Path(__file__).parents[1] / "stored" / "metrics.json"
NO_EVIDENCE = dict.fromkeys(
    ["ff", "fr", "rf", "rr", "unaligned", "filtered", "match_whole", "match_in_part"], 0
)


@pytest.fixture(scope="module")
def genome():
    return random_genome(random.Random(1))


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    """The made-up genome has no FM-index in which unaligned reads could be looked up."""
    monkeypatch.setattr(evidence, "probe", lambda index, reads: [None] * len(reads))


def test_split_reads_are_counted_once_and_add_up(genome, tmp_path, capfd):
    alignments = random_split_reads(random.Random(2), genome, True, 60)
    reads = runs_from(alignments, Role.PRIMARY)
    split = sum(any(each.role == Role.SUPPLEMENTARY for each in own) for own in reads)
    primaries = [own[0] for own in reads if own[0].mapped]
    parts = [split_arrays_of(alignments, genome)]
    for name in "one", "two":
        document = measure(tmp_path, genome.index, parts, name, f"{name}.fq", split=True)
    assert (document["summary"]["reads"], document["summary"]["split"]) == (120, split)
    assert document["histograms"]["mapq"] == listed(each.mapq for each in primaries)
    assert sum(document["histograms"]["edit_distance"]) == len(primaries)
    scores = Counter((each.score, each.second_score) for each in primaries if each.second_score != NO_SCORE)
    assert document["best_and_second"] == sorted([*key, count] for key, count in scores.items())
    assert f"<dt>split into parts</dt><dd>{split / 120:.2%}" in (tmp_path / "one.html").read_text()

    assert main(["report", str(tmp_path / "one.json"), str(tmp_path / "two.json")]) == 0
    assert (
        f"rate\n{2 * split} ({split / 120:.2%}) of all reads and mates were split" in capfd.readouterr().err
    )


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("split", [False, True])
def test_the_releases_metrics_add_up_with_new_ones_of_the_same_mode(genome, tmp_path, capfd, order, split):
    parts = [split_arrays_of(random_split_reads(random.Random(3), genome, True, 4), genome)]
    new = measure(tmp_path, genome.index, parts, split=split)
    paths = [str(STORED), str(tmp_path / "run.json")][::order]
    Path(tmp_path / "run.json").write_text(
        json.dumps(new | {"sequences": json.loads(STORED.read_text())["sequences"]})
    )
    assert main(["report", *paths, "--report", str(tmp_path / "total.html")]) == int(split)
    assert ("differs" if split else "15 reads; of these") in capfd.readouterr().err


@pytest.mark.parametrize(
    ("figures", "options", "ending"),
    [
        ({"rf": 400}, {}, "try --rf"),
        ({"rf": 400}, {"pairing": False}, None),
        ({"fr": 400, "pairs_past_limit": [0] * 20 + [100]}, {}, None),
        ({"fr": 400, "pairs_past_limit": [0] * 20 + [100]}, {"max_fragment": 500}, "try -X 1000"),
        ({"unaligned": 500, "match_in_part": 500}, {}, None),
        ({"unaligned": 1000, "filtered": 1000}, {}, "check the trimming"),
        ({"unaligned": 1000, "match_whole": 1000}, {}, "check the limits on strands and scores"),
    ],
)
def test_advice_names_only_what_applies_to_split_alignment(figures, options, ending):
    advice = advice_for(NO_EVIDENCE | {"reads": 1000} | figures, Options(split=True, **options))
    assert advice.endswith(ending) if ending else advice is None
