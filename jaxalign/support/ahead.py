"""A generator that runs on a thread of its own, a few items ahead of their use."""

import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Ahead(Generic[Item]):
    """Iterates over what a generator yields, and then raises what it raised.

    The generator may read `stopped`, so as not to wait for long, and `room`, to see if it is falling behind.
    """

    def __init__(self, most_waiting: int, name: str) -> None:
        self.stopped = False
        self._most_waiting = most_waiting
        self._name = name
        self._waiting: deque[Item] = deque()
        self._ended = False
        self._failure: Exception | None = None
        self._changed = threading.Condition()

    def start(self, items: Generator[Item, None, None]) -> None:
        self._thread = threading.Thread(target=self._run, args=(items,), name=self._name, daemon=True)
        self._thread.start()

    @property
    def room(self) -> int:
        """How many more items may wait."""
        return self._most_waiting - len(self._waiting)

    def __iter__(self) -> "Ahead[Item]":
        return self

    def __next__(self) -> Item:
        with self._changed:
            while not (self._waiting or self._ended):
                self._changed.wait()
            if not self._waiting:
                raise self._failure or StopIteration
            self._changed.notify_all()
            return self._waiting.popleft()

    def ready(self, most: int) -> list[Item]:
        """Returns the next items, as far as that takes no waiting."""
        return [next(self) for _ in range(min(most, len(self._waiting)))]

    def stop(self) -> None:
        """Tells the thread to end after the item that it is making."""
        with self._changed:
            self.stopped = True
            self._waiting.clear()
            self._changed.notify_all()

    def join(self) -> None:
        self._thread.join()

    def _run(self, items: Generator[Item, None, None]) -> None:
        try:
            with closing(items):
                for item in items:
                    with self._changed:
                        while len(self._waiting) >= self._most_waiting:
                            self._changed.wait()
                        if self.stopped:
                            break
                        self._waiting.append(item)
                        self._changed.notify_all()
        except Exception as error:
            self._failure = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()
