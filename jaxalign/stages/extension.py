"""Extend: turn candidates into alignments, with DP for those where a gap or a clip could matter.

In: `Candidates`, as [slots, reads]. Out: `Slots` of that shape, with one more slot in local mode.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import iota, take
from jaxalign.kernels.tables import signed
from jaxalign.stages import reduce
from jaxalign.stages.alt_contigs import has_primary_place, without_needless_alts
from jaxalign.stages.candidates import ALT_DEMOTION, NO_PENALTY, Candidates, home_of
from jaxalign.stages.context import Plan
from jaxalign.stages.score import Realigned, Search, Slots, realign

# By how many mismatches the screen's estimate may be over the penalty that DP then finds.
ESTIMATE_SLACK = 2
# How many candidates of a read with no alignment are extended however little they promise.
LAST_RESORTS = 8


class _Extending(NamedTuple):
    """The alignments so far and the candidates that await DP, as [slots, reads]; the rest is [reads]."""

    slots: Slots
    pending: Array
    best: Slots
    second_score: Array
    tries: Array
    free: Array  # extensions left that cost no try


class _Prospects(NamedTuple):
    """What is known of each of [slots, reads] candidates before any DP."""

    diagonal: Array
    order: Array  # the slot's number
    promise: Array  # the most that DP is likely to score
    may_improve: Array  # on the ungapped score
    may_pair: Array  # with a candidate of the mate
    on_alt: Array


class _Wave(NamedTuple):
    """The candidates that are to be extended next, and the progress so far."""

    goes_on: Array
    chosen: Array
    progress: _Extending


def ungapped_slots(plan: Plan, search: Search, candidates: Candidates) -> tuple[Slots, Array]:
    """Lays each candidate's whole read on its diagonal, and marks those that DP might better."""
    index, settings, reads = search
    sequence, diagonal = home_of(plan.backend, index, candidates)
    score = jnp.where(-candidates.ungapped >= reads.min_score, -candidates.ungapped, NO_SCORE)
    zero = jnp.zeros_like(score)
    slots = Slots(
        score=score,
        sequence=sequence,
        reverse=candidates.reverse,
        start=diagonal,
        end=diagonal + reads.length,
        diagonal=diagonal,
        reach=jnp.full_like(score, settings.costs.reach if plan.narrowed else plan.band // 2),
        gapped=zero,
        clips=(zero, zero) if plan.local else (),
    )
    # No gap can better an alignment that loses no more than one gap costs, and likewise no clip.
    unbeatable = settings.costs.cheapest_gap
    if plan.local:
        unbeatable = jnp.minimum(unbeatable, settings.costs.clip)
    return slots, (candidates.estimate < NO_PENALTY) & (candidates.ungapped > unbeatable)


def compare_with_dp(plan: Plan, slots: Slots, found: Slots, length: Array) -> tuple[Array, Array]:
    """Returns two masks: where the DP's alignment is the better, and where it is of another placement."""
    # At an equal score, no gap is preferred end-to-end, and the DP's own clips in local mode.
    better = (found.score + int(plan.local) > slots.score) & (found.score > NO_SCORE)
    # In a tandem repeat the band also holds the copy next door, which must not displace this one.
    low, high = reduce.diagonal_span(found, length)
    return better, ((slots.diagonal < low) | (slots.diagonal > high)) & (slots.score > NO_SCORE)


def _near_a_mate(plan: Plan, slots: Slots, exists: Array, fragments: reduce.Fragments, slack: Array) -> Array:
    """Marks the slots that have one of their mate's in reach, on the strand that would make a pair."""

    def face_each_other(turned: Array, first: Slots, second: Slots) -> Array:
        opposite = (first.reverse ^ (turned & 1)) != (second.reverse ^ (turned >> 1))
        return signed(opposite & (first.sequence == second.sequence))

    merit = Partial(face_each_other, fragments.turned)
    return reduce.best_with_any_mate(plan.backend, merit, slots, exists, fragments.longest + slack) > 0


def _with_shadowed(plan: Plan, search: Search, progress: _Extending, exists: Array) -> Slots:
    """Returns each read's best alignment, followed by its slots with the hidden copies aligned.

    In a tandem repeat the best hides the copies that share its band, and with clips the screen's score
    cannot stand in for them. So each is aligned on its own diagonal alone.
    """
    slots = progress.slots
    length = search.reads.length
    best, _ = reduce.best_two(plan.backend, slots, length)
    low, high = reduce.diagonal_span(best, length)
    apart = jnp.maximum(low - slots.diagonal, slots.diagonal - high)
    on_strand = (slots.sequence == best.sequence) & (slots.reverse == best.reverse) & (best.score > NO_SCORE)
    hidden = progress.pending | reduce.same_placement(slots, best, length)
    shadowed = exists & on_strand & hidden & (apart > 0) & (apart <= search.settings.costs.reach)
    ungapped = search.with_costs(gap_barrier=jnp.int32(plan.layout.width))
    slots, shadowed = reduce.joined(reduce.one_slot((best, jnp.zeros_like(length, bool))), (slots, shadowed))
    return realign(replace(plan, narrowed=True), ungapped, slots, shadowed, reach=jnp.int32(0))


def _next_to_extend(plan: Plan, search: Search, prospects: _Prospects, progress: _Extending) -> Array:
    """Marks the pending candidates that may pair, and as many of the possible best two as there are tries."""
    _, settings, reads = search
    reach = settings.costs.reach
    slots, pending, best, second_score, tries, free = progress
    may_lead = prospects.promise >= jnp.maximum(best.score, reads.min_score)
    may_be_second = prospects.may_improve & (prospects.promise >= jnp.maximum(second_score, reads.min_score))
    on_best_strand = (
        (best.score > NO_SCORE) & (slots.sequence == best.sequence) & (slots.reverse == best.reverse)
    )
    # A candidate near the best one's diagonal has much the same band.
    near_best = on_best_strand & (jnp.abs(prospects.diagonal - best.diagonal) <= (reach + 2) // 4)
    covered = near_best & ~reduce.pick(pending, reduce.best_slot(slots.score))
    rivals = may_lead | may_be_second | ((best.score == NO_SCORE) & (prospects.order < LAST_RESORTS))
    regardless = prospects.may_pair | (settings.reporting.most_listed > 1)
    if plan.split:
        # A rival with under 80% of the best score changes neither MAPQ nor XA, and can make no better pair.
        close = 5 * (prospects.promise - best.score) >= -settings.costs.match * reads.length
        rivals &= close
        regardless &= close | (best.score == NO_SCORE) | (prospects.order == 0)
    pending &= ~(covered | (prospects.on_alt & has_primary_place(search, slots)))
    return reduce.first_flags(pending & rivals, tries + free) | (pending & regardless)


def _extend_wave(plan: Plan, search: Search, prospects: _Prospects, wave: _Wave) -> _Wave:
    """Runs DP on the chosen candidates, keeps what it improves, and chooses the next wave."""
    _, settings, reads = search
    chosen = wave.chosen
    slots, pending, best, second_score, tries, free = wave.progress

    def improves(dp: Realigned) -> Array:
        plan.note("extended", chunk=dp.chunk, slot=dp.chunk.owner // tries.size, read=dp.read, found=dp.new)
        better, strays = compare_with_dp(plan, dp.old, dp.new, take(reads.length, dp.read))
        return better & ~(strays & (dp.new.score <= take(best.score, dp.read)))

    slots = realign(plan, search, slots, chosen, improves)
    new_best, new_second_score = reduce.best_two(plan.backend, slots, reads.length)
    improved = (new_best.score > best.score) | (new_second_score > second_score)
    free -= chosen.sum(axis=0, dtype=jnp.int32)
    tries = jnp.where(improved, settings.effort.tries, tries + jnp.minimum(free, 0))
    progress = _Extending(
        slots=slots,
        pending=pending & ~chosen,
        best=new_best,
        second_score=new_second_score,
        tries=tries,
        free=jnp.maximum(free, 0),
    )
    plan.note("changes", best=new_best, second=new_second_score)
    chosen = _next_to_extend(plan, search, prospects, progress)
    return _Wave(goes_on=chosen.any(), chosen=chosen, progress=progress)


def extend_candidates(
    plan: Plan, search: Search, candidates: Candidates, fragments: reduce.Fragments | None
) -> Slots:
    """Turns candidates into alignments, a few at a time and in order of promise.

    As in nvBowtie, an extension that changes neither of a read's best two costs it a try, and one that does
    gives all its tries back.
    """
    _, settings, reads = search
    exists = candidates.estimate < NO_PENALTY
    ungapped, pending = ungapped_slots(plan, search, candidates)
    # Hits on ALT contigs wait, with no score, until those on the primary assembly have had their turn.
    on_alt = exists & (candidates.estimate >= ALT_DEMOTION)
    ungapped = reduce.only(~on_alt, ungapped)
    pending |= on_alt
    estimate = candidates.estimate - jnp.where(on_alt, jnp.int32(ALT_DEMOTION), 0)
    prospects = _Prospects(
        diagonal=ungapped.diagonal,
        order=iota(len(exists))[:, None],
        promise=ESTIMATE_SLACK * settings.worst_mismatch - estimate,
        may_improve=(estimate < candidates.ungapped) | (plan.local and not plan.split),
        may_pair=jnp.zeros_like(exists),
        on_alt=on_alt,
    )
    if fragments is not None:
        slack = 2 * settings.costs.reach + (reads.length if plan.local else 0)
        prospects = prospects._replace(may_pair=_near_a_mate(plan, ungapped, exists, fragments, slack))

    best, second_score = reduce.best_two(plan.backend, ungapped, reads.length)
    plan.note("candidates", candidates=candidates, slots=ungapped, best=best, second=second_score)
    start = _Extending(
        slots=ungapped,
        pending=pending,
        best=best,
        second_score=second_score,
        tries=jnp.full_like(reads.length, settings.effort.first_tries),
        free=jnp.full_like(reads.length, settings.effort.free_extensions),
    )
    # The most promising goes first and alone, since its score rules out most of the others.
    first = _Wave(goes_on=jnp.bool_(True), chosen=pending & (prospects.order == 0), progress=start)
    extend_wave = partial(_extend_wave, plan, search, prospects)
    end = lax.while_loop(lambda wave: wave.goes_on, extend_wave, first).progress
    plan.note("stopped", pending=end.pending, tries=end.tries + end.free)
    end = end._replace(slots=without_needless_alts(search, end.slots))
    return _with_shadowed(plan, search, end, exists & ~on_alt) if plan.local else end.slots
