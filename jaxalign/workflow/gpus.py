"""Which GPUs a machine offers, and giving each job its own."""

import errno
import itertools
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


def visible_gpus() -> list[str]:
    """Each as CUDA_VISIBLE_DEVICES would name it."""
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return []
    present = [str(number) for number in range(sum(line.startswith("GPU ") for line in listing.splitlines()))]
    if not present or (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    # CUDA reads the list as far as the first entry that names no GPU.
    names = (name.strip() for name in chosen.split(","))
    return list(itertools.takewhile(lambda name: name in present or name.startswith(("GPU-", "MIG-")), names))


@contextmanager
def own_gpu() -> Iterator[dict[str, str]]:
    """The variables that confine a process to the visible GPU with the fewest of our jobs on it.

    A claim is the name of an abstract socket, on which nothing listens. Unlike a lock file it holds for the
    whole machine and every user, needs no writable folder, and ends with its process.
    """
    gpus = visible_gpus()
    if len(gpus) < 2:
        yield {}
        return
    with socket.socket(socket.AF_UNIX) as claim:
        for turn, gpu in ((turn, gpu) for turn in itertools.count() for gpu in gpus):
            try:
                claim.bind(f"\0jaxalign-gpu-{gpu}-{turn}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                yield {"CUDA_VISIBLE_DEVICES": gpu}
                return
