"""The workflow, run by Snakemake without conda."""

import re
import shutil

import pysam
import pytest
from workflows import PAIRS, SNAKEFILE, header, pretend_gpus, records, snakemake, write_project

LIBRARY = "it's $(touch x) {0} ; --y"
SHEET = f"""\
sample,lane,fq1,fq2,library,shards
whole,A,a_1.fq,a_2.fq,{LIBRARY},
whole,B,"-b, $y.fq",b_2.fq,{LIBRARY},
split,A,c_1.fq,c_2.fq,{LIBRARY},2
split,B,b_1.fq,d_2.fq,{LIBRARY},
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workflow") / "a folder"
    write_project(folder, SHEET, "multiqc: false\nextra: --compression-level 0")
    for copy, name in {"-b, $y": "b_1", "c_1": "a_1", "c_2": "a_2", "d_2": "b_2"}.items():
        shutil.copy(folder / f"{name}.fq", folder / f"{copy}.fq")
    snakemake(folder)
    return folder


def test_a_sample_is_what_the_command_makes_of_its_lanes(finished, command, tmp_path):
    first, second = (f"{finished}/a_{mate}.fq,{finished}/b_{mate}.fq" for mate in (1, 2))
    groups = "--rg", f"LB:{LIBRARY}", "--rg-id", "whole.A", "--rg-id", "whole.B"
    options = "-x", command.index, "-1", first, "-2", second, *groups, "--mark-duplicates"
    assert command.run(*options, "-o", tmp_path / "typed.bam") == 0
    assert records(finished / "results/whole.bam") == records(tmp_path / "typed.bam")
    summary = (finished / "results/whole.summary.txt").read_text()
    assert summary.startswith(f"{len(PAIRS)} reads") and summary in command.err
    with pysam.AlignmentFile(finished / "results/whole.bam") as file:
        assert sum(record.is_duplicate for record in file.fetch("plain")) >= 40


def test_the_sheets_text_reaches_the_header_unchanged(finished):
    assert header(finished / "results/whole.bam")["RG"] == [
        {"ID": f"whole.{lane}", "SM": "whole", "LB": LIBRARY, "PL": "ILLUMINA"} for lane in "AB"
    ]


def test_shards_change_nothing(finished):
    whole, split = (finished / "results" / name for name in ("whole", "split"))
    renamed = [line.replace("RG:Z:split", "RG:Z:whole") for line in records(split.with_suffix(".bam"))]
    assert renamed == records(whole.with_suffix(".bam"))
    assert split.with_suffix(".summary.txt").read_text() == whole.with_suffix(".summary.txt").read_text()
    assert not list(finished.glob("results/parts/*/*.bam"))


def test_the_compression_level_reaches_the_merge(finished):
    assert b"RGZsplit.A" in (finished / "results/split.bam").read_bytes()


def test_a_second_run_has_nothing_to_do(finished):
    assert "Nothing to be done" in snakemake(finished)


@pytest.mark.parametrize("change", ["extra=--local", "mark_duplicates=false", "samples=swapped.csv"])
def test_a_change_aligns_again_with_the_same_index(finished, change):
    (finished / "swapped.csv").write_text(re.sub(r"(._1.fq),(._2.fq)", r"\2,\1", SHEET))
    plan = snakemake(finished, "--dry-run", "--config", change)
    assert "rule align:" in plan and "rule merge:" in plan and "rule index:" not in plan


def test_a_fault_stops_the_run_before_any_job(tmp_path):
    write_project(tmp_path, "sample,fq1\ns,a_1.fq\nt,c_1.fq\n")
    assert "sheet.csv, row 3, column fq1: there is no file" in snakemake(tmp_path, fails=True)
    assert not (tmp_path / "logs").exists()


def test_the_example_needs_no_edit_and_no_gpu(tmp_path):
    plan = snakemake(tmp_path, "--dry-run")
    assert "output: results/example.bam," in plan and "gpu=" not in plan


def test_a_job_that_was_given_a_gpu_never_uses_the_cpu(tmp_path, genome_index):
    write_project(tmp_path, "sample,fq1\ns,a_1.fq\n", f"index: {genome_index}")
    machine = {"PATH": pretend_gpus(tmp_path, 3), "CUDA_VISIBLE_DEVICES": "GPU-absent,GPU-missing"}
    printed = snakemake(tmp_path, fails=True, **machine)
    assert re.search(r"Provided resources: gpu=\D*2\b", printed) and re.search(
        "resources: tmpdir.*gpu=1", printed
    )
    assert "Rule align: --device gpu: JAX finds no such device" in printed
    assert not (tmp_path / "results/s.bam").exists()


def test_another_workflow_imports_it_as_a_module(tmp_path, genome_index):
    write_project(tmp_path, "sample,fq1\ns,copy.fq\n")
    config = {"samples": "sheet.csv", "index": str(genome_index), "format": "cram", "mark_duplicates": False}
    (tmp_path / "Snakefile").write_text(f"""
module jaxalign:
    snakefile: {str(SNAKEFILE)!r}
    config: {config}
    prefix: "mapping"

use rule * from jaxalign as jaxalign_*

rule copy:
    input: "a_1.fq"
    output: "mapping/copy.fq"
    shell: "cp {{input}} {{output}}"
""")
    snakemake(tmp_path, "mapping/results/s.cram", snakefile="Snakefile")
    cram = tmp_path / "mapping/results/s.cram"
    with pysam.AlignmentFile(cram, reference_filename=str(tmp_path / "genome.fa")) as file:
        assert len(list(file.fetch("plain"))) == 101
