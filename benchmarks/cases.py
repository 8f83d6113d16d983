"""The benchmark's cases and their targets. Each case yields its rows as they are measured."""

from collections.abc import Callable, Iterator

from benchmarks import large_references, whole_jobs
from benchmarks.bench import Bench
from benchmarks.data import BACTERIAL, HARD, HUMAN, USUAL, ReadSet
from benchmarks.measure import Run
from benchmarks.modes import modes
from benchmarks.peers import PEERS
from benchmarks.placement import CONFIDENT, placement
from benchmarks.runner import FEW_READS
from benchmarks.table import Row, against

ON_CPU = ("--device", "cpu")
PLANTED_READS = 200_000
CPU_READS = 1_000_000
MEMORY_GB = 16
FLAT_GROWTH = 1.1


def _race(
    bench: Bench,
    work: str,
    target: float,
    read_set: ReadSet,
    suffix: str = "fq",
    options: tuple[str, ...] = (),
    runs: int = 1,
) -> Row:
    run, count = bench.runner.align(read_set, bench.reads, suffix, options, None, runs)
    return against(f"{work}, {count:,} reads", target, run, count, bench.peer_rates(read_set))


def _within(work: str, seconds: float, run: Run) -> Row:
    return Row(work, f"{run.seconds:.1f} s", f"{seconds} s", run.seconds <= seconds, run)


def plain(bench: Bench) -> Iterator[Row]:
    yield _race(bench, "Plain FASTQ", 15, USUAL, runs=bench.runs)


def gzip(bench: Bench) -> Iterator[Row]:
    yield _race(bench, "gzip", 4, USUAL, "fq.gz")


def bgzf(bench: Bench) -> Iterator[Row]:
    yield _race(bench, "BGZF", 6, USUAL, "fq.bgz")


def xla(bench: Bench) -> Iterator[Row]:
    yield _race(bench, "XLA path", 2, USUAL, options=("--kernels", "xla"))


def human(bench: Bench) -> Iterator[Row]:
    yield _race(bench, "Human-like genome", 8, HUMAN)
    runner = bench.runner
    reads = runner.data.reads(HUMAN, min(PLANTED_READS, bench.reads))
    with runner.output(runner.index(HUMAN.genome), reads) as (_, bam):
        placed = placement(bam, runner.data.truth(reads))
    # A genome with fewer ambiguous reads than a real one would flatter every aligner.
    doubtful = 1 - placed.confident.mean()
    yield Row(f"Its reads with MAPQ under {CONFIDENT}", f"{doubtful:.2%}", "3% or more", doubtful >= 0.03)
    for side, chosen in (("before", placed.offset < 2**31), ("past", placed.offset >= 2**31)):
        if count := chosen.sum():
            right, wrong = placed.right[chosen].mean(), (placed.confident & ~placed.right)[chosen].sum()
            result = f"{right:.2%} in place, {wrong} wrong at MAPQ {CONFIDENT} or more"
            met = right >= 0.95 and wrong <= count / 1000
            yield Row(f"{count:,} reads planted {side} 2^31", result, "95%, 1 in 1,000", bool(met))


def hard(bench: Bench) -> Iterator[Row]:
    """Start-up is subtracted here, since it would hide a slow search."""
    start_up = bench.align(USUAL, FEW_READS)[0].seconds
    usual, count = bench.align(USUAL, bench.hard_reads)
    yield Row(f"Usual reads, {count:,}", f"{start_up:.1f} s of start-up", run=usual, reads=count)
    if usual.seconds <= start_up:
        raise ValueError(f"{count:,} reads take no longer than start-up; raise --hard-reads")
    for work, read_set in HARD.items():
        run, count = bench.align(read_set, bench.hard_reads)
        slowdown = (run.seconds - start_up) / (usual.seconds - start_up)
        yield Row(work, f"{slowdown:.2f}x the time per read", "5x at most", slowdown <= 5, run, count)


def index(bench: Bench) -> Iterator[Row]:
    yield _within("Index of the human-like genome", 120, bench.runner.build_index(HUMAN.genome, None))


def small(bench: Bench) -> Iterator[Row]:
    first, second = bench.runner.first_and_second_run(BACTERIAL, FEW_READS, ON_CPU)
    yield _within(f"{FEW_READS:,} reads, bacterium, CPU, first run", 40, first)
    yield _within(f"{FEW_READS:,} reads, bacterium, CPU, warm", 4, second)


def memory(bench: Bench) -> Iterator[Row]:
    (run, count), (tenth, _) = bench.align(HUMAN, bench.reads), bench.align(HUMAN, bench.reads // 10)
    peak, growth = max(run.host_bytes, run.gpu_bytes) / 1e9, run.host_bytes / tenth.host_bytes
    result = f"{peak:.1f} GB; on the host {growth:.2f}x that for a tenth of the reads"
    met = peak <= MEMORY_GB and growth <= FLAT_GROWTH
    yield Row("Memory, human-like genome", result, f"{MEMORY_GB} GB; {FLAT_GROWTH}x", met, run, count)


def cpu(bench: Bench) -> Iterator[Row]:
    runner, count = bench.runner, min(CPU_READS, bench.reads)
    run, count = runner.align(USUAL, count, "fq", ON_CPU, 2)
    for name, target in ("bowtie2", 3), ("minibwa", 1), ("strobealign", 1):
        # strobealign is so quick that a fifth of the reads would be too few to time.
        peer_reads = min(count if name == "strobealign" else count // 5, bench.peer_reads)
        peers = [peer for peer in bench.peers if peer.name == name]
        rates = {peer.name: runner.peer_rate(peer, USUAL, peer_reads, 2) for peer in peers}
        yield against(f"Two CPU cores, {count:,} reads", target, run, count, rates)


def cpu_index(bench: Bench) -> Iterator[Row]:
    work, bowtie2 = "Index of the reference, two CPU cores", PEERS["bowtie2"]
    run = bench.runner.build_index(USUAL.genome, 2)
    if bowtie2 not in bench.peers:
        yield Row(work, target="2x", run=run, peer="none")
        return
    theirs = bench.runner.build_peer_index(bowtie2, USUAL.genome, 2).seconds
    ratio = theirs / run.seconds
    yield Row(work, f"{ratio:.2f}x", "2x", ratio >= 2, run, peer=f"bowtie2-build {theirs:.1f} s")


def report(bench: Bench) -> Iterator[Row]:
    folder = bench.runner.data.folder
    plain, count = bench.align(USUAL, bench.reads)
    run, _ = bench.align(
        USUAL, bench.reads, "--metrics", f"{folder}/run.json", "--report", f"{folder}/run.html"
    )
    cost = run.seconds / plain.seconds - 1
    yield Row("With --metrics and --report", f"{cost:+.1%}", "under 5%", cost < 0.05, run, count)


CASES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    case.__name__.replace("_", "-"): case
    for case in (
        whole_jobs.genome,
        whole_jobs.genome_split,
        whole_jobs.genome_spills,
        whole_jobs.genome_cram,
        whole_jobs.real,
        whole_jobs.host_removal,
        whole_jobs.python,
        plain,
        gzip,
        bgzf,
        xla,
        human,
        hard,
        index,
        small,
        memory,
        cpu,
        cpu_index,
        large_references.wheat_index,
        large_references.wheat,
        large_references.catalogue,
        modes,
        report,
    )
}
