"""Memory in which records wait to be sorted. Compiled loops reach a record there by its address."""

import threading

import numba
import numpy as np
from llvmlite import ir

from jaxalign.native import inlined
from jaxalign.native.instructions import BYTE, Code, instruction
from jaxalign.native.vectors import LANES
from jaxalign.support.buffers import BufferPool

# NumPy asks for huge pages for arrays this large, so filling one takes few page faults.
SLAB = 2**25


class Arena:
    """Hands out memory from large slabs, of which each thread fills its own.

    A caller asks for `room`, writes into it, and then says how much to `keep`. A slab is used again once
    every array that was kept in it has been dropped.
    """

    def __init__(self) -> None:
        self.release()

    def room(self, least: int) -> np.ndarray:
        """Returns this thread's free bytes, which number at least `least` plus LANES."""
        if len(getattr(self._own, "free", ())) < least + LANES:
            self._own.free = (
                self._slabs.take() if least + LANES <= SLAB else np.empty(least + LANES, np.uint8)
            )
        return self._own.free

    def keep(self, size: int) -> np.ndarray:
        """Returns the first `size` bytes of the last `room`, which now belong to the caller."""
        kept = self._own.free[:size]
        self._own.free = self._own.free[size:]
        return kept

    def trim(self) -> None:
        """Gives back the slabs that wait to be used again. Other threads may be filling theirs."""
        self._slabs.clear()

    def release(self) -> None:
        """Gives back each slab as soon as nothing is kept in it. No other thread may be filling one."""
        self._slabs = BufferPool(SLAB)
        self._own = threading.local()


class Scratch(threading.local):
    """Gives each thread one reusable buffer, which grows to the largest size asked for."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def room(self, size: int) -> np.ndarray:
        """Returns `size` plus LANES bytes, which this thread's next call will hand out again."""
        if len(self._bytes) < size + LANES:
            self._bytes = np.empty(size + size // 4 + LANES, np.uint8)
        return self._bytes[: size + LANES]


@instruction(numba.types.voidptr)
def pointer_to(code: Code, address: ir.Value) -> ir.Value:
    return code.builder.inttoptr(address, BYTE.as_pointer())


@inlined
def bytes_at(address: int, size: int) -> np.ndarray:
    """Returns the memory at an address as an array. The caller must keep that memory alive."""
    return numba.carray(pointer_to(address), size, np.uint8)
