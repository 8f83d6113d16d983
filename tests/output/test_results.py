"""Results as tables."""

import html
import random
from dataclasses import replace

import pytest
from sorting_oracle import crowded_fragments, indexed_genome, parts_of

from jaxalign.output.results import Rows, results_of

NAMES = ["<script>&", "b\udcff", "\x1b[2J", "d"]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    rng = random.Random(1)
    genome = indexed_genome(rng, tmp_path_factory.mktemp("results"))
    parts = parts_of(crowded_fragments(rng, genome, 200), genome, 50)
    found = results_of(genome.index, [Rows.of(genome.index, *part, 0) for part in parts], False, 2)
    assert found.score.mask.any()
    return replace(found, sequence_names=NAMES)


def expected_columns(found):
    columns = {name: column.tolist() for name, column in vars(found).items() if name != "sequence_names"}
    names = [NAMES[0], "b\\xff", *NAMES[2:], None]
    return columns | {"sequence": [names[number] for number in found.sequence]}


def test_pandas(found):
    pytest.importorskip("pandas")
    table = found.to_pandas()
    assert table.astype(object).where(table.notna(), None).to_dict("list") == expected_columns(found)


def test_polars(found):
    pytest.importorskip("polars")
    assert found.to_polars().to_dict(as_series=False) == expected_columns(found)


@pytest.mark.parametrize("name, shown", list(zip(NAMES, ["<script>&", "b\\udcff", "\\x1b[2J"], strict=False)))
def test_printing_shows_both_ends_and_keeps_names_as_text(found, name, shown):
    found = replace(found, sequence_names=[name] * 4)
    text, page = repr(found), found._repr_html_()
    assert text.startswith(f"Results: {len(found):,} records\n")
    assert len(text.splitlines()) == 13 and page.count("<tr>") == 12
    assert shown in text and html.escape(shown) in page and name not in page
