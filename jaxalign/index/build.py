"""Makes the tables of an index from the sorted suffixes of a reference."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from jaxalign.errors import UsageError
from jaxalign.index.export import sequence_checksums
from jaxalign.index.layout import FORWARD, REVERSED, Index, Part, Tables
from jaxalign.index.parts import Stretch, cut_into_parts, own_text
from jaxalign.index.reference import Reference
from jaxalign.index.search import HIGH_WORDS, LOW_WORDS, rows_with_base, step_back
from jaxalign.index.store import release_array
from jaxalign.index.suffix_sort.partition import Piece
from jaxalign.index.suffix_sort.sort import Sortable, map_sorted_pieces, sortable
from jaxalign.index.suffix_sort.suffixes import new_suffix, pack_words, position_of, symbol_of
from jaxalign.native import inlined, native
from jaxalign.native.instructions import count_ones

LONGEST_DENSELY_SAMPLED = 2**28
# The suffix array's sampling rates, for the text and for its reversal.
DENSE_RATES = 1, 8
SPARSE_RATES = 4, 32
SHORTEST_JUMP, LONGEST_JUMP = 4, 12
WORDS_ZEROED_PER_TASK = 2**23


class _Density(NamedTuple):
    """The choices that all parts of an index share."""

    sample_rates: tuple[int, int]
    jump_length: int


class _Workers(NamedTuple):
    """The directions share one pool, so that each fills the time that the other spends on a last piece."""

    directions: Executor
    pool: Executor


def build_index(
    reference: Reference,
    threads: int,
    sample_rates: tuple[int, int] | None = None,
    jump_length: int | None = None,
) -> Index:
    """Builds the index of a reference in memory. The sampling and jump length default to suit its size."""
    index = index_to_write(reference, threads, sample_rates, jump_length)
    return replace(index, parts=tuple(index.parts))


def index_to_write(
    reference: Reference,
    threads: int,
    sample_rates: tuple[int, int] | None = None,
    jump_length: int | None = None,
) -> Index:
    """Does the same, but builds any parts only as they are asked for, so that one is in memory at a time."""
    stretches = cut_into_parts(reference)
    density = _density(32 * len(reference.text), sample_rates, jump_length)
    rates, jump_length = density
    tables = Tables(reference.starts, reference.text)
    with _workers(threads) as workers:
        checksums = sequence_checksums(reference, workers.pool) if reference.has_original_letters else []
        if not stretches:
            tables = _with_fm_indexes(tables, _both_directions(reference.text, workers), density, workers)
    index = Index(reference.names, tables, jump_length, rates, checksums, reference.rare_letters)
    if not stretches:
        return index
    return replace(
        index,
        tables=tables._replace(starts=reference.starts.astype(np.int64)),
        rare_letters=reference.rare_letters.astype(np.int64),
        parts=_UnbuiltParts(reference.text, stretches, density, threads),
    )


@dataclass(frozen=True)
class _UnbuiltParts:
    text: np.ndarray
    stretches: list[Stretch]
    density: _Density
    threads: int

    def __iter__(self) -> Iterator[Part]:
        """While the caller writes one part, the next is begun, which takes little memory."""

        def begin(stretch: Stretch) -> tuple[Tables, list[Sortable]]:
            tables = Tables(np.array([stretch.first, stretch.end], np.uint32), self.text[stretch.rows])
            text = own_text(tables)
            release_array(self.text)
            return tables, _both_directions(text, workers)

        with ThreadPoolExecutor(1) as ahead, _workers(self.threads) as workers:
            begun = [ahead.submit(begin, self.stretches[0])]  # taken out, so that its memory is freed
            for stretch, following in zip_longest(self.stretches, self.stretches[1:]):
                tables = _with_fm_indexes(*begun.pop().result(), self.density, workers)
                if following:
                    begun.append(ahead.submit(begin, following))
                yield Part(stretch.offset, tables)
                del tables  # before the next takes as much


@contextmanager
def _workers(threads: int) -> Iterator[_Workers]:
    with ThreadPoolExecutor(2) as directions, ThreadPoolExecutor(threads) as pool:
        try:
            yield _Workers(directions, pool)
        finally:
            pool.shutdown(cancel_futures=True)  # an interrupt waits only for the running tasks


def _density(length: int, sample_rates: tuple[int, int] | None, jump_length: int | None) -> _Density:
    if not sample_rates:
        sample_rates = DENSE_RATES if length <= LONGEST_DENSELY_SAMPLED else SPARSE_RATES
    if not jump_length:
        unique_length = int(math.log2(length) / 2)  # at which a random k-mer occurs about once
        jump_length = min(max(unique_length - 1, SHORTEST_JUMP), LONGEST_JUMP)
    return _Density(sample_rates, jump_length)


def _both_directions(text: np.ndarray, workers: _Workers) -> list[Sortable]:
    def prepare(direction: int) -> Sortable:
        return sortable(pack_words(text, direction, workers.pool), workers.pool)

    return list(workers.directions.map(prepare, (FORWARD, REVERSED)))


def _with_fm_indexes(tables: Tables, texts: list[Sortable], density: _Density, workers: _Workers) -> Tables:
    """Adds the other tables to the starts and the text."""
    directions, pool = workers
    length = 32 * len(tables.text)
    sample_counts = [length // rate + 1 for rate in density.sample_rates]
    if sum(sample_counts) >= 2**31:
        raise UsageError(
            f"sampling rates {density.sample_rates} are too dense for {length:,} bases; raise them"
        )
    tables = tables._replace(
        blocks=_zeros((2 * (length // 64 + 1), 8), pool),
        whole_text_rows=_zeros((2,), pool),
        jumps=_zeros((2 * 4**density.jump_length, 2), pool),
        marks=_zeros((2 * (length // 32 + 1), 2), pool),
        samples=_zeros((sum(sample_counts),), pool),
    )
    fill = partial(_fill_direction, tables, density, pool)
    list(directions.map(fill, (FORWARD, REVERSED), texts, (0, sample_counts[FORWARD])))
    return tables


def _zeros(shape: tuple[int, ...], pool: Executor) -> np.ndarray:
    """Returns an array that all threads have zeroed, since first touching a page can cost more than that."""
    words = np.empty(math.prod(shape), np.uint32)
    parts = np.array_split(words, len(words) // WORDS_ZEROED_PER_TASK + 1)
    list(pool.map(lambda part: part.fill(0), parts))
    return words.reshape(shape)


def _fill_direction(
    tables: Tables, density: _Density, pool: Executor, direction: int, text: Sortable, first_sample: int
) -> None:
    """Sorts the suffixes of the text, or of its reversal, and fills that direction's rows of the tables."""
    rate = density.sample_rates[direction]
    length = 32 * len(tables.text)
    blocks, marks = tables.blocks[direction::2], tables.marks[direction::2]

    def encode(piece: Piece) -> tuple[int, np.ndarray, np.ndarray]:
        first_row = 1 + piece.earlier_suffixes
        first_word, offset = divmod(first_row, 32)
        bits = np.zeros(((offset + len(piece.suffixes) + 31) // 32, 3), np.uint32)
        samples = piece.suffixes.view(np.uint32)
        sampled, whole_text = _encode_rows(piece.suffixes, offset, rate, bits, samples)
        if whole_text >= 0:
            tables.whole_text_rows[direction] = first_row + whole_text
        return first_word, bits, samples[:sampled]

    # Neighbouring pieces can share a word, so they are put in place by this one thread.
    def place(next_sample: int, first_word: int, bits: np.ndarray, samples: np.ndarray) -> int:
        _merge_bits(bits, first_word, blocks, marks)
        tables.samples[next_sample : next_sample + len(samples)] = samples
        return next_sample + len(samples)

    last_base = text.words[length // 32] & np.uint64(3)
    empty_suffix = np.array([new_suffix(np.uint64(0), length, last_base)], np.uint64)
    next_sample = place(first_sample, *encode(Piece(empty_suffix, shared_bases=0, earlier_suffixes=-1)))
    for encoded in map_sorted_pieces(encode, text, pool):
        next_sample = place(next_sample, *encoded)

    _write_counts(blocks, marks, length, first_sample)
    whole_text_row = int(tables.whole_text_rows[direction])
    _write_jumps(tables.jumps[direction::2], density.jump_length, direction, blocks, whole_text_row, length)


@native
def _encode_rows(
    suffixes: np.ndarray, offset: int, rate: int, bits: np.ndarray, samples: np.ndarray
) -> tuple[int, int]:
    """Writes each row's low bit, high bit and mark from bit `offset` on. `samples` may overlay `suffixes`.

    Returns the count of samples, and the place of the whole text or -1.
    """
    sampled = 0
    whole_text = -1
    for word in range(len(bits)):
        low = high = marked = 0
        for place in range(max(32 * word - offset, 0), min(32 * word + 32 - offset, len(suffixes))):
            position = position_of(suffixes[place])
            symbol = int(np.int64(symbol_of(suffixes[place])))
            is_sampled = (position % rate) == 0
            bit = (place + offset) & 31
            low |= (symbol & 1) << bit
            high |= (symbol >> 1) << bit
            marked |= is_sampled << bit
            samples[sampled] = position  # it is overwritten unless it is sampled, which spares a branch
            sampled += is_sampled
            if position == 0:
                whole_text = place
        bits[word, 0] = low
        bits[word, 1] = high
        bits[word, 2] = marked
    return sampled, whole_text


@native
def _merge_bits(bits: np.ndarray, first_word: int, blocks: np.ndarray, marks: np.ndarray) -> None:
    """Adds the words from `_encode_rows` to one direction's blocks and marks."""
    for place in range(len(bits)):
        word = first_word + place
        blocks[word >> 1, LOW_WORDS + (word & 1)] |= bits[place, 0]
        blocks[word >> 1, HIGH_WORDS + (word & 1)] |= bits[place, 1]
        marks[word, 0] |= bits[place, 2]


@native
def _write_counts(blocks: np.ndarray, marks: np.ndarray, length: int, first_sample: int) -> None:
    """Fills in the running counts of sampled rows in `marks`, and of each base in `blocks`."""
    for word in range(len(marks)):
        marks[word, 1] = first_sample
        first_sample += count_ones(np.int64(marks[word, 0]))

    # First rows are counted back from the end, since the unused rows of the last block read as As.
    cs = gs = ts = 0
    for block in range(len(blocks)):
        cs += count_ones(rows_with_base(blocks, block, 1))
        gs += count_ones(rows_with_base(blocks, block, 2))
        ts += count_ones(rows_with_base(blocks, block, 3))
    rows = length + 1
    blocks[0, 0] = 1
    blocks[0, 1] = rows - ts - gs - cs
    blocks[0, 2] = rows - ts - gs
    blocks[0, 3] = rows - ts
    for block in range(len(blocks) - 1):
        for base in range(4):
            blocks[block + 1, base] = blocks[block, base] + count_ones(rows_with_base(blocks, block, base))


@inlined
def _jump_key(low_bits: int, high_bits: int, jump_length: int) -> int:
    """Returns a k-mer's key in `Tables.jumps`, from the low bits and the high bits of its bases."""
    return low_bits | (high_bits << jump_length)


@native
def _write_jumps(
    jumps: np.ndarray, jump_length: int, direction: int, blocks: np.ndarray, whole_text_row: int, length: int
) -> None:
    """Fills in the range of rows of every k-mer, by a backward search of all of them at once.

    It works in place: a base that has not yet been searched for stands as an A in the key.
    """
    jumps[0, 1] = length + 1
    for searched in range(jump_length):
        bit = jump_length - 1 - searched if direction == FORWARD else searched
        searched_shift = bit + 1 if direction == FORWARD else 0
        for high in range(1 << searched):
            for low in range(1 << searched):
                key = _jump_key(low, high, jump_length) << searched_shift
                for side in range(2):
                    row = int(np.int64(jumps[key, side]))
                    for base in range(4):
                        longer_key = key | (_jump_key(base & 1, base >> 1, jump_length) << bit)
                        jumps[longer_key, side] = step_back(blocks, whole_text_row, row, base)
