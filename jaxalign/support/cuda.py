"""The calls to NVIDIA's driver for which JAX has no counterpart.

The card is woken before anything slow is imported, so this module imports neither JAX nor NumPy.
"""

import ctypes
import functools
import importlib.util
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_size_t, c_void_p
from typing import Any

from jaxalign.errors import JaxalignError

NON_BLOCKING_STREAM = 1
# With these flags, a thread that waits for the card leaves its core to others.
SLEEPING_CONTEXT = 4
SLEEPING_UNTIMED_EVENT = 1 | 2
UNIFIED_MEMORY_TYPE = 4  # the address itself tells the host from the card


class CudaError(JaxalignError):
    pass


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise CudaError(f"the driver cannot be loaded ({error})") from error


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
        call(_driver(), "cuInit", 0)
        self._context = _made_by("cuDevicePrimaryCtxRetain", _made_by("cuDeviceGet", number))

    @contextmanager
    def current(self) -> Iterator[None]:
        call(_driver(), "cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _made_by("cuCtxPopCurrent_v2")

    def free_bytes(self) -> int:
        """Returns the memory that no process holds."""
        free = c_size_t()
        call(_driver(), "cuMemGetInfo_v2", byref(free), byref(c_size_t()))
        return free.value

    def allocate(self, size: int) -> int:
        """Returns the address of memory on the card, which is held until the process ends."""
        return _made_by("cuMemAlloc_v2", size)

    def pinned(self, size: int) -> ctypes.Array:
        """Returns host memory that the card can reach too, which is held until the process ends."""
        address = _made_by("cuMemAllocHost_v2", size)
        return (ctypes.c_uint8 * size).from_address(address)


def wake_card(choice: str) -> None:
    """Starts the first card that --device names on another thread, which need not wait for JAX's import."""
    may_use_cuda = re.search("cuda|gpu", os.environ.get("JAX_PLATFORMS") or "cuda")
    if choice.startswith("cpu") or not may_use_cuda or not importlib.util.find_spec("jax_plugins"):
        return
    # Streams beyond so many share a queue, in which a batch would wait for a compression. The default is 8.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "16")
    number = re.search(r"\d+", choice)

    def wake() -> None:
        with suppress(CudaError):  # JAX says what is wrong, if a GPU is wanted
            Card(int(number[0]) if number else 0)

    threading.Thread(target=wake, daemon=True).start()


def unused_bytes(number: int) -> int | None:
    """Returns the card's memory that no process holds, or None if the driver does not say."""
    with suppress(CudaError), (card := Card(number)).current():
        return card.free_bytes()
    return None


def total_bytes(number: int) -> int | None:
    """Returns the size of the card's memory, or None if the driver does not say."""
    with suppress(CudaError):
        return _made_by("cuDeviceTotalMem_v2", _made_by("cuDeviceGet", number))
    return None


def sleep_while_waiting(number: int) -> None:
    """Makes every thread of this process that waits for the card sleep, and not spin. Old drivers cannot."""
    with suppress(CudaError, AttributeError), Card(number).current():
        call(_driver(), "cuCtxSetFlags", SLEEPING_CONTEXT)


class _Rows(ctypes.Structure):
    """One side of the driver's CUDA_MEMCPY2D."""

    _fields_ = [(name, c_size_t) for name in ("x", "y", "memory_type", "host", "address", "array", "pitch")]


class _RowCopy(ctypes.Structure):
    _fields_ = [("source", _Rows), ("target", _Rows), ("width", c_size_t), ("height", c_size_t)]


class Stream:
    """A queue of work on the current card, which runs beside JAX's own. `pinned` is a NumPy array."""

    def __init__(self) -> None:
        self.handle = _made_by("cuStreamCreate", NON_BLOCKING_STREAM)
        self._event = _made_by("cuEventCreate", SLEEPING_UNTIMED_EVENT)

    def send(self, address: int, pinned: Any) -> None:
        call(_driver(), "cuMemcpyHtoDAsync_v2", address, pinned.ctypes.data, pinned.nbytes, self.handle)

    def fetch_rows(self, pinned: Any, address: int, pitch: int) -> None:
        """Fills a table with the start of each of the rows that lie `pitch` bytes apart on the card."""
        source = _Rows(memory_type=UNIFIED_MEMORY_TYPE, address=address, pitch=pitch)
        target = _Rows(memory_type=UNIFIED_MEMORY_TYPE, address=pinned.ctypes.data, pitch=pinned.strides[0])
        copy = _RowCopy(source, target, pinned.shape[1], len(pinned))
        call(_driver(), "cuMemcpy2DAsync_v2", byref(copy), self.handle)

    def wait(self) -> None:
        call(_driver(), "cuEventRecord", self._event, self.handle)
        call(_driver(), "cuEventSynchronize", self._event)
