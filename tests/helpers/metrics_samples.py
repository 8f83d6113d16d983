"""Hands made-up alignments to the metrics' sink, and recomputes its figures from a BAM file."""

import json
from collections import Counter
from contextlib import ExitStack

import pysam

from jaxalign.alignments import FragmentLimit
from jaxalign.cli.outputs import claims
from jaxalign.metrics.sink import MetricsFiles
from jaxalign.options import Input, Options, Output
from jaxalign.output.encoder import SLICE, Encoder
from jaxalign.sink import Run
from jaxalign.support.timing import Clock

LONGEST_FRAGMENT = 700


def measure(folder, index, parts, name="run", reads="reads.fq", shard=None, **options):
    """Writes NAME.json and NAME.html. Returns the first, parsed."""
    source = Input(unpaired=(reads,), shard=shard)
    clock = Clock()
    clock.seconds["seed"] = 1.25
    command = ["jaxalign", "align", "-U", reads]
    told = []
    run = Run(
        index,
        source,
        Options(**options),
        command,
        ["a CPU"],
        {0: FragmentLimit(LONGEST_FRAGMENT, 4000)},
        [],
        1,
        clock,
        told.append,
    )
    output = Output(metrics=folder / f"{name}.json", report=folder / f"{name}.html")
    with ExitStack() as stack:
        sink = MetricsFiles(output, claims(stack, []))
        sink.begin(run)
        for part in parts:
            list(Encoder(index, output, run.edits).slices(*part, 1, SLICE))
            sink.take(*part)()
        sink.finish()
    document = json.loads(output.metrics.read_text())
    assert told == ([document["advice"]] if document["advice"] else [])
    return document


def listed(values, length=None):
    counts = Counter(values)
    return [counts[value] for value in range(max(counts, default=-1) + 1 if length is None else length)]


def _cycles(records):
    aligned = []
    mismatched = []
    for record in records:
        cycles = range(record.query_length)[:: -1 if record.is_reverse else 1]
        aligned += cycles[record.query_alignment_start : record.query_alignment_end]
        columns = record.get_aligned_pairs(matches_only=True, with_seq=True)
        mismatched += [cycles[offset] for offset, _, base in columns if base.islower()]
    return listed(aligned), listed(mismatched, len(listed(aligned)))


def assert_agrees_with_bam(document, path):
    with pysam.AlignmentFile(path) as file:
        names = list(file.references)
        lengths = list(file.lengths)
        records = [record for record in file if not record.is_secondary]
    mapped = [record for record in records if not record.is_unmapped]
    kinds = Counter((record.get_tag("YT"), not record.is_unmapped) for record in records)
    unpaired = [record.has_tag("XS") for record in mapped if not record.is_paired]
    summary = dict(document["summary"])
    # A BAM file does not say whether a pair, or a lone mate, has a second place.
    assert 2 * (summary.pop("concordant_once") + summary.pop("concordant_several")) == kinds["CP", True]
    assert summary.pop("mates_once") + summary.pop("mates_several") == kinds["UP", True]
    assert summary == {
        "reads": len(records),
        "aligned": len(mapped),
        "pairs": sum(record.is_read1 for record in records),
        "unpaired": sum(not record.is_paired for record in records),
        "split": sum(record.has_tag("SA") for record in records),
        "discordant": kinds["DP", True] / 2,
        "mates_unaligned": kinds["UP", False],
        "unpaired_unaligned": kinds["UU", False],
        "unpaired_once": unpaired.count(False),
        "unpaired_several": unpaired.count(True),
    }
    filters = [record.get_tag("YF") for record in records if record.has_tag("YF")]
    assert document["filtered"] == {tag: filters.count(tag) for tag in ("LN", "NS", "SC", "QC")}

    expected = {
        "read_length": listed(record.query_length for record in records),
        "mapq": listed(record.mapping_quality for record in mapped),
        "edit_distance": listed(min(record.get_tag("NM"), 1000) for record in mapped),
    }
    for tag, kind in ("CP", "concordant"), ("DP", "discordant"):
        mates = [record for record in mapped if record.get_tag("YT") == tag]
        spans = [
            max(one.reference_end, two.reference_end) - min(one.reference_start, two.reference_start)
            for one, two in zip(mates[::2], mates[1::2], strict=True)
            if one.reference_id == two.reference_id
        ]
        expected[f"{kind}_fragments"] = listed(
            s for s in spans if s <= 2 * document["runs"][0]["longest_fragment"]
        )
    assert {key: document["histograms"][key] for key in expected} == expected
    for mate in 1, 2:
        own = _cycles(record for record in mapped if record.is_read2 == (mate == 2))
        assert (document["cycles"][f"aligned_{mate}"], document["cycles"][f"mismatches_{mate}"]) == own
    scores = Counter(
        (record.get_tag("AS"), record.get_tag("XS")) for record in mapped if record.has_tag("XS")
    )
    assert document["best_and_second"] == sorted([*key, reads] for key, reads in scores.items())
    reads = listed((record.reference_id for record in mapped), len(names))
    assert document["sequences"] == {"names": names, "lengths": lengths, "reads": reads}
