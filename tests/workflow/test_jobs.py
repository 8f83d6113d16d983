"""What keeps jobs apart: their GPUs, their memory, and the locks of earlier runs."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from workflows import pretend_gpus

from jaxalign.errors import UsageError
from jaxalign.workflow import killed_runs, resources
from jaxalign.workflow.gpus import own_gpu, visible_gpus
from jaxalign.workflow.jobs import _index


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


def test_a_claim_is_on_the_gpu_whatever_its_number(tmp_path, monkeypatch):
    def start(jobs, allocation, chosen):
        monkeypatch.setenv("PATH", paths[allocation])
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
        return jobs.enter_context(own_gpu())["CUDA_VISIBLE_DEVICES"]

    paths = {name: pretend_gpus(tmp_path / name, 2, f"GPU-{os.getpid()}-{name}") for name in "abc"}
    with ExitStack() as jobs:
        assert [start(jobs, allocation, "0,1") for allocation in "abab"] == ["0", "0", "1", "1"]
        start(jobs, "c", f"GPU-{os.getpid()}-c0")
        assert start(jobs, "c", "0,1") == "1"


def test_memory_grows_with_the_threads(tmp_path):
    (tmp_path / "file").touch()
    file = str(tmp_path / "file")
    # The sort alone takes up to 150 MB a thread.
    assert resources.merge_memory(file, 65, 1) - resources.merge_memory(file, 1, 1) >= 64 * 150
    assert resources.index_memory(file, 64, 1) > resources.index_memory(file, 1, 1)
    for device in "cpu", "gpu":
        few, many = (resources.align_memory(file, device, False, threads, 1) for threads in (1, 65))
        assert many - few >= 64 * 40  # as measured on a CPU


def test_memory_follows_the_genome_and_the_attempt(tmp_path):
    def of_size(name, size):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
        return str(tmp_path / name)

    small, human = of_size("small.fa", 5 * 10**6), of_size("human.fa.gz", 9 * 10**8)
    assert resources.index_memory(small, 2, 1) < 2000
    assert 16_000 < resources.index_memory(human, 2, 1) < resources.index_memory(human, 2, 2) < 64_000
    assert resources.align_memory(of_size("human.jxi", 96 * 10**8), "cpu", True, 2, 1) > 9600 + 4096


def _ended_process():
    process = subprocess.Popen(["true"])
    process.wait()
    return process.pid


@pytest.fixture
def lock(tmp_path, monkeypatch):
    """A lock as Snakemake leaves it, in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    lock = tmp_path / ".snakemake/locks/0.output.lock"
    lock.parent.mkdir(parents=True)
    lock.touch()
    return lock


def leave_notes(runs):
    host, dead = socket.gethostname(), _ended_process()
    notes = {"dead": f"{dead}@{host}", "alive": f"{os.getpid()}@{host}", "elsewhere": f"{dead}@not-{host}"}
    killed_runs.RUNS.mkdir()
    for run in runs:
        (killed_runs.RUNS / notes[run]).touch()


@pytest.mark.parametrize(
    ("runs", "lifted"), [(["dead"], True), ([], False), (["dead", "alive"], False), (["elsewhere"], False)]
)
def test_a_lock_is_lifted_only_if_its_run_is_known_to_be_dead(lock, runs, lifted):
    leave_notes(runs)
    killed_runs.unlock_after_killed_runs()
    assert lock.exists() != lifted


def test_a_lock_stays_while_a_run_with_no_note_works_in_the_folder(lock, tmp_path):
    leave_notes(["dead"])
    (tmp_path / "snakemake").write_text("import sys; sys.stdin.read()")
    with subprocess.Popen([sys.executable, tmp_path / "snakemake"], stdin=subprocess.PIPE):
        killed_runs.unlock_after_killed_runs()
    assert lock.exists()


def test_a_rule_may_list_a_bwa_index_with_its_alt_file_but_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [f"ref.fa.64.{ending}" for ending in ("amb", "ann", "bwt", "pac", "sa", "alt")]
    for name in *files, "other.alt":
        (tmp_path / name).touch()
    assert _index(SimpleNamespace(input={"idx": files, "alt": files[-1]})) == "-x=ref.fa.64"
    with pytest.raises(UsageError, match=r"the input alt must be ref\.fa\.64\.alt"):
        _index(SimpleNamespace(input={"idx": files, "alt": "other.alt"}))
