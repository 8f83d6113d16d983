"""Reads of mixed lengths need few widths, and so few compilations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxalign.search.widths import Widths

BATCH = 8000


@given(st.lists(st.lists(st.integers(0, 160) | st.integers(0, 1024), max_size=80), max_size=4))
def test_each_read_is_in_one_group_that_is_wide_enough(batches):
    widths = Widths(64)
    for lengths in map(np.int32, batches):
        groups = widths.groups(lengths)
        assert sorted(row for group in groups for row in group.rows) == list(range(len(lengths)))
        assert all(lengths[group.rows].max() <= group.width for group in groups)


def reads(*ranges):
    """A batch with so many reads from each range of lengths."""
    return np.concatenate([np.linspace(least, most, count).astype(np.int32) for count, least, most in ranges])


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ([reads((BATCH, 20, 151)), reads((BATCH, 20, 120)), reads((9, 30, 50))], {160}),
        ([reads((BATCH, 100, 150), (1, length, length)) for length in (200, 400, 900)], {160, 1024}),
        ([reads((BATCH, 30, 250)), reads((5, 30, 100))], {256}),
        ([reads((BATCH, 30, 300), (3, 600, 1000))], {512, 1024}),
        # Here a second width saves much time.
        ([reads((BATCH, 150, 150)), reads((BATCH, 36, 36))], {160, 64}),
        ([reads((7000, 100, 100), (1000, 500, 500))], {128, 512}),
    ],
)
def test_the_widths_of_a_run(batches, expected):
    widths = Widths(BATCH)
    assert {group.width for lengths in batches for group in widths.groups(lengths)} == expected
