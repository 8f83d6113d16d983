"""Work on many threads, with its results in order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def already_begun(jobs: Iterator[Job]) -> Iterator[Job]:
    """Takes the first job now, and returns all of them. It holds none that it has handed on."""
    first = list(itertools.islice(jobs, 1))
    return itertools.chain((first.pop() for _ in range(len(first))), jobs)


def in_order(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Generator[Result, None, None]:
    """`map` on threads, with few jobs taken on ahead of the one that is awaited."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            while pending and (pending[0].done() or len(pending) > threads + 2):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
