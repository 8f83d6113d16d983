"""The cost of sorted and marked output, and of the report."""

import shutil
import tempfile
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.data import USUAL
from benchmarks.measure import measure
from benchmarks.peers import Peer, command
from benchmarks.table import Row
from benchmarks.threads import CORES

SAMTOOLS = (
    '"${@:3}" | samtools fixmate -m -u -@ "$2" - - | samtools sort -u -@ "$2" -m 2G -T "$1/sort" - '
    '| samtools markdup -@ "$2" --write-index - "$1/out.bam"'
)


def _piped_rate(bench: Bench, peer: Peer) -> float:
    """Less the time of a run on one pair. So few reads sort in memory, which flatters the peer."""
    runner, seconds = bench.runner, []
    for count in bench.peer_reads, 2:
        reads = runner.data.reads(USUAL, count)
        words = command(
            peer.align, first=reads.first, second=reads.second, **runner.peer_values(peer, USUAL.genome, None)
        )
        with tempfile.TemporaryDirectory(dir=runner.data.folder) as folder:
            seconds.append(
                measure(["bash", "-o", "pipefail", "-c", SAMTOOLS, "-", folder, CORES, *words]).seconds
            )
    return runner.data.reads(USUAL, bench.peer_reads).count / (seconds[0] - seconds[1])


def sort(bench: Bench) -> Iterator[Row]:
    unsorted, count = bench.align(USUAL, bench.reads)
    run, _ = bench.align(USUAL, bench.reads, "--mark-duplicates", "--sort-memory", "48G")
    ratio = run.seconds / unsorted.seconds
    yield Row(
        f"Sorted, marked and indexed, {count:,} reads",
        f"{ratio:.2f}x the unsorted run",
        "2x at most",
        ratio <= 2,
        run,
        count,
    )
    if bench.peers and shutil.which("samtools"):
        rate = _piped_rate(bench, bench.peers[0])
        ratio = count / run.seconds / rate
        yield Row(
            "The same against samtools",
            f"{ratio:.1f}x",
            "8x",
            ratio >= 8,
            peer=f"{bench.peers[0].name} {rate:,.0f}",
        )


def spills(bench: Bench) -> Iterator[Row]:
    run, count = bench.align(USUAL, bench.reads, "--mark-duplicates")
    yield Row(f"Sorted, marked and indexed with spills, {count:,} reads", run=run, reads=count)


def report(bench: Bench) -> Iterator[Row]:
    folder = bench.runner.data.folder
    plain, count = bench.align(USUAL, bench.reads)
    run, _ = bench.align(
        USUAL, bench.reads, "--metrics", f"{folder}/run.json", "--report", f"{folder}/run.html"
    )
    cost = run.seconds / plain.seconds - 1
    yield Row("With --metrics and --report", f"{cost:+.1%}", "under 5%", cost < 0.05, run, count)
