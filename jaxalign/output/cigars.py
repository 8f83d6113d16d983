"""CIGAR strings and edit distances for Python programs."""

import threading
from typing import NamedTuple

import numpy as np

from jaxalign.alignments import Alignments
from jaxalign.bam.fields import put_cigar_text
from jaxalign.index.layout import Index
from jaxalign.native import native
from jaxalign.native.instructions import borrowed
from jaxalign.output.edits import EDITS, LONGEST_CIGAR, edit_inputs, find_edits, split_matches
from jaxalign.output.records import prefetch_group
from jaxalign.reads.batch import ReadBatch

USUAL_CIGAR = 8  # bytes
SHORT_CIGAR = 15
STAR = ord("*")
# Some releases of NumPy may deadlock if two threads write to one array of strings.
_FILLING = threading.Lock()


class Cigars(NamedTuple):
    """Holds CIGARs as SAM has them, which is "*" for an unaligned read, one after another in a text."""

    text: np.ndarray  # uint8
    ends: np.ndarray

    def put(self, out: np.ndarray) -> None:
        """Fills an array of StringDType, with no Python object for a string."""
        # NumPy's time goes by the width of the array that it converts, so the few long ones go apart.
        starts = np.concatenate([[0], self.ends[:-1]])
        lengths = self.ends - starts
        long = np.flatnonzero(lengths > SHORT_CIGAR)
        short_ones = _padded(self.text, starts, lengths, SHORT_CIGAR)
        width = lengths.max(initial=1)
        long_ones = _padded(self.text, starts[long], lengths[long], width)
        with _FILLING:
            out[:] = short_ones.view(f"S{SHORT_CIGAR}")[:, 0]
            out[long] = long_ones.view(f"S{width}")[:, 0].astype(out.dtype)


def cigars_and_distances(
    index: Index, batch: ReadBatch, alignments: Alignments, xeq: bool = False
) -> tuple[Cigars, np.ndarray]:
    """Returns the CIGAR and the NM of each of `alignments.records`."""
    text, ends, distances = _describe(*edit_inputs(index, batch, alignments), xeq, np.zeros(1, EDITS))
    return Cigars(text, ends), distances


def cigars(index: Index, batch: ReadBatch, alignments: Alignments, xeq: bool = False) -> list[str]:
    out = np.empty(len(alignments.records), np.dtypes.StringDType())
    cigars_and_distances(index, batch, alignments, xeq)[0].put(out)
    return out.tolist()


@native
def _describe(
    read_text: np.ndarray,
    reads: np.ndarray,
    alignments: np.ndarray,
    gaps: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    xeq: bool,
    room: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    read_text, gaps, starts, text = borrowed(read_text), borrowed(gaps), borrowed(starts), borrowed(text)
    out = np.empty(USUAL_CIGAR * len(alignments) + LONGEST_CIGAR, np.uint8)
    ends = np.empty(len(alignments), np.int64)
    distances = np.empty(len(alignments), np.int32)
    at = 0
    edits = room[0]
    for number in range(len(alignments)):
        if at + LONGEST_CIGAR > len(out):
            out = np.concatenate((out, out))
        prefetch_group(number, reads, alignments, starts, text)
        alignment = alignments[number]
        find_edits(edits, read_text, reads[alignment.read], alignment, gaps[number], starts, text)
        if xeq:
            split_matches(edits)
        at = put_cigar_text(out, at, edits.cigar, 0, 4 * edits.operations)
        out[at] = STAR
        at += edits.operations == 0
        ends[number] = at
        distances[number] = edits.mismatch_count + edits.gap_bases
    return out[:at], ends, distances


@native
def _padded(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
    """Returns a row for each part of the text, which is filled up with zeros, or empty if it does not fit."""
    rows = np.zeros((len(starts), width), np.uint8)
    for row in range(len(starts)):
        for column in range(lengths[row] if lengths[row] <= width else 0):
            rows[row, column] = text[starts[row] + column]
    return rows
