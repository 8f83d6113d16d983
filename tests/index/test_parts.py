"""An index of several parts holds what one of a single part does."""

import bisect
import io
import itertools
import os
import random
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import random_bases

from jaxalign.errors import DataError, UsageError
from jaxalign.index import build, cache, parts, reference
from jaxalign.index.build import build_index
from jaxalign.index.cache import index_fasta, open_index
from jaxalign.index.export import write_fasta
from jaxalign.index.layout import PADDING
from jaxalign.index.parts import FORCING_VARIABLE, cut_into_parts
from jaxalign.index.reference import Reference
from jaxalign.index.search import find_words
from jaxalign.index.store import load_index, save_index

RNG = random.Random(1)
SEQUENCES = {f"s{n}": random_bases(RNG, length) for n, length in enumerate([9000, 31, 700, 12_000, 5000, 1])}
SEQUENCES["s4"] += "NNRRU"
FASTA = "".join(f">{name}\n{letters}\n" for name, letters in SEQUENCES.items())


@pytest.fixture(autouse=True)
def small_parts(monkeypatch, tmp_path):
    monkeypatch.setenv(FORCING_VARIABLE, "10000")
    (tmp_path / "cache").mkdir()
    for name in "own_cache", "user_cache":
        monkeypatch.setattr(cache, name, lambda: tmp_path / "cache")
    (tmp_path / "ref.fa").write_text(FASTA)


def assert_holds_the_sequences(index):
    assert len(index.parts) == 3
    write_fasta(index, stream := io.BytesIO(), 10**5)
    assert stream.getvalue().decode() == FASTA
    joined = "".join(SEQUENCES.values())
    ends = list(itertools.accumulate(map(len, SEQUENCES.values())))
    places = [0, *range(5, len(joined) - 40, 97), *ends[:4], *(end - 30 for end in ends[:4])]
    places = [at for at in places if at + 30 <= ends[bisect.bisect_right(ends, at)]]
    words = np.array([["ACGT".index(base) for base in joined[at : at + 30]] for at in places], np.uint8)
    assert find_words(index, words).tolist() == [PADDING + at for at in places]


def test_it_is_the_same_in_memory_in_a_file_in_the_cache_and_from_a_pipe(tmp_path):
    assert_holds_the_sequences(build_index(Reference.from_sequences(SEQUENCES), 2))
    index_fasta(tmp_path / "ref.fa", tmp_path / "ours", 2, print)
    assert_holds_the_sequences(open_index(tmp_path / "ours", 2, print))
    for is_built in True, False:
        messages = []
        assert_holds_the_sequences(open_index(tmp_path / "ref.fa", 2, messages.append))
        assert bool(messages) == is_built
    out, into = os.pipe()
    with open(into, "w") as pipe:  # noqa: PTH123
        pipe.write(FASTA)
    assert_holds_the_sequences(open_index(f"/dev/fd/{out}", 2, print))
    os.close(out)


def test_a_text_that_waited_on_disk_gives_the_same_file(tmp_path, monkeypatch):
    index_fasta(tmp_path / "ref.fa", tmp_path / "held", 1, print)
    monkeypatch.setattr(reference, "MOST_BASES_IN_ONE_PART", 9500)
    monkeypatch.setattr(reference, "BASES_PACKED_AT_ONCE", 100)
    index_fasta(tmp_path / "ref.fa", tmp_path / "spilled", 3, print)
    assert (tmp_path / "held.jxi").read_bytes() == (tmp_path / "spilled.jxi").read_bytes()


def test_a_part_is_let_go_of_before_the_next_is_made(tmp_path, monkeypatch):
    made, with_fm_indexes = [], build._with_fm_indexes

    def watched(tables, texts, *others):
        assert not any(array() is not None for array in made)
        tables = with_fm_indexes(tables, texts, *others)
        made.extend(map(weakref.ref, [tables.samples.base, tables.blocks.base, texts[0].ranks]))
        return tables

    monkeypatch.setattr(build, "_with_fm_indexes", watched)
    index_fasta(tmp_path / "ref.fa", tmp_path / "ours", 2, print)
    assert len(made) == 9


def test_a_part_does_not_index_its_neighbours_bases():
    index = build_index(Reference.from_sequences(SEQUENCES), 1)
    word = np.array([["ACGT".index(base) for base in SEQUENCES["s3"][:30]]], np.uint8)
    found = [find_words(replace(index, parts=[part]), word)[0] for part in index.parts]
    assert [position >= 0 for position in found] == [False, True, False]


def test_damage_anywhere_is_refused(tmp_path):
    save_index(build_index(Reference.from_sequences(SEQUENCES), 1), stored := tmp_path / "ours.jxi")
    content = stored.read_bytes()
    places = [*range(0, 40, 3), *range(40, len(content), 4999), *range(len(content) - 60, len(content), 3)]
    flipped = (content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :] for at in places)
    cut = (content[:size] for size in (32, 33, 4096, -32, -1))
    for damaged in *flipped, *cut, content + b"\0":
        stored.write_bytes(damaged)
        with pytest.raises(DataError, match="build it again"):
            load_index(stored, 1)


@settings(max_examples=60)
@given(st.lists(st.integers(10**8, 2**31 - 1), min_size=1, max_size=9))
def test_the_parts_are_as_few_and_then_as_small_as_can_be(lengths):
    starts = np.cumsum([PADDING, *lengths])
    text = np.broadcast_to(np.uint32(0), ((starts[-1] + PADDING + 31) // 32, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(FORCING_VARIABLE)
        patch.setattr(parts, "most_part_bases", lambda _: 35 * 10**8)
        stretches = cut_into_parts(Reference([""] * len(lengths), starts, text))
    if 32 * len(text) < 2**32:
        assert not stretches
        return
    cuts = (c for count in range(len(lengths)) for c in itertools.combinations(starts[1:-1], count))
    sizes = [np.diff([starts[0], *cut, starts[-1]]) for cut in cuts]
    best = min((len(own), own.max()) for own in sizes if own.max() <= 35 * 10**8)
    assert (len(stretches), max(end - first for _, first, end in stretches)) == best
    assert sum(end - first for _, first, end in stretches) == sum(lengths)


def test_parts_are_smaller_where_building_takes_more_for_each_base():
    even, skewed = (
        Reference.from_sequences({"s": "".join(RNG.choices(letters, k=10**6))})
        for letters in ("ACGT", "AAATTTCG")
    )
    many = replace(even, names=[""] * 20_000_000)
    sizes = [parts.most_part_bases(own) / 1e9 for own in (even, skewed, many)]
    assert sizes == pytest.approx([18 / (3.75 + 1), 18 / (3.75 + 16 * 9 / 64), 13 / (3.75 + 1)], rel=0.03)


def test_a_run_says_if_the_cache_cannot_keep_its_index(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXALIGN_CACHE_SIZE", "100K")
    messages = []
    open_index(tmp_path / "ref.fa", 1, messages.append)
    assert "JAXALIGN_CACHE_SIZE" in messages[-1]


@pytest.mark.parametrize("size", ["0", "1e6", "-5", str(2**32)])
def test_a_forced_size_must_be_a_size(size, monkeypatch):
    monkeypatch.setenv(FORCING_VARIABLE, size)
    with pytest.raises(UsageError, match=FORCING_VARIABLE):
        build_index(Reference.from_sequences(SEQUENCES), 1)
