"""Finds and inflates whole runs of BGZF blocks without the GIL."""

import numpy as np

from jaxalign.io import bgzf
from jaxalign.native import inlined, native
from jaxalign.native.codecs import FUNCTIONS, Functions, free_inflater, inflate_member, new_inflater
from jaxalign.native.instructions import load32

SMALLEST_BLOCK = len(bgzf.END_BLOCK)
_block_size = inlined(bgzf.block_size)


@inlined
def _payload_size(data: np.ndarray, block_end: int) -> int:
    return load32(data, block_end - 4)


@native
def leading_run(data: np.ndarray, room: int) -> tuple[int, int]:
    """Finds as many whole blocks at the start of `data` as will inflate into `room` bytes.

    Returns where the last of them starts and where it ends.
    """
    last = end = 0
    while True:
        size = _block_size(data, end)
        if not SMALLEST_BLOCK <= size <= len(data) - end:
            return last, end
        room -= _payload_size(data, end + size)
        if room < 0:
            return last, end
        last = end
        end = end + size


def inflate_run(out: np.ndarray, run: np.ndarray) -> memoryview:
    """Inflates the blocks that `leading_run` found into `out`, and returns the part that was filled."""
    size = _inflate_run(FUNCTIONS, out, run)
    if size < 0:
        raise OSError("a BGZF block fails its check")
    return out.data[:size]


@native
def _inflate_run(functions: Functions, out: np.ndarray, run: np.ndarray) -> int:
    inflater = new_inflater(functions)
    start = at = 0
    while start < len(run):
        end = start + _block_size(run, start)
        size = _payload_size(run, end)
        if not inflate_member(functions, inflater, out[at : at + size], run[start:end]):
            at = -1
            break
        start = end
        at = at + size
    free_inflater(functions, inflater)
    return at
