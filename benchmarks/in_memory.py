"""Times `Aligner.align` on simulated pairs: `python -m benchmarks.in_memory INDEX R1 R2`."""

import sys
import time

import numpy as np

import jaxalign
from benchmarks.simulation import HEADER, PLUS_LINE, Profile, record_size

WARM_UP_PAIRS = 1_000_000


def _bases_and_qualities(path: str) -> list[np.ndarray]:
    length = Profile().length
    records = np.fromfile(path, np.uint8).reshape(-1, record_size(Profile()))
    starts = len(HEADER), len(HEADER) + length + len(PLUS_LINE)
    return [records[:, start : start + length].copy().view(f"S{length}").ravel() for start in starts]


def main(index: str, first: str, second: str) -> None:
    aligner = jaxalign.Aligner(jaxalign.open_index(index))
    arrays = [*_bases_and_qualities(first), *_bases_and_qualities(second)]
    for kind, columns in ("NumPy arrays", arrays), ("lists", [array.tolist() for array in arrays]):
        for pairs in WARM_UP_PAIRS, None:
            reads, qualities, mates, mate_qualities = (column[:pairs] for column in columns)
            began = time.perf_counter()
            results = aligner.align(reads, mates, qualities=qualities, mate_qualities=mate_qualities)
            assert len(results.cigar) == 2 * len(reads)
            seconds = time.perf_counter() - began
        print(f"time: {kind}: {seconds:.3f} s", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
