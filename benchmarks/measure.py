"""Runs one command, and measures its wall time and peak memory."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Run:
    seconds: float
    host_bytes: int
    gpu_bytes: int  # how far the GPUs' use of memory rose; 0 without nvidia-smi
    log: str
    all_seconds: tuple[float, ...] = ()  # of the runs whose median this is

    @property
    def stages(self) -> dict[str, float]:
        return {name: float(spent) for name, spent in re.findall(r"^time: (.+): ([\d.]+) s", self.log, re.M)}


def measure(
    command: Sequence[object], cores: int | None = None, environment: Mapping[str, str] | None = None
) -> Run:
    """Standard output is discarded. With `cores`, the command is held to that many."""
    words = [str(word) for word in command]
    allowed, finished = os.sched_getaffinity(0), threading.Event()
    host, gpu = [0], [_gpu_bytes()]

    def watch(samples: list[int], sample: Callable[[], int], interval: float) -> None:
        while not finished.wait(interval):
            samples.append(sample())

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.sched_setaffinity(0, sorted(allowed)[:cores])  # for the child to inherit
        try:
            began = time.perf_counter()
            process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=log, env=environment)
        finally:
            os.sched_setaffinity(0, allowed)
        # A child's ru_maxrss starts from its parent's, which holds a genome, so memory is sampled.
        threading.Thread(target=watch, args=(host, lambda: _host_bytes(process.pid), 0.1)).start()
        threading.Thread(target=watch, args=(gpu, _gpu_bytes, 1.0)).start()
        try:
            status = process.wait()
            seconds = time.perf_counter() - began
        finally:
            finished.set()
            process.kill()
        log.seek(0)
        text = log.read()
    if status:
        raise CommandFailed(f"{shlex.join(words)} ended with status {status}:\n{text[-2000:].rstrip()}")
    return Run(seconds, max(host), max(gpu) - gpu[0], text)


def _host_bytes(pid: int) -> int:
    with suppress(OSError):
        sizes = re.findall(r"^Vm(?:HWM|RSS):\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
        return 1024 * max(map(int, sizes), default=0)
    return 0


def _gpu_bytes() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    lines = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return 2**20 * sum(int(line) for line in lines if line.strip().isdigit())
