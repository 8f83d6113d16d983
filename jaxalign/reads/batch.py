"""A batch of parsed reads, as a few flat arrays."""

from dataclasses import dataclass

import numpy as np

LONGEST_READ = 1000
# A symbol is base + 4 * min(quality, 62), with ACGT as 0 to 3; any other letter is N_SYMBOL.
N_SYMBOL = 4 * 63

# Where the parts of a read lie in `ReadBatch.text`. The name is the QNAME.
READ = np.dtype(
    [
        ("name", "<u4"),
        ("name_length", "<u4"),
        ("bases", "<u4"),
        ("qualities", "<u4"),
        ("length", "<i4"),
        ("name_hash", "<u4"),
    ]
)


@dataclass(frozen=True)
class ReadBatch:
    text: np.ndarray  # uint8: letters as in the file, qualities as Phred+33; 64 spare bytes at the end
    reads: np.ndarray  # READ; mates lie side by side, so pair i is reads 2 i and 2 i + 1
    paired: bool
