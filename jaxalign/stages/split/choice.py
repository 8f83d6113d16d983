"""Choose each read's primary alignment, its rivals and its MAPQ, as BWA-MEM does.

In: `Slots`, as [slots, reads]. Out: a `Verdict`. Unlike the other stages' scores, the ones here count up
from 0 and charge nothing for a clip, as the AS tag does.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxalign.alignments import NO_SCORE, Kind
from jaxalign.backends.base import Backend
from jaxalign.kernels.tables import signed
from jaxalign.stages import reduce
from jaxalign.stages.context import Plan
from jaxalign.stages.reduce import Fragments
from jaxalign.stages.score import Search, Slots
from jaxalign.stages.split.mapq import pair_quality, quality_in_pair, read_quality

# The XA tag lists the rivals with 80% of a record's score, unless there are more than this many.
MOST_ALTERNATIVES = 5
MOST_BY_LENGTH_ALONE = 9  # MAPQ


class Verdict(NamedTuple):
    """What a read's record is to say. Arrays are [reads], but for the alternatives."""

    winner: Slots
    second_score: Array
    mapq: Array
    kind: Array
    second_pair: Array  # whether there is another proper pair
    alternatives: Slots  # [MOST_ALTERNATIVES, reads]


class _Pairing(NamedTuple):
    """The best proper pair, as [reads]. Both mates hold the pair's values."""

    proper: Array  # whether it beats leaving the mates unpaired
    mates: Slots
    lead: Array  # in score, over the second pair
    quality: Array
    has_rival: Array


def choose_split(plan: Plan, search: Search, slots: Slots, fragments: Fragments | None) -> Verdict:
    _, settings, reads = search
    slots = _with_plain_scores(search, slots)
    winner = reduce.pick(slots, reduce.best_slot(slots.score))
    reported = winner.score >= settings.splitting.least_reported
    if fragments is not None:
        pairing = _pair_up(plan.backend, search, slots, winner.score, fragments)
        winner = reduce.choose(pairing.proper, pairing.mates, winner)
        reported |= pairing.proper

    rivals = _rivals_of(plan.backend, winner, slots, reads.length)
    contenders = _clips_counted(search, rivals, winner)
    mapq = _own_quality(search, winner, contenders)
    kind = jnp.full_like(mapq, Kind.UU)
    second_pair = jnp.zeros_like(reported)
    if fragments is not None:
        of_pair = jnp.minimum(pairing.quality, _crowded_cap(search, winner, contenders))
        in_pair = jnp.minimum(
            quality_in_pair(mapq, of_pair), _sliding_cap(search, winner, contenders, fragments)
        )
        # If both mates are tied and the pair leads by less than a mismatch, only its length speaks for it.
        tied = contenders.score.max(axis=0) >= winner.score
        by_length_alone = tied & reduce.of_mate(tied) & (pairing.lead < settings.worst_mismatch)
        in_pair = jnp.where(by_length_alone, jnp.minimum(in_pair, MOST_BY_LENGTH_ALONE), in_pair)
        mapq = jnp.where(pairing.proper, in_pair, mapq)
        kind = jnp.where(pairing.proper, jnp.int32(Kind.CP), jnp.int32(Kind.DP))
        second_pair = pairing.proper & pairing.has_rival
    plan.note("split_mapq", winner=winner, rival=rivals.score[0], kind=kind, mapq=mapq)

    strong = 5 * rivals.score >= 4 * winner.score
    listed = reported & strong & ~strong[MOST_ALTERNATIVES]
    return Verdict(
        winner=reduce.only(reported, winner),
        second_score=rivals.score[0],
        mapq=mapq,
        kind=kind,
        second_pair=second_pair,
        alternatives=jax.tree.map(lambda array: array[:MOST_ALTERNATIVES], reduce.only(listed, rivals)),
    )


def _clip_costs(search: Search, slots: Slots) -> Array:
    left, right = slots.clips
    return search.settings.costs.clip * (signed(left > 0) + signed(right > 0))


def _clips_counted(search: Search, rivals: Slots, winner: Slots) -> Slots:
    """Raises the score of each rival by what the winner's further clips cost.

    A clip hides mismatches, so a lead counts towards MAPQ only as far as it holds with clips charged too.
    """
    hidden = jnp.maximum(_clip_costs(search, winner) - _clip_costs(search, rivals), 0)
    return reduce.only(rivals.score > NO_SCORE, rivals._replace(score=rivals.score + hidden))


def _with_plain_scores(search: Search, slots: Slots) -> Slots:
    """Gives each slot the score of its CIGAR, and empties those that score less than a seed does."""
    _, settings, reads = search
    score = slots.score + settings.costs.match * reads.length + _clip_costs(search, slots)
    counts = (slots.score > NO_SCORE) & (score >= settings.splitting.least_counted)
    return reduce.only(counts, slots._replace(score=score))


def _part_of_read(slots: Slots, length: Array) -> tuple[Array, Array]:
    """Where each alignment begins and ends on the read as it was sequenced."""
    left, right = slots.clips
    forward = slots.reverse == 0
    return jnp.where(forward, left, right), length - jnp.where(forward, right, left)


def _rivals_of(backend: Backend, winner: Slots, slots: Slots, length: Array) -> Slots:
    """The best other placements of the winner's part of the read: those that share half the shorter one."""
    begin, end = _part_of_read(slots, length)
    own_begin, own_end = _part_of_read(winner, length)
    shared = jnp.minimum(end, own_end) - jnp.maximum(begin, own_begin)
    same_part = 2 * shared >= jnp.minimum(end - begin, own_end - own_begin)
    others = reduce.only(same_part & ~reduce.same_placement(slots, winner, length), slots)
    return reduce.best_distinct(backend, others, length, MOST_ALTERNATIVES + 1)


def _own_quality(search: Search, winner: Slots, rivals: Slots) -> Array:
    _, settings, reads = search
    return read_quality(
        score=winner.score,
        # An alignment that no seed could find may be just this good.
        rival=jnp.maximum(rivals.score.max(axis=0), settings.splitting.least_counted),
        close_rivals=(rivals.score + settings.costs.cheapest_gap >= winner.score).sum(
            axis=0, dtype=jnp.int32
        ),
        span=jnp.maximum(winner.end - winner.start, reads.length - sum(winner.clips)),
        match=settings.costs.match,
        mismatch=settings.worst_mismatch,
    )


def _sliding_cap(search: Search, winner: Slots, rivals: Slots, fragments: Fragments) -> Array:
    """The most quality that a mate may have, given its rivals that pair with the same mate as it does.

    Only its lead in score counts here, since a likelier fragment length says little in a tandem repeat.
    """
    pairs = reduce.in_order(search.reads.number, rivals, reduce.of_mate(winner))
    spans = reduce.concordant_span(*pairs, fragments)
    rival = reduce.only(spans >= 0, rivals).score.max(axis=0)
    return pair_quality(winner.score, rival, jnp.zeros_like(rival), search.settings.costs.match)


def _crowded_cap(search: Search, winner: Slots, rivals: Slots) -> Array:
    """The most quality that a pair may have if both mates lie in a repeat with many copies.

    A mate is sought beside only six of the other's places. So a pair may have been missed that scores as
    much as the two mates' sixth rivals, which are the last that are held here.
    """
    lead = winner.score - rivals.score[-1]
    none = jnp.zeros_like(lead)
    return pair_quality(lead + reduce.of_mate(lead), none, none, search.settings.costs.match)


def _pair_up(
    backend: Backend, search: Search, slots: Slots, best_alone: Array, fragments: Fragments
) -> _Pairing:
    _, settings, reads = search
    merit = Partial(_pair_merit, settings.costs.match, fragments=fragments)
    merits = reduce.pair_merits(backend, slots, fragments, merit)
    pair = reduce.best_two_pairs(backend, slots, merits, reads.length, fragments, merit)
    unpaired = best_alone + reduce.of_mate(best_alone) - settings.splitting.unpaired_penalty
    has_rival = pair.second_score > NO_SCORE
    in_best_pairs = _clips_counted(search, slots._replace(score=reduce.score_of(merits)), pair.mates)
    second_score = reduce.greater_of_mates(
        reduce.best_other_score(backend, in_best_pairs, pair.mates, reads.length)
    )
    close = in_best_pairs.score + settings.costs.cheapest_gap >= second_score
    close &= has_rival & ~reduce.same_placement(slots, pair.mates, reads.length)
    quality = pair_quality(
        score=pair.score,
        rival=jnp.maximum(second_score, unpaired),
        close_rivals=reduce.greater_of_mates(close.sum(axis=0, dtype=jnp.int32)),
        match=settings.costs.match,
    )
    proper = (pair.score > jnp.maximum(unpaired, NO_SCORE)) & (settings.splitting.pairing != 0)
    return _Pairing(
        proper=proper,
        mates=pair.mates,
        lead=pair.score - second_score,
        quality=quality,
        has_rival=has_rival,
    )


def _pair_merit(match: Array, first: Slots, second: Slots, fragments: Fragments) -> Array:
    """`reduce.pair_merit`, with a score that also counts how likely the pair's span is.

    For a span that is z deviations from the mean, BWA-MEM adds 0.721 ln(2 erfc(z / sqrt 2)) matches. Up to
    z = 5 that is within 0.3 of 0.5 - 0.5 z - 0.31 z^2, which needs no table.
    """
    span = reduce.concordant_span(first, second, fragments)
    sixteenths = (jnp.minimum(jnp.abs(span - fragments.typical), 30_000) * fragments.precision) >> 12
    sixteenths = jnp.minimum(sixteenths, 16 * 8)
    in_256ths = 128 - 8 * sixteenths - ((5 * sixteenths * sixteenths) >> 4)
    return reduce.merit_of(first.score + second.score + ((in_256ths * match + 128) >> 8), span, fragments)
