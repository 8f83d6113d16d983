"""The screen, the DP and its traceback, against base-by-base sums and textbook Gotoh."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import oracles
import pytest
from harness import (
    DEVICES,
    INSIDE,
    ITEMS,
    LAYOUT,
    SEQUENCES,
    SETTINGS,
    SHIFTS,
    TEXT,
    columns,
    compiled,
    every_shift,
    index_on,
    plan_for,
    strands_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import mutated, random_bases, with_qualities

from jaxalign.alignments import GAP_SHIFT, NO_SCORE
from jaxalign.backends.base import Sweep
from jaxalign.kernels import dp, screen
from jaxalign.stages.prepare import Reads
from jaxalign.stages.score import Search, Slots, score_bands
from jaxalign.stages.traceback import trace_gaps

RANDOMS = st.randoms(use_true_random=True)


def lanes_of(device, diagonals):
    sizes = device.backend().sizes
    return sizes.band_lanes if diagonals == dp.BAND else sizes.window_lanes


def damaged_read(rng, text):
    """From the start of `text`, with substitutions, Ns and gaps anywhere; or, now and then, foreign."""
    length = rng.choice([2, 8, 9, 32, 33, 64, LAYOUT.width, *rng.choices(range(10, LAYOUT.width), k=9)])
    text = "".join(rng.choice("ACGTN") if base == "N" else base for base in text[:200]) + random_bases(
        rng, 200
    )
    sizes = rng.choices([1, 1, 2, 3, 7, 15], k=rng.randrange(4))
    gaps = [(rng.randrange(length), size * rng.choice([1, -1])) for size in sizes]
    bases = mutated(rng, text, length, rng.choice([0, 0, 1, 2, 5, length]), gaps)
    return with_qualities(rng, "".join("N" if rng.random() < 0.01 else base for base in bases))


@every_shift
def test_the_screen_gives_the_ungapped_penalty_and_counts_reference_ns(device, shift):
    text = index_on(device, shift).text
    run = compiled(device, partial(plan_for(device).backend.map, partial(screen.screen, LAYOUT)))

    @settings(max_examples=10)
    @given(RANDOMS)
    def check(rng):
        origins = [rng.choice(INSIDE) - 20 for _ in range(ITEMS)]
        reads = [damaged_read(rng, TEXT[origin:]) for origin in origins]
        hits = [(n, origins[n] + shift, len(reads[n].bases)) for n in range(ITEMS)]
        shared = screen.Shared(text, strands_of(reads), SETTINGS.costs)
        found = run(shared, columns(screen.Hit, hits, origin=np.uint32), np.int32(ITEMS))
        for n, (origin, read) in enumerate(zip(origins, reads, strict=True)):
            under = TEXT[origin : origin + len(read.bases)]
            assert found.ungapped[n] == oracles.ungapped_penalty(*read, under)
            assert found.ambiguous[n] == under.count("N")

    check()


def some_strip(rng, strand, diagonals):
    """A read and its strip. Half the bounds fall close to the read's true ends."""
    start, diagonal = rng.choice(INSIDE), rng.randrange(-3, diagonals + 3)
    read = damaged_read(rng, TEXT[start:])
    end = diagonal + len(read.bases)
    bounds = [
        edge + (rng.randint(-2, 8) if rng.random() < 0.5 else 1000) * outward
        for edge, outward in ((diagonal, -1), (diagonal, 1), (end, -1), (end, 1))
    ]
    return read, dp.Strip(strand, len(read.bases), start - diagonal, rng.randrange(diagonals), *bounds)


def check_strips(device, diagonals, lanes, fits_int16, shift):
    text, backend = index_on(device, shift).text, device.backend()
    sweep = Sweep(lanes, LAYOUT.width + lanes - 1, fits_int16)
    lowest = dp.LOWEST_INT16_SCORE if fits_int16 and device.kernels == "xla" else dp.LOWEST_SCORE

    @partial(compiled, device)
    def run(shared, strips, count):
        winners, _ = backend.sweep(partial(dp.align_strip, LAYOUT, diagonals), sweep, shared, strips, count)
        return dp.unpack(winners, strips)

    @settings(max_examples=5)
    @given(RANDOMS)
    def check(rng):
        reads, strips = zip(*(some_strip(rng, n, diagonals) for n in range(ITEMS)), strict=True)
        if diagonals == dp.BAND:  # the code for a start has room only around the middle
            strips = [strip._replace(favoured=dp.BAND // 2) for strip in strips]
        shared = dp.Shared(text, strands_of(reads), SETTINGS.costs, np.int32(max(s.length for s in strips)))
        moved = [strip._replace(origin=strip.origin + shift) for strip in strips]
        found = run(shared, columns(dp.Strip, moved, origin=np.uint32), np.int32(ITEMS))
        for read, strip, score, start, end in zip(reads, strips, *found, strict=True):
            under = TEXT[strip.origin :][: diagonals + strip.length]
            starts = range(strip.least_start, strip.most_start + 1)
            scores = oracles.gotoh(*read, under, starts, range(diagonals))
            ends = range(max(strip.least_end, 0), min(strip.most_end, len(under)) + 1)
            best = scores[list(ends)].max(initial=oracles.UNREACHED)
            if best < lowest:
                assert score < lowest
                continue
            likeliest = strip.favoured + strip.length
            nearest = min((abs(at - likeliest), at) for at in ends if scores[at] == best)[1]
            assert (score, end) == (best, nearest)
            if diagonals == dp.BAND:
                assert int(start) in starts
                assert oracles.gotoh(*read, under, [start], range(diagonals))[end] == best

    check()


@pytest.mark.parametrize("fits_int16", [True, False], ids=["int16", "int32"])
@pytest.mark.parametrize("diagonals", [dp.BAND, dp.WINDOW])
def test_strips_get_the_textbook_score_and_the_nearest_end(device, diagonals, fits_int16):
    if device.kernels == "pallas" and fits_int16:
        pytest.skip("Pallas always computes in int32")
    check_strips(device, diagonals, lanes_of(device, diagonals), fits_int16, 0)


@pytest.mark.parametrize("diagonals", [dp.BAND, dp.WINDOW])
def test_the_lane_counts_of_a_gpu_are_right_on_a_cpu_too(diagonals):
    cpu, card = DEVICES["cpu-xla"], SimpleNamespace(platform="gpu")
    gpus = [replace(cpu, jax_device=card, kernels=kernels) for kernels in ("xla", "pallas")]
    for lanes in sorted({lanes_of(gpu, diagonals) for gpu in gpus}):
        check_strips(cpu, diagonals, lanes, False, 0)


@pytest.mark.parametrize("where", ["across 2**31", "under 2**32"])
def test_bands_far_into_a_large_text(device, where):
    check_strips(device, dp.BAND, lanes_of(device, dp.BAND), True, SHIFTS[where])


def test_traceback_spells_out_a_path_with_the_textbook_score(device):
    plan, index, sequences = plan_for(device), index_on(device), list(SEQUENCES.values())

    @partial(compiled, device)
    def run(search, slots):
        winners = Slots(*(array[0] for array in score_bands(plan, search, slots, slots.score == 0)))
        return winners, *trace_gaps(plan, search, winners)

    @settings(max_examples=10)
    @given(RANDOMS)
    def check(rng):
        homes = rng.choices(range(len(sequences)), k=ITEMS)
        rooms = [len(sequences[home]) for home in homes]
        starts = [rng.choice([0, room - 60, *rng.choices(range(room - 60), k=6)]) for room in rooms]
        reads = [
            damaged_read(rng, sequences[home][start:]) for home, start in zip(homes, starts, strict=True)
        ]
        lengths = [len(read.bases) for read in reads]
        prepared = Reads(*[None] * len(Reads._fields))._replace(
            strands=strands_of([strand for read in reads for strand in (read, read)]),
            length=np.array(lengths, np.int32),
            min_score=np.array([oracles.min_score(length) for length in lengths], np.int32),
            n_ceiling=np.full(ITEMS, 1000, np.int32),
        )
        slots = columns(Slots, [(0, homes[n], n % 2, 0, 0, starts[n], 0) for n in range(ITEMS)])
        winners, counts, words = run(
            Search(index, SETTINGS, prepared), Slots(*(array[None] for array in slots))
        )
        for n, read in enumerate(reads):
            text, band = sequences[homes[n]], range(starts[n] - dp.BAND // 2, starts[n] + dp.BAND // 2)
            best = oracles.gotoh(*read, text[: band.stop + lengths[n]], diagonals=band).max()
            if best < oracles.min_score(lengths[n]):
                assert (winners.score[n], counts[n]) == (NO_SCORE, 0)
                continue
            gaps = [divmod(int(word), 1 << GAP_SHIFT)[::-1] for word in words[n, : counts[n]][::-1]]
            assert winners.score[n] == best
            assert oracles.path_score(*read, text, winners.start[n], gaps) == (best, winners.end[n])
            for offset, size in gaps:
                assert oracles.GAP_BARRIER <= offset <= lengths[n] - oracles.GAP_BARRIER - max(-size, 0)

    check()
