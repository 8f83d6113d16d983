"""Samples that wait for a search share the next one."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from jaxalign.reads.memory import batch_from_sequences
from jaxalign.search.fragments.joint import JointSearch

LENGTHS = [[30, 31], [32, 33, 34, 35], [150, 36], [37, 38]]


def searched_while_the_first_is_held(search):
    """Returns the futures of all samples, and the lengths of the reads of each search."""
    searches, may_end = [], threading.Event()

    def held(batch):
        searches.append(sorted(batch.reads["length"]))
        may_end.wait()
        return search(batch)

    joint = JointSearch(held)
    with ThreadPoolExecutor(len(LENGTHS)) as pool:
        futures = []
        for lengths in LENGTHS:
            futures.append(pool.submit(joint, batch_from_sequences(["A" * n for n in lengths], paired=True)))
            while not searches or len(joint._waiting) < len(futures) - 1:
                time.sleep(0.001)
        may_end.set()
    return futures, sorted(searches)


def test_each_gets_its_own_records_and_only_like_widths_go_together():
    futures, searches = searched_while_the_first_is_held(lambda batch: batch.reads["length"])
    assert [future.result().tolist() for future in futures] == LENGTHS
    assert searches == [[30, 31], [32, 33, 34, 35, 37, 38], [36, 150]]


def test_a_failure_reaches_all_that_shared_the_search_and_no_others():
    def search(batch):
        if 32 in batch.reads["length"]:
            raise MemoryError
        return batch.reads["length"]

    futures, _ = searched_while_the_first_is_held(search)
    assert [bool(future.exception()) for future in futures] == [False, True, False, True]
    with pytest.raises(MemoryError):
        futures[-1].result()
