"""Time spent in each stage, summed over threads."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Adds up the seconds spent in each `with clock("stage"):` block."""

    def __init__(self, exact: bool = False) -> None:
        """With `exact`, the search waits for each of its stages, which costs a GPU a little overlap."""
        self.exact = exact
        self.seconds: dict[str, float] = defaultdict(float)
        self._lock = threading.Lock()

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        with self._lock:
            self.seconds[stage] += time.perf_counter() - began

    def add(self, other: "Clock") -> None:
        """Adds the seconds of a clock that has stopped."""
        with self._lock:
            for stage, seconds in other.seconds.items():
                self.seconds[stage] += seconds
