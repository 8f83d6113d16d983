"""Makes the files of example/ from GRCh37's chr20."""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.genomes import Genome, load_genome, write_fasta
from benchmarks.simulation import Profile, record_size, simulate

SLICE = slice(10_000_000, 10_200_000)
PAIRS = 2000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.example", description=__doc__)
    parser.add_argument("chr20", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    genome = Genome.of({"chr20_slice": load_genome(options.chr20).sequence(0)[SLICE]})
    first, second = np.empty((2, PAIRS * record_size(Profile())), np.uint8)
    simulate(genome, (first, second), Profile(), seed=1)
    with tempfile.TemporaryDirectory() as scratch:
        write_fasta(genome, Path(scratch, "slice.fa"))
        fasta = Path(scratch, "slice.fa").read_bytes()
    contents = {"reference.fa": fasta, "reads_1.fq": first.tobytes(), "reads_2.fq": second.tobytes()}
    for name, content in contents.items():
        (options.folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    main()
