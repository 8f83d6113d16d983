"""The workflow after a kill, with no home to write in, and with a shared store of indexes."""

import os
import signal
import subprocess
import time

from workflows import records, snakemake, snakemake_command, write_project

SHEET = "sample,fq1,fq2\ns,a_1.fq,a_2.fq\ns,b_1.fq,b_2.fq\n"
CONFIG = "device: cpu\nmultiqc: false"


def test_the_run_after_a_killed_one_gives_the_same_records(tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    for folder in whole, killed:
        write_project(folder, SHEET, CONFIG)
    snakemake(whole)
    with subprocess.Popen(snakemake_command(), cwd=killed, start_new_session=True) as process:
        while not list(killed.glob("results/.s.bam*.partial")):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    assert list(killed.glob(".snakemake/locks/*")) and not (killed / "results/s.bam").exists()
    snakemake(killed)
    assert records(killed / "results/s.bam") == records(whole / "results/s.bam")


def test_jobs_that_start_together_share_code_without_a_users_cache(tmp_path):
    def compiled_stages():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob(".snakemake/jaxalign/code-*/stage-*")}

    write_project(tmp_path, "sample,fq1\ns,s.fq\nt,t.fq\nu,u.fq\n", f"{CONFIG}\nthreads: 1")
    for name in "stu":
        (tmp_path / f"{name}.fq").write_bytes((tmp_path / "a_1.fq").read_bytes())
    unwritable = {"JAXALIGN_CACHE": str(tmp_path / "genome.fa" / "cache")}
    snakemake(tmp_path, "results/s.bam", "results/t.bam", **unwritable)
    written = compiled_stages()
    snakemake(tmp_path, "results/u.bam", **unwritable)
    assert written and compiled_stages() == written
    s, t, u = ([r.replace(f"RG:Z:{n}", "") for r in records(tmp_path / f"results/{n}.bam")] for n in "stu")
    assert s == t == u


def test_a_second_project_takes_the_index_from_snakemakes_cache(tmp_path):
    (store := tmp_path / "store").mkdir()
    for name, builds in ("one", True), ("other", False):
        write_project(tmp_path / name, SHEET, CONFIG)
        printed = snakemake(tmp_path / name, "results/s.bam", "--cache", SNAKEMAKE_OUTPUT_CACHE=str(store))
        assert ("Moving output file resources/reference.jxi to cache" in printed) == builds
        assert (tmp_path / name / "resources/reference.jxi").resolve().parent == store
    assert records(tmp_path / "one/results/s.bam") == records(tmp_path / "other/results/s.bam")
