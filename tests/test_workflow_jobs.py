"""What keeps jobs apart: their GPUs, their memory, and the locks of earlier runs."""

import os
import socket
import subprocess
from contextlib import ExitStack

import pytest
from workflows import pretend_gpus

from jaxalign.workflow import killed_runs, resources
from jaxalign.workflow.gpus import own_gpu, visible_gpus


@pytest.mark.parametrize(
    ("present", "chosen", "visible"),
    [
        (0, None, []),
        (0, "0", []),
        (3, None, ["0", "1", "2"]),
        (3, "2,0", ["2", "0"]),
        (3, "", []),
        (3, "-1", []),
        (3, "1,7,2", ["1"]),
        (3, "GPU-2", ["GPU-2"]),
    ],
)
def test_gpus_are_those_that_cuda_would_see(tmp_path, monkeypatch, present, chosen, visible):
    monkeypatch.setenv("PATH", pretend_gpus(tmp_path, present))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if chosen is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert visible_gpus() == visible


def test_jobs_share_a_gpu_only_when_none_is_free(tmp_path, monkeypatch):
    one, other = (f"GPU-{os.getpid()}-{letter}" for letter in "ab")
    monkeypatch.setenv("PATH", pretend_gpus(tmp_path, 4))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"{one},{other}")
    with ExitStack() as jobs:

        def start(stack):
            return stack.enter_context(own_gpu())["CUDA_VISIBLE_DEVICES"]

        assert start(jobs) == one
        with ExitStack() as short_job:
            assert start(short_job) == other
        assert [start(jobs) for _ in range(3)] == [other, one, other]


def test_memory_follows_the_genome_and_the_attempt(tmp_path):
    def of_size(name, size):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
        return str(tmp_path / name)

    small, human = of_size("small.fa", 5 * 10**6), of_size("human.fa.gz", 9 * 10**8)
    assert resources.index_memory(small, 1) < 2000
    assert 16_000 < resources.index_memory(human, 1) < resources.index_memory(human, 2) < 64_000
    assert resources.align_memory(of_size("human.jxi", 96 * 10**8), "cpu", True, 1) > 9600 + 4096


def _ended_process():
    process = subprocess.Popen(["true"])
    process.wait()
    return process.pid


@pytest.mark.parametrize(
    ("runs", "lock_age", "lifted"),
    [
        (["dead"], 5, True),
        ([], 5, False),
        (["dead", "alive"], 5, False),
        (["elsewhere"], 5, False),
        (["dead"], -5, False),
    ],
)
def test_a_lock_is_lifted_only_if_its_run_is_known_to_be_dead(tmp_path, monkeypatch, runs, lock_age, lifted):
    monkeypatch.chdir(tmp_path)
    host, dead = socket.gethostname(), _ended_process()
    notes = {"dead": f"{dead}@{host}", "alive": f"{os.getpid()}@{host}", "elsewhere": f"{dead}@not-{host}"}
    lock = killed_runs.LOCKS / "0.output.lock"
    for path, age in [(lock, lock_age), *((killed_runs.RUNS / notes[run], 0) for run in runs)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.utime(path, (1000 - age, 1000 - age))
    killed_runs.unlock_after_killed_runs()
    assert lock.exists() != lifted
