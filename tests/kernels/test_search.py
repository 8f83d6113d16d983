"""Seed search, one-mismatch search and locate, against naive string search and sorted suffixes."""

from functools import partial

import numpy as np
import oracles
from harness import (
    INSIDE,
    ITEMS,
    LAYOUT,
    SETTINGS,
    columns,
    compiled,
    every_shift,
    index_on,
    plan_for,
    searched_text,
    strands_of,
    suffix_array,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import mutated, with_qualities

from jaxalign.backends.work import Chunk
from jaxalign.kernels.mismatch_search import Half, mismatch_search
from jaxalign.kernels.seed_search import LONGEST_SEED, Seed, SeedTables, seed_search
from jaxalign.stages.locate import locate
from jaxalign.stages.mapping import Ranges
from jaxalign.stages.prepare import Reads
from jaxalign.stages.score import Search

RANDOMS = st.randoms(use_true_random=True)


def some_read(rng, length):
    bases = mutated(rng, searched_text()[rng.choice(INSIDE) :], length, rng.choice([0, 1, 1, 2]))
    if rng.random() < 0.15:
        at = rng.randrange(length)
        bases = bases[:at] + "N" + bases[at + 1 :]
    return with_qualities(rng, bases)


def starts_of(match, item, direction=0, shift=0):
    """Where in the forward text the matched bases start."""
    row, size, depth = (int(array[item]) for array in match)
    starts = suffix_array(direction)[row - shift : row - shift + size]
    assert len(starts) == size
    return sorted(len(searched_text()) - start - depth if direction else start for start in starts)


def naive_seed(bases, length, enough_rows):
    hits = oracles.occurrences(searched_text(), bases[-length:]) if length else []
    while len(hits) > enough_rows and length < min(len(bases), LONGEST_SEED):
        longer = oracles.occurrences(searched_text(), bases[-length - 1 :])
        if not longer:
            break
        hits, length = longer, length + 1
    return hits


@every_shift
def test_seeds_find_every_occurrence_and_grow_while_repetitive(device, shift):
    index = index_on(device, shift)
    search = compiled(device, partial(plan_for(device).backend.iterate, seed_search(LAYOUT)))

    @settings(max_examples=10)
    @given(RANDOMS, st.sampled_from([1, 8, 10_000]), st.sampled_from([ITEMS, 77]))
    def check(rng, enough_rows, count):
        reads = [some_read(rng, rng.randint(32, LAYOUT.width)) for _ in range(ITEMS)]
        lengths = rng.choices([0, 3, 4, 5, 6, 12, 22, 32], k=ITEMS)
        seeds = [(n, rng.randint(lengths[n], len(reads[n].bases)), lengths[n]) for n in range(ITEMS)]
        shared = SeedTables(index, strands_of(reads), np.uint32(enough_rows))
        found = search(shared, columns(Seed, seeds), np.int32(count))
        for n, end, length in seeds[:count]:
            assert starts_of(found.match, n, 0, shift) == naive_seed(
                reads[n].bases[:end], length, enough_rows
            )

    check()


def variants_in_text(read, direction):
    """(penalty, starts) of each string in the text that differs from the read once, in its open half."""
    bases, half = read.bases, len(read.bases) // 2
    return [
        (oracles.ungapped_penalty(bases[at], read.qualities[at], letter), starts)
        for at in (range(half, len(bases)) if direction else range(half))
        for letter in "ACGT".replace(bases[at], "")
        if (starts := oracles.occurrences(searched_text(), bases[:at] + letter + bases[at + 1 :]))
    ]


def whole_read(strand, direction, length):
    exact = length // 2 if direction else length - length // 2
    return Half(strand, direction, 0 if direction else length, length, exact)


def test_whole_reads_find_their_placements_with_one_mismatch(device):
    index = index_on(device)
    search = compiled(device, partial(plan_for(device).backend.iterate, mismatch_search(LAYOUT)))

    @settings(max_examples=6)
    @given(RANDOMS)
    def check(rng):
        reads = [some_read(rng, rng.choice([6, 9, 12, 20, 25, 36, 65, 96])) for _ in range(ITEMS)]
        halves = columns(Half, [whole_read(n, n % 2, len(read.bases)) for n, read in enumerate(reads)])
        to_the_end, stopping_early = (
            search(SeedTables(index, strands_of(reads), np.uint32(rows)), halves, np.int32(ITEMS))
            for rows in (0, 4)
        )
        for n, read in enumerate(reads):
            direction = n % 2
            exact, variants = (
                oracles.occurrences(searched_text(), read.bases),
                variants_in_text(read, direction),
            )
            assert starts_of(to_the_end.trunk, n, direction) == exact
            branches = [
                (found.penalty[n], starts_of(found.match, n, direction))
                for found in (to_the_end.best, to_the_end.second)
                if found.match.size[n]
            ]
            assert [penalty for penalty, _ in branches] == sorted(penalty for penalty, _ in variants)[:2]
            assert all(variants.count(branch) == branches.count(branch) for branch in branches)

            origins = {
                start - (0 if direction else len(read.bases) - match.depth[n])
                for match in (stopping_early.trunk, stopping_early.best.match, stopping_early.second.match)
                for start in starts_of(match, n, direction)
            }
            assert origins >= set(exact)
            if not stopping_early.second.match.size[n]:
                assert origins >= {start for _, starts in variants for start in starts}

    check()


@every_shift
def test_every_row_of_both_directions_is_located(device, shift):
    run, length = compiled(device, partial(locate, plan_for(device))), len(searched_text())
    hit = np.arange(-(-2 * (length + 1) // ITEMS) * ITEMS, dtype=np.int32)
    row, direction, offset = hit // 2 % (length + 1), hit % 2, hit % 50
    # Ranges of three rows, which are taken in a circle from the one that the read's hash picks.
    read, hashes = hit % 5, np.uint32([0, 1, 2, 3, 2**32 - 2])
    rank = ((row - hashes[read]) % 3).astype(np.int32)
    first_row = (row - row % 3).astype(np.uint32) + np.uint32(shift)
    ranges = Ranges(first_row, np.full_like(first_row, 3), None, direction, offset, None)
    starts = np.array([suffix_array(0), suffix_array(1)])[direction, row]
    expected = (np.where(direction, length - starts, starts) + shift - offset) % 2**32
    reads = Reads(*[None] * len(Reads._fields))._replace(hash=hashes)
    for sample_rates in [(4, 32)] if shift else [(1, 8), (4, 32), (32, 2)]:
        search = Search(index_on(device, shift, sample_rates), SETTINGS, reads)
        assert np.array_equal(run(search, Chunk(hit, rank, np.int32(hit.size)), ranges, read), expected)
