"""Shortens the reads of a batch. Their text stays, so that the encoder can put the trimmed bases back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, prefetch, signed
from jaxalign.native.vectors import SPAN
from jaxalign.reads.batch import ReadBatch
from jaxalign.trimming.adapters import Adapter, Cause, table_of
from jaxalign.trimming.overlap import TURNED_BYTES, Rules, fragment_end
from jaxalign.trimming.tails import MISMATCH, SURE_SCORE_AT_END, adapter_at_end, adapter_within, before_poly_g

# Fewer bases than this would align somewhere by chance, so a read that is left with them is trimmed whole.
SHORTEST_KEPT = 15
# A read may end in a few of an adapter's bases by chance. Such a *doubtful* match needs this many.
DOUBTFUL_BASES = 3
# So many bases with one mismatch are doubtful too. Where the adapter is common, more are sure.
MISMATCHED_BASES = 10
# A read of this length loses only DOUBTFUL_BASES of such a match, as it mostly aligns with the rest.
# Even 8 bases of Nextera's adapter end 1 human read in 11,000.
LONG_READ = 120
PREFETCH_READS = 16


class Trimmer:
    """Trims the batches of one lane. Any number of threads may use it at once."""

    def __init__(self, adapters: Sequence[Adapter], rules: Rules) -> None:
        self.adapters = adapters
        # A few bases fit several adapters equally well. The first wins, so the lane's own come first.
        self._table = table_of(sorted(adapters, key=lambda adapter: not adapter.is_in_lane))
        self._rules = rules

    def trim(self, batch: ReadBatch) -> None:
        """Changes `length`, `trimmed` and `trim_cause` in the batch's table of reads."""
        turned = np.zeros(TURNED_BYTES, np.uint8)
        _trim(batch.text, batch.reads, bool(batch.paired), self._table, self._rules, turned)


@inlined
def _cut(read: Any, kept: int, cause: int) -> None:
    """Shortens a read, if it has more bases than are to be kept."""
    if kept < read.length:
        kept = kept if kept >= SHORTEST_KEPT else 0
        read.trimmed += read.length - kept
        read.length = kept
        read.trim_cause = cause


@inlined
def _before_last_bases(text: np.ndarray, start: int, length: int, adapter: Any) -> int:
    """Returns how much to keep of a single read that may end in the adapter's first few bases."""
    place, score = adapter_at_end(text, start, length, adapter)
    is_common = adapter.common_in & 1
    room = length - place
    least_sure = SURE_SCORE_AT_END - 1 if is_common and room > MISMATCHED_BASES else SURE_SCORE_AT_END
    if score >= least_sure:
        return place
    is_close = score == room or (room == MISMATCHED_BASES and score == room - 1 - MISMATCH)
    if is_common and is_close and score >= DOUBTFUL_BASES and place >= SHORTEST_KEPT:
        return length - DOUBTFUL_BASES if length >= LONG_READ else place
    return length


@inlined
def _cut_adapter(text: np.ndarray, read: Any, mate: int, paired: bool, adapters: np.ndarray) -> None:
    """Cuts a read at the first of the adapters that are sought in it."""
    start, length = signed(read.bases), signed(read.length)
    kept = length
    cause = Cause.NONE.value
    for number in range(len(adapters)):
        adapter = adapters[number]
        if not (adapter.sought_in >> mate) & 1:
            continue
        place, score = adapter_within(text, start, length, adapter)
        # A mate that ends in a few bases of adapter would have overlapped the other.
        if not (score or paired):
            place = _before_last_bases(text, start, length, adapter)
        if place < kept:
            kept, cause = place, adapter.cause
    _cut(read, kept, cause)


@native
def _trim(
    text: np.ndarray, reads: np.ndarray, paired: bool, adapters: np.ndarray, rules: Rules, turned: np.ndarray
) -> None:
    """Takes off poly-G first, then what the mates' overlap shows, and failing that any adapter found."""
    text, adapters, turned = borrowed(text), borrowed(adapters), borrowed(turned)
    mates = 2 if paired else 1
    any_is_sought = False
    for adapter in adapters:
        any_is_sought |= adapter.sought_in != 0
    for first in range(0, len(reads), mates):
        for row in range(first, first + mates):
            coming = reads[min(row + PREFETCH_READS, len(reads) - 1)]
            for offset in range(0, coming.length + SPAN - 1, SPAN):
                prefetch(text, signed(coming.bases) + offset)
            read = reads[row]
            _cut(read, before_poly_g(text, signed(read.bases), signed(read.length)), Cause.POLY_G.value)
        if paired:
            fragment, cause = fragment_end(text, reads[first], reads[first + 1], adapters, rules, turned)
            if cause:
                _cut(reads[first], fragment, cause)
                _cut(reads[first + 1], fragment, cause)
                continue
        if any_is_sought:
            for mate in range(mates):
                _cut_adapter(text, reads[first + mate], mate, paired, adapters)
