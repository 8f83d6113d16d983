"""Choosing the devices and kernels, and the chunk sizes that suit them."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import jax

from jaxalign.backends.base import Backend, Sizes
from jaxalign.backends.llvm.backend import LlvmBackend
from jaxalign.backends.xla import XlaBackend
from jaxalign.errors import JaxalignError, UsageError
from jaxalign.runtime.gpu_memory import LARGEST_BATCH, SMALLEST_BATCH

# On a CPU a chunk's arrays stay in the core's cache. The batch and its queues are no power of two, or else
# the rows of a [slots, reads] array would all compete for the same cache sets.
CPU_BATCH = 8000
CPU_SIZES = Sizes(
    seeded_reads=2000, hits=16384, screened_hits=1024, bands=128, scans=1024, windows=32,
    tracebacks=64, band_lanes=8, window_lanes=64,
)  # fmt: skip
# A batch of 2**18 keeps an H100's 132 multiprocessors busy. A smaller card needs no more for each of its own.
READS_PER_MULTIPROCESSOR = 2048
# Mosaic GPU serves these generations of NVIDIA's cards in every JAX, and all from Ampere on in later ones.
FIRST_PALLAS_GENERATIONS = 9, 10
AMPERE = 8
JAX_FOR_AMPERE = 0, 11


@dataclass(frozen=True)
class Device:
    """A CPU or a GPU, with the kernels and the batch size that are used on it."""

    jax_device: Any
    kernels: str  # pallas, llvm (the CPU's) or xla
    batch_reads: int
    kernels_asked_for: bool = False  # if so, no others may take their place

    @property
    def is_gpu(self) -> bool:
        return self.kernels == "pallas" or self.jax_device.platform != "cpu"

    @property
    def card_number(self) -> int | None:
        """The number by which NVIDIA's driver knows it, if it is one of theirs."""
        return self.jax_device.local_hardware_id if is_cuda(self.jax_device) else None

    def backend(self) -> Backend:
        if self.kernels == "llvm":
            return LlvmBackend(CPU_SIZES)
        if not self.is_gpu:
            return XlaBackend(replace(CPU_SIZES, band_lanes=32), machines=512, strides=4)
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
        return f"{name} with {'Pallas' if self.kernels == 'pallas' else self.kernels.upper()} kernels"


def is_cuda(jax_device: Any) -> bool:
    """Says whether the device is NVIDIA's. AMD's cards have a capability too, such as gfx90a."""
    return bool(re.fullmatch(r"\d+\.\d+", str(getattr(jax_device, "compute_capability", ""))))


def why_not_pallas(jax_device: Any) -> str | None:
    """Says what keeps the Pallas kernels off this GPU, and any remedy. It is None if they should run."""
    if not is_cuda(jax_device):
        return "the Pallas kernels are only for NVIDIA's cards"
    capability = jax_device.compute_capability
    generation = int(capability.split(".")[0])
    if generation < AMPERE:
        return f"the Pallas kernels need compute capability {AMPERE}.0, and it has {capability}"
    if generation not in FIRST_PALLAS_GENERATIONS and jax.__version_info__[:2] < JAX_FOR_AMPERE:
        return (
            f"JAX {jax.__version__} cannot run the Pallas kernels on this card; "
            "for their speed, install JAX 0.11 or later, which needs Python 3.12"
        )
    return None


def _batch_reads(jax_device: Any) -> int:
    """A GPU's batch is a power of two, and all its chunks follow from that."""
    if jax_device.platform == "cpu":
        return CPU_BATCH
    wanted = READS_PER_MULTIPROCESSOR * getattr(jax_device, "core_count", 0) or LARGEST_BATCH
    return min(max(1 << round(math.log2(wanted)), SMALLEST_BATCH), LARGEST_BATCH)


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
    if kernels == "llvm" and present[0].platform != "cpu":
        raise UsageError("--kernels llvm needs --device cpu")
    without_pallas = "llvm" if present[0].platform == "cpu" else "xla"
    return [
        Device(
            jax_device=present[n],
            kernels=kernels or (without_pallas if why_not_pallas(present[n]) else "pallas"),
            batch_reads=_batch_reads(present[n]),
            kernels_asked_for=bool(kernels),
        )
        for n in wanted
    ]
