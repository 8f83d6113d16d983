"""The HTML report, as a parser sees it."""

import random
from dataclasses import replace

import numpy as np
import pytest
from metrics_samples import Page, measure
from output_oracle import Genome, Read
from output_samples import arrays_of

from jaxalign.alignments import Kind
from jaxalign.metrics.charts import PLOT_BOTTOM, PLOT_TOP, Series, histogram

BASES = "".join(random.Random(1).choices("ACGT", k=400))
GENOME = Genome({"one": BASES})
ALWAYS = {"Alignment classes", "Time per stage", "Command and device", "Options in force"}
IF_ALIGNED = {"Mapping quality", "Edit distance", "Mismatches by cycle", "Reads per sequence"}
IF_ALIGNED |= {"Depth", "Duplicates", "Clipping by cycle"}
IF_READS = {"Hits of all seeds", "Hits of the rarest seed", "Seeds for each read", "Adapter content"}


def page_of(folder, reads, genome=GENOME, index=None, **more):
    measure(folder, index or genome.index, [arrays_of(reads, genome)] if reads else [], **more)
    return Page((folder / "run.html").read_text())


def pair():
    one = Read(BASES[:50], sequence=0, kind=Kind.CP, mapq=42, second_score=-12)
    return [one, replace(one, bases=BASES[250:300], position=250, reverse=True)]


def test_pairs_have_every_plot_and_need_nothing_else(tmp_path):
    page = page_of(tmp_path, pair() * 3)
    plots = {"Fragment lengths", "Best against second-best score"}
    assert set(page.within("h3")) == (ALWAYS | IF_ALIGNED | IF_READS | plots)
    assert {"300 to 309: 3 concordant pairs", "42: 6 reads"} <= set(page.within("title"))
    assert "limit 700" in page.within("text")
    assert not [
        tag for tag, attributes in page.elements if tag == "script" or {"src", "href"} & set(attributes)
    ]
    assert not any("url(" in style or "@import" in style for style in page.within("style"))
    # MultiQC would take a file with these words for a second log of the sample.
    assert not any("reads; of these:" in file.read_text() for file in tmp_path.iterdir())


def test_a_far_limit_does_not_squeeze_the_fragment_lengths(tmp_path):
    one, two = pair()
    page = page_of(tmp_path, [one, replace(two, bases=BASES[20:70], position=20)] * 200 + pair())
    assert "70 to 71: 200 concordant pairs" in page.within("title") and "limit 700" not in page.within("text")
    assert any("1 longer pairs are not shown" in note for note in page.within("p"))


@pytest.mark.parametrize(
    ("reads", "cards"),
    [
        ([], ALWAYS),
        ([Read("", filter=1)], ALWAYS | IF_READS),
        (
            [Read("T" + BASES[:30], sequence=0, left_clip=1, score=60, mapq=255)],
            ALWAYS | IF_READS | IF_ALIGNED,
        ),
    ],
    ids=["no reads", "none aligned", "one clipped read"],
)
def test_there_are_plots_only_of_what_there_is(tmp_path, reads, cards):
    assert set(page_of(tmp_path, reads, local=True).within("h3")) == cards


def test_names_stay_text(tmp_path):
    name = "<b id=name>&amp;\"'é"
    genome = Genome({name: BASES})
    measure(tmp_path, genome.index, [arrays_of(pair(), genome)], reads=f"{name}\udcff.fq")
    page = Page((tmp_path / "run.html").read_text())
    assert not [tag for tag, attributes in page.elements if "id" in attributes]
    assert name in page.within("span") and page.within("h1") == [f"{name}\\udcff.fq"]


def test_of_many_sequences_the_fullest_are_shown(tmp_path):
    starts = GENOME.index.tables.starts[0] + np.arange(100_001, dtype=np.uint32) * 2
    text = np.zeros((starts[-1] // 32 + 200, 3), np.uint32)
    tables = GENOME.index.tables._replace(starts=starts, text=text)
    index = replace(GENOME.index, names=[f"s{n}" for n in range(100_000)], tables=tables)
    batch, alignments = arrays_of([Read("AA", sequence=0) for _ in range(102)], GENOME)
    alignments.records["sequence"] = [*range(100), 99_999, 99_999]
    document = measure(tmp_path, index, [(batch, alignments)])
    html = (tmp_path / "run.html").read_text()
    shown = [text for text in Page(html).within("span") if text.startswith("s") and text[1:].isdigit()]
    assert shown == ["s99999", *(f"s{n}" for n in range(24))]
    assert "101 of 100,000. Those not shown have 76 reads" in html and len(html) < 50_000
    assert len(document["sequences"]["reads"]) == 100_000


def test_bars_are_as_tall_as_their_counts():
    page = Page(histogram([Series("a", "main", [50, 0, 10]), Series("b", "other", [50])], "x", "y"))
    boxes = [(float(box["y"]), float(box["height"])) for tag, box in page.elements if tag == "rect"]
    unit = (PLOT_BOTTOM - PLOT_TOP) / 100
    expected = [
        (PLOT_BOTTOM - 50 * unit, 50 * unit),
        (PLOT_TOP, 50 * unit),
        (PLOT_BOTTOM - 10 * unit, 10 * unit),
    ]
    assert np.allclose(boxes, expected, atol=0.1)
