"""Report: each read's chosen alignment, its class and MAPQ, packed for the host.

In: `Slots`, as [slots, reads]. Out: int32 [reads, words] with the bytes of `alignments.ALIGNMENT`, and the
gaps as [reads, most gaps].
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import ALIGNMENT, NO_SCORE, Kind, Role
from jaxalign.backends.base import Backend
from jaxalign.kernels.tables import signed
from jaxalign.stages import reduce
from jaxalign.stages.context import Plan
from jaxalign.stages.mapq import mapping_quality
from jaxalign.stages.score import Search, Slots
from jaxalign.stages.seeding import SeedCounts
from jaxalign.stages.traceback import trace_gaps

NO_MAPQ = 255


class Choice(NamedTuple):
    """What a record is to say. Mates lie side by side."""

    winner: Slots
    second_score: Array  # the read's own
    rival_score: Array  # that MAPQ rests on: the same, or for a concordant pair the second pair's
    kind: Array
    role: Array


def _choose_singly(backend: Backend, search: Search, slots: Slots, kind: Kind) -> Choice:
    best, second_score = reduce.best_two(backend, slots, search.reads.length)
    return Choice(
        winner=best,
        second_score=second_score,
        rival_score=second_score,
        kind=jnp.full_like(best.score, kind),
        role=jnp.full_like(best.score, Role.PRIMARY),
    )


def _choose_in_pairs(backend: Backend, search: Search, slots: Slots, fragments: reduce.Fragments) -> Choice:
    length = search.reads.length
    mixed = _choose_singly(backend, search, slots, Kind.UP)
    merits = reduce.pair_merits(backend, slots, fragments)
    pair = reduce.best_two_pairs(backend, slots, merits, length, fragments)
    # Under --no-mixed, a place with no concordant mate is no alignment, and so gives no XS.
    reportable = (reduce.score_of(merits) > NO_SCORE) | (search.settings.reporting.mixed != 0)
    concordant = Choice(
        winner=pair.mates,
        second_score=reduce.best_other_score(backend, reduce.only(reportable, slots), pair.mates, length),
        rival_score=pair.second_score,
        kind=jnp.full_like(length, Kind.CP),
        role=mixed.role,
    )
    return reduce.choose(pair.score > NO_SCORE, concordant, mixed)


def choose_best(backend: Backend, search: Search, slots: Slots, fragments: reduce.Fragments | None) -> Choice:
    """Chooses the best concordant pair if there is one, and else each read's own best alignment."""
    if fragments is None:
        return _choose_singly(backend, search, slots, Kind.UU)
    return _choose_in_pairs(backend, search, slots, fragments)


def _classify_mates(search: Search, choice: Choice) -> Choice:
    """Mates that are not concordant are discordant if each has just one alignment, and else mixed."""
    reporting = search.settings.reporting
    winner = choice.winner
    unique = (choice.kind == int(Kind.UP)) & (winner.score > NO_SCORE) & (choice.second_score == NO_SCORE)
    kind = jnp.where(unique & reduce.of_mate(unique) & (reporting.discordant != 0), int(Kind.DP), choice.kind)
    score = jnp.where((kind == int(Kind.UP)) & (reporting.mixed == 0), NO_SCORE, winner.score)
    return choice._replace(winner=winner._replace(score=score), kind=kind)


def pack_fields(**fields: Array) -> Array:
    """Packs the named fields into int32 [records, words] with the bytes of ALIGNMENT."""
    words = [jnp.zeros_like(fields["read"])] * (ALIGNMENT.itemsize // 4)
    for name, value in fields.items():
        kind, offset = ALIGNMENT.fields[name][:2]  # type: ignore[index]
        bits = signed(value) if kind.itemsize == 4 else signed(value) & ((1 << (8 * kind.itemsize)) - 1)
        words[offset // 4] = words[offset // 4] | (bits << (8 * (offset % 4)))
    # Fused with the stacking, whatever the fields have in common would be worked out again for each.
    return jnp.stack(lax.optimization_barrier(words), axis=-1)


def place_fields(slots: Slots, score: Array, gap_count: Array, aligned: Array) -> dict[str, Array]:
    """Returns the fields of ALIGNMENT that say where and how a read aligns, blank unless it is `aligned`."""
    clips = zip(("left_clip", "right_clip"), slots.clips, strict=False)
    return {
        "sequence": jnp.where(aligned, slots.sequence, -1),
        "position": jnp.where(aligned, slots.start, -1),
        "reverse": jnp.where(aligned, slots.reverse, 0),
        "score": jnp.where(aligned, score, NO_SCORE),
        "gap_count": jnp.where(aligned, gap_count, 0),
        **{name: jnp.where(aligned, clip, 0) for name, clip in clips},
    }


def report(
    plan: Plan, search: Search, choice: Choice, counts: SeedCounts, paired: bool
) -> tuple[Array, Array]:
    """Adds MAPQ and gaps to the chosen alignments, and returns the two arrays of `alignments.Alignments`."""
    _, settings, reads = search
    winner, second_score, rival_score, kind, role = _classify_mates(search, choice) if paired else choice
    most_listed = settings.reporting.most_listed
    second_score, rival_score = (
        jnp.where(most_listed == 1, NO_SCORE, x) for x in (second_score, rival_score)
    )
    score = winner.score
    least = reads.min_score
    if paired:
        score, least = (jnp.where(kind == int(Kind.UP), x, x + reduce.of_mate(x)) for x in (score, least))
    mapq = mapping_quality(score, rival_score, least, plan.local)
    mapq = jnp.where(
        (most_listed > 0) & ((rival_score == NO_SCORE) | (role == int(Role.SECONDARY))), NO_MAPQ, mapq
    )
    plan.note(
        "mapq",
        read=reads.number,
        role=role,
        score=score,
        rival=rival_score,
        least=least,
        kind=kind,
        mapq=mapq,
    )
    gap_count, gaps = trace_gaps(plan, search, winner)
    withheld = (mapq < settings.reporting.min_mapq) | (gap_count > plan.most_gaps)
    aligned = (winner.score > NO_SCORE) & ~withheld
    perfect = settings.costs.match * reads.length
    packed = pack_fields(
        read=reads.number,
        **place_fields(winner, winner.score + perfect, gap_count, aligned),
        second_score=jnp.where(aligned & (second_score > NO_SCORE), second_score + perfect, NO_SCORE),
        mapq=jnp.where(aligned, mapq, 0),
        kind=jnp.where(aligned & reduce.of_mate(aligned), kind, int(Kind.UP)) if paired else kind,
        filter=reads.filter,
        second_pair=(kind == int(Kind.CP)) & (rival_score > NO_SCORE),
        exact=(winner.score == 0) & (settings.penalties.min() > 0),
        role=role,
        **counts._asdict(),
    )
    return packed, gaps
