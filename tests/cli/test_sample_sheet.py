"""`jaxalign align --sample-sheet`: each sample gets what a run of its own would give."""

import json
import random

import pysam
import pytest
from samples import assorted_pairs, library

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

SHEET = "sample,fq1,fq2\nshort,a_1.fq,a_2.fq\nmixed,c_1.fq,\nlong,b_1.fq,b_2.fq\nmixed,d_1.fq,d_2.fq\n"
OWN_RUNS = {
    "short": "-1 a_1.fq -2 a_2.fq --rg-id short.1",
    "long": "-1 b_1.fq -2 b_2.fq --rg-id long.1",
    "mixed": "-1 d_1.fq -2 d_2.fq --rg-id mixed.2 -U c_1.fq --rg-id mixed.1",
}


@pytest.fixture
def run(command, tmp_path):
    rng = random.Random(1)
    # Their fragments differ in length, so each sample must learn its own limit.
    lanes = (
        library(rng, 60, 300, 20),
        library(rng, 60, 700, 40),
        assorted_pairs(rng, 20),
        assorted_pairs(rng, 20),
    )
    for name, pairs in zip("abcd", lanes, strict=True):
        for mate, reads in enumerate(zip(*pairs, strict=True), 1):
            text = "".join(f"@{name}{n}\n{r.bases}\n+\n{r.qualities}\n" for n, r in enumerate(reads))
            (tmp_path / f"{name}_{mate}.fq").write_text(text)
    (tmp_path / "sheet.csv").write_text(SHEET)
    return lambda options: command.run("-x", command.index, *options.split())


def content(path):
    with pysam.AlignmentFile(path) as file:
        header = file.header.to_dict()
        return header["RG"], header.get("CO"), [record.to_string() for record in file]


@pytest.mark.parametrize("options", ["-p 1", "-p 5 --mark-duplicates"])
def test_each_sample_is_what_its_own_run_makes(run, command, tmp_path, options):
    assert run(f"--sample-sheet sheet.csv -o out/{{sample}}/x.bam --metrics {{sample}}.json {options}") == 0
    assert command.err.count("Aligning on") == 1
    told = command.err
    for name, reads in OWN_RUNS.items():
        assert run(f"--rg SM:{name} --rg LB:{name} --rg PL:ILLUMINA {reads} -o own.bam {options}") == 0
        assert content(f"out/{name}/x.bam") == content("own.bam")
        own_lines = [line for line in command.err.splitlines()[1:] if not line.startswith("Compiling")]
        assert "\n".join([f"== {name}", *own_lines]) in told
        assert json.loads((tmp_path / f"{name}.json").read_text())


@pytest.mark.parametrize("option", ["--un-conc {sample}_%.fq", "--al-conc {sample}_%.fq"])
def test_no_mate_s_file_replaces_any_sample_s_reads(run, command, tmp_path, option):
    (tmp_path / "own.csv").write_text("sample,fq1,fq2\na,a_1.fq,a_2.fq\nd,b_1.fq,b_2.fq\nx,d_1.fq,d_2.fq\n")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.fq")}
    assert run(f"--sample-sheet own.csv -o out/{{sample}}.bam {option}") == 1
    assert "a_1.fq: the output would overwrite an input" in command.err
    assert {path: path.read_bytes() for path in before} == before


def test_a_sample_that_fails_leaves_nothing_and_stops_no_other(run, command, tmp_path):
    (tmp_path / "a_2.fq").write_text("@a0\nACGT\n+\nII\n")
    assert run("--sample-sheet sheet.csv -o out/{sample}.bam -p 1") == 1
    assert command.err.splitlines()[-1].startswith("jaxalign: 1 of 3 samples failed")
    assert "Sample short: a_2.fq" in command.err.splitlines()[-1]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["long.bam", "mixed.bam"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "needs a file for each sample"),
        ("-o all.bam", "all.bam: every sample would write this file"),
        ("-o {sample}.bam --un-conc-gz left.fq.gz", "left.fq.gz: every sample would write this file"),
        ("-o {sample}.bam -U a_1.fq", "leave out -1, -2, -U"),
        ("-o {sample}.bam --rg-id x", "leave out"),
        ("-S {sample}_1.fq --sample-sheet named.csv", "b_1.fq: the output would overwrite an input"),
        (
            "-o {sample}.bam --sample-sheet absent.csv",
            "absent.csv, row 2, column fq1: there is no file 'z.fq'",
        ),
    ],
)
def test_what_would_lose_data_is_refused_before_any_work(run, command, tmp_path, options, cause):
    (tmp_path / "named.csv").write_text("sample,fq1\nb,a_1.fq\nother,b_1.fq\n")
    (tmp_path / "absent.csv").write_text("sample,fq1\nb,z.fq\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(f"--sample-sheet sheet.csv {options}") == 2
    assert cause in command.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
