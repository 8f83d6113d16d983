"""Input that alternates pairs and single reads gives what each of them gives in a batch of its own."""

import itertools
import json
import random
from pathlib import Path

import pytest
from fastq_samples import record
from format_samples import bam, bam_record
from samples import PLAIN, pair_at

from jaxalign.reads import chunks, lanes
from jaxalign.search.fragments import lanes as fragment_lanes

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

RNG = random.Random(5)
FRAGMENTS = [
    pair_at(RNG.randrange(2000), RNG.choice([300, 320, 900]))[: RNG.choice([1, 2])] for _ in range(40)
]
FRAGMENTS[7] = [read._replace(bases=read.bases[::-1]) for read in FRAGMENTS[7]]
FRAGMENTS[9] = [read._replace(bases=read.bases[:80] + PLAIN[5000:5070]) for read in FRAGMENTS[9]]


def written(form):
    """Writes the fragments, with a UMI and a tag each. Returns the options that read them."""
    reads = [
        (b"r%d:AC%s" % (number, b"GT"[number % 2 :]), read.bases.encode(), b"I" * len(read.bases), flag)
        for number, fragment in enumerate(FRAGMENTS)
        for read, flag in zip(fragment, [77, 141] if len(fragment) == 2 else [4], strict=True)
    ]
    if form == "bam":
        Path("reads").write_bytes(bam(*(bam_record(*read, b"XYZ%s\0" % read[0]) for read in reads)))
        return "-b reads --preserve-tags --umi name"
    if form == "tab6":
        fragments = (own for _, own in itertools.groupby(reads, lambda read: read[0]))
        lines = (b"\t".join(column for read in own for column in read[:3]) for own in fragments)
        Path("reads").write_bytes(b"\n".join(lines))
        return "--tab6 reads"
    Path("reads").write_bytes(b"".join(record(*read[:3]) for read in reads))
    return "--interleaved reads --pair-by-name"


def outputs(command, options):
    files = "--un un --al al --un-conc uc --al-conc ac --metrics metrics -S out.sam --no-head"
    assert command.run("-x", command.index, *f"{options} {files}".split()) == 0, command.err
    metrics = json.loads(Path("metrics").read_text())
    texts = [Path(name).read_text() for name in ("out.sam", "un", "al", "uc.1", "uc.2", "ac.1", "ac.2")]
    return texts, {key: value for key, value in metrics.items() if key not in ("runs", "stage_seconds")}


@pytest.mark.parametrize(
    "form, options",
    [
        ("bam", "--mark-duplicates"),
        ("tab6", "--shard 2/3 -s 1"),
        ("fastq", "--trim-adapters"),
        pytest.param("bam", "--split", marks=pytest.mark.slow),
    ],
)
def test_every_output_is_as_from_one_fragment_at_a_time(command, monkeypatch, form, options):
    monkeypatch.setattr(lanes, "SMALLEST_LOAD", 1)
    options = f"{written(form)} {options}"
    together = outputs(command, f"{options} --batch-size 30")
    assert len(together[0][0].splitlines()) >= len(FRAGMENTS) // 3
    monkeypatch.setattr(chunks, "_end_of_batches", lambda *_: 1)
    assert outputs(command, options) == together


def test_fragments_are_learnt_only_up_to_so_many_single_reads(command, monkeypatch):
    monkeypatch.setattr(fragment_lanes, "MOST_SINGLE_READS", 25)
    one, two = pair_at(0, 300)
    pair, single = "\t".join(["p", *one, *two]), "\t".join(["u", *one])
    Path("reads").write_text(f"{pair}\n{single}\n" * 40)
    assert command.run("-x", command.index, "--tab5", "reads") == 0
    assert "learnt from 25 pairs" in command.out
