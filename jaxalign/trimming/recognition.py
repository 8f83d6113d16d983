"""Tells from a lane's leading reads which adapters it has."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jaxalign.native import native
from jaxalign.native.instructions import borrowed, signed
from jaxalign.reads.batch import ReadBatch
from jaxalign.trimming.adapters import BOTH_MATES, KNOWN, Adapter, Cause, table_of
from jaxalign.trimming.overlap import Rules
from jaxalign.trimming.probes import PROBE
from jaxalign.trimming.tails import adapter_at_end, adapter_within
from jaxalign.trimming.trimmer import Trimmer

LEADING_READS = 40_000  # mates count as two
TELLING_SCORE = 12
# An adapter is recognised, and is common, if it is in these shares of the leading reads.
RECOGNISED_SHARE = 1 / 4000
COMMON_SHARE = 1 / 200
# Sequencing errors make a few reads fit a kit's other adapter better than their own.
LEAST_SHARE_OF_COMMONEST = 1 / 50
# An unknown adapter is learnt from at least this many overhangs, if they are this share of the unexplained.
FEWEST_OVERHANGS = 5
LEAST_SHARE_OF_OVERHANGS = 1 / 5


def recognise(leading: Sequence[ReadBatch], given: Sequence[str], inset: int = 0) -> Trimmer:
    """Makes a lane's trimmer from its first LEADING_READS. `given` is --adapter, and `inset` is -5."""
    named = [Adapter(Cause.GIVEN, bases, sought_in=BOTH_MATES) for bases in given]
    adapters = _with_frequencies(named or KNOWN, leading) + (list(KNOWN) if named else [])
    freely_trimmed = _trimmed_pairs(leading, Trimmer(adapters, Rules(inset, believes_bare=True)))
    adapters += _learnt(freely_trimmed, inset)
    # Repeats give bare overlaps in any library. Only if they are common do they stand for an adapter.
    strictly_trimmed = _trimmed_pairs(leading, Trimmer(adapters, Rules(inset, believes_bare=False)))
    bare = _share_cut_elsewhere(freely_trimmed, strictly_trimmed)
    return Trimmer(adapters, Rules(inset, believes_bare=bare > COMMON_SHARE))


def _with_frequencies(adapters: Sequence[Adapter], leading: Sequence[ReadBatch]) -> list[Adapter]:
    """Marks each adapter as sought, and as common, in the mates that hold it often enough."""
    table = table_of(adapters)
    counts = np.zeros((len(adapters), 2), np.int64)  # by mate
    reads = np.zeros(2, np.int64)
    for batch in leading:
        mates = 2 if batch.paired else 1
        _count_adapters(counts, batch.text, batch.reads, mates, table)
        reads[:mates] += len(batch.reads) // mates
    is_present = counts > np.maximum(RECOGNISED_SHARE * reads, LEAST_SHARE_OF_COMMONEST * counts.max(axis=0))
    is_common = counts > COMMON_SHARE * reads
    bits = np.array([0b01, 0b10])
    return [
        adapter._replace(sought_in=adapter.sought_in | int(present @ bits), common_in=int(common @ bits))
        for adapter, present, common in zip(adapters, is_present, is_common, strict=True)
    ]


@native
def _count_adapters(
    counts: np.ndarray, text: np.ndarray, reads: np.ndarray, mates: int, adapters: np.ndarray
) -> None:
    """Counts each read for the adapter that fits it best, if any does."""
    text = borrowed(text)
    for row in range(len(reads)):
        start, length = signed(reads[row].bases), signed(reads[row].length)
        best, winner = 0, 0
        for number in range(len(adapters)):
            adapter = adapters[number]
            _, score = adapter_within(text, start, length, adapter)
            if not score:
                _, score = adapter_at_end(text, start, length, adapter)
            if score > best and score >= min(TELLING_SCORE, adapter.length):
                best, winner = score, number
        counts[winner, row % mates] += best > 0


def _trimmed_pairs(leading: Sequence[ReadBatch], trimmer: Trimmer) -> list[ReadBatch]:
    """Returns trimmed copies of those batches that hold pairs."""
    copies = [replace(batch, reads=batch.reads.copy()) for batch in leading if batch.paired]
    for batch in copies:
        trimmer.trim(batch)
    return copies


def _learnt(pairs: Sequence[ReadBatch], inset: int) -> Iterator[Adapter]:
    """Yields what often follows the fragment in these trimmed pairs, where no known adapter does.

    It is not sought by itself, since it may be a primer that other reads have as part of their fragments.
    """
    overhangs: list[Counter[bytes]] = [Counter(), Counter()]  # by mate
    for batch in pairs:
        reads = batch.reads
        rows = np.flatnonzero((reads["trim_cause"] == Cause.OTHER) & (reads["trimmed"] >= inset + PROBE))
        starts = reads["bases"][rows] + reads["length"][rows] + inset
        for row, start in zip(rows.tolist(), starts.tolist(), strict=True):
            overhangs[row % 2][batch.text[start : start + PROBE].tobytes().upper()] += 1
    for own in overhangs:
        least = max(FEWEST_OVERHANGS, LEAST_SHARE_OF_OVERHANGS * own.total())
        yield from (Adapter(Cause.OTHER, bases.decode()) for bases, count in own.items() if count >= least)


def _share_cut_elsewhere(ones: Sequence[ReadBatch], others: Sequence[ReadBatch]) -> float:
    """Returns the share of reads whose lengths differ between two trimmed copies of the same batches."""
    differs = [one.reads["length"] != other.reads["length"] for one, other in zip(ones, others, strict=True)]
    return float(np.concatenate(differs).mean()) if differs else 0
