"""Preparing reads and sharing out work among them, against plain loops."""

from dataclasses import replace
from functools import partial

import numpy as np
from harness import ITEMS, LAYOUT, SETTINGS, columns, compiled, plan_for, strands_of
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import Read

from jaxalign.alignments import Filter
from jaxalign.backends.work import gather_ranges
from jaxalign.kernels import collect
from jaxalign.stages.candidates import NO_PENALTY, Candidates, Diagonals, pack, unpack
from jaxalign.stages.keeping import Screened, keep_hits
from jaxalign.stages.locate import select
from jaxalign.stages.prepare import prepare
from jaxalign.symbols import N_SYMBOL

WORDS = st.integers(0, 2**32 - 1)


def exactly(count, elements):
    return st.lists(elements, min_size=count, max_size=count)


COUNTS = exactly(13, st.just(0) | st.integers(0, 20))


def units_of(counts):
    return [(owner, rank) for owner, count in enumerate(counts) for rank in range(count)]


def test_gather_ranges_gives_each_unit_its_owner_and_rank(device):
    run = compiled(device, partial(gather_ranges, size=8))

    @settings(max_examples=50)
    @given(COUNTS.filter(any), st.integers(0, 300))
    def check(counts, first):
        first %= sum(counts)
        chunk = run(np.cumsum(counts, dtype=np.int32), np.int32(first))
        units = units_of(counts)[first : first + 8]
        assert chunk.filled == len(units)
        assert list(zip(chunk.owner, chunk.rank, strict=True)) == units + units[-1:] * (8 - len(units))

    check()


def test_for_each_visits_every_unit_once(device):
    def visit(chunk, visits):
        return visits.at[chunk.targets(len(visits)), chunk.rank].add(1, mode="drop")

    run = compiled(device, lambda counts, visits: device.backend().for_each(counts, 8, visit, visits))

    @settings(max_examples=50)
    @given(COUNTS)
    def check(counts):
        visits = run(np.array(counts, np.int32), np.zeros((13, 24), np.int32))
        assert visits.tolist() == [[1] * count + [0] * (24 - count) for count in counts]
        visits = run(np.array(counts) > 0, np.zeros((13, 24), np.int32))
        assert visits.tolist() == [[min(count, 1)] + [0] * 23 for count in counts]

    check()


def test_for_each_visits_every_flag_of_up_to_32_rows_once(device):
    def visit(chunk, visits):
        return visits.at[chunk.targets(visits.size)].add(1, mode="drop")

    run = compiled(device, lambda flags, visits: device.backend().for_each(flags, 8, visit, visits))
    for share in 0, 0.1, 0.6, 1:
        flags = np.random.default_rng(0).random((32, 5)) < share
        assert run(flags, np.zeros(flags.size, np.int32)).tolist() == flags.ravel().tolist()


def test_select_serves_the_smallest_ranges_first_but_starves_no_strand(device):
    run = compiled(device, select)
    strands = [0, 0, 0, 1, 1, 1, 1]

    @settings(max_examples=100)
    @given(
        exactly(2, exactly(7, st.integers(0, 16) | st.integers(0, 2**30))),
        st.integers(1, 12),
        st.integers(1, 50),
    )
    def check(reads, per_range, per_read):
        arrays = np.array(reads, np.uint32), np.int32([strands] * 2), np.int32(per_range), np.int32(per_read)
        for sizes, found in zip(reads, run(SETTINGS.effort, *arrays), strict=True):
            by_size = sorted((at for at in range(7) if sizes[at]), key=sizes.__getitem__)
            leaders = {next((at for at in by_size if strands[at] == strand), None) for strand in (0, 1)}
            whole = [at for at in by_size if sizes[at] <= per_range]
            large = [at for at in by_size if at not in whole]
            expected = [0] * len(sizes)
            for at in whole + sorted(large, key=lambda at: at not in leaders):
                expected[at] = min(sizes[at], per_range, per_read - sum(expected))
            assert found.tolist() == expected

    check()


def test_a_read_collects_the_best_of_its_hits_wherever_they_are_cut_into_chunks(device):
    slots, size = 4, 64

    run = compiled(device, partial(keep_hits, device.backend(), slots))

    halves = st.sampled_from([0, 1, 2, 2**31, 2**32 - 1])
    hit = st.tuples(st.builds(lambda high, low: high << 32 | low, halves, halves), halves)
    range_ = st.tuples(
        st.integers(0, 3), st.integers(0, 1), st.integers(0, 3), st.lists(hit, min_size=1, max_size=8)
    )

    @settings(max_examples=40)
    @given(st.lists(range_, min_size=1, max_size=8), st.integers(1, size))
    def check(ranges, chunk):
        rows = [
            (read, reverse, rank, key, promise << 32 | smallness << collect.COUNT_BITS)
            for read, reverse, smallness, hits in sorted(ranges)
            for rank, (key, promise) in enumerate(hits)
        ]
        words = np.zeros((collect.word_count(slots), ITEMS), np.uint32)
        for first in range(0, len(rows), chunk):
            own = rows[first : first + chunk]
            padded = own + own[-1:] * (size - len(own))
            hits = columns(Screened, padded, key=np.uint64, sample=np.uint64)
            bounds = np.searchsorted([row[0] for row in own], range(ITEMS + 1)).astype(np.int32)
            words = run(words, hits, bounds[:-1], bounds[1:], np.int32(ITEMS))
        for read in range(5):
            found = collect.from_words(slots, words[:, read].tolist())
            keys, leaders, samples = ([high << 32 | low for high, low in wides] for wides in found[:3])
            expected = [[0], [0]], [[0], [0]]
            for _, reverse, smallness, hits in (own for own in ranges if own[0] == read):
                own_keys, promises = zip(*hits, strict=True)
                ties = promises.count(max(promises))
                expected[0][reverse].extend(own_keys)
                expected[1][reverse].append(max(promises) << 32 | smallness << collect.COUNT_BITS | ties)
            assert keys == sorted([*set().union(*expected[0]), *[0] * slots], reverse=True)[:slots]
            assert [leaders, samples] == [list(map(max, by_strand)) for by_strand in expected]

    check()


def test_the_first_hit_of_a_chunk_repeats_the_last_of_the_chunk_before_as_any_other_would(device):
    run = compiled(device, Diagonals.differ_from_last)
    hits = Diagonals(np.int32([4, 4, 5, 5]), np.uint32([9, 9, 9, 7]), None)
    for origin, is_new in (9, False), (8, True):
        before = Diagonals(np.int32(4), np.uint32(origin), None)
        assert run(hits, before).tolist() == [is_new, False, True, True]


def test_keys_hold_a_whole_candidate_and_sort_by_its_estimate(device):
    plan = plan_for(device)
    run = compiled(device, lambda given, word: (keys := pack(given, word), unpack(plan, keys, word)))
    candidate = st.tuples(
        st.integers(0, NO_PENALTY - 1), st.integers(0, NO_PENALTY), WORDS, st.integers(0, 1)
    )

    @settings(max_examples=40)
    @given(exactly(4, candidate), WORDS)
    def check(rows, read_hash):
        fields = zip(np.array(rows).T, (np.int32, np.int32, np.uint32, np.int32), strict=True)
        keys, back = run(Candidates(*(field.astype(kind) for field, kind in fields)), np.uint32(read_hash))
        assert list(zip(*back, strict=True)) == rows
        assert [rows[at][0] for at in np.argsort(keys)] == sorted((row[0] for row in rows), reverse=True)

    check()


def test_prepare_gives_both_strands_and_filters_whatever_follows_a_read(device):
    run = compiled(device, partial(prepare, replace(plan_for(device), layout=LAYOUT)))

    @settings(max_examples=20)
    @given(st.randoms(use_true_random=True))
    def check(rng):
        reads, lengths = [], [0, 1, 2, 32, LAYOUT.width, *rng.choices(range(LAYOUT.width), k=11)]
        symbols = np.frombuffer(rng.randbytes(16 * LAYOUT.width), np.uint8).reshape(16, -1) % (N_SYMBOL + 1)
        for row, length in zip(symbols, lengths, strict=True):
            row[rng.sample(range(length), length // rng.choice([6, 7, 100]))] = N_SYMBOL
            bases = "".join("N" if symbol == N_SYMBOL else "ACGT"[symbol % 4] for symbol in row[:length])
            reads.append(Read(bases, "".join(chr(33 + symbol // 4) for symbol in row[:length])))
        found = run(SETTINGS, symbols, np.array(lengths, np.int32), np.zeros(16, np.uint32))
        expected = strands_of([strand for read in reads for strand in (read, read.flipped())])
        assert np.array_equal(found.strands.codes, expected.codes)
        assert np.array_equal(found.strands.planes, expected.planes)
        for (bases, _), why in zip(reads, found.filter, strict=True):
            too_many_ns = bases.count("N") > int(0.15 * len(bases))
            assert why == (Filter.LN if len(bases) < 2 else Filter.NS if too_many_ns else Filter.NONE)

    check()
