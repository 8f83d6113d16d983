"""`jaxalign compile` leaves nothing for a run to compile."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from jaxalign.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "example"


def jaxalign(*arguments):
    done = subprocess.run([sys.executable, "-m", "jaxalign", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.slow
def test_a_run_on_another_genome_then_adds_no_code(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXALIGN_CACHE", str(cache := tmp_path / "cache"))
    assert "pairs of 150 bases" in jaxalign("compile", "--read-lengths", "150", "--device", "cpu")
    made = set(cache.glob("code-*/*"))
    reads = "-1", EXAMPLE / "reads_1.fq.gz", "-2", EXAMPLE / "reads_2.fq.gz"
    outputs = "--mark-duplicates", "--report", tmp_path / "out.html", "-o", tmp_path / "out.bam"
    assert "Compiling" not in jaxalign(
        "align", "-x", EXAMPLE / "reference.fa.gz", *reads, *outputs, "--device", "cpu"
    )
    assert set(cache.glob("code-*/*")) == made
    assert os.geteuid() or all(path.stat().st_mode & 0o004 for path in (cache, *made))


def test_a_cache_that_cannot_be_written_is_an_error(tmp_path, monkeypatch, capfd):
    (tmp_path / "file").touch()
    monkeypatch.setenv("JAXALIGN_CACHE", str(tmp_path / "file" / "cache"))
    assert main(["compile"]) == 1
    assert "compiled code cannot be kept here" in capfd.readouterr().err
