"""How large a batch a GPU has room for."""

import sys
from typing import Any

from jaxalign.errors import JaxalignError
from jaxalign.support.cuda import total_bytes, unused_bytes

LARGEST_BATCH = 1 << 18
SMALLEST_BATCH = 1 << 12
# Batches on a GPU at once: each fills the gaps in which the others wait for the host.
BATCHES_AT_ONCE = 5
# Under -k, -a and best-exact, every thread's batch keeps a part of its state on the GPU between turns.
LISTING_BATCHES = 12
# Of one batch at its peak, with the batches that wait their turn and the allocator's rounding.
BYTES_PER_READ = 4096
# All genomes share programs that leave room for an index of 3.1 Gbp, or of this share of a smaller card.
HUMAN_INDEX_BYTES = 9_700_000_000
LARGEST_INDEX_SHARE = 0.78
OTHER_BYTES = 600_000_000  # for the driver and the programs


def card_bytes(jax_device: Any) -> int:
    """Returns the most memory that JAX could take on an idle card of NVIDIA's."""
    limit = (jax_device.memory_stats() or {}).get("bytes_limit")  # not every allocator has one
    return limit or total_bytes(jax_device.local_hardware_id) or sys.maxsize


def expected_index_bytes(card_size: int) -> int:
    return min(HUMAN_INDEX_BYTES, int(LARGEST_INDEX_SHARE * card_size))


def usual_batch(card_size: int, lists: bool = False) -> int:
    """Returns how many reads a batch may have on an idle card, whatever the genome."""
    room = card_size - expected_index_bytes(card_size) - OTHER_BYTES
    return max(_batch_within(room, lists), SMALLEST_BATCH)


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
    """Returns how many reads a batch may have beside this index, in the memory that is free now."""
    reads = _batch_within(free - index_bytes, lists)
    if reads < SMALLEST_BATCH:
        raise JaxalignError(
            f"the index takes {index_bytes / 1e9:.2f} GB, and the GPU has {free / 1e9:.2f} GB free for it "
            "and the reads; use a card with more room, or --device cpu"
        )
    return reads


def _batch_within(room: int, lists: bool) -> int:
    """It is a power of two, since each size is compiled for."""
    reads = max(room // ((LISTING_BATCHES if lists else BATCHES_AT_ONCE) * BYTES_PER_READ), 1)
    return min(1 << (reads.bit_length() - 1), LARGEST_BATCH)
