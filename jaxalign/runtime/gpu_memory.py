"""How large a batch a GPU has room for."""

import ctypes
from typing import Any

from jaxalign.errors import JaxalignError

LARGEST_BATCH = 1 << 18
SMALLEST_BATCH = 1 << 12
# Batches on a GPU at once: one fills the gaps in which the other waits for the host.
BATCHES_AT_ONCE = 2
# Under -k, -a and best-exact, every thread's batch keeps a part of its state on the GPU between turns.
LISTING_BATCHES = 12
# Of one batch at its peak, with the batches that wait their turn and the allocator's rounding.
BYTES_PER_READ = 4096


def free_bytes(jax_device: Any) -> int:
    """Returns the memory that other jobs have left on the GPU, within the share that JAX may take.

    Only the CUDA driver knows what other jobs hold.
    """
    driver = ctypes.CDLL("libcuda.so.1")
    card = ctypes.c_int()
    context = ctypes.c_void_p()
    free = ctypes.c_size_t()
    total = ctypes.c_size_t()
    for function, *arguments in (
        (driver.cuDeviceGet, ctypes.byref(card), jax_device.local_hardware_id),
        (driver.cuDevicePrimaryCtxRetain, ctypes.byref(context), card),
        (driver.cuCtxPushCurrent_v2, context),
        (driver.cuMemGetInfo_v2, ctypes.byref(free), ctypes.byref(total)),
        (driver.cuCtxPopCurrent_v2, ctypes.byref(context)),
    ):
        if status := function(*arguments):
            raise JaxalignError(f"the CUDA driver's {function.__name__} failed with error {status}")
    pool = jax_device.memory_stats() or {}
    in_use = pool.get("bytes_in_use", 0)
    held = pool.get("pool_bytes", 0)
    return min(free.value + max(held - in_use, 0), (pool.get("bytes_limit") or total.value) - in_use)


def batch_that_fits(index_bytes: int, free: int, lists: bool = False) -> int:
    """Returns how many reads a batch may have: a power of two, since each size is compiled for."""
    room = (free - index_bytes) // ((LISTING_BATCHES if lists else BATCHES_AT_ONCE) * BYTES_PER_READ)
    if room < SMALLEST_BATCH:
        raise JaxalignError(
            f"the index takes {index_bytes / 1e9:.2f} GB, and the GPU has {free / 1e9:.2f} GB free for it "
            "and the reads; use a card with more room, or --device cpu"
        )
    return min(1 << (room.bit_length() - 1), LARGEST_BATCH)
