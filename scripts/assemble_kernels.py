"""Compiles the search for NVIDIA's cards, and prints what ptxas says of each Pallas kernel.

    python -m scripts.assemble_kernels [CAPABILITY ...]

It needs jaxalign[cuda13] and JAX 0.11 or later, but no GPU. It fails if a kernel spills many registers.
"""

import os
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies

from jaxalign.index.build import build_index
from jaxalign.index.reference import Reference
from jaxalign.options import Options
from jaxalign.runtime.devices import Device
from jaxalign.runtime.gpu_memory import LARGEST_BATCH
from jaxalign.runtime.programs import GPU_OPTIONS, trace_stage, tracing
from jaxalign.runtime.transfer import compiled_shapes, flat_tables
from jaxalign.search.fragments.limit import apart
from jaxalign.stages.context import make_plan, make_settings
from jaxalign.stages.flow import Inputs, best_flow

CAPABILITIES = "8.0", "8.6", "8.9", "9.0", "10.0", "12.0"
HOPPER = 9
WIDTH = 160
MOST_SPILLED_BYTES = 128  # for each thread
# XLA's description of a card. Only the capability matters to the kernels.
CARD = """
platform_name: "CUDA" device_description_str: "Capability {0}.{1}" dnn_version_info {{ major: 9 }}
gpu_device_info {{
  cuda_compute_capability {{ major: {0} minor: {1} feature_extension: {2} }}
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 1536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 101376 shared_memory_per_core: 102400
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  core_count: 108 fpus_per_core: 128 clock_rate_ghz: 1.5
  device_memory_size: 42000000000 memory_bandwidth: 1500000000000 l2_cache_size: 41943040
}}
"""


def compile_for(capability: str) -> None:
    """Compiles the default stages for pairs, for a card that is not there."""
    major, minor = map(int, capability.split("."))
    description = CARD.format(major, minor, "ACCELERATED_FEATURES" if major >= HOPPER else "NONE")
    [card] = topologies.get_topology_desc("", "cuda", target_config=description, topology="1x1x1").devices
    options = Options()
    settings = make_settings(options, paired=True)
    tables = flat_tables(build_index(Reference.from_sequences({"one": "ACGT" * 50}), 1))
    reads: Any = np.empty((LARGEST_BATCH, WIDTH), np.uint8), *(np.empty(LARGEST_BATCH, k) for k in "iI")
    on_card = jax.sharding.SingleDeviceSharding(card)
    inputs = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=on_card),
        Inputs(compiled_shapes(tables, jax.devices("cpu")[0]), settings, apart(options), *reads),
    )
    plan = make_plan(Device(card, "pallas", LARGEST_BATCH).backend(), options, settings, WIDTH)
    done: dict = {}
    with tracing(), mock.patch("jax.extend.backend.get_default_device", return_value=card):
        for name, stage in best_flow(rescue=True).items():
            traced = trace_stage(plan, stage, inputs, done)
            traced.lower().compile(GPU_OPTIONS)
            done[name] = traced.out_info


def assembled(capability: str) -> list[tuple[str, int, int]]:
    """Returns each kernel's target, registers and spilled bytes. It needs a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MOSAIC_GPU_DUMP_PTXAS="1", MOSAIC_GPU_DUMP_TO=folder)
        with Path(folder, "chatter").open("w") as chatter:  # dumping is noisy
            os.dup2(chatter.fileno(), sys.stderr.fileno())
        compile_for(capability)
        logs = "".join(log.read_text() for log in sorted(Path(folder).glob("*.ptxas")))
    found = re.findall(r"for '(sm_\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers", logs, re.DOTALL)
    return [(target, int(registers), int(spilled)) for target, spilled, registers in found]


def main(*capabilities: str) -> int:
    os.environ.update(JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1", JAX_PLATFORMS="cpu")
    sound = True
    with ProcessPoolExecutor(mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        for capability, kernels in zip(capabilities, pool.map(assembled, capabilities), strict=True):
            targets, registers, spilled = zip(*kernels, strict=True)
            print(capability, *set(targets), "registers:", *registers, "spilled bytes:", *spilled, flush=True)
            sound &= max(spilled) <= MOST_SPILLED_BYTES
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:] or CAPABILITIES))
