"""What every case is given."""

from dataclasses import dataclass

from benchmarks.data import ReadSet
from benchmarks.measure import Run
from benchmarks.peers import Peer
from benchmarks.runner import Runner


@dataclass(frozen=True)
class Bench:
    runner: Runner
    peers: list[Peer]
    reads: int
    hard_reads: int
    peer_reads: int
    mode_reads: int
    mode_peer_reads: int

    def align(self, read_set: ReadSet, count: int, *options: str) -> tuple[Run, int]:
        return self.runner.align(read_set, count, "fq", options, None)
