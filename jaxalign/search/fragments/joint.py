"""One search for the sampled pairs of several lanes that are begun at about the same time.

A sample fills a thirtieth of a GPU's batch, and takes nearly as long as a full one.
"""

import threading
from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from jaxalign.reads.batch import ReadBatch
from jaxalign.search.fragments.sample import as_one
from jaxalign.search.widths import LONG_WIDTHS, SHORT_WIDTHS


class _Request(NamedTuple):
    pairs: ReadBatch
    width: int  # samples go together only if they would need the same programs apart
    records: Future[np.ndarray]


class JointSearch:
    """Runs one search at a time. The samples that arrive meanwhile share the next."""

    def __init__(self, search: Callable[[ReadBatch], np.ndarray]) -> None:
        """`search` returns a record for each read."""
        self._search = search
        self._waiting: list[_Request] = []
        self._is_busy = False
        self._changed = threading.Condition()

    def __call__(self, pairs: ReadBatch) -> np.ndarray:
        width = bisect_left(SHORT_WIDTHS + LONG_WIDTHS, pairs.reads["length"].max(initial=0))
        own = _Request(pairs, width, Future())
        with self._changed:
            self._waiting.append(own)
            self._changed.wait_for(lambda: own.records.done() or not self._is_busy)
            if own.records.done():
                return own.records.result()
            self._is_busy = True
            taken = [request for request in self._waiting if request.width == width]
            self._waiting = [request for request in self._waiting if request.width != width]
        try:
            self._answer(taken)
        except BaseException as error:
            for request in taken:
                request.records.set_exception(error)
        with self._changed:
            self._is_busy = False
            self._changed.notify_all()
        return own.records.result()

    def _answer(self, requests: list[_Request]) -> None:
        records = self._search(as_one([request.pairs for request in requests]))
        ends = np.cumsum([len(request.pairs.reads) for request in requests])
        for request, own in zip(requests, np.split(records, ends[:-1]), strict=True):
            request.records.set_result(own)
