"""The two things that are asked of NVIDIA's driver itself. This module imports no JAX."""

import ctypes
import importlib.util
import os
import re
import threading
from contextlib import suppress
from typing import Any


def _call(name: str, *arguments: Any) -> None:
    """Raises OSError if the driver is missing, or refuses."""
    if status := getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments):
        raise OSError(f"the CUDA driver's {name} failed with error {status}")


def _context_of(number: int) -> ctypes.c_void_p:
    """Returns the card's one context that all libraries in a process share, and starts it if need be."""
    card = ctypes.c_int()
    context = ctypes.c_void_p()
    _call("cuInit", 0)
    _call("cuDeviceGet", ctypes.byref(card), number)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), card)
    return context


def wake_card(choice: str) -> None:
    """Starts the first card that --device names on another thread, which need not wait for JAX's import."""
    may_use_cuda = re.search("cuda|gpu", os.environ.get("JAX_PLATFORMS") or "cuda")
    if choice.startswith("cpu") or not may_use_cuda or not importlib.util.find_spec("jax_plugins"):
        return
    number = re.search(r"\d+", choice)

    def wake() -> None:
        with suppress(OSError):  # JAX says what is wrong, if a GPU is wanted
            _context_of(int(number[0]) if number else 0)

    threading.Thread(target=wake, daemon=True).start()


def unused_bytes(number: int) -> int | None:
    """Returns the card's memory that no process holds, or None if the driver does not say."""
    free = ctypes.c_size_t()
    try:
        _call("cuCtxPushCurrent_v2", _context_of(number))
        _call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(ctypes.c_size_t()))
        _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))
    except OSError:
        return None
    return free.value
