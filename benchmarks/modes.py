"""Each mode at four read lengths, beside Bowtie2 with the same options where it has them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.data import USUAL, ReadSet
from benchmarks.peers import PEERS
from benchmarks.runner import FEW_READS
from benchmarks.simulation import Profile
from benchmarks.table import Row
from benchmarks.threads import CORES


class Mode(NamedTuple):
    options: str
    bowtie2: str | None = None  # where its options differ
    fewer: int = 1  # by how much the reads are cut, since a repeat has thousands of records


MODES = (
    Mode(""),
    Mode("--local"),
    Mode("--very-sensitive"),
    Mode("-N 1"),
    Mode("--scoring ed", "--mp 1,1 --rdg 0,1 --rfg 0,1 --score-min C,-15"),
    Mode("--mode best-exact", ""),
    Mode("-k 5"),
    Mode("-a", fewer=20),
)
READ_SETS = [
    ReadSet(f"usual{length}", USUAL.genome, Profile(length, fragment_mean=max(350.0, 1.6 * length)))
    for length in (36, 100, 150, 250)
]
CORES_TO_COMPILE = 2


def modes(bench: Bench) -> Iterator[Row]:
    """Both rates leave out start-up, which would hide a slow mode."""
    runner, bowtie2 = bench.runner, PEERS["bowtie2"]
    index = runner.index(USUAL.genome)
    few = {read_set: runner.data.reads(read_set, FEW_READS) for read_set in READ_SETS}

    def compile_for(case: tuple[Mode, ReadSet]) -> None:
        with runner.output(index, few[case[1]], case[0].options.split()):
            pass

    with ThreadPoolExecutor(max(CORES // CORES_TO_COMPILE, 1)) as pool:
        list(pool.map(compile_for, product(MODES, READ_SETS)))
    for mode, read_set in product(MODES, READ_SETS):
        reads = runner.data.reads(read_set, bench.mode_reads // mode.fewer)
        with runner.output(index, reads, ["--time", *mode.options.split()]) as (run, _):
            run = replace(run, seconds=run.stages["all batches"])
        row = Row(f"{mode.options or 'Default'}, 2 x {read_set.profile.length}", run=run, reads=reads.count)
        if bowtie2 in bench.peers:
            theirs = replace(
                bowtie2, align=f"{bowtie2.align} {mode.options if mode.bowtie2 is None else mode.bowtie2}"
            )
            rate = runner.peer_rate(theirs, read_set, bench.mode_peer_reads // mode.fewer, None)
            ratio, target = reads.count / run.seconds / rate, 10 if "(gpu:" in run.log else 2
            row = replace(
                row,
                result=f"{ratio:.1f}x",
                target=f"{target}x",
                met=ratio >= target,
                peer=f"bowtie2 {rate:,.0f}",
            )
        yield row
