"""What every case is given."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.data import HUMAN, ReadSet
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
    runs: int  # of the headline cases
    real_reads: list[Path]

    def align(self, read_set: ReadSet, count: int, *options: str) -> tuple[Run, int]:
        return self.runner.align(read_set, count, "fq", options, None)

    def peer_rates(self, read_set: ReadSet) -> dict[str, float]:
        # Indexing a human genome takes each peer minutes, so only the one that is fastest elsewhere runs.
        peers = self.peers[:1] if read_set is HUMAN else self.peers
        return {peer.name: self.runner.peer_rate(peer, read_set, self.peer_reads, None) for peer in peers}
