"""The workflow under --use-conda, in a fresh clone of what is committed."""

import re
import sys
from pathlib import Path

import pytest
from workflows import CHECKOUT, EXAMPLE_RECORDS, PAIRS, records, run, write_pairs, write_project

COMMAND = [Path(sys.executable).with_name("snakemake"), "--use-conda", "--cores", "all"]
DOWNLOAD_SECONDS = 1800


def snakemake(clone, *options):
    return run([*COMMAND, *options], clone, timeout=DOWNLOAD_SECONDS, PYTHONPATH="", CUDA_VISIBLE_DEVICES="")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone") / "a folder" / "jaxalign"
    run(["git", "clone", CHECKOUT, clone], CHECKOUT)
    snakemake(clone)
    return clone


def test_the_example_runs_once_and_without_cuda(clone):
    assert len(records(clone / "results/example.bam")) == EXAMPLE_RECORDS
    assert "Nothing to be done" in snakemake(clone)
    assert run(["git", "status", "--porcelain"], clone) == ""
    packages = [path.name for path in clone.glob(".snakemake/conda/*/lib/python3.*/site-packages/*")]
    assert "jaxlib" in packages and not any(re.match("nvidia|jax_cuda", name) for name in packages)


def test_snakemakes_report_holds_ours(clone):
    snakemake(clone, "--report", "report.html")
    page = (clone / "report.html").read_text()
    assert "example.report.html" in page and "multiqc.html" in page


def test_multiqc_lists_every_sample_by_its_whole_name(clone, tmp_path):
    names = "001", "001_trimmed", "001.sorted"
    write_project(
        tmp_path, "sample,fq1,fq2\n" + "".join(f"{name},{name}_1.fq,{name}_2.fq\n" for name in names)
    )
    for name in names:
        write_pairs(tmp_path, name, PAIRS[:101])
    snakemake(clone, "--directory", tmp_path, "--conda-prefix", clone / ".snakemake/conda")
    log = (tmp_path / "logs/multiqc.log").read_text()
    assert len(re.findall(r"Found 3 .*reports", log)) == 2, log
    page = (tmp_path / "results/multiqc.html").read_text()
    assert set(re.findall(r'data-original-sn="([^"]+)"', page)) == set(names)
