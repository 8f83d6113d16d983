"""Reduce: the best and second-best distinct alignments of reads, and of pairs.

In: `Slots`, as [slots, reads]. Out: arrays of [reads]. Columns 2 p and 2 p + 1 are the mates of pair p.
The helpers take an array, or any tuple of arrays.
"""

from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.base import Backend
from jaxalign.backends.work import as_bits, iota, take, unfused
from jaxalign.kernels.tables import signed, unsigned
from jaxalign.stages.columns import Column, map_reads, map_slots
from jaxalign.stages.score import Slots

Tree = TypeVar("Tree")
_LIKENESS_BITS = 16
MOST_LIKENESS = (1 << _LIKENESS_BITS) - 1
NO_MERIT = NO_SCORE << _LIKENESS_BITS


class Fragments(NamedTuple):
    """What makes a pair concordant: its outer span, inclusive, and how its mates lie."""

    shortest: Array
    longest: Array
    typical: Array
    precision: Array  # under --split, 2^16 over the standard deviation; else, or if that is unknown, 0
    # Bit m is set if mate m + 1 lies on the reverse strand when it is the upstream one.
    turned: Array
    dovetail: Array
    contain: Array
    overlap: Array
    # The limit where one mate lies within the other, so that the pair spans no more than that read does.
    longest_nested: Array


class BestPair(NamedTuple):
    """The best concordant pair. Arrays are [reads], and both mates hold the pair's scores."""

    mates: Slots  # empty if there is no concordant pair
    score: Array  # NO_SCORE if there is none
    second_score: Array


def choose(condition: Array, chosen: Tree, other: Tree) -> Tree:
    """Applies `where` to each array of two like tuples."""
    return jax.tree.map(partial(jnp.where, condition), chosen, other)


def only(kept: Array, slots: Slots) -> Slots:
    """Empties the slots that are not marked."""
    return slots._replace(score=jnp.where(kept, slots.score, NO_SCORE))


def first_flags(flags: Array, count: Array | int) -> Array:
    """Keeps the first `count` set flags of each column, and clears the rest."""
    before = (jnp.uint32(1) << unsigned(iota(len(flags)))) - 1
    return flags & (signed(lax.population_count(as_bits(flags) & before[:, None])) < count)


def pick(arrays: Tree, slot: Array) -> Tree:
    """Takes the given slots of each column from [slots, n] arrays. `slot` is [n] or [count, n]."""
    columns = slot.shape[-1]
    return jax.tree.map(lambda array: take(array, slot * columns + iota(columns)), arrays)


def one_slot(arrays: Tree) -> Tree:
    """Reshapes [n] arrays to [1, n]."""
    return jax.tree.map(lambda array: array[None], arrays)


def joined(*groups: Tree) -> Tree:
    """Concatenates the slots of several groups."""
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *groups)


def best_slot(score: Array) -> Array:
    """The first slot of the highest score. Slots of equal promise are already in pseudo-random order."""
    slots, score = score.shape[0], unfused(score)
    return unfused(jnp.where(score == score.max(axis=0), iota(slots)[:, None], slots)).min(axis=0)


def of_mate(arrays: Tree) -> Tree:
    """Swaps the two columns of each pair, so that each read has its mate's value."""
    return jax.tree.map(lambda array: array.reshape(-1, 2)[:, ::-1].reshape(array.shape), arrays)


def in_order(read: Array, own: Tree, mates: Tree) -> tuple[Tree, Tree]:
    """Given a read's values and its mate's, returns those of mate 1 and those of mate 2."""
    is_first = (read & 1) == 0
    return choose(is_first, own, mates), choose(is_first, mates, own)


def greater_of_mates(values: Array) -> Array:
    """Gives both mates of each pair the greater of their two values."""
    return jnp.maximum(values, of_mate(values))


def turns(fragments: Fragments, like: Array) -> Array:
    """Returns the bit that, XORed with a read's strand, gives its side: 0 upstream, 1 downstream."""
    return (fragments.turned >> (iota(like.shape[-1]) & 1)) & 1


def diagonal_span(slots: Slots, length: Any) -> tuple[Any, Any]:
    """The lower and higher of the diagonals on which an alignment starts and ends. It takes NumPy's too."""
    xp = slots.start.__array_namespace__()
    (left, right) = slots.clips or (0, 0)
    first, last = slots.start - left, slots.end + right - length
    return xp.minimum(first, last), xp.maximum(first, last)


def same_placement(one: Slots, other: Slots, length: Array) -> Array:
    """Whether two alignments of a read meet on a diagonal, and so are versions of one placement."""
    (low, high), (other_low, other_high) = diagonal_span(one, length), diagonal_span(other, length)
    same_strand = (one.sequence == other.sequence) & (one.reverse == other.reverse)
    return same_strand & (low <= other_high) & (other_low <= high)


def _placed(slots: Slots) -> Slots:
    """Drops the fields that play no part in choosing, so that a kernel is not given them."""
    nothing: Any = None
    return slots._replace(diagonal=nothing, reach=nothing, gapped=nothing)


def _elsewhere(column: Column, among: Array, chosen: Slots, length: Array) -> Array:
    return column.where(among, lambda own: ~same_placement(own, chosen, length))


def _best_scoring(column: Column, among: Array) -> tuple[Array, Array]:
    return column.best(among, lambda own: own.score, NO_SCORE)


def best_other_score(backend: Backend, slots: Slots, chosen: Slots, length: Array) -> Array:
    """Returns each read's best score at another placement than the chosen one."""

    def kernel(column: Column, shared: tuple[Slots, Array]) -> Array:
        return _best_scoring(column, _elsewhere(column, column.filled, *jax.tree.map(column.load, shared)))[1]

    return map_reads(backend, kernel, _placed(slots), slots.score > NO_SCORE, (_placed(chosen), length))


def _rank_distinct(backend: Backend, slots: Slots, length: Array, count: int) -> list[tuple[Array, Array]]:
    """Returns the slot and score of each read's best alignment, then of its best elsewhere, and so on."""

    def kernel(column: Column, length: Array) -> list[tuple[Array, Array]]:
        left = column.filled
        ranked = [_best_scoring(column, left)]
        while len(ranked) < count:
            left = _elsewhere(column, left, column.at(ranked[-1][0]), column.load(length))
            ranked.append(_best_scoring(column, left))
        return ranked

    return map_reads(backend, kernel, _placed(slots), slots.score > NO_SCORE, length)


def best_two(backend: Backend, slots: Slots, length: Array) -> tuple[Slots, Array]:
    """Returns each read's best alignment, and its best score at any other placement."""
    (slot, score), (_, second_score) = _rank_distinct(backend, slots, length, 2)
    return pick(slots, slot)._replace(score=score), second_score


def best_distinct(backend: Backend, slots: Slots, length: Array, count: int) -> Slots:
    """Returns each read's best alignments at so many different placements, as [count, reads]."""
    slot, score = map(jnp.stack, zip(*_rank_distinct(backend, slots, length, count), strict=True))
    return pick(slots, slot)._replace(score=score)


def concordant_span(first: Slots, second: Slots, fragments: Fragments) -> Array:
    """The outer span of two mates if they are concordant; else -1. It takes NumPy's arrays too."""
    xp = first.start.__array_namespace__()
    side = first.reverse ^ (fragments.turned & 1)
    other_side = second.reverse ^ (fragments.turned >> 1)
    # How far the downstream mate starts, and ends, after the other.
    lags = (second.start - first.start) * (1 - 2 * side), (second.end - first.end) * (1 - 2 * side)
    least_lag, most_lag = xp.minimum(*lags), xp.maximum(*lags)
    span = xp.maximum(first.end, second.end) - xp.minimum(first.start, second.start)
    overlaps = span < (first.end - first.start) + (second.end - second.start)
    staggered = (least_lag > 0) | (most_lag < 0)
    longest = xp.where(staggered, fragments.longest, fragments.longest_nested)
    concordant = (
        ((first.score > NO_SCORE) & (second.score > NO_SCORE))
        & ((first.sequence == second.sequence) & (side != other_side))
        & ((span >= fragments.shortest) & (span <= longest))
        & ((least_lag >= 0) | (overlaps & (fragments.dovetail != 0)))
        & (staggered | (fragments.contain != 0))
        & (~overlaps | (fragments.overlap != 0))
    )
    return xp.where(concordant, span, -1)


def best_with_any_mate(backend: Backend, merit: Partial, slots: Slots, filled: Array, reach: Array) -> Array:
    """For each of [slots, reads], the greatest `merit(mate 1, mate 2)` with a slot of its mate, or NO_MERIT.

    Only the filled slots count, and only those whose starts lie within the read's `reach` of each other.
    """

    def kernel(column: Column, slot: Array, shared: tuple[Partial, Array]) -> Array:
        merit, reach = shared[0], column.load(shared[1])
        mate, is_filled = column.of(column.read ^ 1), column.has(slot)
        own = column.at(jnp.where(is_filled, slot, jnp.int32(0)))  # that is already in the cache
        among = jnp.where(is_filled, mate.filled, jnp.uint32(0))
        near = mate.where(among, lambda other: jnp.abs(other.start - own.start) <= reach)
        return mate.best(near, lambda other: merit(*in_order(column.read, own, other)), NO_MERIT)[1]

    shared = merit, jnp.broadcast_to(reach, filled.shape[1:])
    return map_slots(backend, kernel, _placed(slots), filled, shared, NO_MERIT)


def pair_merit(first: Slots, second: Slots, fragments: Fragments) -> Array:
    """Returns the int32 by which pairs are ranked, on the device and on the host: the greatest is best.

    Its high bits are the pair's score, or NO_SCORE if it is not concordant. Its low bits are the greater,
    the nearer the span is to the typical one. It takes NumPy's arrays too.
    """
    return merit_of(first.score + second.score, concordant_span(first, second, fragments), fragments)


def merit_of(score: Array, span: Array, fragments: Fragments) -> Array:
    """Packs a pair's score and its span, which is -1 if it is not concordant, into a merit."""
    xp = span.__array_namespace__()
    likeness = xp.maximum(MOST_LIKENESS - xp.abs(span - fragments.typical), 0)
    merit = (score << _LIKENESS_BITS) | likeness
    return xp.where(span >= 0, merit, NO_MERIT)


def score_of(merit: Array) -> Array:
    """Returns the pair's score that a merit holds."""
    return merit >> _LIKENESS_BITS


def pair_merits(backend: Backend, slots: Slots, fragments: Fragments, merit: Partial | None = None) -> Array:
    """For each of [slots, reads], the merit of the best pair that it is part of.

    `merit` may take the place of `pair_merit`. It holds its own arguments, the fragments included.
    """
    reach = jnp.maximum(fragments.longest, fragments.longest_nested)
    merit = merit or Partial(pair_merit, fragments=fragments)
    return best_with_any_mate(backend, merit, slots, slots.score > NO_SCORE, reach)


def best_two_pairs(
    backend: Backend,
    slots: Slots,
    merits: Array,
    length: Array,
    fragments: Fragments,
    merit: Partial | None = None,
) -> BestPair:
    """Finds the best concordant pair, and the score of the second best.

    `merits` are from `pair_merits`. search/lists/ranking.py ranks whole lists in the same order.
    """

    def kernel(column: Column, shared: tuple[Partial, Array]) -> tuple[Array, Array, Array]:
        merit, length = shared[0], column.load(shared[1])
        firsts, seconds = column.of(column.read & -2), column.of(column.read | 1)
        first_slot, best = firsts.best(firsts.filled, lambda own: own[1], NO_MERIT)
        first, _ = firsts.at(first_slot)
        second_slot, _ = seconds.best(seconds.filled, lambda own: merit(first, own[0]), NO_MERIT)
        slot = jnp.where((column.read & 1) == 0, first_slot, second_slot)
        chosen, _ = column.at(slot)
        # Another pair is one in which either mate has another placement.
        others = column.where(column.filled, lambda own: ~same_placement(own[0], chosen, length))
        return slot, score_of(best), score_of(column.best(others, lambda own: own[1], NO_MERIT)[1])

    shared = merit or Partial(pair_merit, fragments=fragments), length
    slot, score, elsewhere = map_reads(backend, kernel, (_placed(slots), merits), merits > NO_MERIT, shared)
    mates = only(score > NO_SCORE, pick(slots, slot))
    return BestPair(mates=mates, score=score, second_score=greater_of_mates(elsewhere))
