"""The cores and memory that this job may use, which a container or Slurm may hold below the machine's."""

import math
import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jaxalign.errors import UsageError
from jaxalign.support.sizes import byte_count

PROCESS = Path("/proc/self")
MACHINE_MEMORY = Path("/proc/meminfo")
CACHED_FILES = "active_file", "inactive_file"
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
    """Returns, in bytes, the least of the machine's memory, the control groups' limits and a scheduler's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _control_groups("memory"):
        limits += _memory_limits(group)
    cores = _slurm("CPUS_ON_NODE") or _slurm("CPUS_PER_TASK") or 1
    if mebibytes := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * cores:
        limits.append(mebibytes * MEBIBYTE)
    if setting := os.environ.get("JAXALIGN_MEMORY"):
        try:
            limits.append(byte_count(setting))
        except ValueError as error:
            raise UsageError(f"JAXALIGN_MEMORY={setting} is not understood; {error}") from error
    return min([*limits, *(limit for _, limit in _process_limits())])


def spare_memory() -> int:
    """Returns how many more bytes this process could take now, beside what other processes hold.

    The system can drop cached files, so they count as spare. Those that this process has mapped do not, as
    an index that had to be read again and again would stall the run.
    """
    own = _sizes_in(PROCESS / "status")
    spare = [usable_memory() - own.get("VmRSS", 0) + own.get("RssFile", 0)]
    spare += [limit - own.get(name, 0) for name, limit in _process_limits()]
    if available := _sizes_in(MACHINE_MEMORY).get("MemAvailable"):
        spare.append(available)
    for group in _control_groups("memory"):
        if limits := _memory_limits(group):
            used = sum(_numbers_in(group / "memory.current") + _numbers_in(group / "memory.usage_in_bytes"))
            kinds = _sizes_in(group / "memory.stat")
            # Version 1 counts the groups below this one only under names that start with total_.
            cached = sum(kinds.get(f"total_{kind}", kinds.get(kind, 0)) for kind in CACHED_FILES)
            spare.append(min(limits) - used + cached)
    return min(spare) - own.get("RssFile", 0)


def _process_limits() -> Iterator[tuple[str, int]]:
    """Yields each `ulimit` on memory, which Grid Engine and LSF set, with the name of what it counts."""
    kinds = {"VmSize": resource.RLIMIT_AS, "VmData": resource.RLIMIT_DATA, "VmRSS": resource.RLIMIT_RSS}
    for name, kind in kinds.items():
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield name, limit


def _memory_limits(group: Path) -> list[int]:
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    return [limit for name in names for limit in _numbers_in(group / name)]


def _sizes_in(file: Path) -> dict[str, int]:
    """Reads lines such as "MemAvailable: 12 kB" and "active_file 4096", into bytes."""
    lines = re.findall(r"^(\w+):?\s+(\d+)( kB)?$", _text_of(file), re.MULTILINE)
    return {name: int(size) * (1024 if unit else 1) for name, size, unit in lines}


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
