"""The adapters that are known, and the table in which compiled loops get them."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from jaxalign.native.vectors import LANES


class Cause(IntEnum):
    """Says why a read was trimmed. It is kept in READ's `trim_cause`."""

    NONE = 0
    POLY_G = 1
    OTHER = 2  # the mates' overlap showed the fragment's end, and what follows is of no known kit
    GIVEN = 3  # by --adapter
    TRUSEQ = 4
    NEXTERA = 5
    SMALL_RNA = 6
    QIASEQ = 7
    MGI = 8


CAUSE_NAMES = {
    Cause.POLY_G: "poly-G",
    Cause.OTHER: "other",
    Cause.GIVEN: "given",
    Cause.TRUSEQ: "Illumina TruSeq",
    Cause.NEXTERA: "Nextera",
    Cause.SMALL_RNA: "Illumina small RNA",
    Cause.QIASEQ: "QIAseq miRNA",
    Cause.MGI: "MGI",
}


class Adapter(NamedTuple):
    """Holds the first bases of an adapter, as they follow the fragment in a read."""

    cause: Cause
    bases: str
    # These two have a bit for first mates and single reads, and one for second mates.
    sought_in: int = 0  # without it, the adapter only confirms what the mates' overlap shows
    common_in: int = 0  # so common that a few of its bases at a read's end are believed

    @property
    def is_in_lane(self) -> bool:
        """Whether it was given, recognised or learnt, and is not merely known."""
        return bool(self.sought_in) or self.cause == Cause.OTHER


BOTH_MATES = 0b11

# Where a kit has two, they are those of mates 1 and 2.
KNOWN = (
    Adapter(Cause.TRUSEQ, "AGATCGGAAGAGCACACGTCTGAACTCCAGTC"),
    Adapter(Cause.TRUSEQ, "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTG"),
    Adapter(Cause.NEXTERA, "CTGTCTCTTATACACATCTCCGAGCCCACGAG"),
    Adapter(Cause.NEXTERA, "CTGTCTCTTATACACATCTGACGCTGCCGACG"),
    Adapter(Cause.SMALL_RNA, "TGGAATTCTCGGGTGCCAAGGAACTCCAGTCA"),
    Adapter(Cause.SMALL_RNA, "GATCGTCGGACTGTAGAACTCTGAAC"),
    Adapter(Cause.QIASEQ, "AACTGTAGGCACCATCAAT"),
    Adapter(Cause.MGI, "AAGTCGGAGGCCAAGCGGTCTTAGGAAGACAA"),
    Adapter(Cause.MGI, "AAGTCGGATCGTAGCCATGTCGTTCTGTGAGC"),
)

ADAPTER = np.dtype(
    [
        ("letters", "u1", LANES),  # in lower case, and then zeros; further bases are not needed
        ("length", "<i4"),
        ("cause", "<i4"),
        ("sought_in", "<i4"),
        ("common_in", "<i4"),
    ]
)


def table_of(adapters: Iterable[Adapter]) -> np.ndarray:
    """Returns an ADAPTER for each."""
    rows = []
    for cause, bases, sought_in, common_in in adapters:
        letters = bases[:LANES].lower().encode()
        rows.append((list(letters.ljust(LANES, b"\0")), len(letters), cause, sought_in, common_in))
    return np.array(rows, ADAPTER)
