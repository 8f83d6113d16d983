"""Work that must be done in order, but need not hold up the thread that hands it out."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

MOST_WAITING = 32


class Background:
    """Calls functions one after another on a thread of its own, which stops when `stack` closes.

    What one of them raises is raised again by a later `call`, or by `wait`.
    """

    def __init__(self, stack: ExitStack) -> None:
        self._thread = ThreadPoolExecutor(1)
        stack.callback(self._thread.shutdown, cancel_futures=True)
        self._waiting: deque[Future[None]] = deque()

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        while self._waiting and (self._waiting[0].done() or len(self._waiting) >= MOST_WAITING):
            self._waiting.popleft().result()
        self._waiting.append(self._thread.submit(function, *arguments))

    def wait(self) -> None:
        while self._waiting:
            self._waiting.popleft().result()
