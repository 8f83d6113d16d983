"""Brings together the entries that have the same ends, whether they are in memory or spilled.

Entries are dealt into heaps by a hash of their ends. Each heap is small enough for a hash table in the
processor's cache, and owes nothing to the others.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np

from jaxalign.bam.arena import Arena, pointer_to
from jaxalign.io.temporary import TemporaryData
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed, signed
from jaxalign.support.ordered import in_order

HEAP_BITS = 12
HEAPS = 1 << HEAP_BITS
ENTRIES_AT_ONCE = 2**18
EMPTY = -1  # a cell of a hash table
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio

# The columns of a table of sources, which tells compiled loops where each batch of dealt entries lies.
ENTRIES_ADDRESS, BOUNDS_ADDRESS, FIRST_ORDINAL = range(3)

Result = TypeVar("Result")
# Work on a range of heaps takes the table of sources, the first heap, and the one after the last.
Work = Callable[[np.ndarray, int, int], Result]


class Dealt(NamedTuple):
    """Some entries that have been dealt into heaps."""

    entries: np.ndarray  # in order of heap
    bounds: np.ndarray  # where each heap starts, and the last ends

    @classmethod
    def of(cls, entries: np.ndarray, arena: Arena, by_one_end: bool = False) -> "Dealt":
        arena.room(entries.nbytes)
        dealt = arena.keep(entries.nbytes).view(entries.dtype)
        return cls(dealt, _deal(entries, dealt, by_one_end))

    @property
    def size(self) -> int:
        """The bytes that these take."""
        return self.entries.nbytes + self.bounds.nbytes

    def source(self, first_heap: int = 0, first_ordinal: int = 0) -> list[int]:
        """Returns their row for a table of sources. `first_heap` is the heap that `entries` starts with."""
        address = self.entries.ctypes.data - (int(self.bounds[first_heap]) * self.entries.itemsize)
        return [address, self.bounds.ctypes.data, first_ordinal]


class Heaps:
    """Holds the entries of a whole run, in memory or spilled, and hands them out by ranges of heaps."""

    def __init__(self, kind: np.dtype, threads: int) -> None:
        self.kind = kind  # of its entries
        self._threads = threads
        self._held: list[tuple[Dealt, int]] = []
        self._spilled: list[tuple[int, np.ndarray]] = []  # where a spill's entries start, and their bounds

    def add(self, dealt: Dealt, first_ordinal: int = 0) -> None:
        if len(dealt.entries):
            self._held.append((dealt, first_ordinal))

    def map_held(self, work: Work[Result]) -> Iterator[Result]:
        """Works through the entries in memory, in order of heap, and then lets go of them."""
        held = self._held
        self._held = []
        rows = [dealt.source(0, first_ordinal) for dealt, first_ordinal in held]
        sources = np.array(rows, np.int64).reshape(-1, 3)
        total = sum(len(dealt.entries) for dealt, _ in held)
        yield from in_order(lambda heaps: work(sources, *heaps), _ranges(total), self._threads)

    def spill(self, data: TemporaryData, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Takes entries for all heaps in order. Each part comes with the count of each of its heaps."""
        start = data.size
        sizes = [np.zeros(1, np.int64)]
        for entries, own_sizes in parts:
            data.append([entries.view(np.uint8).data])
            sizes.append(own_sizes)
        self._spilled.append((start, np.concatenate(sizes).cumsum()))

    def map_all(self, work: Work[Result], data: TemporaryData) -> Iterator[Result]:
        """Works through all entries. If there has been a spill, nothing may have been added since."""

        def work_on_spilled(heaps: tuple[int, int]) -> Result:
            first, stop = heaps
            loaded = []
            for start, bounds in self._spilled:
                entries = np.empty(bounds[stop] - bounds[first], self.kind)
                loaded.append(Dealt(data.read(start + (bounds[first] * entries.itemsize), entries), bounds))
            return work(np.array([dealt.source(first) for dealt in loaded]), first, stop)

        if not self._spilled:
            return self.map_held(work)
        total = sum(bounds[-1] for _, bounds in self._spilled)
        return in_order(work_on_spilled, _ranges(total), self._threads)


def _ranges(total_entries: int) -> Iterator[tuple[int, int]]:
    """Cuts the heaps into ranges that each hold about ENTRIES_AT_ONCE entries."""
    step = max((HEAPS * ENTRIES_AT_ONCE) // max(total_entries, 1), 1)
    return pairwise([*range(0, HEAPS, step), HEAPS])


@inlined
def hash_of_words(word: int, other_word: int) -> int:
    """Returns a hash of 32 + HEAP_BITS bits."""
    mixed = np.uint64(word) * _MIXER
    mixed = ((mixed ^ (mixed >> np.uint64(32))) + np.uint64(other_word)) * _MIXER
    return signed(mixed >> np.uint64(32 - HEAP_BITS))


@inlined
def _hash(entry: Any) -> int:
    """Hashes an entry's ends. The low 32 bits choose a cell of a table, and those above choose the heap."""
    return hash_of_words(entry.end, entry.other_end)


@inlined
def _heap(entry: Any, by_one_end: bool) -> int:
    return hash_of_words(entry.end, 0 if by_one_end else entry.other_end) >> 32


@native
def _deal(entries: np.ndarray, out: np.ndarray, by_one_end: bool) -> np.ndarray:
    """Copies entries to `out` in order of heap. Returns where each heap starts, and the last ends."""
    bounds = np.zeros(HEAPS + 2, np.int64)
    for number in range(len(entries)):
        bounds[_heap(entries[number], by_one_end) + 2] += 1
    bounds = np.cumsum(bounds)
    for number in range(len(entries)):
        heap = _heap(entries[number], by_one_end)
        out[bounds[heap + 1]] = entries[number]
        bounds[heap + 1] += 1
    return bounds[:-1]


@inlined
def _bounds_of(sources: np.ndarray, number: int) -> np.ndarray:
    return numba.carray(pointer_to(sources[number, BOUNDS_ADDRESS]), HEAPS + 1, np.int64)


@inlined
def entries_in(sources: np.ndarray, number: int, heap: int, like: np.ndarray) -> np.ndarray:
    """Returns the entries that one source has in a heap. They are of the same type as those of `like`."""
    bounds = _bounds_of(sources, number)
    address = sources[number, ENTRIES_ADDRESS] + (bounds[heap] * like.itemsize)
    return numba.carray(pointer_to(address), bounds[heap + 1] - bounds[heap], like.dtype)


@native
def entry_count(sources: np.ndarray, first: int, stop: int) -> int:
    count = 0
    for number in range(len(sources)):
        bounds = _bounds_of(sources, number)
        count += bounds[stop] - bounds[first]
    return count


@native
def gather_entries(sources: np.ndarray, first: int, stop: int, out: np.ndarray) -> np.ndarray:
    """Copies the entries of those heaps to `out`, and returns how many each heap has.

    They come in order of heap, and then of input. Their ordinals now count from the start of the run.
    """
    out = borrowed(out)
    sizes = np.zeros(stop - first, np.int64)
    count = 0
    for heap in range(first, stop):
        for number in range(len(sources)):
            for entry in entries_in(sources, number, heap, out):
                out[count] = entry
                out[count].rank -= sources[number, FIRST_ORDINAL]
                count += 1
                sizes[heap - first] += 1
    return sizes


@inlined
def empty_table(entries: int) -> np.ndarray:
    """Returns a hash table with room for that many entries. Its cells will hold the entries' numbers."""
    room = 2
    while room < 2 * entries:
        room *= 2
    return np.full(room, EMPTY, np.int32)


@inlined
def cell_for(table: np.ndarray, entries: np.ndarray, entry: Any) -> int:
    """Returns the cell that holds an entry with the same ends, or else the empty cell where it would go."""
    cell = ((_hash(entry) & (2**32 - 1)) * len(table)) >> 32
    while table[cell] != EMPTY:
        other = entries[table[cell]]
        if (other.end == entry.end) & (other.other_end == entry.other_end):
            break
        cell = (cell + 1) & (len(table) - 1)
    return cell


@native
def sets_with_same_ends(entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds the sets of two or more entries that have the same ends, within one heap.

    Returns their members' numbers, rising within each set; and where each set starts, and the last ends.
    """
    entries = borrowed(entries)
    table = empty_table(len(entries))
    # A set is a chain, of which the table holds the first.
    following = np.empty(len(entries), np.int32)
    shared_cells = np.empty(len(entries), np.int32)
    sets = 0
    for number in range(len(entries) - 1, -1, -1):
        cell = cell_for(borrowed(table), entries, entries[number])
        later = table[cell]
        if later != EMPTY and following[later] == EMPTY:
            shared_cells[sets] = cell
            sets += 1
        following[number] = later
        table[cell] = number
    members = np.empty(len(entries), np.int32)
    bounds = np.zeros(sets + 1, np.int64)
    count = 0
    for number in range(sets):
        member = table[shared_cells[number]]
        while member != EMPTY:
            members[count] = member
            count += 1
            member = following[member]
        bounds[number + 1] = count
    return members, bounds
