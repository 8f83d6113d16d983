"""Input that mixes pairs and single reads: each kind is a batch, and their records are woven together."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.alignments import Alignments
from jaxalign.reads.batch import READ, TEXT_POSITIONS, ReadBatch
from jaxalign.search.merging import in_step, joined, renumbered

Aligned = tuple[ReadBatch, Alignments]


class Part(NamedTuple):
    """Holds the same alignments in two forms."""

    by_kind: list[Aligned]
    in_order: Aligned  # its batch may hold both kinds, which only the records' `kind` tells apart


def align_kinds(
    batches: Sequence[ReadBatch], align: Callable[[ReadBatch], Iterator[Alignments]]
) -> Iterator[Part]:
    """Aligns the batches of one chunk, and yields their alignments in parts, in input order."""
    batches = [batch for batch in batches if len(batch.reads)]
    if len(batches) < 2:
        yield from (Part([(batch, part)], (batch, part)) for batch in batches for part in align(batch))
        return
    numbers = [batch.numbers.repeat(batch.mates) for batch in batches]  # by read
    order = np.argsort(np.concatenate(numbers), kind="stable")
    whole, rows = _woven(batches, order)
    whole_numbers = np.concatenate(numbers)[order]
    for parts in in_step([align(batch) for batch in batches], [own.take for own in numbers]):
        woven = [renumbered(part, rows[kind]) for kind, part in parts.items()]
        by_kind = [(batches[kind], part) for kind, part in parts.items()]
        yield Part(by_kind, (whole, joined(woven, whole_numbers.take)))


def _woven(batches: Sequence[ReadBatch], order: np.ndarray) -> tuple[ReadBatch, list[np.ndarray]]:
    """Returns one batch of the two batches' reads in this order, and the rows that each one's have there."""
    one, other = batches
    words = np.concatenate([batch.reads[:, None].view(np.uint32) for batch in batches])
    if one.text.ctypes.data == other.text.ctypes.data:  # both were parsed where they lay
        text = max(one.text, other.text, key=len)
    else:
        text = np.concatenate([one.text, other.text])
        for field in TEXT_POSITIONS:
            words.view(READ)[field][len(one.reads) :] += len(one.text)
    rows = np.empty(len(order), np.int32)
    rows[order] = np.arange(len(order))
    whole = ReadBatch(text, words.take(order, axis=0).view(READ)[:, 0], paired=False, lane=one.lane)
    return whole, np.split(rows, [len(one.reads)])
