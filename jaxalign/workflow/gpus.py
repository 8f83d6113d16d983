"""Which GPUs a machine offers, and giving each job its own."""

import errno
import itertools
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


def _installed_uuids() -> list[str]:
    """Lists the UUID of each GPU that this process may open, in the order of their numbers."""
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return []
    return re.findall(r"^GPU .*\(UUID: (\S+)\)", listing, re.MULTILINE)


def _uuid(gpu: str, installed: list[str]) -> str:
    """Returns the whole UUID of a GPU that is named by its number, or by the start of its UUID."""
    if gpu.isdecimal():
        return installed[int(gpu)]
    return next((uuid for uuid in installed if uuid.startswith(gpu)), gpu)


def visible_gpus() -> list[str]:
    """Lists the GPUs that CUDA would use, each as CUDA_VISIBLE_DEVICES would name it."""
    present = [str(number) for number in range(len(_installed_uuids()))]
    if not present or (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    # CUDA reads the list as far as the first entry that names no GPU.
    names = (name.strip() for name in chosen.split(","))
    return list(itertools.takewhile(lambda name: name in present or name.startswith(("GPU-", "MIG-")), names))


@contextmanager
def own_gpu() -> Iterator[dict[str, str]]:
    """Yields the variables that confine a process to the visible GPU with the fewest of our jobs on it.

    A claim is the name of an abstract socket, on which nothing listens. Unlike a lock file it holds for the
    whole machine and every user, needs no writable folder, and ends with its process. It names the GPU by its
    UUID, since each Slurm allocation and each container numbers its own GPUs from 0.
    """
    gpus = visible_gpus()
    if not gpus:
        yield {}
        return
    installed = _installed_uuids()
    with socket.socket(socket.AF_UNIX) as claim:
        for turn, gpu in ((turn, gpu) for turn in itertools.count() for gpu in gpus):
            try:
                claim.bind(f"\0jaxalign-gpu-{_uuid(gpu, installed)}-{turn}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                yield {"CUDA_VISIBLE_DEVICES": gpu}
                return
