"""The calls to NVIDIA's driver for which JAX has no counterpart."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np

from jaxalign.errors import JaxalignError

NON_BLOCKING_STREAM = 1
SLEEPING_UNTIMED_EVENT = 1 | 2  # a thread that waits for it leaves its core to others
UNIFIED_MEMORY_TYPE = 4  # the address itself tells the host from the card


class CudaError(JaxalignError):
    pass


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(library: ctypes.CDLL, name: str, *arguments: Any) -> None:
    """Calls a function that returns 0 on success. Integers are passed in 64 bits, as sizes and addresses."""
    words = [c_size_t(argument) if isinstance(argument, int) else argument for argument in arguments]
    if status := getattr(library, name)(*words):
        raise CudaError(f"{name} failed with error {status}")


def _made_by(name: str, *arguments: int) -> int:
    """Calls a function of the driver that stores a handle or an address through its first argument."""
    made = c_void_p()
    call(_driver(), name, byref(made), *arguments)
    return made.value or 0


class Card:
    """One GPU, in the context that JAX uses too. Its other methods work only within `current`."""

    def __init__(self, number: int) -> None:
        self._context = _made_by("cuDevicePrimaryCtxRetain", _made_by("cuDeviceGet", number))

    @contextmanager
    def current(self) -> Iterator[None]:
        call(_driver(), "cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _made_by("cuCtxPopCurrent_v2")

    def free_and_total_bytes(self) -> tuple[int, int]:
        free, total = c_size_t(), c_size_t()
        call(_driver(), "cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value

    def allocate(self, size: int) -> int:
        """Returns the address of memory on the card, which is held until the process ends."""
        return _made_by("cuMemAlloc_v2", size)

    def pinned(self, size: int) -> np.ndarray:
        """Returns host memory that the card can reach too, which is held until the process ends."""
        address = _made_by("cuMemAllocHost_v2", size)
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


class _Rows(ctypes.Structure):
    """One side of the driver's CUDA_MEMCPY2D."""

    _fields_ = [(name, c_size_t) for name in ("x", "y", "memory_type", "host", "address", "array", "pitch")]


class _RowCopy(ctypes.Structure):
    _fields_ = [("source", _Rows), ("target", _Rows), ("width", c_size_t), ("height", c_size_t)]


class Stream:
    """A queue of work on the current card, which runs beside JAX's own."""

    def __init__(self) -> None:
        self.handle = _made_by("cuStreamCreate", NON_BLOCKING_STREAM)
        self._event = _made_by("cuEventCreate", SLEEPING_UNTIMED_EVENT)

    def send(self, address: int, pinned: np.ndarray) -> None:
        call(_driver(), "cuMemcpyHtoDAsync_v2", address, pinned.ctypes.data, pinned.nbytes, self.handle)

    def fetch_rows(self, pinned: np.ndarray, address: int, pitch: int) -> None:
        """Fills a table with the start of each of the rows that lie `pitch` bytes apart on the card."""
        source = _Rows(memory_type=UNIFIED_MEMORY_TYPE, address=address, pitch=pitch)
        target = _Rows(memory_type=UNIFIED_MEMORY_TYPE, address=pinned.ctypes.data, pitch=pinned.strides[0])
        copy = _RowCopy(source, target, pinned.shape[1], len(pinned))
        call(_driver(), "cuMemcpy2DAsync_v2", byref(copy), self.handle)

    def wait(self) -> None:
        call(_driver(), "cuEventRecord", self._event, self.handle)
        call(_driver(), "cuEventSynchronize", self._event)
