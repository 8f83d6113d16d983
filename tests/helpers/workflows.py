"""Runs Snakemake as a user would, on a folder of reads from `samples.GENOME`."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pysam
import pytest
from command import HANG_SECONDS
from samples import GENOME, assorted_pairs, library

pytest.importorskip("snakemake")

CHECKOUT = Path(__file__).parents[2]
SNAKEFILE = CHECKOUT / "workflow" / "Snakefile"
EXAMPLE_RECORDS = 4000

# The last twenty are copies. Fragments are longer than the least -X, so the learnt one matters.
_pairs = library(random.Random(1), 150, 600, 40) + assorted_pairs(random.Random(2), 51)
PAIRS = _pairs + _pairs[:20]


def write_reads(path, reads, prefix="r"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"@{prefix}{n}\n{r.bases}\n+\n{r.qualities}\n" for n, r in enumerate(reads)))


def write_pairs(folder, name, pairs, prefix="r"):
    for mate, reads in enumerate(zip(*pairs, strict=True), 1):
        write_reads(folder / f"{name}_{mate}.fq", reads, prefix)


def write_genome(folder):
    (folder / "genome.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in GENOME.items()))


def write_project(folder, sheet, config=""):
    """The sheet may name a_1.fq, a_2.fq, b_1.fq and b_2.fq. Lane b has the copies of pairs in lane a."""
    (folder / "config").mkdir(parents=True)
    write_genome(folder)
    write_pairs(folder, "a", PAIRS[:101], "a")
    write_pairs(folder, "b", PAIRS[101:], "b")
    (folder / "sheet.csv").write_text(sheet)
    (folder / "config" / "config.yaml").write_text(f"samples: sheet.csv\nreference: genome.fa\n{config}")


def snakemake_command(*options, snakefile=SNAKEFILE):
    return [sys.executable, "-m", "snakemake", "--snakefile", snakefile, "--cores", "2", *options]


def run(command, folder, fails=False, timeout=HANG_SECONDS, **variables):
    """All that the command printed."""
    done = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
    )
    assert bool(done.returncode) == fails, done.stdout
    return done.stdout


def snakemake(folder, *options, snakefile=SNAKEFILE, fails=False, **variables):
    """With any real GPU hidden, and Snakemake's own cache kept out of the user's."""
    variables = {"CUDA_VISIBLE_DEVICES": "", "XDG_CACHE_HOME": str(folder / ".cache"), **variables}
    return run(snakemake_command(*options, snakefile=snakefile), folder, fails, **variables)


def pretend_gpus(folder, count, uuid_prefix="GPU-"):
    """A PATH on which nvidia-smi lists this many."""
    program = folder / "bin" / "nvidia-smi"
    program.parent.mkdir(parents=True)
    program.write_text(
        "#!/bin/sh\n" + "".join(f"echo 'GPU {n}: A (UUID: {uuid_prefix}{n})'\n" for n in range(count))
    )
    program.chmod(0o755)
    return f"{program.parent}{os.pathsep}{os.environ['PATH']}"


def records(path):
    with pysam.AlignmentFile(path) as file:
        return [record.to_string() for record in file]


def header(path):
    with pysam.AlignmentFile(path) as file:
        return file.header.to_dict()
