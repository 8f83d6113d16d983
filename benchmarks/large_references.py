"""The cases whose references are past 2^32 bases. They shrink with --copies, as the human-like one does."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.data import CATALOGUE, HUMAN, SMALL_WHEAT, WHEAT, ReadSet
from benchmarks.placement import CONFIDENT, Placement, placement
from benchmarks.runner import FEW_READS
from benchmarks.table import Row

PLANTED_READS = 200_000
STRETCHES = 5
WHEAT_SECONDS, BUILDING_GB, CATALOGUE_GB = 360, 20, 24
SLOWEST_SHARE = 0.25
TITLES = {WHEAT: "Wheat-like", HUMAN: "Human-like", SMALL_WHEAT: "Wheat-like of a human's size"}


def wheat_index(bench: Bench) -> Iterator[Row]:
    run = bench.runner.build_index(WHEAT.genome, None)
    met = run.seconds <= WHEAT_SECONDS and run.host_bytes <= BUILDING_GB * 1e9
    yield Row("Index of the wheat-like genome", "", f"{WHEAT_SECONDS} s, {BUILDING_GB} GB", met, run)


def wheat(bench: Bench) -> Iterator[Row]:
    """Start-up is subtracted from the rates, since it is mostly the index's way to the device."""
    runner = bench.runner
    reads = runner.data.reads(WHEAT, min(PLANTED_READS, bench.reads))
    with runner.output(runner.index(WHEAT.genome), reads) as (_, bam):
        yield from _along_the_reference(placement(bam, runner.data.truth(reads)))
    rates: dict[ReadSet, float] = {}
    for read_set, title in TITLES.items():
        start_up = bench.align(read_set, FEW_READS)[0].seconds
        run, count = bench.align(read_set, bench.hard_reads)
        if run.seconds <= start_up:
            raise ValueError(f"{count:,} reads take no longer than start-up; raise --hard-reads")
        rates[read_set] = count / (run.seconds - start_up)
        result = f"{rates[read_set]:,.0f} reads/s after {start_up:.1f} s"
        yield Row(f"{title}, {count:,} reads", result, run=run, reads=count)
        if read_set is not WHEAT:
            share = rates[WHEAT] / rates[read_set]
            yield Row("Wheat-like against that", f"{share:.2f}x", f"{SLOWEST_SHARE}x", share >= SLOWEST_SHARE)


def catalogue(bench: Bench) -> Iterator[Row]:
    runner, target = bench.runner, f"{CATALOGUE_GB} GB"
    reads = runner.data.reads(CATALOGUE, min(PLANTED_READS, bench.reads))
    run = runner.build_index(CATALOGUE.genome, 2)
    yield Row("Index of the gene catalogue, 2 cores", "", target, run.host_bytes <= CATALOGUE_GB * 1e9, run)
    with runner.output(runner.index(CATALOGUE.genome), reads, ("--device", "cpu"), 2) as (run, bam):
        met = run.host_bytes <= CATALOGUE_GB * 1e9
        yield Row(f"Gene catalogue, {reads.count:,} reads, 2 cores", "", target, met, run, reads.count)
        yield from _along_the_reference(placement(bam, runner.data.truth(reads)))


def _along_the_reference(placed: Placement) -> Iterator[Row]:
    """A read from a young repeat may go to another copy, but hardly ever with confidence."""
    stretch = STRETCHES * placed.offset // (placed.offset.max() + 1)
    for number in range(STRETCHES):
        own = stretch == number
        right, wrong = placed.right[own].mean(), (placed.confident & ~placed.right)[own].sum()
        result = f"{right:.2%} in place, {wrong} wrong at MAPQ {CONFIDENT} or more"
        met = right >= 0.95 and wrong <= own.sum() / 1000
        work = f"{own.sum():,} reads planted in stretch {number + 1} of {STRETCHES}"
        yield Row(work, result, "95%, 1 in 1,000", bool(met))
