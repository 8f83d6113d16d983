"""How large a batch a GPU has room for."""

import sys
from typing import Any

from jaxalign.errors import JaxalignError
from jaxalign.support.cuda import unused_bytes

LARGEST_BATCH = 1 << 18
SMALLEST_BATCH = 1 << 12
# Batches on a GPU at once: each fills the gaps in which the others wait for the host.
BATCHES_AT_ONCE = 5
# Under -k, -a and best-exact, every thread's batch keeps a part of its state on the GPU between turns.
LISTING_BATCHES = 12
# Of one batch at its peak, with the batches that wait their turn and the allocator's rounding.
BYTES_PER_READ = 4096


def free_bytes(jax_device: Any, is_cuda: bool) -> int:
    """Returns the memory that other jobs have left on the GPU, within the share that JAX may take.

    Only the CUDA driver knows what other jobs hold. Where nothing is known, there is taken to be enough.
    """
    pool = jax_device.memory_stats() or {}
    in_use = pool.get("bytes_in_use", 0)
    share = (pool.get("bytes_limit") or sys.maxsize) - in_use
    unused = unused_bytes(jax_device.local_hardware_id) if is_cuda else None
    return share if unused is None else min(share, unused + max(pool.get("pool_bytes", 0) - in_use, 0))


def batch_that_fits(index_bytes: int, free: int, lists: bool = False) -> int:
    """Returns how many reads a batch may have: a power of two, since each size is compiled for."""
    room = (free - index_bytes) // ((LISTING_BATCHES if lists else BATCHES_AT_ONCE) * BYTES_PER_READ)
    if room < SMALLEST_BATCH:
        raise JaxalignError(
            f"the index takes {index_bytes / 1e9:.2f} GB, and the GPU has {free / 1e9:.2f} GB free for it "
            "and the reads; use a card with more room, or --device cpu"
        )
    return min(1 << (room.bit_length() - 1), LARGEST_BATCH)
