"""The other aligners, and how each is called."""

import re
from dataclasses import dataclass

from benchmarks.measure import Run


@dataclass(frozen=True)
class Peer:
    """Commands are templates of {fasta}, {index}, {first}, {second} and {threads}, split at spaces."""

    name: str
    index: str | None
    align: str
    # Finds the seconds of aligning in its log. Without this, a run on a few reads measures its start-up.
    own_timer: str | None = None

    def reported_seconds(self, run: Run) -> float | None:
        found = re.search(self.own_timer, run.log) if self.own_timer else None
        return float(found[1]) if found else None


# Fastest first. strobealign indexes within its one run, which spares a file of five times the genome's size.
PEERS = {
    peer.name: peer
    for peer in (
        Peer(
            "strobealign",
            None,
            "strobealign -t {threads} {fasta} {first} {second}",
            r"Total time mapping: ([\d.]+) s",
        ),
        Peer(
            "snap-aligner",
            "snap-aligner index {fasta} {index} -t{threads}",
            "snap-aligner paired {index} {first} {second} -t {threads} -o -sam -",
        ),
        Peer(
            "minibwa",
            "minibwa index -t {threads} {fasta} {index}",
            "minibwa map -t {threads} {index} {first} {second}",
        ),
        Peer(
            "bowtie2",
            "bowtie2-build --threads {threads} {fasta} {index}",
            "bowtie2 -p {threads} -x {index} -1 {first} -2 {second}",
        ),
    )
}


def command(template: str, **values: object) -> list[str]:
    return [word.format(**values) for word in template.split()]
