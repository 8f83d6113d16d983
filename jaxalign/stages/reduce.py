"""Reduce: the best and second-best distinct alignments of reads, and of pairs.

In: `Slots`, as [slots, reads]. Out: arrays of [reads]. Columns 2 p and 2 p + 1 are the mates of pair p.
The helpers take an array, or any tuple of arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import iota, take, unfused
from jaxalign.stages.score import Slots

Tree = TypeVar("Tree")
_LIKENESS_BITS = 16
MOST_LIKENESS = (1 << _LIKENESS_BITS) - 1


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


Merit = Callable[..., Array]  # takes what `pair_merit` does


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

    def next_row(left: Array, row: Array) -> tuple[Array, Array]:
        return unfused(left - row.astype(jnp.int32)), row & (left > 0)

    return lax.scan(next_row, jnp.full(flags.shape[1:], count, jnp.int32), flags, unroll=True)[1]


def pick(arrays: Tree, slot: Array) -> Tree:
    """Takes the given slot of each column from [slots, n] arrays."""
    return jax.tree.map(lambda array: take(array, slot * slot.size + iota(slot.size)), arrays)


def one_slot(arrays: Tree) -> Tree:
    """Reshapes [n] arrays to [1, n]."""
    return jax.tree.map(lambda array: array[None], arrays)


def joined(first: Tree, second: Tree) -> Tree:
    """Concatenates the slots of the first and those of the second."""
    return jax.tree.map(lambda one, other: jnp.concatenate([one, other]), first, second)


def best_slot(score: Array) -> Array:
    """The first slot of the highest score. Slots of equal promise are already in pseudo-random order."""
    slots, score = score.shape[0], unfused(score)
    return unfused(jnp.where(score == score.max(axis=0), iota(slots)[:, None], slots)).min(axis=0)


def mates_apart(arrays: Tree) -> tuple[Tree, Tree]:
    """Splits [..., reads] arrays into those of the first mates and those of the second, as [..., pairs]."""
    return jax.tree.map(lambda x: x[..., 0::2], arrays), jax.tree.map(lambda x: x[..., 1::2], arrays)


def mates_together(first: Tree, second: Tree) -> Tree:
    """Interleaves the first and second mates' columns, which undoes `mates_apart`."""
    return jax.tree.map(lambda a, b: jnp.stack([a, b], axis=-1).reshape(*a.shape[:-1], -1), first, second)


def of_mate(arrays: Tree) -> Tree:
    """Swaps the two columns of each pair, so that each read has its mate's value."""
    return mates_together(*reversed(mates_apart(arrays)))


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


def best_other_score(slots: Slots, chosen: Slots, length: Array) -> Array:
    """Returns each read's best score at another placement than the chosen one."""
    return unfused(jnp.where(same_placement(slots, chosen, length), NO_SCORE, slots.score)).max(axis=0)


def best_two(slots: Slots, length: Array) -> tuple[Slots, Array]:
    """Returns each read's best alignment, and its best score at any other placement."""
    best = pick(slots, best_slot(slots.score))
    return best, best_other_score(slots, best, length)


def best_distinct(slots: Slots, length: Array, count: int) -> Slots:
    """Returns each read's best alignments at so many different placements, as [count, reads]."""

    def next_best(score: Array, _: None) -> tuple[Array, Slots]:
        best = pick(slots._replace(score=score), best_slot(score))
        return jnp.where(same_placement(slots, best, length), NO_SCORE, score), best

    return lax.scan(next_best, slots.score, length=count)[1]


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


def best_with_any_mate(merit: Callable[[Tree, Tree], Array], arrays: Tree) -> Array:
    """For each of [slots, reads], the greatest int32 `merit(mate 1, mate 2)` with a slot of its mate."""
    first, second = lax.optimization_barrier(mates_apart(arrays))

    # The merits are worked out twice, since an array that both maxima read would be written to memory.
    def all_at_once() -> tuple[Array, Array]:
        down_first, down_second = jax.tree.map(lambda array: array[:, None], (first, second))
        return merit(one_slot(first), down_second).max(axis=0), merit(down_first, one_slot(second)).max(
            axis=0
        )

    # An array of all combinations would not stay in a CPU's cache. Unrolled, this would not be vectorised.
    def slot_by_slot() -> tuple[Array, Array]:
        def add_slot(best_of_first: Array, slot_of_second: Tree) -> tuple[Array, Array]:
            merits = unfused(merit(first, slot_of_second))
            return jnp.maximum(best_of_first, merits), merits.max(axis=0)

        least = jnp.full(jax.tree.leaves(first)[0].shape, jnp.iinfo(jnp.int32).min, jnp.int32)
        return lax.scan(add_slot, least, second)

    return mates_together(*lax.platform_dependent(cpu=slot_by_slot, default=all_at_once))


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
    return xp.where(span >= 0, merit, NO_SCORE << _LIKENESS_BITS)


def score_of(merit: Array) -> Array:
    """Returns the pair's score that a merit holds."""
    return merit >> _LIKENESS_BITS


def pair_merits(slots: Slots, fragments: Fragments, merit: Merit = pair_merit) -> Array:
    """For each of [slots, reads], the merit of the best pair that it is part of."""
    return best_with_any_mate(partial(merit, fragments=fragments), slots)


def best_two_pairs(
    slots: Slots, merits: Array, length: Array, fragments: Fragments, merit: Merit = pair_merit
) -> BestPair:
    """Finds the best concordant pair, and the score of the second best.

    `merits` are from `pair_merits`. search/lists/ranking.py ranks whole lists in the same order.
    """
    first_mates, second_mates = mates_apart(slots)
    first = pick(first_mates, best_slot(mates_apart(merits)[0]))
    second = pick(second_mates, best_slot(merit(first, second_mates, fragments)))
    mates = mates_together(first, second)
    score = score_of(merits.max(axis=0))
    # Another pair is one in which either mate has another placement.
    elsewhere = best_other_score(slots._replace(score=score_of(merits)), mates, length)
    mates = only(score > NO_SCORE, mates)
    return BestPair(mates=mates, score=score, second_score=greater_of_mates(elsewhere))
