"""Learning the fragment limit from the spans of leading pairs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxalign.alignments import ALIGNMENT
from jaxalign.options import Options
from jaxalign.search.fragments.limit import GREATEST_LIMIT, learn_fragments
from jaxalign.search.fragments.spans import outer_spans


def normal_spans(mean, deviation):
    return np.random.default_rng(1).normal(mean, deviation, 4000).astype(np.int64)


def test_only_confident_mates_that_face_each_other_give_a_span():
    # Each mate's sequence, position, strand and MAPQ. First mates have 100 bases, and second mates 50.
    pairs = [
        [(0, 1000, 0, 42), (0, 1250, 1, 42)],
        [(1, 2**31 - 200, 1, 42), (1, 2**31 - 500, 0, 42)],
        [(0, 1000, 0, 42), (0, 1250, 1, 1)],
        [(0, 1000, 0, 42), (1, 1250, 1, 42)],
        [(0, 1000, 1, 42), (0, 1250, 1, 42)],
        [(0, 1000, 1, 42), (0, 1250, 0, 42)],
        [(0, 1000, 0, 42), (-1, -1, 0, 0)],
    ]
    alignments = np.zeros(2 * len(pairs), ALIGNMENT)
    alignments[["sequence", "position", "reverse", "mapq"]] = [mate for pair in pairs for mate in pair]
    assert outer_spans(alignments, np.tile(np.int32([100, 50]), len(pairs)), Options()).tolist() == [
        300,
        400,
    ]


@pytest.mark.parametrize(("mean", "deviation"), [(450, 50), (800, 150), (3000, 400)])
def test_the_limit_covers_the_library_and_ignores_chimeras(mean, deviation):
    learnt = learn_fragments(
        np.append(normal_spans(mean, deviation), [9000] * 40 + [900_000] * 4000), Options()
    ).fragments
    assert mean + 4 * deviation <= learnt.longest <= mean + 7 * deviation
    assert abs(learnt.typical - mean) < deviation / 5


@given(st.lists(st.integers(1, GREATEST_LIMIT), max_size=60), st.integers(0, 3000))
def test_the_limit_is_never_under_500_or_the_shortest_fragment(spans, shortest):
    learnt = learn_fragments(np.array(spans, np.int64), Options(min_fragment=shortest)).fragments
    assert learnt.shortest == shortest
    assert max(500, shortest) <= learnt.longest <= GREATEST_LIMIT


def test_a_few_spans_teach_nothing():
    assert learn_fragments(np.array([3000] * 5), Options()).limit == (500, 0)


@pytest.mark.parametrize("limit", [0, 200, 5000])
def test_a_given_limit_is_kept(limit):
    assert learn_fragments(normal_spans(800, 50), Options(max_fragment=limit)).limit == (limit, 0)
