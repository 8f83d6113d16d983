"""The inner loop: from candidates to alignments, with DP for those where a gap could matter."""

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import iota
from jaxalign.kernels.dp import BAND
from jaxalign.kernels.tables import signed
from jaxalign.stages import reduce
from jaxalign.stages.candidates import NO_PENALTY, Candidates, home_sequence
from jaxalign.stages.context import Plan
from jaxalign.stages.score import Search, Slots, score_bands

# How far the screen's estimate may be over the penalty that DP then finds.
ESTIMATE_SLACK = 12
# A candidate this near the best one's diagonal has much the same band.
SAME_BAND = BAND // 8
# How many candidates of a read with no alignment are extended however little they promise.
LAST_RESORTS = 8


def _near_a_mate(slots: Slots, exists: Array, longest_fragment: Array) -> Array:
    """Whether each slot has one of its mate's in reach, on the other strand."""
    side = jnp.where(exists, 2 * slots.sequence + slots.reverse, -1)
    mates = lax.optimization_barrier(reduce.mates_apart((side, slots.diagonal)))
    (side, diagonal), (mate_side, mate_diagonal) = reduce.crossed(*mates)
    distance = jnp.where(side == mate_side ^ 1, jnp.abs(diagonal - mate_diagonal), jnp.iinfo(jnp.int32).max)
    return reduce.mates_together(distance.min(axis=1), distance.min(axis=0)) <= longest_fragment + BAND


def _first(flags: Array, count: Array) -> Array:
    """The first `count` set flags of each column."""

    def next_row(left: Array, row: Array) -> tuple[Array, Array]:
        return left - signed(row), row & (left > 0)

    return lax.scan(next_row, count, flags, unroll=True)[1]


def extend_candidates(
    plan: Plan, search: Search, candidates: Candidates, fragments: reduce.Fragments | None
) -> Slots:
    """Candidates are extended a few at a time, in order of promise. As in nvBowtie, an extension that
    changes neither of a read's best two costs it a try, and one that does gives all its tries back."""
    index, settings, reads = search
    exists = candidates.estimate < NO_PENALTY
    sequence, diagonal, _ = home_sequence(index, candidates.origin, reads.length)
    score = jnp.where(-candidates.ungapped >= reads.min_score, -candidates.ungapped, NO_SCORE)
    zero = jnp.zeros_like(score)
    slots = Slots(score, sequence, candidates.reverse, diagonal, diagonal + reads.length, diagonal, zero)
    order = iota(len(exists))[:, None]
    promise = ESTIMATE_SLACK - candidates.estimate
    hints_at_gap = candidates.estimate < candidates.ungapped
    may_pair = jnp.zeros_like(exists) if fragments is None else _near_a_mate(slots, exists, fragments.longest)

    def wanted(slots: Slots, pending: Array, tries: Array) -> Array:
        best, second_score = reduce.best_two(slots, reads.length)
        may_lead = promise >= jnp.maximum(best.score, reads.min_score)
        may_be_second = hints_at_gap & (promise >= jnp.maximum(second_score, reads.min_score))
        on_best_strand = (
            (best.score > NO_SCORE) & (sequence == best.sequence) & (slots.reverse == best.reverse)
        )
        apart = jnp.abs(diagonal - best.diagonal)
        best_is_final = ~reduce.pick(pending, reduce.best_slot(slots.score))
        covered = on_best_strand & best_is_final & (apart <= SAME_BAND)
        rivals = may_lead | may_be_second | ((best.score == NO_SCORE) & (order < LAST_RESORTS))
        return ~covered & (_first(pending & ~covered & rivals, tries) | (pending & may_pair))

    def wave(state: tuple) -> tuple:
        _, slots, chosen, pending, tries = state
        best, second_score = reduce.best_two(slots, reads.length)
        found = score_bands(plan, search, slots, chosen)
        # In a tandem repeat the band also holds the copy next door, which must not displace this one.
        low, high = reduce.diagonal_span(found, reads.length)
        strays = (
            ((diagonal < low) | (diagonal > high)) & (slots.score > NO_SCORE) & (found.score <= best.score)
        )
        slots = reduce.choose((found.score > slots.score) & ~strays, found, slots)
        new_best, new_second_score = reduce.best_two(slots, reads.length)
        improved = (new_best.score > best.score) | (new_second_score > second_score)
        tries = jnp.where(improved, settings.tries, tries - chosen.sum(axis=0, dtype=jnp.int32))
        pending &= ~chosen
        chosen = wanted(slots, pending, tries)
        return chosen.any(), slots, chosen, pending, tries

    # No gap can better an ungapped alignment that loses no more than one gap costs.
    pending = exists & (candidates.ungapped > settings.costs.cheapest_gap)
    # The most promising goes first and alone, since its score rules out most of the others.
    first_wave = pending & (order == 0)
    state = jnp.bool_(True), slots, first_wave, pending, jnp.full_like(reads.length, settings.tries)
    return lax.while_loop(lambda state: state[0], wave, state)[1]
