"""The cores and memory that a job may use, on a made-up machine of 64 cores and 256 GiB."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from jaxalign.errors import UsageError
from jaxalign.support import limits
from jaxalign.support.limits import spare_memory, usable_cores, usable_memory

GIB = 1 << 30


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PROCESS", tmp_path)
    monkeypatch.setattr(limits, "MACHINE_MEMORY", tmp_path / "meminfo")
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 256 * GIB // 4096, "SC_PAGE_SIZE": 4096}.get)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


def test_without_limits_the_job_has_the_machine():
    assert (usable_cores(), usable_memory()) == (64, 256 * GIB)


def test_the_tightest_group_of_version_2_holds(tmp_path):
    files = {
        "cgroup": "0::/job/step",
        "mountinfo": f"30 25 0:26 / {tmp_path}/tree rw shared:4 - cgroup2 cgroup2 rw",
        "tree/job/cpu.max": "250000 100000",
        "tree/job/memory.max": 8 * GIB,
        "tree/job/step/cpu.max": "max 100000",
        "tree/job/step/memory.max": "max",
        "tree/other/memory.max": GIB,
    }
    write(tmp_path, files)
    assert (usable_cores(), usable_memory()) == (3, 8 * GIB)
    write(tmp_path, {"tree/job/step/cpu.max": "10000 100000", "tree/job/step/memory.high": 2 * GIB})
    assert (usable_cores(), usable_memory()) == (1, 2 * GIB)


def test_a_container_of_version_1_sees_its_group_at_the_top(tmp_path):
    files = {
        "cgroup": "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/\n0::/",
        "mountinfo": f"31 25 0:27 /docker/abc {tmp_path}/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
        f"32 25 0:28 /docker/abc {tmp_path}/memory ro - cgroup cgroup rw,memory",
        "cpu/cpu.cfs_quota_us": 400000,
        "cpu/cpu.cfs_period_us": 100000,
        "memory/memory.limit_in_bytes": 4 * GIB,
    }
    write(tmp_path, files)
    assert (usable_cores(), usable_memory()) == (4, 4 * GIB)
    write(tmp_path, {"cpu/cpu.cfs_quota_us": -1, "memory/memory.limit_in_bytes": 2**63 - 4096})
    assert (usable_cores(), usable_memory()) == (64, 256 * GIB)


@pytest.mark.parametrize(
    ("variables", "cores", "gibibytes"),
    [
        ({"CPUS_PER_TASK": "4", "CPUS_ON_NODE": "8", "MEM_PER_NODE": "16384"}, 4, 16),
        ({"CPUS_ON_NODE": "6", "MEM_PER_CPU": "2048"}, 6, 12),
        ({"CPUS_PER_TASK": "128", "MEM_PER_NODE": "0"}, 64, 256),
        ({"CPUS_PER_TASK": "", "MEM_PER_NODE": "much"}, 64, 256),
    ],
)
def test_slurms_allocation_holds(monkeypatch, variables, cores, gibibytes):
    for name, text in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", text)
    assert (usable_cores(), usable_memory()) == (cores, gibibytes * GIB)


def test_the_user_can_state_the_job_s_memory(monkeypatch):
    monkeypatch.setenv("JAXALIGN_MEMORY", "32G")
    assert usable_memory() == 32 * GIB
    monkeypatch.setenv("JAXALIGN_MEMORY", "plenty")
    with pytest.raises(UsageError, match="JAXALIGN_MEMORY=plenty"):
        usable_memory()


def test_spare_memory_is_what_the_tightest_limit_leaves(tmp_path, monkeypatch):
    """The process has 10 GiB of address space, and holds 3 GiB, of which 1 is a mapped index."""
    status = f"Name:\tpython\nVmSize:\t{10 << 20} kB\nVmRSS:\t {3 << 20} kB\nRssFile:\t {1 << 20} kB"
    write(tmp_path, {"status": status, "meminfo": f"MemFree: 5 kB\nMemAvailable:   {100 << 20} kB"})
    assert spare_memory() == 99 * GIB
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(64 << 10))
    assert spare_memory() == 61 * GIB
    # Another process in the group, or a file in memory, has taken 20 GiB.
    group = {
        "cgroup": "0::/job",
        "mountinfo": f"30 25 0:26 / {tmp_path}/tree rw shared:4 - cgroup2 cgroup2 rw",
        "tree/job/memory.max": 32 * GIB,
        "tree/job/memory.current": 30 * GIB,
        "tree/job/memory.stat": f"anon {22 * GIB}\nactive_file {3 * GIB}\ninactive_file {5 * GIB}",
    }
    write(tmp_path, group)
    assert spare_memory() == 9 * GIB
    address_space = {resource.RLIMIT_AS: 15 * GIB}
    monkeypatch.setattr(resource, "getrlimit", lambda kind: [address_space.get(kind, resource.RLIM_INFINITY)])
    assert spare_memory() == 4 * GIB


def test_spare_memory_in_a_group_of_version_1(tmp_path):
    files = {
        "cgroup": "5:memory:/job",
        "mountinfo": f"32 25 0:28 / {tmp_path}/memory ro - cgroup cgroup rw,memory",
        "memory/job/memory.limit_in_bytes": 8 * GIB,
        "memory/job/memory.usage_in_bytes": 7 * GIB,
        "memory/job/memory.stat": f"inactive_file 0\ntotal_inactive_file {2 * GIB}",
    }
    write(tmp_path, files)
    assert spare_memory() == 3 * GIB


def test_the_defaults_follow_the_limits():
    program = (
        "from jaxalign.options import Running; from jaxalign.sorting.allowance import Allowance; "
        "print(Running().threads, Allowance(None, 1).most)"
    )
    job = {**os.environ, "SLURM_CPUS_PER_TASK": "1", "SLURM_MEM_PER_NODE": "1024"}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[2], env=job)
    assert list(map(int, printed.split())) == [1, GIB // 2]
