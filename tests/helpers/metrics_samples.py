"""Hands made-up alignments to the metrics' sink, and recomputes its figures from a BAM file."""

import json
from collections import Counter
from contextlib import ExitStack
from html.parser import HTMLParser

import pysam

from jaxalign.alignments import FragmentLimit
from jaxalign.cli.outputs import claims
from jaxalign.io.overwriting import Inputs
from jaxalign.metrics.sink import MetricsFiles
from jaxalign.options import Input, Options, Output
from jaxalign.output.encoder import SLICE, Encoder
from jaxalign.sink import Run
from jaxalign.support.timing import Clock

LONGEST_FRAGMENT = 700


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements = []
        self.texts = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        if text.strip():
            self.texts.append((self.lasttag, text))

    def within(self, *tags):
        return [text for tag, text in self.texts if tag in tags]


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
        sink = MetricsFiles(output, claims(stack, Inputs([])))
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
    clipped = []
    for record in records:
        cycles = range(record.query_length)[:: -1 if record.is_reverse else 1]
        aligned += cycles[record.query_alignment_start : record.query_alignment_end]
        clipped += [*cycles[: record.query_alignment_start], *cycles[record.query_alignment_end :]]
        columns = record.get_aligned_pairs(matches_only=True, with_seq=True)
        mismatched += [cycles[offset] for offset, _, base in columns if base.islower()]
    return listed(aligned), listed(mismatched, len(listed(aligned))), listed(clipped)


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
    longest = 2 * document["runs"][0]["longest_fragment"]
    for tag, kind in ("CP", "concordant"), ("DP", "discordant"):
        lengths_of_kind = [record.template_length for record in mapped if record.get_tag("YT") == tag]
        expected[f"{kind}_fragments"] = listed(n for n in lengths_of_kind if 0 < n <= longest)
    assert document["longer_fragments"] == sum(record.template_length > longest for record in mapped)
    assert {key: document["histograms"][key] for key in expected} == expected
    for mate in 1, 2:
        *own, clipped = _cycles(record for record in mapped if record.is_read2 == (mate == 2))
        assert [document["cycles"][f"aligned_{mate}"], document["cycles"][f"mismatches_{mate}"]] == own
        assert document["clipping"][f"clipped_{mate}"] == clipped
    scores = Counter(
        (record.get_tag("AS"), record.get_tag("XS")) for record in mapped if record.has_tag("XS")
    )
    assert document["best_and_second"] == sorted([*key, reads] for key, reads in scores.items())
    reads = listed((record.reference_id for record in mapped), len(names))
    assert document["sequences"] == {"names": names, "lengths": lengths, "reads": reads}
