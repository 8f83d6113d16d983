"""Large buffers that are used again, since fresh memory costs more to map than to fill."""

import weakref
from collections import deque

import numpy as np


class BufferPool:
    """Lends byte arrays of one size, and takes each back by itself when it is no longer used."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._free: deque[np.ndarray] = deque()

    def take(self) -> np.ndarray:
        """Returns an array of any content, which goes back to the pool when its last view is dropped."""
        try:
            memory = self._free.pop()
        except IndexError:
            memory = self._new()
        # Views of an array made from a memoryview refer to that array, not to `memory`.
        buffer = np.frombuffer(memory.data, np.uint8)
        weakref.finalize(buffer, self._take_back, memory)
        return buffer

    def _new(self) -> np.ndarray:
        return np.empty(self._size, np.uint8)

    def clear(self) -> None:
        """Frees the arrays that are not lent out."""
        self._free.clear()

    def _take_back(self, memory: np.ndarray) -> None:
        self._free.append(memory)


_SHARED: weakref.WeakValueDictionary[int, BufferPool] = weakref.WeakValueDictionary()


def shared_pool(size: int) -> BufferPool:
    """Returns the process's pool of this size, so that a lane or a sample fills the buffers of earlier ones.

    It lasts while anything holds it, or one of its buffers.
    """
    return _SHARED.setdefault(size, BufferPool(size))
