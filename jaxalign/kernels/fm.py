"""Steps in the FM-indexes. Direction 0 grows a match leftward, and direction 1 rightward."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Ops
from jaxalign.kernels.parts import each_part, has_parts
from jaxalign.kernels.tables import (
    BASE_PLANES,
    N_CODE,
    DeviceIndex,
    Layout,
    Strands,
    funnel,
    low_bits,
    read_words,
    signed,
    unsigned,
)


class Match(NamedTuple):
    """The rows `row` to `row + size` (uint32) of the suffixes that start with `depth` matched bases.

    In an index of several parts, `row` is the `Rows` of each, and `size` their sum.
    """

    row: Any
    size: Array
    depth: Array


class Rows(NamedTuple):
    first: Array
    size: Array


def counted_rows(parts: tuple[Rows, ...]) -> list[Array]:
    """Returns how many rows count in each part: all, short of so many that the sum would pass 31 bits."""
    return [jnp.minimum(rows.size, jnp.uint32((2**31 - 1) // len(parts))) for rows in parts]


def _joined(matches: list[Match]) -> Match:
    """Returns the match that these are in the parts. One that has ended waits on row 0, in the cache."""
    parts = tuple(Rows(jnp.where(own.size != 0, own.row, jnp.uint32(0)), own.size) for own in matches)
    first, *others = counted_rows(parts)
    return Match(parts, sum(others, first), matches[0].depth)


def last_to_first(ops: Ops, index: DeviceIndex, direction: Array, row: Array, base: Array | None) -> Array:
    """Returns C(base) + occ(base, row), the FM-index's last-to-first mapping.

    With no base, it takes the row's own, and so steps back in the text.
    """
    block = 2 * signed(row >> 6) + direction
    ops.expect(index.blocks, 8 * block)
    low0, low1, high0, high1 = ops.load_row(index.blocks, 2 * block + 1, 4)
    in_second = (row & 32) != 0
    bit = row & 31
    low, high = jnp.where(in_second, low1, low0), jnp.where(in_second, high1, high0)
    if base is None:
        base = signed(((low >> bit) & 1) + 2 * ((high >> bit) & 1))
    # XOR with these turns both planes to ones wherever the block holds this base.
    flip_low = unsigned((base & 1) - 1)
    flip_high = unsigned((base >> 1) - 1)
    whole_word = jnp.where(in_second, (low0 ^ flip_low) & (high0 ^ flip_high), jnp.uint32(0))
    part_word = (low ^ flip_low) & (high ^ flip_high) & ((jnp.uint32(1) << bit) - 1)
    within = ops.popcount(whole_word) + ops.popcount(part_word)
    # The row of the whole text has no base before it, but is stored as an A.
    false_a = (base == 0) & (row > jnp.where(direction == 0, *index.whole_text_rows))
    return ops.load(index.blocks, 8 * block + base) + unsigned(jnp.where(false_a, within - 1, within))


def extend(ops: Ops, index: DeviceIndex, direction: Array, match: Match, base: Array) -> Match:
    """Makes a match longer by one base, which is one step of backward search. N matches nothing."""
    if has_parts(index):
        matches = (Match(first, size, match.depth) for first, size in match.row)
        parts = zip(each_part(index), matches, strict=True)
        return _joined([extend(ops, part, direction, own, base) for part, own in parts])
    first = last_to_first(ops, index, direction, match.row, base & 3)
    end = last_to_first(ops, index, direction, match.row + match.size, base & 3)
    return Match(first, jnp.where(base < N_CODE, end - first, jnp.uint32(0)), match.depth + 1)


def begin(
    ops: Ops,
    layout: Layout,
    index: DeviceIndex,
    strands: Strands,
    strand: Array,
    direction: Array,
    edge: Array,
    exact: Array,
) -> Match:
    """Start a match at `edge` of a strand, with one table jump if its `exact` bases are enough for that."""
    if has_parts(index):
        parts = each_part(index)
        return _joined([begin(ops, layout, part, strands, strand, direction, edge, exact) for part in parts])
    k = index.jump_length
    at = jnp.clip(jnp.where(direction == 0, edge - k, edge), 0, layout.width - 1)
    words = at >> 5, jnp.minimum((at >> 5) + 1, layout.words - 1)
    around = (read_words(ops, layout, strands, strand, word, BASE_PLANES) for word in words)
    low, high, ambiguous = (
        signed(funnel(first, second, unsigned(at & 31)) & low_bits(k))
        for first, second in zip(*around, strict=True)
    )
    entry = 2 * (low | (high << k)) + direction
    ops.expect(index.jumps, 2 * entry)
    first, end = ops.load_row(index.jumps, entry, 2)
    jumps = exact >= k
    return Match(
        row=jnp.where(jumps, first, jnp.uint32(0)),
        size=jnp.where(jumps, jnp.where(ambiguous == 0, end - first, jnp.uint32(0)), index.text_length + 1),
        depth=jnp.where(jumps, k, jnp.int32(0)),
    )
