"""A stretch is some consecutive records of the sorted order: the unit of work after the keys are sorted."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from jaxalign.bam.arena import Scratch, bytes_at
from jaxalign.bam.fields import put_bytes
from jaxalign.bam.layout import NAME, record_end
from jaxalign.native import native
from jaxalign.native.instructions import CACHE_LINE, borrowed, prefetch, prefetch_span
from jaxalign.native.vectors import LANES
from jaxalign.output.formats import Format
from jaxalign.support.ordered import in_order

# Enough that the Python around each is a small part of the work.
STRETCH_RECORDS = 2**15
PREFETCH_AHEAD = 8
SIZES_AHEAD = 32

Result = TypeVar("Result")


class Stretch(NamedTuple):
    """The place, the ordinal and the address of each of some records, in sorted order."""

    places: np.ndarray
    ordinals: np.ndarray
    addresses: np.ndarray
    memory: object  # keeps the addresses valid


# The sorted order, as functions that each load one stretch. Any thread may call one, and the stretch that
# it gets is valid until that thread calls another.
Stretches = Iterator[Callable[[], Stretch]]


def map_stretches(
    pack: Callable[[Stretch], Result], ordered: Stretches, threads: int, form: Format
) -> Iterator[Result]:
    """Loads stretches and packs them into a format, on enough threads to keep so many cores busy."""
    workers = threads + form.waiting_threads
    # A GPU packs many stretches in the time that the host takes for one, and the results are small.
    ahead = 2 + 6 * form.waiting_threads
    return in_order(lambda load: pack(load()), ordered, workers, ahead)


def gather_records(stretch: Stretch, scratch: Scratch, margin: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Copies a stretch's records side by side into `scratch`, each after `margin` free bytes.

    Returns the copy, and the offset of each record's margin followed by that of the end.
    """
    offsets = _offsets(stretch.addresses, margin)
    out = scratch.room(offsets[-1])
    _copy(out, offsets, stretch.addresses, margin)
    return out[: offsets[-1]], offsets


@native
def _offsets(addresses: np.ndarray, margin: int) -> np.ndarray:
    offsets = np.zeros(len(addresses) + 1, np.int64)
    for number in range(len(addresses)):
        prefetch(bytes_at(addresses[min(number + SIZES_AHEAD, len(addresses) - 1)], NAME), 0)
        offsets[number + 1] = offsets[number] + margin + record_end(bytes_at(addresses[number], NAME), 0)
    return offsets


@native
def _copy(out: np.ndarray, offsets: np.ndarray, addresses: np.ndarray, margin: int) -> None:
    out = borrowed(out)
    for number in range(len(addresses)):
        soon = min(number + PREFETCH_AHEAD, len(addresses) - 1)
        size = offsets[soon + 1] - offsets[soon] - margin
        prefetch_span(bytes_at(addresses[soon], size), 0, size + CACHE_LINE)
        size = offsets[number + 1] - offsets[number] - margin
        put_bytes(out, offsets[number] + margin, bytes_at(addresses[number], size + LANES), 0, size)
