"""Sort keys. A key is a record's *place*, and below that its *slot* among the records being sorted.

A place is a position in the index's text, and below that the strand: the order of `samtools sort`.
"""

import threading
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from jaxalign.bam.layout import FLAG, POSITION, REVERSE, SEQUENCE, load_signed, record_end
from jaxalign.native import native
from jaxalign.native.instructions import load16, signed
from jaxalign.support.ordered import in_order

SLOT_BITS = 31
SLOT_MASK = (1 << SLOT_BITS) - 1
UNPLACED = 2**32 - 1
FEWEST_TO_SHARE = 2**16
# A GPU gets few keys at a time and always as many: the index may fill it, and each shape is compiled anew.
DEVICE_KEYS = 2**22
_DEVICE_TURNS = threading.Semaphore(4)


@native
def add_keys(
    keys: np.ndarray, addresses: np.ndarray, slot: int, records: np.ndarray, starts: np.ndarray
) -> int:
    """Lists the records from `slot` on. Returns the next free slot."""
    record = 0
    while record < len(records):
        sequence, position = load_signed(records, record + SEQUENCE), UNPLACED
        if sequence >= 0:
            position = signed(starts[sequence]) + load_signed(records, record + POSITION)
        place = 2 * position + (load16(records, record + FLAG) & REVERSE != 0)
        keys[slot], addresses[slot] = place << SLOT_BITS | slot, signed(records.ctypes.data) + record
        record, slot = record_end(records, record), slot + 1
    return slot


def sort_keys(keys: np.ndarray, threads: int, gpu: Any = None) -> None:
    """In place. They are cut at medians into ranges, which are then sorted side by side."""
    ranges = [keys]
    longest = DEVICE_KEYS if gpu else max(-(-len(keys) // threads), FEWEST_TO_SHARE)
    while len(ranges[-1]) > longest:
        ranges = list(chain.from_iterable(in_order(_halves, ranges, threads)))
    list(in_order(partial(_sort_on_device, gpu) if gpu else np.ndarray.sort, ranges, threads))


def _halves(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The second is never the shorter."""
    middle = len(keys) // 2
    keys.partition(middle)
    return keys[:middle], keys[middle:]


def _sort_on_device(gpu: Any, keys: np.ndarray) -> None:
    import jax

    padded = np.pad(keys, (0, DEVICE_KEYS - len(keys)), constant_values=np.uint64(2**64 - 1))
    with _DEVICE_TURNS, jax.enable_x64():
        keys[:] = np.asarray(jax.lax.sort(jax.device_put(padded, gpu), is_stable=False))[: len(keys)]
