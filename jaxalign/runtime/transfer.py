"""Moving the index to a device, and results back."""

import mmap
from typing import Any

import jax
import numpy as np

from jaxalign.index.layout import Index
from jaxalign.kernels.tables import DeviceIndex

# Shapes are compiled in. The tables of every text up to this length are padded to one size, so that
# bacteria, viruses and panels all share their programs.
SMALL_TEXT = 1 << 23
FEWEST_STARTS = 64


def _padded(table: np.ndarray, size: int) -> np.ndarray:
    if table.size >= size:
        return table.reshape(-1)
    # Fresh pages cost nothing until they are touched, and are aligned as a CPU device wants them.
    room = np.frombuffer(mmap.mmap(-1, 4 * size), np.uint32)
    room[: table.size] = table.reshape(-1)
    return room


def flat_tables(index: Index, alt_aware: bool = True) -> DeviceIndex:
    """The index as the kernels read it, still on the host."""
    tables = index.tables
    text_length = 32 * len(tables.text)
    room = SMALL_TEXT if text_length <= SMALL_TEXT else 0
    starts = np.full(max(FEWEST_STARTS, 1 << len(tables.starts).bit_length()), 2**32 - 1, np.uint32)
    starts[: len(tables.starts)] = tables.starts
    alt = np.zeros(starts.size, np.int32)
    if alt_aware:
        alt[: len(index.names)] = index.alt
    flat: dict[str, Any] = {
        "starts": starts,
        "alt": alt,
        "text": _padded(tables.text, room // 8),
        "blocks": _padded(tables.blocks, room // 2),
        "jumps": _padded(tables.jumps, 2 * room),
        "marks": _padded(tables.marks, room // 4),
        "samples": _padded(tables.samples, 2 * room),
        "whole_text_rows": tuple(tables.whole_text_rows),
        "text_length": np.uint32(text_length),
        "jump_length": np.int32(index.jump_length),
        "sequences": np.int32(len(index.names)),
    }
    return DeviceIndex(**flat)


def to_host(arrays: Any, jax_device: Any) -> Any:
    """Returns NumPy views of the arrays. From a GPU they go through pinned memory, which is far faster."""
    if jax_device.platform != "cpu":
        arrays = jax.device_put(
            arrays, jax.sharding.SingleDeviceSharding(jax_device, memory_kind="pinned_host")
        )
    return jax.tree.map(np.from_dlpack, jax.block_until_ready(arrays))
