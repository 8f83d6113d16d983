"""Where records wait to be sorted, and how compiled loops reach them: by address."""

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
    """Each thread fills a slab of its own, which is used again once all that was kept in it is dropped."""

    def __init__(self) -> None:
        self.release()

    def room(self, least: int) -> np.ndarray:
        """This thread's free bytes: at least that many, and LANES more to spare."""
        if len(getattr(self._own, "free", ())) < least + LANES:
            self._own.free = (
                self._slabs.take() if least + LANES <= SLAB else np.empty(least + LANES, np.uint8)
            )
        return self._own.free

    def keep(self, size: int) -> np.ndarray:
        """The start of what `room` gave."""
        kept, self._own.free = self._own.free[:size], self._own.free[size:]
        return kept

    def release(self) -> None:
        """Gives back the slabs that wait to be used again."""
        self._slabs, self._own = BufferPool(SLAB), threading.local()


class Scratch(threading.local):
    """A buffer for each thread, which grows to the largest size asked for."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def room(self, size: int) -> np.ndarray:
        """With LANES bytes to spare."""
        if len(self._bytes) < size + LANES:
            self._bytes = np.empty(size + size // 4 + LANES, np.uint8)
        return self._bytes[: size + LANES]


@instruction(numba.types.voidptr)
def pointer_to(code: Code, address: ir.Value) -> ir.Value:
    return code.builder.inttoptr(address, BYTE.as_pointer())


@inlined
def bytes_at(address: int, size: int) -> np.ndarray:
    """The caller keeps the memory alive."""
    return numba.carray(pointer_to(address), size, np.uint8)
