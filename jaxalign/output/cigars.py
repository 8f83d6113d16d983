"""CIGAR strings for Python programs."""

import numpy as np

from jaxalign.alignments import Alignments
from jaxalign.bam.fields import put_cigar_text
from jaxalign.bam.sam import end_column
from jaxalign.index.layout import Index
from jaxalign.native import native
from jaxalign.output.edits import EDITS, LONGEST_CIGAR, edit_inputs, find_edits, split_matches
from jaxalign.reads.batch import ReadBatch


def cigars(index: Index, batch: ReadBatch, alignments: Alignments, xeq: bool = False) -> list[str]:
    """Returns the CIGAR of each of `alignments.records` as SAM has it, which is "*" for an unaligned read."""
    text = _tabbed_cigars(*edit_inputs(index, batch, alignments), xeq, np.zeros(1, EDITS))
    return text.tobytes().decode().split()


@native
def _tabbed_cigars(
    read_text: np.ndarray,
    reads: np.ndarray,
    alignments: np.ndarray,
    gaps: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    xeq: bool,
    room: np.ndarray,
) -> np.ndarray:
    out = np.empty(LONGEST_CIGAR, np.uint8)
    at = 0
    edits = room[0]
    for number in range(len(alignments)):
        if at + LONGEST_CIGAR > len(out):
            out = np.concatenate((out, out))
        alignment = alignments[number]
        find_edits(edits, read_text, reads[alignment.read], alignment, gaps[number], starts, text)
        if xeq:
            split_matches(edits)
        at = put_cigar_text(out, at, edits.cigar, 0, 4 * edits.operations)
        at = end_column(out, at, edits.operations == 0)
    return out[:at]
