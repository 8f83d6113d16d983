"""Many small batches searched as two, one of pairs and one of single reads.

A file that mixes the two comes as a batch for each run of either, and a search costs much the same
however few reads it has.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxalign.alignments import Alignments
from jaxalign.native import native
from jaxalign.native.vectors import SPAN
from jaxalign.reads.batch import READ, ReadBatch


def as_one(batches: Sequence[ReadBatch]) -> ReadBatch:
    """Joins batches of one kind. The result holds only what the search reads: bases and qualities."""
    # NumPy would compare the fields of every array, which takes longer than the copy.
    reads = np.frombuffer(bytearray().join(batch.reads.tobytes() for batch in batches), READ)
    text = np.zeros(2 * int(reads["length"].sum()) + SPAN, np.uint8)
    first = filled = 0
    for batch in batches:
        filled = _copy_letters(batch.text, reads[first : first + len(batch.reads)], text, filled)
        first += len(batch.reads)
    return ReadBatch(text, reads, batches[0].paired)


@native
def _copy_letters(source: np.ndarray, reads: np.ndarray, text: np.ndarray, filled: int) -> int:
    """Appends the reads' bases and qualities to the text, and points the reads there. Returns its size."""
    for read in reads:
        length = read["length"]
        for offset in range(length):
            text[filled + offset] = source[read["bases"] + offset]
            text[filled + length + offset] = source[read["qualities"] + offset]
        read["bases"] = filled
        read["qualities"] = filled + length
        filled += 2 * length
    return filled


class _Dealer:
    """Hands out the alignments of a joined batch, to one of its members after another."""

    def __init__(self, parts: Iterator[Alignments]) -> None:
        self._parts = parts
        self._first = 0
        self._part = next(parts, None)

    def deal(self, reads: int) -> Iterator[Alignments]:
        """Yields the alignments of the next so many reads, numbered from 0."""
        first, self._first = self._first, self._first + reads
        while self._part and self._part.records["read"][0] < self._first:
            # Mates take turns, but all of one pair's records come before the next pair's.
            count = int(self._part.records["read"].searchsorted(self._first))
            own, rest = self._part.split(count)
            yield _counted_from(first, own)
            self._part = rest if len(rest.records) else next(self._parts, None)


def _counted_from(first_read: int, alignments: Alignments) -> Alignments:
    records = alignments.records.copy()
    records["read"] -= first_read
    extras = alignments.extras
    return Alignments(records, alignments.gaps, None if extras is None else _counted_from(first_read, extras))


def align_together(
    batches: Sequence[ReadBatch], align: Callable[[ReadBatch], Iterator[Alignments]]
) -> Iterator[tuple[ReadBatch, Alignments]]:
    """Aligns the batches jointly, and yields each with the parts of its alignments, in order."""
    batches = [batch for batch in batches if len(batch.reads)]
    if len(batches) == 1:
        yield from ((batches[0], part) for part in align(batches[0]))
        return
    kinds = {batch.paired for batch in batches}
    dealers = {kind: _Dealer(align(as_one([b for b in batches if b.paired == kind]))) for kind in kinds}
    for batch in batches:
        yield from ((batch, part) for part in dealers[batch.paired].deal(len(batch.reads)))
