"""Makes the data, times jaxalign and the peers that are on PATH, and prints a Markdown table."""

import argparse
import shlex
import shutil
import sys
import time
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cases import CASES
from benchmarks.data import Workspace
from benchmarks.measure import CommandFailed
from benchmarks.peers import PEERS
from benchmarks.runner import Runner
from benchmarks.table import Row, table
from benchmarks.threads import CORES
from jaxalign.errors import JaxalignError


def positive(text: str) -> int:
    if (value := int(float(text))) < 1:
        raise ValueError(text)
    return value


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--reference", type=Path, required=True, help="human chr20, as FASTA")
    add("--work", type=Path, required=True, help="a folder for the data, best in memory; reused between runs")
    add("--cases", nargs="+", choices=CASES, default=["plain"], help="run in this order (default: plain)")
    add("--reads", type=positive, default=100_000_000, help="reads in a timed run (default: 100e6)")
    add("--distinct", type=positive, default=10_000_000, help="more reads are copies (default: 10e6)")
    add("--runs", type=positive, default=3, help="of the cases genome and plain, for a median (default: 3)")
    add("--real-reads", type=Path, nargs=2, default=[], help="a pair of gzip FASTQ files, for the case real")
    add("--hard-reads", type=positive, help="reads in each hard set (default: a fifth of --reads)")
    add("--copies", type=positive, default=49, help="of the reference in the human-like genome (default: 49)")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all that are on PATH")
    add("--peer-reads", type=positive, default=10_000_000, help="reads that a peer aligns (default: 10e6)")
    add("--mode-reads", type=positive, default=10_000_000, help="reads for each mode (default: 10e6)")
    add("--mode-peer-reads", type=positive, default=100_000, help="the same for Bowtie2 (default: 1e5)")
    add("--extra", type=shlex.split, default=[], help="options for `jaxalign align`, as in --extra=--time")
    options = parser.parse_args(argv)
    if not options.reference.is_file():
        parser.error(f"{options.reference} is not a file")
    return options


def main(argv: list[str] | None = None) -> int:
    options = parse(argv)
    data = Workspace(options.work, options.reference, options.copies, options.distinct)
    bench = Bench(
        Runner(data, options.extra),
        [peer for name, peer in PEERS.items() if name in options.peers and shutil.which(name)],
        options.reads,
        options.hard_reads or options.reads // 5,
        min(options.peer_reads, options.reads),
        options.mode_reads,
        options.mode_peer_reads,
        options.runs,
        options.real_reads,
    )
    rows: list[Row] = []
    status, began = 0, time.perf_counter()
    for case in options.cases:
        try:
            for row in CASES[case](bench):
                rows.append(row)
                print(f"[{time.perf_counter() - began:4.0f} s] {row}", file=sys.stderr, flush=True)
        except (CommandFailed, JaxalignError, OSError, ValueError) as error:
            print(f"{case}: {error}", file=sys.stderr, flush=True)
            rows.append(Row(case, "failed", met=False))
            status = 1
    print(f"\n{CORES} cores. Peers' rates are from plain FASTQ, without start-up.\n\n{table(rows)}")
    return status


if __name__ == "__main__":
    sys.exit(main())
