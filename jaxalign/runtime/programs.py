"""Compiling the stages, and keeping the machine code on disk.

JAX's own cache is looked up only after tracing and lowering, which here take longer than a small job.
So whole executables are stored, under a key of everything that they depend on.
"""

import contextlib
import fcntl
import os
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import jax
import jaxlib
import xxhash
from jax.experimental import serialize_executable
from jax.stages import Compiled, Lowered, Traced
from llvmlite import binding as llvm

from jaxalign.caches import code_folder
from jaxalign.errors import DataError
from jaxalign.files import atomic_output
from jaxalign.runtime.devices import Device
from jaxalign.stages.context import Plan
from jaxalign.stages.flow import Flow, Inputs, Stage

Programs = dict[str, Compiled]

CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
GPU_OPTIONS: dict[str, Any] = {"xla_gpu_autotune_level": 0}
PATIENCE = 60  # seconds


# A stage's results' shapes, and its program.
_Coming = tuple[Any, Future[Compiled]]
# Kept for the life of the process, since loading takes longer than a small job does.
_LOADED: dict[Path, _Coming] = {}


class _Stored(NamedTuple):
    shapes: Any  # of its results, which the next stage's key needs
    program: tuple[bytes, Any, Any]


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Keys need 64 bits. Strict promotion stops a mix of int32 and uint32 from widening unnoticed."""
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"):
        yield


def trace_stage(plan: Plan, stage: Stage, inputs: Inputs, done: dict) -> Traced:
    """Call within `tracing()`."""
    return jax.jit(stage.run, static_argnums=0).trace(stage.own_part(plan), inputs, done)


def load_programs(device: Device, plan: Plan, flow: Flow, inputs: Inputs, done: dict) -> Programs:
    """The flow's stages for inputs of these shapes, each compiled unless it has been."""
    pending: dict[str, Future[Compiled]] = {}
    with contextlib.ExitStack() as locks, ThreadPoolExecutor() as pool, tracing():
        for name, stage in flow.items():
            trace = partial(trace_stage, plan, stage, inputs, done)
            if plan.observer:  # a program that calls back into this process cannot be stored
                shapes, pending[name] = _start_compiling(pool, device, trace(), None)
            else:
                path = _cache_path(device, name, stage.own_part(plan), (inputs, done))
                if path not in _LOADED or _LOADED[path][1].exception():
                    _LOADED[path] = _start_loading(pool, locks, device, trace, path)
                shapes, pending[name] = _LOADED[path]
            done = {**done, name: shapes}
    return {name: future.result() for name, future in pending.items()}


def _start_loading(
    pool: Executor, locks: contextlib.ExitStack, device: Device, trace: Callable[[], Traced], path: Path
) -> _Coming:
    turn = None if path.exists() else _await_turn(path, locks)
    if stored := _read(path):
        shapes, program = stored.shapes, pool.submit(_deserialize, device, stored)
    else:
        shapes, program = _start_compiling(pool, device, trace(), path)
    if turn:
        program.add_done_callback(lambda _: turn.close())
    return shapes, program


def _start_compiling(pool: Executor, device: Device, traced: Traced, path: Path | None) -> _Coming:
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), traced.out_info)
    return shapes, pool.submit(_compile, device, traced.lower(), shapes, path)


def _await_turn(path: Path, locks: contextlib.ExitStack) -> BinaryIO | None:
    """Jobs that start together let one of them compile. A job that has stalled is not waited for long."""
    with contextlib.suppress(OSError):  # the run depends on neither the cache nor locks
        path.parent.mkdir(parents=True, exist_ok=True)
        lock, deadline = (
            locks.enter_context(path.with_suffix(".lock").open("ab")),
            time.monotonic() + PATIENCE,
        )
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return lock
            time.sleep(0.1)
    return None


def _compile(device: Device, lowered: Lowered, shapes: Any, path: Path | None) -> Compiled:
    program = lowered.compile(GPU_OPTIONS if device.is_gpu else CPU_OPTIONS)
    if path:
        content = pickle.dumps(_Stored(shapes, serialize_executable.serialize(program)))
        with contextlib.suppress(OSError, DataError), atomic_output(path) as stream:
            stream.writelines([xxhash.xxh3_64_digest(content), content])
    return program


def _read(path: Path) -> _Stored | None:
    """None if it is missing or damaged."""
    with contextlib.suppress(OSError):
        content = memoryview(path.read_bytes())
        if content[:8] == xxhash.xxh3_64_digest(content[8:]):
            return pickle.loads(content[8:])
    return None


def _deserialize(device: Device, stored: _Stored) -> Compiled:
    client, devices = device.jax_device.client, [device.jax_device]
    return serialize_executable.deserialize_and_load(
        *stored.program, backend=client, execution_devices=devices
    )


def _cache_path(device: Device, name: str, plan: Plan, arguments: Any) -> Path:
    hardware, (leaves, structure) = device.jax_device, jax.tree.flatten(arguments)
    key = (
        (jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS"), hardware.client.platform_version),
        (CPU_OPTIONS, GPU_OPTIONS, hardware.device_kind, hardware.id, llvm.get_host_cpu_features().flatten()),
        (name, plan, structure, [(leaf.shape, leaf.dtype.name) for leaf in leaves]),
    )
    folder = code_folder("stages.flow", "backends.pallas")
    return folder / f"stage-{xxhash.xxh3_64_hexdigest(repr(key).encode())}"
