"""A real card, of which another process holds nearly all. Run these alone, as they starve other tests."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pysam
import pytest
from harness import DEVICES

EXAMPLE = Path(__file__).parents[2] / "example"
pytestmark = pytest.mark.skipif(
    "gpu-xla" not in DEVICES or "PYTEST_XDIST_WORKER" in os.environ, reason="needs a GPU to itself"
)
HOLD = """
import sys
from jaxalign.support.cuda import Card
card = Card(0)
with card.current():
    card.allocate(card.free_bytes() - int(sys.argv[1]))
print("held", flush=True)
sys.stdin.read()
"""


@contextmanager
def only_free(megabytes):
    command = [sys.executable, "-c", HOLD, str(megabytes << 20)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "held\n"
        yield


def align(output, *options):
    files = [",".join([str(EXAMPLE / f"reads_{mate}.fq.gz")] * 20) for mate in (1, 2)]
    reads = ["-x", EXAMPLE / "reference.fa.gz", "-1", files[0], "-2", files[1], "-X", "600"]
    command = [sys.executable, "-m", "jaxalign", "align", *reads, "--mark-duplicates", "-o", output, *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_a_crowded_card_gives_the_same_records(tmp_path):
    assert align(tmp_path / "cpu.bam", "--device=cpu").returncode == 0
    with only_free(1500):
        run = align(tmp_path / "gpu.bam", "--device=gpu")
    assert run.returncode == 0, run.stderr
    assert pysam.view(str(tmp_path / "gpu.bam")) == pysam.view(str(tmp_path / "cpu.bam"))


@pytest.mark.parametrize("megabytes", [100, 560])
def test_a_full_card_is_refused_and_leaves_no_output(tmp_path, megabytes):
    """With the lesser room CUDA cannot start. With the greater it does on an H200, and leaves about 20 MB."""
    with only_free(megabytes):
        run = align(tmp_path / "gpu.bam", "--device=gpu")
    assert run.returncode == 1
    assert "--device cpu" in run.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())
