"""Reduce: the best and second-best distinct alignments of reads, and of pairs."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import iota, take
from jaxalign.stages.score import Slots

Tree = TypeVar("Tree")
_LIKENESS_BITS = 16
_MOST_LIKENESS = (1 << _LIKENESS_BITS) - 1


class Fragments(NamedTuple):
    """What makes a pair concordant: its outer span, inclusive, and how its mates lie."""

    shortest: Array
    longest: Array
    typical: Array
    # Bit m is set if mate m + 1 lies on the reverse strand when it is the upstream one.
    turned: Array
    dovetail: Array
    contain: Array
    overlap: Array


class BestPair(NamedTuple):
    """Arrays are [reads], and both mates hold the pair's scores."""

    mates: Slots  # empty if there is no concordant pair
    score: Array  # NO_SCORE if there is none
    second_score: Array


def choose(condition: Array, chosen: Tree, other: Tree) -> Tree:
    return jax.tree.map(partial(jnp.where, condition), chosen, other)


def pick(arrays: Tree, slot: Array) -> Tree:
    """From [slots, n] arrays, the given slot of each column."""
    return jax.tree.map(lambda array: take(array, slot * slot.size + iota(slot.size)), arrays)


def one_slot(arrays: Tree) -> Tree:
    """[n] arrays as [1, n]."""
    return jax.tree.map(lambda array: array[None], arrays)


def joined(first: Tree, second: Tree) -> Tree:
    """The slots of the first, and after them those of the second."""
    return jax.tree.map(lambda one, other: jnp.concatenate([one, other]), first, second)


def best_slot(score: Array) -> Array:
    """The first slot of the highest score. Slots of equal promise are already in pseudo-random order."""
    slots = score.shape[0]
    return jnp.where(score == score.max(axis=0), iota(slots)[:, None], slots).min(axis=0)


def mates_apart(arrays: Tree) -> tuple[Tree, Tree]:
    return jax.tree.map(lambda x: x[..., 0::2], arrays), jax.tree.map(lambda x: x[..., 1::2], arrays)


def mates_together(first: Tree, second: Tree) -> Tree:
    return jax.tree.map(lambda a, b: jnp.stack([a, b], axis=-1).reshape(*a.shape[:-1], -1), first, second)


def of_mate(arrays: Tree) -> Tree:
    return mates_together(*reversed(mates_apart(arrays)))


def greater_of_mates(values: Array) -> Array:
    return jnp.maximum(values, of_mate(values))


def turns(fragments: Fragments, like: Array) -> Array:
    """For each read: what turns its strand into its side of a pair, 0 for upstream and 1 for downstream."""
    return fragments.turned >> (iota(like.shape[-1]) & 1) & 1


def diagonal_span(slots: Slots, length: Any) -> tuple[Any, Any]:
    """The lower and higher of the diagonals on which an alignment starts and ends. It takes NumPy's too."""
    xp, (left, right) = slots.start.__array_namespace__(), slots.clips or (0, 0)
    first, last = slots.start - left, slots.end + right - length
    return xp.minimum(first, last), xp.maximum(first, last)


def same_placement(one: Slots, other: Slots, length: Array) -> Array:
    """Whether two alignments of a read meet on a diagonal, and so are versions of one placement."""
    (low, high), (other_low, other_high) = diagonal_span(one, length), diagonal_span(other, length)
    same_strand = (one.sequence == other.sequence) & (one.reverse == other.reverse)
    return same_strand & (low <= other_high) & (other_low <= high)


def best_other_score(slots: Slots, chosen: Slots, length: Array) -> Array:
    return jnp.where(same_placement(slots, chosen, length), NO_SCORE, slots.score).max(axis=0)


def best_two(slots: Slots, length: Array) -> tuple[Slots, Array]:
    best = pick(slots, best_slot(slots.score))
    return best, best_other_score(slots, best, length)


def concordant_span(first: Slots, second: Slots, fragments: Fragments) -> Array:
    """The outer span of two mates if they are concordant; else -1. It takes NumPy's arrays too."""
    xp = first.start.__array_namespace__()
    side, other_side = first.reverse ^ fragments.turned & 1, second.reverse ^ fragments.turned >> 1
    # How far the downstream mate starts, and ends, after the other.
    lags = (second.start - first.start) * (1 - 2 * side), (second.end - first.end) * (1 - 2 * side)
    least_lag, most_lag = xp.minimum(*lags), xp.maximum(*lags)
    span = xp.maximum(first.end, second.end) - xp.minimum(first.start, second.start)
    overlaps = span < (first.end - first.start) + (second.end - second.start)
    concordant = (
        ((first.score > NO_SCORE) & (second.score > NO_SCORE))
        & ((first.sequence == second.sequence) & (side != other_side))
        & ((span >= fragments.shortest) & (span <= fragments.longest))
        & ((least_lag >= 0) | (overlaps & (fragments.dovetail != 0)))
        & ((least_lag > 0) | (most_lag < 0) | (fragments.contain != 0))
        & (~overlaps | (fragments.overlap != 0))
    )
    return xp.where(concordant, span, -1)


def best_with_any_mate(merit: Callable[[Tree, Tree], Array], arrays: Tree) -> Array:
    """For each of [slots, reads], the greatest int32 `merit(mate 1, mate 2)` with a slot of its mate."""
    first, second = lax.optimization_barrier(mates_apart(arrays))

    # A loop, because an array of all combinations would not stay in a CPU's cache. Unrolled, it would
    # not be vectorised.
    def add_slot(best: tuple[Array, Array], slot: tuple[Tree, Tree]) -> tuple[tuple[Array, Array], None]:
        return (
            jnp.maximum(best[0], merit(first, slot[1])),
            jnp.maximum(best[1], merit(slot[0], second)),
        ), None

    least = jnp.full(jax.tree.leaves(first)[0].shape, jnp.iinfo(jnp.int32).min, jnp.int32)
    return mates_together(*lax.scan(add_slot, (least, least), (first, second))[0])


def pair_merit(first: Slots, second: Slots, fragments: Fragments) -> Array:
    """A pair's score, or NO_SCORE if it is not concordant; and in the bits below, how likely its span is."""
    span = concordant_span(first, second, fragments)
    likeness = jnp.maximum(_MOST_LIKENESS - jnp.abs(span - fragments.typical), 0)
    return jnp.where(
        span >= 0, ((first.score + second.score) << _LIKENESS_BITS) | likeness, NO_SCORE << _LIKENESS_BITS
    )


def score_of(merit: Array) -> Array:
    return merit >> _LIKENESS_BITS


def pair_merits(slots: Slots, fragments: Fragments) -> Array:
    """For each of [slots, reads], the merit of the best pair that it is part of."""
    return best_with_any_mate(partial(pair_merit, fragments=fragments), slots)


def best_two_pairs(slots: Slots, merits: Array, length: Array, fragments: Fragments) -> BestPair:
    """`merits` are from `pair_merits`. Of pairs with one score, the best has the likeliest span."""
    first_mates, second_mates = mates_apart(slots)
    first = pick(first_mates, best_slot(mates_apart(merits)[0]))
    second = pick(second_mates, best_slot(pair_merit(first, second_mates, fragments)))
    mates = mates_together(first, second)
    score = score_of(merits.max(axis=0))
    # Another pair is one in which either mate has another placement.
    elsewhere = best_other_score(slots._replace(score=score_of(merits)), mates, length)
    mates = mates._replace(score=jnp.where(score > NO_SCORE, mates.score, NO_SCORE))
    return BestPair(mates, score, greater_of_mates(elsewhere))
