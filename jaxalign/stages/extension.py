"""The inner loop: from candidates to alignments, with DP for those where a gap could matter."""

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.kernels.dp import BAND
from jaxalign.kernels.tables import signed
from jaxalign.stages import reduce
from jaxalign.stages.candidates import NO_PENALTY, Candidates, home_sequence
from jaxalign.stages.context import Plan
from jaxalign.stages.score import Search, Slots, score_bands

# How far the screen's estimate may be over the penalty that DP then finds.
ESTIMATE_SLACK = 12
EXTENSIONS_PER_WAVE = 2


def _near_a_mate(slots: Slots, exists: Array, longest_fragment: Array) -> Array:
    (first, first_exists), (second, second_exists) = reduce.crossed(*reduce.mates_apart((slots, exists)))
    facing = (first.sequence == second.sequence) & (first.reverse != second.reverse)
    near = (
        first_exists
        & second_exists
        & facing
        & (jnp.abs(first.diagonal - second.diagonal) <= longest_fragment + BAND)
    )
    return reduce.mates_together(near.any(axis=1), near.any(axis=0))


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
    promise = ESTIMATE_SLACK - candidates.estimate
    hints_at_gap = candidates.estimate < candidates.ungapped
    may_pair = jnp.zeros_like(exists) if fragments is None else _near_a_mate(slots, exists, fragments.longest)

    def wanted(slots: Slots, pending: Array, tries: Array) -> Array:
        best, second_score = reduce.best_two(slots, reads.length)
        may_lead = promise >= best.score
        may_be_second = hints_at_gap & (promise >= jnp.maximum(second_score, reads.min_score))
        worthwhile = pending & (may_pair | ((may_lead | may_be_second) & (tries > 0)))
        return worthwhile & (jnp.cumsum(signed(worthwhile), axis=0, dtype=jnp.int32) <= EXTENSIONS_PER_WAVE)

    def wave(state: tuple[Slots, Array, Array, Array]) -> tuple[Slots, Array, Array, Array]:
        slots, chosen, pending, tries = state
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
        return slots, wanted(slots, pending, tries), pending, tries

    # No gap can better an ungapped alignment that loses no more than one gap costs.
    pending = exists & (candidates.ungapped > settings.costs.cheapest_gap)
    tries = jnp.full_like(reads.length, settings.tries)
    state = slots, wanted(slots, pending, tries), pending, tries
    return lax.while_loop(lambda state: state[1].any(), wave, state)[0]
