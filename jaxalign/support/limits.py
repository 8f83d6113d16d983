"""The cores and memory that this job may use, which a container or Slurm may hold below the machine's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROCESS = Path("/proc/self")
MEBIBYTE = 1 << 20


def usable_cores() -> int:
    """Returns the least of the CPU affinity, the control groups' quotas and Slurm's allocation."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        version_2 = _numbers_in(group / "cpu.max")
        version_1 = _numbers_in(group / "cpu.cfs_quota_us") + _numbers_in(group / "cpu.cfs_period_us")
        match version_2 or version_1:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    if cores := _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE"):
        limits.append(cores)
    return min(limits)


def usable_memory() -> int:
    """Returns, in bytes, the least of the machine's memory, the control groups' limits and Slurm's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _control_groups("memory"):
        for name in "memory.max", "memory.high", "memory.limit_in_bytes":
            limits += _numbers_in(group / name)
    cores = _slurm("CPUS_ON_NODE") or _slurm("CPUS_PER_TASK") or 1
    if mebibytes := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * cores:
        limits.append(mebibytes * MEBIBYTE)
    return min(limits)


def _slurm(name: str) -> int:
    """Returns 0 where Slurm sets no such limit."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def _numbers_in(file: Path) -> list[int]:
    """Leaves out "max" and -1, which stand for no limit."""
    return [int(word) for word in _text_of(file).split() if word.isdecimal() and int(word) > 0]


def _control_groups(controller: str) -> Iterator[Path]:
    """Yields the folders of this process's control group and of those above it, whose limits hold too."""
    # Version 1 has a tree for each controller. Version 2 has one tree, listed with no controller's name.
    groups = {}
    for line in _text_of(PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = Path(group)
        elif controller in controllers.split(","):
            groups["cgroup"] = Path(group)
    for line in _text_of(PROCESS / "mountinfo").splitlines():
        fields = line.split(" ")
        root, mount_point = fields[3:5]
        file_system, _, options = fields[-3:]
        if file_system in groups and (file_system == "cgroup2" or controller in options.split(",")):
            # A container is shown only its own part of the tree, which starts at `root`.
            inside = Path()
            with suppress(ValueError):
                inside = groups[file_system].relative_to(root)
            yield from (mount_point / folder for folder in (inside, *inside.parents))


def _text_of(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""
