"""Compiling the stages, and keeping the machine code on disk.

JAX's own cache is looked up only after tracing and lowering, which here take longer than a small job.
So whole executables are stored, under a key of everything that they depend on.
"""

import contextlib
import os
import pickle
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jaxlib
import xxhash
from jax.experimental import serialize_executable
from jax.stages import Compiled, Traced
from llvmlite import binding as llvm

from jaxalign.caches import code_folder
from jaxalign.errors import DataError
from jaxalign.files import atomic_output
from jaxalign.runtime.devices import Device
from jaxalign.stages.context import Plan
from jaxalign.stages.flow import Flow, Inputs

Programs = dict[str, Compiled]

CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
GPU_OPTIONS = {"xla_gpu_autotune_level": 0}


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Keys need 64 bits. Strict promotion stops a mix of int32 and uint32 from widening unnoticed."""
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"):
        yield


def trace_stages(plan: Plan, flow: Flow, inputs: Inputs, done: dict) -> Iterator[tuple[str, Traced]]:
    """Call within `tracing()`."""
    for name, stage in flow.items():
        traced = jax.jit(stage, static_argnums=0).trace(plan, inputs, done)
        yield name, traced
        done = {**done, name: traced.out_info}


def load_programs(device: Device, plan: Plan, flow: Flow, inputs: Inputs, done: dict) -> Programs:
    """The flow's stages for inputs of these shapes, compiled unless they have been."""
    path = _cache_path(device, plan, flow, inputs)
    with ThreadPoolExecutor() as pool:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError, jax.errors.JaxRuntimeError):
            stored = pickle.loads(path.read_bytes())
            return dict(zip(stored, pool.map(partial(_deserialize, device), stored.values()), strict=True))
        options = GPU_OPTIONS if device.is_gpu else CPU_OPTIONS
        with tracing():
            compiling = {
                name: pool.submit(traced.lower().compile, options)
                for name, traced in trace_stages(plan, flow, inputs, done)
            }
    programs = {name: future.result() for name, future in compiling.items()}
    if plan.observer:  # a program that calls back into this process cannot be stored
        return programs
    with contextlib.suppress(OSError, DataError):  # the run does not depend on the cache
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_output(path) as stream:
            pickle.dump({name: serialize_executable.serialize(p) for name, p in programs.items()}, stream)
    return programs


def _deserialize(device: Device, stored: tuple[bytes, Any, Any]) -> Compiled:
    client, devices = device.jax_device.client, [device.jax_device]
    return serialize_executable.deserialize_and_load(*stored, backend=client, execution_devices=devices)


def _cache_path(device: Device, plan: Plan, flow: Flow, inputs: Inputs) -> Path:
    hardware = device.jax_device
    key = (
        (jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS"), hardware.client.platform_version),
        (hardware.device_kind, hardware.id, llvm.get_host_cpu_features().flatten()),
        [(leaf.shape, leaf.dtype.name) for leaf in jax.tree.leaves(inputs)],
        (plan, *flow),
    )
    return code_folder() / f"stages-{xxhash.xxh3_64_hexdigest(repr(key).encode())}"
