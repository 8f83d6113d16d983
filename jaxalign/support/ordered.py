"""Work on many threads, with its results in order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def already_begun(jobs: Iterator[Job]) -> Iterator[Job]:
    """Takes the first item from `jobs` now, and returns an iterator that still starts with that item.

    The iterator keeps no item that it has handed on, so a large one can be freed.
    """
    first = list(itertools.islice(jobs, 1))
    return itertools.chain((first.pop() for _ in range(len(first))), jobs)


def in_order(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int, ahead: int = 2
) -> Generator[Result, None, None]:
    """Yields `work(job)` for each job in order, while threads work on the next few.

    `ahead` more jobs than threads may be waiting, or done, beside those that are being worked on.
    """
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            # One result for each job. Were all that are ready handed on in a row, the threads would run dry.
            if pending[0].done() or len(pending) > threads + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
