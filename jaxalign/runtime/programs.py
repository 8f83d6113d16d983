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
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable
from jax.stages import Compiled, Lowered, Traced
from llvmlite import binding as llvm

from jaxalign.runtime.devices import Device
from jaxalign.runtime.twins import load_on_twin
from jaxalign.stages.context import Plan
from jaxalign.stages.flow import Flow, Inputs, Stage
from jaxalign.support.caches import code_path, read_code, write_code
from jaxalign.support.limits import usable_cores

Programs = dict[str, Compiled]

CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Every core has a batch of its own, so sharing one operation among threads only adds hand-overs.
    # The other pass would, before JAX 0.11, remove the barriers of `work.unfused` ahead of fusion.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,cse_barrier_expander",
}
GPU_OPTIONS: dict[str, Any] = {
    "xla_gpu_autotune_level": 0,
    # The first would trade time for memory that is not short, since the tables claim more than they take.
    # The second takes `locate.select` for a softmax, and makes it many times slower for reads of 250 bases.
    "xla_disable_hlo_passes": "rematerialization,triton-softmax-rewriter",
}
PATIENCE = 60  # seconds


# A stage's results' shapes, and its program.
_Coming = tuple[Any, Future[Compiled]]
# Kept for the life of the process, since loading takes longer than a small job does.
_LOADED: dict[tuple[int, str], _Coming] = {}
# Names a stage's file, if it may have one. It is asked again before writing, as the source may have changed.
_Locate = Callable[[], Path | None]


class _Stored(NamedTuple):
    shapes: Any  # of its results, which the next stage's key needs
    program: tuple[bytes, Any, Any]
    device_id: int  # that it was compiled for


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Keys need 64 bits. Strict promotion stops a mix of int32 and uint32 from widening unnoticed."""
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"):
        yield


def trace_stage(plan: Plan, stage: Stage, inputs: Inputs, done: dict) -> Traced:
    """Traces a stage for inputs of these shapes. It must be called within `tracing()`."""
    return jax.jit(stage.run, static_argnums=0).trace(stage.own_part(plan), inputs, done)


def load_programs(
    device: Device,
    plan: Plan,
    flow: Flow,
    inputs: Inputs,
    done: dict,
    announce: Callable[[], None] = lambda: None,
) -> Programs:
    """Returns the flow's programs for inputs of these shapes, and compiles those that are not stored.

    `announce` is called once, before any wait for a compiler.
    """
    announce = cache(announce)
    pending: dict[str, Future[Compiled]] = {}
    own_card = jax.default_device(device.jax_device)  # Mosaic writes code for the default device's generation
    with contextlib.ExitStack() as locks, ThreadPoolExecutor(usable_cores()) as pool, tracing(), own_card:
        for name, stage in flow.items():
            trace = partial(trace_stage, plan, stage, inputs, done)
            if plan.observer:  # a program that calls back into this process cannot be stored
                shapes, pending[name] = _start_compiling(pool, device, trace(), lambda: None)
            else:
                key = _key(device, name, stage.own_part(plan), (inputs, done))
                own_key = device.jax_device.id, key
                if own_key not in _LOADED or _LOADED[own_key][1].exception():
                    # This module imports all the back ends, through `Device`.
                    locate = partial(code_path, "stage", (__name__, stage.run.__module__), key)
                    _LOADED[own_key] = _start_loading(pool, locks, device, trace, locate, announce)
                shapes, pending[name] = _LOADED[own_key]
            done = {**done, name: shapes}
    return {name: future.result() for name, future in pending.items()}


def _start_loading(
    pool: Executor,
    locks: contextlib.ExitStack,
    device: Device,
    trace: Callable[[], Traced],
    locate: _Locate,
    announce: Callable[[], None],
) -> _Coming:
    path = locate()
    stored = _read(path)
    turn = None
    if not stored:
        announce()
    if path and not stored:
        turn = _await_turn(path, locks)
        stored = _read(path)
    if stored:
        shapes = stored.shapes
        program = pool.submit(_load, device, stored, trace, locate)
    else:
        shapes, program = _start_compiling(pool, device, trace(), locate)
    if turn:
        program.add_done_callback(lambda _: turn.close())
    return shapes, program


def _start_compiling(pool: Executor, device: Device, traced: Traced, locate: _Locate) -> _Coming:
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), traced.out_info)
    return shapes, pool.submit(_compile, device, traced.lower(), shapes, locate)


def _await_turn(path: Path, locks: contextlib.ExitStack) -> BinaryIO | None:
    """Jobs that start together let one of them compile. A job that has stalled is not waited for long."""
    with contextlib.suppress(OSError):  # the run depends on neither the cache nor locks
        lock = locks.enter_context(path.with_suffix(".lock").open("ab"))
        locks.callback(_remove_lock, path.with_suffix(".lock"))
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return lock
            time.sleep(0.1)
    return None


def _remove_lock(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _compile(device: Device, lowered: Lowered, shapes: Any, locate: _Locate) -> Compiled:
    program = lowered.compile(GPU_OPTIONS if device.is_gpu else CPU_OPTIONS)
    if path := locate():
        stored = _Stored(shapes, serialize_executable.serialize(program), device.jax_device.id)
        write_code(path, pickle.dumps(stored))
    return program


def _read(path: Path | None) -> _Stored | None:
    if path and (content := read_code(path)):
        with contextlib.suppress(Exception):  # whatever is wrong with it, compiling mends it
            return pickle.loads(content)
    return None


def _load(device: Device, stored: _Stored, trace: Callable[[], Traced], locate: _Locate) -> Compiled:
    """Loads a stored program, or compiles it again if XLA refuses it."""
    with contextlib.suppress(Exception):
        if stored.device_id != device.jax_device.id:
            return load_on_twin(*stored.program, device.jax_device)
        return serialize_executable.deserialize_and_load(
            *stored.program, backend=device.jax_device.client, execution_devices=[device.jax_device]
        )
    with tracing(), jax.default_device(device.jax_device):
        lowered = trace().lower()
    return _compile(device, lowered, stored.shapes, locate)


def _key(device: Device, name: str, plan: Plan, arguments: Any) -> str:
    """Describes all that a stage's machine code depends on, besides the package's source."""
    hardware = device.jax_device
    leaves, structure = jax.tree.flatten(arguments)
    key = (
        (jax.__version__, jaxlib.__version__, np.__version__, hardware.client.platform_version),
        (os.environ.get("XLA_FLAGS"), CPU_OPTIONS, GPU_OPTIONS),
        (hardware.device_kind, llvm.get_host_cpu_features().flatten()),
        (name, plan, structure, [(leaf.shape, leaf.dtype.name) for leaf in leaves]),
    )
    return repr(key)
