"""Deals suffixes into pieces that share their first bases and are small enough to sort in cache."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from jaxalign.index.suffix_sort.suffixes import bases_at, new_suffix, text_length
from jaxalign.native import inlined, native
from jaxalign.native.instructions import count_ones

SUFFIXES_PER_PIECE = 2**18
WORDS_PER_TASK = 2**18
WORDS_PER_BATCH = 128
# Each scan of the text collects the suffixes that start with one pair of bases. Only those are held.
PAIRS = 16
LOW_BITS = np.uint64(0x5555_5555_5555_5555)

Result = TypeVar("Result")


class Piece(NamedTuple):
    """Holds suffixes that start with the same few bases, and so are neighbours in the suffix array."""

    suffixes: np.ndarray  # unsorted, and overwritten some time after the piece's result is taken
    shared_bases: int  # the keys hold the bases that follow these
    earlier_suffixes: int  # in all the pieces before this one


def map_pieces(
    work: Callable[[Piece], Result], words: np.ndarray, chosen: np.ndarray, pool: Executor
) -> Iterator[Result]:
    """Deals the chosen suffixes into pieces, and yields the result of `work` on each, in suffix order.

    The suffix at p is taken if `chosen[p % len(chosen)]`, whose length is a power of two from 32 up.
    """
    length = text_length(words)
    shared_bases = 2
    while length * chosen.mean() > SUFFIXES_PER_PIECE * 4**shared_bases:
        shared_bases += 1
    # A mask has two bits for each base, as a word does. The low one is set if that suffix is chosen.
    masks = np.packbits(np.stack([np.zeros_like(chosen), chosen], axis=1)).view(">u8").astype(np.uint64)
    spans = _spans(length // 32)

    counts = np.zeros((len(spans), 4**shared_bases), np.int64)
    list(pool.map(partial(_count_prefixes, words, masks, shared_bases), spans, counts))
    counts = counts.reshape(len(spans), PAIRS, -1)
    held = np.empty(counts.sum(axis=(0, 2)).max(), np.uint64)

    earlier = 0
    for pair in range(PAIRS):
        sizes = counts[:, pair].sum(axis=0)
        starts = sizes.cumsum() - sizes
        cursors = starts + counts[:, pair].cumsum(axis=0) - counts[:, pair]
        list(pool.map(partial(_deal, words, masks, shared_bases, pair, held), spans, cursors))
        bounds = zip(starts.tolist(), sizes.tolist(), strict=True)
        yield from pool.map(
            work,
            [
                Piece(held[start : start + size], shared_bases, earlier + start)
                for start, size in bounds
                if size
            ],
        )
        earlier += int(sizes.sum())


def _spans(words: int) -> list[tuple[int, int]]:
    return list(itertools.pairwise([*range(0, words, WORDS_PER_TASK), words]))


@inlined
def _last_position(word: int, mask: np.uint64) -> int:
    """Returns the position in the text of the last base of this word that the mask marks."""
    trailing_zeros = count_ones(~mask & (mask - np.uint64(1)))
    return 32 * word + 31 - (trailing_zeros >> 1)


@native
def _count_prefixes(
    words: np.ndarray, masks: np.ndarray, shared_bases: int, span: tuple[int, int], counts: np.ndarray
) -> None:
    """Counts the chosen suffixes in a span of words by their first `shared_bases` bases."""
    for word in range(span[0], span[1]):
        mask = masks[word & (len(masks) - 1)]
        while mask:
            counts[bases_at(words, _last_position(word, mask)) >> (64 - 2 * shared_bases)] += 1
            mask &= mask - np.uint64(1)


@native
def _deal(
    words: np.ndarray,
    masks: np.ndarray,
    shared_bases: int,
    pair: int,
    held: np.ndarray,
    span: tuple[int, int],
    cursors: np.ndarray,
) -> None:
    """Writes each suffix that starts with `pair` at its piece's cursor."""
    firsts, seconds = np.uint64(pair >> 2) * LOW_BITS, np.uint64(pair & 3) * LOW_BITS
    piece_bits = np.uint64(len(cursors) - 1)
    cursors = cursors.copy()  # out of the cache lines that other threads write
    positions = np.empty(32 * WORDS_PER_BATCH, np.int64)
    for batch in range(span[0], span[1], WORDS_PER_BATCH):
        found = 0
        for word in range(batch, min(batch + WORDS_PER_BATCH, span[1])):
            differences = (bases_at(words, 32 * word) ^ firsts) | (bases_at(words, 32 * word + 1) ^ seconds)
            mask = masks[word & (len(masks) - 1)] & ~(differences | (differences >> 1))
            place = found
            found += count_ones(mask)
            # Four at a time, wanted or not, since a branch on each would be mispredicted in every word.
            while True:
                for _ in range(4):
                    positions[place] = _last_position(word, mask)
                    mask &= mask - np.uint64(1)
                    place += 1
                if not mask:
                    break
        for place in range(found):
            position = positions[place]
            bases = bases_at(words, position - 1)  # the BWT symbol, and then the suffix
            piece = (bases >> (62 - 2 * shared_bases)) & piece_bits
            held[cursors[piece]] = new_suffix(bases << (2 + 2 * shared_bases), position, bases >> 62)
            cursors[piece] += 1
