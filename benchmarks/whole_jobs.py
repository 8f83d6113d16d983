"""The jobs that people run, from the files that they have to the file that they keep."""

import os
import sys
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.data import FOREIGN, HUMAN, USUAL
from benchmarks.measure import measure
from benchmarks.table import Row, against

MARKED = ("--mark-duplicates",)
HELD_TO_GB = 32
PYTHON_READS = 10_000_000


def _genome_row(
    bench: Bench,
    work: str,
    target: float,
    *options: str,
    runs: int = 1,
    name: str = "out.bam",
    **variables: str,
) -> Row:
    reads = bench.runner.data.distinct_gzip(HUMAN, bench.reads)
    run = bench.runner.median(
        HUMAN.genome, reads, (*MARKED, *options), runs, name, {**os.environ, **variables}
    )
    return against(f"{work}, {reads.count:,} reads", target, run, reads.count, bench.peer_rates(HUMAN))


def genome(bench: Bench) -> Iterator[Row]:
    yield _genome_row(bench, "gzip to sorted, marked BAM", 10, runs=bench.runs)


def genome_split(bench: Bench) -> Iterator[Row]:
    yield _genome_row(bench, "gzip to sorted, marked BAM with --split", 8, "--split")


def genome_spills(bench: Bench) -> Iterator[Row]:
    work = f"gzip to sorted, marked BAM within {HELD_TO_GB} GB"
    row = _genome_row(bench, work, 7, JAXALIGN_MEMORY=str(HELD_TO_GB * 10**9))
    yield row
    assert row.run
    peak = row.run.host_bytes / 1e9
    yield Row("Its memory", f"{peak:.1f} GB", f"{HELD_TO_GB} GB", peak <= HELD_TO_GB)


def genome_cram(bench: Bench) -> Iterator[Row]:
    yield _genome_row(bench, "gzip to sorted, marked CRAM", 5, name="out.cram")


def real(bench: Bench) -> Iterator[Row]:
    if not bench.real_reads:
        raise ValueError("give --real-reads")
    runner = bench.runner
    few = runner.data.repeated(bench.real_reads, bench.peer_reads)
    rates = {peer.name: runner.peer_rate_on(peer, USUAL.genome, few, None) for peer in bench.peers}
    reads = runner.data.repeated(bench.real_reads, bench.reads)
    run = runner.median(USUAL.genome, reads)
    yield against(f"Real reads, plain FASTQ, {reads.count:,} reads", 9, run, reads.count, rates)


def host_removal(bench: Bench) -> Iterator[Row]:
    run, count = bench.runner.align(
        FOREIGN, bench.reads, "fq.gz", ("--no-unal", "--un-conc-gz", "{folder}/kept.fq.gz"), None
    )
    yield against(
        f"Host removal from gzip to gzip, {count:,} reads", 6, run, count, bench.peer_rates(FOREIGN)
    )


def python(bench: Bench) -> Iterator[Row]:
    run, count = bench.runner.align(USUAL, bench.reads, "fq", (), None, bench.runs)
    reads = bench.runner.data.reads(USUAL, min(PYTHON_READS, bench.reads))
    script = sys.executable, "-m", "benchmarks.in_memory"
    timed = measure([*script, bench.runner.index(USUAL.genome), reads.first, reads.second])
    for kind, seconds in timed.stages.items():
        share = reads.count / seconds / (count / run.seconds)
        result = f"{reads.count / seconds:,.0f} reads/s, {share:.2f}x the command's"
        yield Row(f"Aligner.align on {reads.count:,} reads in {kind}", result, "0.5x", share >= 0.5)
