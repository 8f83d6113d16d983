"""The tables of an index, against sorted suffixes and plain string search."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxalign.index import build
from jaxalign.index.build import build_index
from jaxalign.index.layout import FORWARD, LONGEST_TEXT, REVERSED
from jaxalign.index.reference import Reference
from jaxalign.index.suffix_sort import cover, many_ties, partition, suffixes
from jaxalign.index.suffix_sort import sort as sorting


def random_bases(length, seed=0):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def bits_of(words):
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little")


def bases_of(tables, direction):
    bases = bits_of(tables.text[:, 0]) + 2 * bits_of(tables.text[:, 1])
    return bases if direction == FORWARD else bases[::-1]


def assert_tables_follow_layout(index):
    tables, k = index.tables, index.jump_length
    earlier_samples = 0
    for direction, rate in enumerate(index.sample_rates):
        bases = bases_of(tables, direction)
        text = bases.tobytes()
        order = np.array(sorted(range(len(text) + 1), key=lambda start, text=text: text[start:]))
        symbols = np.append(0, bases)[order]
        assert order[tables.whole_text_rows[direction]] == 0

        blocks = tables.blocks[direction::2]
        assert len(blocks) == len(text) // 64 + 1
        assert np.array_equal((bits_of(blocks[:, 4:6]) + 2 * bits_of(blocks[:, 6:]))[: len(order)], symbols)
        for base in range(4):
            earlier = np.append(0, np.cumsum(symbols == base))[::64]
            assert np.array_equal(blocks[:, base], 1 + np.sum(bases < base) + earlier)

        sampled = order % rate == 0
        marks = tables.marks[direction::2]
        assert np.array_equal(np.flatnonzero(bits_of(marks[:, 0])), np.flatnonzero(sampled))
        assert np.array_equal(marks[:, 1], earlier_samples + np.append(0, np.cumsum(sampled))[::32])
        assert np.array_equal(tables.samples[earlier_samples:][: sampled.sum()], order[sampled])
        earlier_samples += sampled.sum()

        for kmer in itertools.product(range(4), repeat=k):
            key = sum((base & 1) << i | (base >> 1) << (k + i) for i, base in enumerate(kmer))
            first, end = tables.jumps[2 * key + direction]
            assert sorted(order[first:end]) == find_all(text, bytes(kmer[:: -1 if direction else 1]))
    assert len(tables.samples) == earlier_samples


def find_all(text, pattern):
    places = [text.find(pattern)]
    while places[-1] >= 0:
        places.append(text.find(pattern, places[-1] + 1))
    return places[:-1]


@st.composite
def repetitive_sequences(draw):
    units = draw(st.lists(st.text("ACGT", min_size=1, max_size=7), min_size=1, max_size=3))
    units += ["N", random_bases(draw(st.integers(200, 600)))]
    stretch = st.builds(lambda unit, size: (unit * size)[:size], st.sampled_from(units), st.integers(1, 900))
    sequences = draw(st.lists(st.lists(stretch, min_size=1, max_size=3).map("".join), min_size=1, max_size=3))
    return {f"s{number}": bases for number, bases in enumerate(sequences * draw(st.integers(1, 2)))}


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    repetitive_sequences(), st.tuples(st.integers(1, 5), st.sampled_from([1, 8, 32, 33])), st.integers(1, 4)
)
def test_tables_follow_layout(sequences, rates, jump_length):
    assert_tables_follow_layout(build_index(Reference.from_sequences(sequences), 2, rates, jump_length))


@pytest.mark.parametrize("bases", ["C" * 640, "C" + "A" * 702 + "C", "CA" * 351 + "AC", "C" + "A" * 30 + "T"])
def test_repeats_that_reach_the_ends_of_the_text(bases):
    codes = np.array(["ACGT".index(base) for base in bases], np.uint8)
    planes = [np.packbits(codes & bit, bitorder="little").view(np.uint32) for bit in (1, 2, 4)]
    unpadded = Reference(["s"], np.array([0, len(bases)], np.uint32), np.stack(planes, axis=1))
    assert_tables_follow_layout(build_index(unpadded, 1))


def test_tables_depend_on_neither_threads_nor_pieces(monkeypatch):
    reference = Reference.from_sequences({"a": random_bases(9000) * 3 + "N" * 500, "b": "TTAGGG" * 900})
    whole = build_index(reference, 1)
    monkeypatch.setattr(partition, "SUFFIXES_PER_PIECE", 20)
    monkeypatch.setattr(partition, "WORDS_PER_TASK", 100)
    monkeypatch.setattr(suffixes, "WORDS_PER_TASK", 77)
    monkeypatch.setattr(many_ties, "FEWEST_TIES", 9)
    for expected, actual in zip(whole.tables, build_index(reference, 5).tables, strict=True):
        assert actual.dtype == np.uint32
        assert np.array_equal(actual, expected)


@pytest.mark.parametrize(
    ("unit", "copies"),
    [("A", 500_000), (random_bases(171), 3000), (random_bases(250_000), 2)],
    ids=lambda unit: str(unit)[:6],
)
def test_long_repeats_are_in_exact_order(unit, copies):
    tables = build_index(Reference.from_sequences({"s": unit * copies}), 2, (1, 1)).tables
    for direction, order in zip((FORWARD, REVERSED), tables.samples.reshape(2, -1), strict=True):
        # Suffixes are in order if they are by their first base and then by the row of what follows it.
        assert np.array_equal(np.sort(order), np.arange(len(order)))
        rows = np.argsort(order)
        keys = bases_of(tables, direction)[order[1:]].astype(np.int64) * len(order) + rows[order[1:] + 1]
        assert np.all(np.diff(keys) > 0)


@pytest.mark.parametrize("length", [2**31 + 4096, LONGEST_TEXT])
def test_positions_past_two_to_the_31(length, monkeypatch):
    """Only the end of a huge text is scanned, so the pages before it are never touched."""
    tail = Reference.from_sequences({"s": random_bases(700) * 3 + "A" * 600})
    text = bases_of(tail, FORWARD).tobytes()
    words = np.zeros(1 + length // 32 + suffixes.WORDS_AFTER_TEXT, np.uint64)
    monkeypatch.setattr(partition, "_spans", lambda count: [(count - len(tail.text), count)])

    def positions(piece):
        bits, samples = (
            np.zeros((len(piece.suffixes) // 32 + 1, 3), np.uint32),
            piece.suffixes.view(np.uint32),
        )
        return samples[: build._encode_rows(piece.suffixes, 0, 3, bits, samples)[0]].tolist()

    with ThreadPoolExecutor(1) as pool:
        tail_words = suffixes.pack_words(tail.text, FORWARD, pool)[1:]
        words[-len(tail_words) :] = tail_words
        pieces = sorting.map_sorted_pieces(positions, sorting.sortable(words, pool), pool)
        found = list(itertools.chain.from_iterable(pieces))
    first = length - len(text)
    expected = sorted(range(first, length), key=lambda position: text[position - first :])
    assert found == [position for position in expected if position % 3 == 0]


def test_defaults_follow_the_length(monkeypatch):
    reference = Reference.from_sequences({"s": random_bases(70_000)})
    index = build_index(reference, 1)
    assert (index.sample_rates, index.jump_length) == ((1, 8), 7)
    monkeypatch.setattr(build, "LONGEST_DENSELY_SAMPLED", 70_000)
    assert build_index(reference, 1).sample_rates == (4, 32)


def test_cover_has_every_distance():
    assert cover.COVERED[cover.MEETINGS].all()
    assert cover.COVERED[(cover.MEETINGS + np.arange(cover.PERIOD)) % cover.PERIOD].all()
