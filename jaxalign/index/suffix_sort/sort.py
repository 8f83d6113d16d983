"""Sorts all the suffixes of a text, a piece at a time.

NumPy sorts a piece by its keys. Suffixes that tie get deeper keys, until they have been compared over
PERIOD bases; the difference cover then orders any two at once, however long the repeat that they are in.

*Ties* are the ascending places i where suffix i ties with suffix i - 1, so each run of consecutive
places is one group.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from jaxalign.index.suffix_sort.cover import (
    COVERED,
    PERIOD,
    blank_ranks,
    ranks_before,
    separate_ranks,
    slot_of,
)
from jaxalign.index.suffix_sort.many_ties import break_many_ties
from jaxalign.index.suffix_sort.partition import Piece, Result, map_pieces
from jaxalign.index.suffix_sort.suffixes import (
    KEY_BASES,
    bases_at,
    have_equal_keys,
    new_suffix,
    position_of,
    symbol_of,
    text_length,
)
from jaxalign.native import inlined, native

INSERTION_RUN = 8
NO_RANKS = np.empty(0, np.uint32)


class Sortable(NamedTuple):
    """A text's words, and the ranks of its difference cover."""

    words: np.ndarray
    ranks: np.ndarray


def sortable(words: np.ndarray, pool: Executor) -> Sortable:
    return Sortable(words, _rank_cover(words, pool))


def map_sorted_pieces(work: Callable[[Piece], Result], text: Sortable, pool: Executor) -> Iterator[Result]:
    """Sorts each piece, and yields the result of `work` on it, in order. The empty suffix is left out."""
    words, ranks = text

    def sort_and_work(piece: Piece) -> Result:
        _sort_piece(piece, words, ranks)
        return work(piece)

    return map_pieces(sort_and_work, words, np.ones(32, bool), pool)


def _rank_cover(words: np.ndarray, pool: Executor) -> np.ndarray:
    """Sorts the suffixes of the difference cover among themselves, and returns their ranks."""
    ranks = blank_ranks(text_length(words))

    def rank(piece: Piece) -> np.ndarray:
        ties = _sort_piece(piece, words, NO_RANKS)
        tied_slots = np.empty(2 * len(ties), np.uint32)
        return tied_slots[: _write_ranks(piece.suffixes, ties, 1 + piece.earlier_suffixes, ranks, tied_slots)]

    separate_ranks(ranks, list(map_pieces(rank, words, COVERED, pool)), pool)
    return ranks


def _sort_piece(piece: Piece, words: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Sorts a piece in place, and returns its ties at PERIOD bases or more.

    `ranks` puts each such group in order. With NO_RANKS it is left in any order.
    """
    suffixes = piece.suffixes
    suffixes.sort()
    ties = np.arange(1, len(suffixes), dtype=np.uint32)
    ties = ties[: _keep_equal(suffixes, ties, len(ties))]
    spare = np.empty_like(suffixes)
    ties, depth = break_many_ties(suffixes, ties, piece.shared_bases + KEY_BASES, words, spare)
    return ties[: _break_ties(suffixes, ties, depth, words, ranks, spare)]


@native
def _keep_equal(suffixes: np.ndarray, ties: np.ndarray, count: int) -> int:
    """Of the first `count` places that may tie, moves those with equal keys to the start, and counts them."""
    kept = 0
    for tie in range(count):
        place = ties[tie]
        ties[kept] = place
        kept += have_equal_keys(suffixes[place], suffixes[place - 1])  # with no branch
    return kept


@native
def _break_ties(
    suffixes: np.ndarray,
    ties: np.ndarray,
    depth: int,
    words: np.ndarray,
    ranks: np.ndarray,
    spare: np.ndarray,
) -> int:
    """Goes on sorting suffixes that are in order to `depth` bases, at the places that tie.

    The places that still tie are left at the start of `ties`, and their number is returned.
    """
    count = len(ties)
    while True:
        by_rank = depth >= PERIOD
        if count == 0 or (by_rank and len(ranks) == 0):
            return count

        # A loop of its own, with no branch, so that its cache misses overlap.
        for tie in range(count):
            for place in range(ties[tie] - 1, ties[tie] + 1):
                position = position_of(suffixes[place])
                key_bases = bases_at(words, position + depth)
                suffixes[place] = new_suffix(key_bases, position, symbol_of(suffixes[place]))

        first = 0
        for tie in range(count):
            if tie + 1 == count or ties[tie + 1] != ties[tie] + 1:
                _merge_sort(suffixes, ties[first] - 1, ties[tie] + 1, by_rank, ranks, spare)
                first = tie + 1
        if by_rank:
            return count
        depth += KEY_BASES
        count = _keep_equal(suffixes, ties, count)


@inlined
def _before(first: np.uint64, second: np.uint64, by_rank: bool, ranks: np.ndarray) -> bool:
    if by_rank:
        return ranks_before(ranks, position_of(first), position_of(second))
    return first < second  # type: ignore[return-value]


@inlined
def _merge_sort(
    suffixes: np.ndarray, start: int, end: int, by_rank: bool, ranks: np.ndarray, spare: np.ndarray
) -> None:
    """Sorts suffixes[start:end] in place, by their keys or by the cover's ranks.

    It takes linear time on a group that is in order, as one is when its new keys are all equal.
    """
    for place in range(start + 1, end):
        suffix = suffixes[place]
        while (place - start) % INSERTION_RUN and _before(suffix, suffixes[place - 1], by_rank, ranks):
            suffixes[place] = suffixes[place - 1]
            place -= 1
        suffixes[place] = suffix

    width = INSERTION_RUN
    while width < end - start:
        for middle in range(start + width, end, 2 * width):
            if not _before(suffixes[middle], suffixes[middle - 1], by_rank, ranks):
                continue
            for left in range(width):
                spare[left] = suffixes[middle - width + left]
            left = 0
            right = middle
            stop = min(middle + width, end)
            while left < width and right < stop:
                from_left, from_right = spare[left], suffixes[right]
                take_right = _before(from_right, from_left, by_rank, ranks)
                suffixes[left + right - width] = from_right if take_right else from_left
                right += take_right
                left += 1 - take_right
            for rest in range(left, width):
                suffixes[rest + right - width] = spare[rest]
        width *= 2


@native
def _write_ranks(
    suffixes: np.ndarray, ties: np.ndarray, first_rank: int, ranks: np.ndarray, tied_slots: np.ndarray
) -> int:
    """Gives each suffix the lowest rank of its group. Lists the slots that tie, and returns how many."""
    for place in range(len(suffixes)):
        ranks[slot_of(position_of(suffixes[place]))] = first_rank + place
    count = 0
    for tie in range(len(ties)):
        previous = slot_of(position_of(suffixes[ties[tie] - 1]))
        if count == 0 or tied_slots[count - 1] != previous:
            tied_slots[count] = previous
            count += 1
        tied_slots[count] = slot_of(position_of(suffixes[ties[tie]]))
        ranks[tied_slots[count]] = ranks[previous]
        count += 1
    return count
