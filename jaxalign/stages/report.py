"""Report: each read's chosen alignment, its class and MAPQ, packed for the host."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxalign.alignments import ALIGNMENT, NO_SCORE, Kind
from jaxalign.kernels.tables import signed
from jaxalign.stages import reduce
from jaxalign.stages.context import Plan
from jaxalign.stages.mapq import mapping_quality
from jaxalign.stages.prepare import Reads
from jaxalign.stages.score import Search, Slots
from jaxalign.stages.traceback import trace_gaps


class _Choice(NamedTuple):
    winner: Slots
    second_score: Array
    mapq: Array
    kind: Array
    second_pair: Array


def _choose_singly(reads: Reads, slots: Slots, kind: Kind) -> _Choice:
    best, second_score = reduce.best_two(slots, reads.length)
    mapq = mapping_quality(best.score, second_score, reads.min_score)
    return _Choice(best, second_score, mapq, jnp.full_like(mapq, kind), jnp.zeros_like(mapq))


def _choose_in_pairs(reads: Reads, slots: Slots, fragments: reduce.Fragments) -> _Choice:
    """A concordant pair if there is one; else discordant if each mate has just one alignment; else mixed."""
    mixed = _choose_singly(reads, slots, Kind.UP)
    pair = reduce.best_two_pairs(slots, reads.length, fragments)
    concordant, second_pair_score = (jnp.repeat(x, 2) for x in (pair.score > NO_SCORE, pair.second_score))
    unique = (mixed.winner.score > NO_SCORE) & (mixed.second_score == NO_SCORE)
    winner = reduce.choose(concordant, reduce.pick(slots, reduce.mates_together(*pair.slots)), mixed.winner)
    score, least = (x + reduce.of_mate(x) for x in (winner.score, reads.min_score))
    together = _Choice(
        winner,
        reduce.best_other_score(slots, winner, reads.length),
        mapping_quality(score, second_pair_score, least),
        signed(jnp.where(concordant, int(Kind.CP), int(Kind.DP))),
        signed(second_pair_score > NO_SCORE),
    )
    return reduce.choose(concordant | (unique & reduce.of_mate(unique)), together, mixed)


def _pack(**fields: Array) -> Array:
    """int32 [reads, words] with the bytes of ALIGNMENT."""
    words = [jnp.zeros_like(fields["score"])] * (ALIGNMENT.itemsize // 4)
    for name, value in fields.items():
        kind, offset = ALIGNMENT.fields[name][:2]  # type: ignore[index]
        bits = signed(value) if kind.itemsize == 4 else signed(value) & ((1 << 8 * kind.itemsize) - 1)
        words[offset // 4] |= bits << (8 * (offset % 4))
    return jnp.stack(words, axis=1)


def report(
    plan: Plan, search: Search, slots: Slots, fragments: reduce.Fragments | None
) -> tuple[Array, Array]:
    """The two arrays that `alignments` describes."""
    reads = search.reads
    if fragments is None:
        choice = _choose_singly(reads, slots, Kind.UU)
    else:
        choice = _choose_in_pairs(reads, slots, fragments)
    winner = choice.winner
    aligned = winner.score > NO_SCORE
    gap_count, gaps = trace_gaps(plan, search, winner)
    packed = _pack(
        read=jnp.arange(aligned.size),
        sequence=jnp.where(aligned, winner.sequence, -1),
        position=jnp.where(aligned, winner.start, -1),
        score=winner.score,
        second_score=choice.second_score,
        mapq=jnp.where(aligned, choice.mapq, 0),
        reverse=jnp.where(aligned, winner.reverse, 0),
        kind=choice.kind,
        filter=reads.filter,
        gap_count=gap_count,
        second_pair=choice.second_pair,
        exact=(winner.score == 0) & (search.settings.penalties.min() > 0),
    )
    return packed, gaps
