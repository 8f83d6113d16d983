"""Reduce: the best and second-best distinct alignments of reads, and of pairs."""

from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import iota, take
from jaxalign.stages.score import Slots

Tree = TypeVar("Tree")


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
    score: Array  # NO_SCORE if there is no concordant pair
    second_score: Array
    slots: tuple[Array, Array]


def choose(condition: Array, chosen: Tree, other: Tree) -> Tree:
    return jax.tree.map(partial(jnp.where, condition), chosen, other)


def pick(arrays: Tree, slot: Array) -> Tree:
    """From [slots, n] arrays, the given slot of each column."""
    return jax.tree.map(lambda array: take(array, slot * slot.size + iota(slot.size)), arrays)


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


def crossed(first: Tree, second: Tree) -> tuple[Tree, Tree]:
    """Two [slots, n] as they broadcast to [slots, slots, n]."""
    return jax.tree.map(lambda x: x[:, None], first), jax.tree.map(lambda x: x[None], second)


def pair_scores(slots: Slots, fragments: Fragments) -> tuple[Array, Array]:
    """The span and score of each combination of the mates' slots; NO_SCORE unless it is concordant."""
    first, second = crossed(*lax.optimization_barrier(mates_apart(slots)))
    span = concordant_span(first, second, fragments)
    return span, jnp.where(span >= 0, first.score + second.score, NO_SCORE)


def best_two_pairs(slots: Slots, length: Array, fragments: Fragments) -> BestPair:
    """Of pairs with one score, the best has the likeliest span."""
    mates, lengths = mates_apart(slots), mates_apart(length)
    count = slots.score.shape[0]
    span, score = pair_scores(slots, fragments)
    top = score.max(axis=1).max(axis=0)
    oddness = jnp.where(score == top, jnp.abs(span - fragments.typical), jnp.iinfo(jnp.int32).max)
    first_slot = best_slot(-oddness.min(axis=1))
    chosen = (
        first_slot,
        best_slot(-take(oddness, (first_slot * count + iota(count)[:, None]) * top.size + iota(top.size))),
    )
    same = crossed(
        *(same_placement(m, pick(m, slot), n) for m, slot, n in zip(mates, chosen, lengths, strict=True))
    )
    return BestPair(top, jnp.where(same[0] & same[1], NO_SCORE, score).max(axis=1).max(axis=0), chosen)
