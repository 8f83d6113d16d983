"""The screen, the DP and its traceback, against base-by-base sums and textbook Gotoh."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jax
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
    searched_text,
    strands_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import mutated, random_bases, with_qualities

from jaxalign.alignments import GAP_SHIFT, NO_SCORE
from jaxalign.backends.base import Sweep
from jaxalign.kernels import dp, scan, screen, sieve
from jaxalign.kernels.strips import NARROWEST_BAND, WINDOW, Shape, Strip, unpack
from jaxalign.options import Options
from jaxalign.stages.context import make_settings
from jaxalign.stages.prepare import Reads
from jaxalign.stages.score import Search, Slots, score_bands
from jaxalign.stages.traceback import trace_gaps

BAND = NARROWEST_BAND
RANDOMS = st.randoms(use_true_random=True)


def lanes_of(device, diagonals):
    sizes = device.backend().sizes
    return sizes.band_lanes if diagonals == BAND else sizes.window_lanes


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
    run = compiled(device, partial(plan_for(device).backend.map, partial(screen.screen, LAYOUT, False)))

    @settings(max_examples=10)
    @given(RANDOMS)
    def check(rng):
        origins = [rng.choice(INSIDE) - 20 for _ in range(ITEMS)]
        reads = [damaged_read(rng, TEXT[origin:]) for origin in origins]
        hits = [(n, origins[n] + shift, len(reads[n].bases)) for n in range(ITEMS)]
        shared = screen.ScreenTables(text, strands_of(reads), SETTINGS.costs)
        found = run(shared, columns(screen.Hit, hits, origin=np.uint32), np.int32(ITEMS))
        for n, (origin, read) in enumerate(zip(origins, reads, strict=True)):
            under = TEXT[origin : origin + len(read.bases)]
            assert found.ungapped[n] == oracles.ungapped_penalty(*read, under)
            assert found.ambiguous[n] == under.count("N")

    check()


def test_the_sieve_counts_the_runs_that_match_on_no_nearby_diagonal(device):
    text, letters = index_on(device).text, searched_text()
    run = compiled(device, partial(plan_for(device).backend.map, partial(sieve.broken_runs, LAYOUT)))

    @settings(max_examples=5)
    @given(RANDOMS)
    def check(rng):
        origins = [rng.choice(INSIDE) for _ in range(ITEMS)]
        reads = [damaged_read(rng, letters[origin + rng.randint(-17, 17) :]) for origin in origins]
        hits = columns(
            screen.Hit, [(n, origins[n], len(reads[n].bases)) for n in range(ITEMS)], origin=np.uint32
        )
        found = run(screen.ScreenTables(text, strands_of(reads), SETTINGS.costs), hits, np.int32(ITEMS))
        for origin, read, count in zip(origins, reads, found, strict=True):
            runs = {at: read.bases[at : at + 8].replace("N", "A") for at in range(0, len(read.bases), 8)}
            assert count == sum(
                own not in letters[origin + at - 15 : origin + at + 15 + len(own)] for at, own in runs.items()
            )

    check()


def test_the_scan_finds_the_diagonal_with_the_most_matching_runs(device):
    text = index_on(device).text
    run = compiled(device, partial(plan_for(device).backend.map, partial(scan.best_fit, LAYOUT)))

    def some_window(rng, strand):
        start, diagonals = rng.choice(INSIDE), rng.randint(1, 150)
        read, diagonal = damaged_read(rng, TEXT[start:]), rng.randrange(diagonals)
        skipped = rng.choice([(0, -1), (diagonal, diagonal), (diagonal - 3, diagonal + 40)])
        favoured = rng.randrange(-50, 200)
        return read, scan.Window(strand, len(read.bases), start - diagonal, diagonals, favoured, *skipped)

    @settings(max_examples=3)
    @given(RANDOMS)
    def check(rng):
        reads, windows = zip(*(some_window(rng, n) for n in range(ITEMS)), strict=True)
        shared = scan.ScanTables(text, strands_of(reads), np.int32(150))
        found = run(shared, columns(scan.Window, windows, origin=np.uint32), np.int32(ITEMS))
        for read, window, *fit in zip(reads, windows, *found, strict=True):
            bases, merits = read.bases.replace("N", "A"), []
            for diagonal in range(window.diagonals):
                under = searched_text()[window.origin + diagonal :][: len(bases)]
                runs = sum(bases[at : at + 4] == under[at : at + 4] for at in range(0, len(bases) - 3, 4))
                if not window.first_skipped <= diagonal <= window.last_skipped:
                    merits.append((runs, -abs(diagonal - window.favoured), -diagonal))
            if merits:
                assert fit == [max(merits)[0], -max(merits)[2]]
            else:
                assert fit[0] == 0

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
    return read, Strip(
        strand, len(read.bases), start - diagonal, rng.randrange(diagonals), diagonals, *bounds
    )


def check_strips(device, diagonals, lanes, fits_int16, shift):
    text, backend = index_on(device, shift).text, device.backend()
    sweep = Sweep(lanes, LAYOUT.width + lanes - 1, fits_int16)
    lowest = dp.LOWEST_INT16_SCORE if fits_int16 and device.kernels != "pallas" else dp.LOWEST_SCORE

    @partial(compiled, device)
    def run(shared, strips, count):
        shape = Shape(diagonals, local=False)
        winners, _ = backend.sweep(dp.align_strip(LAYOUT, shape), sweep, shared, strips, count)
        found = unpack(shape, winners, strips)
        return found.score, found.first_diagonal, found.last_diagonal + found.end_row

    @settings(max_examples=5)
    @given(RANDOMS)
    def check(rng):
        reads, strips = zip(*(some_strip(rng, n, diagonals) for n in range(ITEMS)), strict=True)
        if diagonals == BAND:  # the code for a start has room only around the middle
            strips = [strip._replace(favoured=BAND // 2) for strip in strips]
        shared = dp.DpTables(text, strands_of(reads), SETTINGS.costs, np.int32(max(s.length for s in strips)))
        moved = [strip._replace(origin=strip.origin + shift) for strip in strips]
        found = run(shared, columns(Strip, moved, origin=np.uint32), np.int32(ITEMS))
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
            if diagonals == BAND:
                assert int(start) in starts
                assert oracles.gotoh(*read, under, [start], range(diagonals))[end] == best

    check()


@pytest.mark.parametrize("fits_int16", [True, False], ids=["int16", "int32"])
@pytest.mark.parametrize("diagonals", [BAND, WINDOW])
def test_strips_get_the_textbook_score_and_the_nearest_end(device, diagonals, fits_int16):
    if device.kernels == "pallas" and fits_int16:
        pytest.skip("Pallas always computes in int32")
    check_strips(device, diagonals, lanes_of(device, diagonals), fits_int16, 0)


@pytest.mark.parametrize(
    ("fits_int16", "bonus"),
    [(True, dp.HIGHEST_INT16_SCORE // LAYOUT.width), (False, 2)],
    ids=["int16", "int32"],
)
def test_local_windows_get_the_textbook_score_and_a_diagonal_that_ends_it(device, fits_int16, bonus):
    text, lanes, shape = index_on(device).text, lanes_of(device, WINDOW), Shape(WINDOW, local=True)
    sweep, scheme = Sweep(lanes, LAYOUT.width + lanes - 1, fits_int16), oracles.Scheme(bonus=bonus)
    costs = SETTINGS.costs._replace(match=np.int32(bonus))

    @partial(compiled, device)
    def run(shared, strips, count):
        kernel = dp.align_strip(LAYOUT, shape)
        return unpack(shape, device.backend().sweep(kernel, sweep, shared, strips, count)[0], strips)

    @settings(max_examples=5)
    @given(RANDOMS)
    def check(rng):
        reads, strips = zip(*(some_strip(rng, n, WINDOW) for n in range(ITEMS)), strict=True)
        shared = dp.DpTables(text, strands_of(reads, bonus), costs, np.int32(max(s.length for s in strips)))
        found = run(shared, columns(Strip, strips, origin=np.uint32), np.int32(ITEMS))
        for read, strip, score, last in zip(reads, strips, found.score, found.last_diagonal, strict=True):
            first = max(strip.least_start, 0)
            under = TEXT[strip.origin :][first : max(min(strip.most_end, WINDOW + strip.length), 0)]
            scores = oracles.gotoh(*read, under, diagonals=range(-first, WINDOW - first), scheme=scheme)
            assert score == scores.max(initial=0)
            assert score == 0 or score in scores[max(last - first, 0) :][: strip.length + 1]

    check()


@pytest.mark.parametrize("diagonals", [BAND, WINDOW])
def test_the_lane_counts_of_a_gpu_are_right_on_a_cpu_too(diagonals):
    cpu, card = DEVICES["cpu-llvm"], SimpleNamespace(platform="gpu")
    gpus = [replace(cpu, jax_device=card, kernels=kernels) for kernels in ("xla", "pallas")]
    for lanes in sorted({lanes_of(gpu, diagonals) for gpu in gpus}):
        check_strips(cpu, diagonals, lanes, False, 0)


@pytest.mark.parametrize("where", ["across 2**31", "under 2**32"])
def test_bands_far_into_a_large_text(device, where):
    check_strips(device, BAND, lanes_of(device, BAND), True, SHIFTS[where])


@pytest.mark.parametrize(
    "options", [Options(), Options(local=True), Options(dpad=25)], ids=["end-to-end", "local", "wide"]
)
def test_traceback_spells_out_a_path_with_the_textbook_score(device, options):
    plan, index, sequences = plan_for(device, options), index_on(device), list(SEQUENCES.values())
    plan, scheme = replace(plan, layout=LAYOUT), oracles.Scheme(bonus=2 * options.local)

    @partial(compiled, device)
    def run(search, slots):
        winners = jax.tree.map(lambda array: array[0], score_bands(plan, search, slots, slots.score == 0))
        return winners, *trace_gaps(plan, search, winners)

    @settings(max_examples=6)
    @given(RANDOMS)
    def check(rng):
        homes = rng.choices(range(len(sequences)), k=ITEMS)
        rooms = [len(sequences[home]) for home in homes]
        starts = [rng.choice([0, room - 60, *rng.choices(range(room - 60), k=6)]) for room in rooms]
        reads = [
            damaged_read(rng, sequences[home][start:]) for home, start in zip(homes, starts, strict=True)
        ]
        lengths = np.int32([len(read.bases) for read in reads])
        least = np.int32([oracles.min_score(length, options.local) for length in lengths])
        prepared = Reads(*[None] * len(Reads._fields))._replace(
            strands=strands_of([strand for read in reads for strand in (read, read)], scheme.bonus),
            number=np.arange(ITEMS, dtype=np.int32),
            length=lengths,
            min_score=least - scheme.bonus * lengths,
            n_ceiling=np.full(ITEMS, 1000, np.int32),
        )
        zero = np.zeros(ITEMS, np.int32)
        slots = Slots(
            zero,
            np.int32(homes),
            prepared.number % 2,
            zero,
            zero,
            np.int32(starts),
            zero + (2 * options.dpad if plan.narrowed else BAND // 2),
            zero,
            (zero,) * 2 * options.local,
        )
        search = Search(index, make_settings(options, False), prepared)
        winners, counts, words = run(search, jax.tree.map(lambda array: array[None], slots))
        for n, read in enumerate(reads):
            reach = 2 * options.dpad
            band = range(-reach, reach + 1) if plan.narrowed else range(-BAND // 2, BAND // 2)
            band = range(starts[n] + band.start, starts[n] + band.stop)
            text = sequences[homes[n]][: band.stop + lengths[n]]
            best = oracles.gotoh(*read, text, diagonals=band, scheme=scheme).max()
            if best < least[n]:
                assert (winners.score[n], counts[n]) == (NO_SCORE, 0)
                continue
            left, right = (clip[n] for clip in winners.clips) if options.local else (0, 0)
            gaps = [divmod(int(word), 1 << GAP_SHIFT)[::-1] for word in words[n, : counts[n]][::-1]]
            assert winners.score[n] + scheme.bonus * lengths[n] == best
            unclipped = (part[left : lengths[n] - right] for part in read)
            path = [(offset - left, size) for offset, size in gaps]
            assert oracles.path_score(*unclipped, text, winners.start[n], path, scheme) == (
                best,
                winners.end[n],
            )
            for offset, size in gaps:
                assert oracles.GAP_BARRIER <= offset <= lengths[n] - oracles.GAP_BARRIER - max(-size, 0)

    check()
