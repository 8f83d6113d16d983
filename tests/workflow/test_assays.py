"""The key and column `assay`: the options and tracks that each sample gets."""

import gzip
import json
import re
import shlex

import numpy as np
import pytest
from tracks_oracle import depths_in, fragments_in, values_in
from workflows import CHECKOUT, PAIRS, snakemake, write_pairs, write_project

from jaxalign.cli.arguments import parse_arguments
from jaxalign.errors import UsageError
from jaxalign.workflow.assays import ASSAYS
from jaxalign.workflow.groups import groups_of
from jaxalign.workflow.settings import Origin, load_settings

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

SHEET = """\
sample,fq1,fq2,assay
open,1.fq,2.fq,ATAC-seq
single,3.fq,,atac
bound,4.fq,,ChIP
plain,5.fq,,
"""


@pytest.fixture
def load(tmp_path):
    def load(sheet=SHEET, **config):
        for name in "ref.fa", *re.findall(r"\d\.fq", sheet):
            (tmp_path / name).touch()
        (tmp_path / "sheet").write_text(sheet)
        return load_settings({"samples": "sheet", "reference": "ref.fa", **config}, CHECKOUT, Origin(), print)

    return load


def meaning(options):
    return parse_arguments(["align", "-x", "-", "-U", "-", *shlex.split(options)])


def test_the_sheet_goes_before_the_config(load):
    recipes = load(assay="variants").recipes
    assert [recipe.tracks for recipe in recipes.values()] == [
        ("coverage", "fragments"),
        *[("coverage",)] * 2,
        (),
    ]
    assert [meaning(recipe.options).get("split") for recipe in recipes.values()] == [None, None, None, True]
    assert meaning(recipes["open"].options)["tn5_shift"] and "tn5" not in recipes["single"].options
    assert "-X 2000" in recipes["open"].for_shards and "--tn5-shift" in recipes["open"].for_merge


def test_extra_has_the_last_word(load):
    recipes = load(assay="variants", extra="-X 700 --no-per-million --bin-size=5 --no-split").recipes
    given = meaning(recipes["open"].options)
    assert (given["max_fragment"], given["per_million"], given["bin_size"]) == (700, False, 5)
    assert meaning(recipes["plain"].options)["split"] is False and "bin-size" not in recipes["plain"].options


@pytest.mark.parametrize(
    ("sheet", "config", "message"),
    [
        (SHEET, {"assay": "rna"}, r"key assay: 'rna' will not do; .*\(generic, variants, atac, chip\)"),
        (SHEET.replace("ChIP", "chop"), {}, r"row 4, column assay: 'chop' will not do; .*atac, chip\)"),
        (f"{SHEET}bound,6.fq,,atac", {}, "row 6, column assay: an earlier row gives chip"),
        (SHEET, {"assay": "variants", "extra": "-k 2"}, "cannot go with -k.*plain has the assay variants"),
        (SHEET, {"extra": "--coverage x.bw"}, "the workflow itself decides coverage"),
        (SHEET.replace("ATAC-seq", ""), {"extra": "--tn5-shift"}, "a track that no sample gets"),
    ],
)
def test_faults(load, sheet, config, message):
    with pytest.raises(UsageError, match=message):
        load(sheet, **config)


def test_a_group_has_one_assay(load):
    rows = "".join(f"s{n},{n}.fq,{'chip' if n % 2 else ''}\n" for n in range(8))
    groups = groups_of(load(f"sample,fq1,assay\n{rows}", group_size=96))
    assert groups == [["s0", "s2", "s4", "s6"], ["s1", "s3", "s5", "s7"]]


def test_the_manual_and_the_schemas_list_the_assays():
    manual = (CHECKOUT / "config/README.md").read_text()
    for name, assay in ASSAYS.items():
        assert f"| `{name}` | {f'`{assay.options}` ' if assay.options else ''}|" in manual
    assert f"enum: [{', '.join(ASSAYS)}]" in (CHECKOUT / "workflow/schemas/config.schema.yaml").read_text()
    row = json.loads((CHECKOUT / "jaxalign/sheets/row.schema.json").read_text())
    assert row["properties"]["assay"]["enum"] == list(ASSAYS)


@pytest.mark.slow
def test_each_kind_of_job_makes_its_tracks_and_advice_is_shown(tmp_path, genome_index):
    rows = "whole,a_1.fq,a_2.fq,atac,\nsharded,c_1.fq,c_2.fq,atac,2\nswapped,d_1.fq,d_2.fq,,\n"
    rows += "g1,b_1.fq,,chip,\ng2,b_2.fq,,chip,\n"
    config = f"index: {genome_index}\nmultiqc: false\ngroup_size: 2\nextra: --bin-size 1 --no-per-million"
    write_project(tmp_path, f"sample,fq1,fq2,assay,shards\n{rows}", config)
    write_pairs(tmp_path, "c", PAIRS)
    write_pairs(tmp_path, "d", [(one, type(two)(*two.flipped(True))) for one, two in PAIRS[:100]])
    printed = snakemake(tmp_path)
    assert re.findall(r"^Advice.*?:", printed, re.M) == ["Advice for swapped:"] and "try --ff" in printed
    assert all(f"rule {name}" in printed for name in ("align_with_fragments", "merge_with", "align_group_1"))
    results = tmp_path / "results"
    assert sorted(path.stem for path in results.glob("*.bw")) == ["g1", "g2", "sharded", "whole"]
    for name in "whole", "sharded", "g1":
        depths, _ = depths_in(results / f"{name}.bam", 30, whole_fragments=True)
        found = values_in(results / f"{name}.bw")
        assert all(np.array_equal(found[sequence], depths[sequence]) for sequence in depths)
        metrics = json.loads((results / f"{name}.metrics.json").read_text())
        assert metrics["sample"] == name and metrics["depth"]["mean"] > 0 and metrics["duplicates"]
    for name in "whole", "sharded":
        lines = gzip.decompress((results / f"{name}.fragments.tsv.gz").read_bytes()).decode().splitlines()
        fragments = fragments_in(results / f"{name}.bam", 30)
        expected = [f"{sequence}\t{start + 4}\t{end - 5}\t{name}\t1" for sequence, start, end, _ in fragments]
        assert sorted(lines) == sorted(expected) != []
    assert "Nothing to be done" in snakemake(tmp_path)
