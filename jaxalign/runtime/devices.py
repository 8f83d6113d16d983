"""Choosing the devices and kernels, and the chunk sizes that suit them."""

import re
from dataclasses import dataclass, replace
from typing import Any

import jax

from jaxalign.backends.base import Backend, Sizes
from jaxalign.backends.xla import XlaBackend
from jaxalign.errors import JaxalignError, UsageError
from jaxalign.runtime.gpu_memory import LARGEST_BATCH

# On a CPU a chunk's arrays stay in the core's cache. The batch is no power of two, or else the rows of
# a [slots, reads] array would all compete for the same cache sets.
CPU_BATCH = 8000
CPU_SIZES = Sizes(
    seeded_reads=2048, hits=8192, screened_hits=1024, bands=128, scans=1024, windows=32,
    tracebacks=64, band_lanes=32, window_lanes=64,
)  # fmt: skip
# Mosaic GPU is made for Hopper and the data-centre Blackwell.
PALLAS_GENERATIONS = "9", "10"


@dataclass(frozen=True)
class Device:
    """A CPU or a GPU, with the kernels and the batch size that are used on it."""

    jax_device: Any
    kernels: str  # pallas or xla
    batch_reads: int
    kernels_asked_for: bool = False  # if so, no others may take their place

    @property
    def is_gpu(self) -> bool:
        return self.kernels == "pallas" or self.jax_device.platform != "cpu"

    def backend(self) -> Backend:
        if not self.is_gpu:
            return XlaBackend(CPU_SIZES, machines=512, strides=4)
        reads = self.batch_reads
        sizes = Sizes(
            seeded_reads=reads // 4, hits=4 * reads, screened_hits=4 * reads, bands=reads // 2,
            scans=reads, windows=reads // 16, tracebacks=reads // 32, band_lanes=4, window_lanes=32,
        )  # fmt: skip
        if self.kernels == "xla":
            # XLA pays for a whole chunk however few of its items are wanted.
            sizes = replace(sizes, bands=reads // 16, band_lanes=8, windows=reads // 128)
            return XlaBackend(sizes, machines=reads, strides=8)
        from jaxalign.backends.pallas import PallasBackend  # slow to import, so only for a GPU

        return PallasBackend(sizes)

    def __str__(self) -> str:
        name = f"{self.jax_device.device_kind} (gpu:{self.jax_device.id})" if self.is_gpu else "the CPU"
        return f"{name} with {'Pallas' if self.kernels == 'pallas' else 'XLA'} kernels"


def _runs_pallas(jax_device: Any) -> bool:
    return str(getattr(jax_device, "compute_capability", "")).split(".")[0] in PALLAS_GENERATIONS


def choose_devices(choice: str = "auto", kernels: str | None = None) -> list[Device]:
    """Returns the devices that --device names, each with the kernels that suit it.

    `choice` is auto, cpu or gpu. After a colon, the last two take "all" or numbers such as 0,1.
    """
    parts = re.fullmatch(r"auto|(cpu|gpu)(?::(all|\d+(?:,\d+)*))?", choice)
    if not parts:
        raise UsageError(f"--device {choice!r} is not one of auto, cpu, gpu, gpu:all or gpu:0,1")
    platform, numbers = parts.groups()
    try:
        present = jax.devices(platform)
    except RuntimeError as error:
        raise JaxalignError(
            f"--device {choice}: JAX finds no such device ({str(error).splitlines()[0]}); "
            "install jaxalign[cuda12] or jaxalign[cuda13], or pass --device cpu"
        ) from error
    wanted = range(len(present)) if numbers == "all" else dict.fromkeys(map(int, (numbers or "0").split(",")))
    if max(wanted) >= len(present):
        raise UsageError(f"--device {choice}: the devices here are numbered 0 to {len(present) - 1}")
    if kernels == "pallas" and present[0].platform == "cpu":
        raise UsageError("--kernels pallas needs a GPU")
    batch_reads = CPU_BATCH if present[0].platform == "cpu" else LARGEST_BATCH
    return [
        Device(
            jax_device=present[n],
            kernels=kernels or ("pallas" if _runs_pallas(present[n]) else "xla"),
            batch_reads=batch_reads,
            kernels_asked_for=bool(kernels),
        )
        for n in wanted
    ]
