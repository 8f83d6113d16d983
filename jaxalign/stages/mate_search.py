"""Full DP for a mate in the window beside an anchor, where the best or second-best pair is in doubt."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import Chunk, for_each, take
from jaxalign.kernels import screen, sieve
from jaxalign.kernels.dp import WINDOW, unzigzag, zigzag
from jaxalign.kernels.tables import signed, unsigned
from jaxalign.stages import reduce
from jaxalign.stages.context import Plan
from jaxalign.stages.reduce import Fragments
from jaxalign.stages.score import Bounds, Search, Slots, Target, align_targets, score_bands, sequence_length

# A wide window is cut into tiles, which overlap by twice this many diagonals.
DRIFT = 16
TILE_STRIDE = WINDOW - 2 * DRIFT
# The wave in which each of a read's anchors is tried, the best first. A wave's finds spare later ones.
ANCHOR_WAVES = 0, 1, 1, 2, 2, 2


def _mate_bounds(search: Search, anchors: Slots, upstream: Array, fragments: Fragments) -> Bounds:
    """The places that may make the mate concordant with each anchor."""
    room = sequence_length(search.reference, anchors.sequence)
    start, end = anchors.start, anchors.end
    # How far the mate may reach back past the anchor's outer end.
    past = jnp.where(
        fragments.overlap != 0, fragments.dovetail * reduce.of_mate(search.reads.length), start - end
    )
    rightmost = start + jnp.minimum(fragments.longest, room - start)
    least_end = jnp.maximum(end, start + fragments.shortest) - jnp.maximum(past, 0)
    to_the_right = Bounds(jnp.maximum(start - past, 0), rightmost, least_end, rightmost)
    leftmost = jnp.maximum(end - fragments.longest, 0)
    most_start = jnp.minimum(start, end - fragments.shortest) + jnp.maximum(past, 0)
    to_the_left = Bounds(leftmost, most_start, leftmost, end + jnp.minimum(past, room - end))
    return reduce.choose(upstream, to_the_right, to_the_left)


def _anchors(slots: Slots, length: Array, fragments: Fragments) -> tuple[Slots, Array]:
    """Each read's best distinct alignments that have no concordant mate; and its best pair's score."""
    _, scores = reduce.pair_scores(slots, fragments)
    partnered = reduce.mates_together(scores.max(axis=1), scores.max(axis=0))

    def next_anchor(score: Array, _: None) -> tuple[Array, Slots]:
        anchor = reduce.pick(slots._replace(score=score), reduce.best_slot(score))
        return jnp.where(reduce.same_placement(slots, anchor, length), NO_SCORE, score), anchor

    lonely = jnp.where(partnered == NO_SCORE, slots.score, NO_SCORE)
    return lax.scan(next_anchor, lonely, length=len(ANCHOR_WAVES))[1], partnered.max(axis=0)


def _holds_a_run(plan: Plan, search: Search, mates: screen.Hit, diagonals: Array) -> Array:
    """Whether any of the sieve's runs matches on one of this many diagonals from each mate's origin."""
    shared = screen.Shared(search.reference.text, search.reads.strands, search.settings.costs)
    stride = 2 * sieve.REACH + 1

    def sieve_chunk(chunk: Chunk, holds: Array) -> Array:
        strand, origin, length = chunk.gather(mates)
        hits = screen.Hit(strand, origin + unsigned(sieve.REACH + chunk.rank * stride), length & -sieve.RUN)
        broken = plan.backend.map(partial(sieve.broken_runs, plan.layout), shared, hits, chunk.filled)
        return holds.at[chunk.targets(holds.size)].max(signed(broken < length // sieve.RUN), mode="drop")

    none = jnp.zeros(diagonals.size, jnp.int32)
    holds = for_each(-(-diagonals // stride), plan.backend.sizes.screened_hits, sieve_chunk, none)
    return holds.reshape(diagonals.shape) != 0


def search_mates(
    plan: Plan, search: Search, slots: Slots, unseen_penalty: Array, fragments: Fragments
) -> Slots:
    """The slots, and after them more, holding what was found beside each of the mate's anchors."""
    length = search.reads.length
    mate_length = reduce.of_mate(length)
    anchors, best_known = _anchors(slots, length, fragments)
    turns = reduce.turns(fragments, length)
    upstream, mate_reverse = anchors.reverse == turns, anchors.reverse ^ turns ^ 1 ^ reduce.of_mate(turns)
    bounds = _mate_bounds(search, anchors, upstream, fragments)
    settings = search.settings
    barrier = jnp.where(settings.effort.gapped_mates != 0, settings.costs.gap_barrier, plan.layout.width)
    search = search.with_costs(gap_barrier=barrier)
    # A clipped mate's diagonal may lie outside the bounds by as many bases as it can afford to lose.
    clippable = reduce.of_mate(-search.reads.min_score) // jnp.maximum(settings.costs.match, 1)
    overhang = jnp.maximum(clippable - DRIFT, 0) if plan.local else 0
    first_tile, spare = (
        bounds.least_start - overhang - DRIFT,
        bounds.most_end - bounds.least_start - mate_length,
    )
    tiles = jnp.maximum(spare + 2 * overhang, 0) // TILE_STRIDE + 1
    possible = (anchors.score > NO_SCORE) & (mate_length > 0) & (fragments.shortest <= fragments.longest)
    tiles = jnp.where(possible, tiles, 0)
    likeliest = jnp.where(
        upstream, anchors.start + fragments.typical - mate_length, anchors.end - fragments.typical
    )

    def in_doubt(mate_penalty: Array, best: Array) -> Array:
        """Whether a pair beside each anchor might come within a mismatch of the best one."""
        return anchors.score - mate_penalty + settings.worst_mismatch >= jnp.maximum(
            best, reduce.of_mate(best)
        )

    # Most windows beside a copy of a repeat hold nothing like the mate, which shows at a small cost.
    unseen, mate = reduce.of_mate(unseen_penalty), reduce.of_mate(search.reads.number)
    origin = take(search.reference.starts, anchors.sequence) + unsigned(first_tile + DRIFT)
    mates = screen.Hit(*jnp.broadcast_arrays(2 * mate + mate_reverse, origin, mate_length))
    diagonals = jnp.where(
        possible & in_doubt(unseen, best_known), jnp.maximum(spare + 2 * overhang, 0) + 1, 0
    )
    edits = jnp.where(_holds_a_run(plan, search, mates, diagonals), 0, mate_length // sieve.RUN)
    unseen = jnp.maximum(unseen, edits * reduce.of_mate(search.reads.mean_penalty) >> 4)

    def search_chunk(chunk: Chunk, winners: Array) -> Array:
        """A winner is its penalty, and below that its distance from the likeliest diagonal."""
        sequence, reverse, first, favoured, own_bounds = chunk.gather(
            (anchors.sequence, mate_reverse, first_tile, likeliest, bounds)
        )
        mate = lax.rem(chunk.owner, jnp.int32(length.size)) ^ 1
        targets = Target(mate, reverse, sequence, first + chunk.rank * TILE_STRIDE, favoured, own_bounds)
        found, _ = align_targets(plan, search, targets, chunk.filled, WINDOW)
        distance = zigzag(found.last_diagonal - favoured)
        key = (-found.score.astype(jnp.int64) << 32) | distance.astype(jnp.int64)
        return winners.at[chunk.targets(winners.size)].min(key, mode="drop")

    def scores_of(winners: Array) -> Array:
        return -signed(winners >> 32).reshape(tiles.shape)

    def wave(number: Array, winners: Array) -> Array:
        rescued = jnp.where(scores_of(winners) > NO_SCORE, anchors.score + scores_of(winners), NO_SCORE)
        best = jnp.maximum(best_known, rescued.max(axis=0))
        chosen = in_doubt(unseen, best) & (jnp.array(ANCHOR_WAVES, jnp.int32)[:, None] == number)
        plan.note("windows", chosen=chosen & possible, anchors=anchors, bounds=bounds)
        return for_each(jnp.where(chosen, tiles, 0), plan.backend.sizes.windows, search_chunk, winners)

    nothing = jnp.full(tiles.size, -NO_SCORE << 32, jnp.int64)
    winners = lax.fori_loop(jnp.int32(0), jnp.int32(max(ANCHOR_WAVES) + 1), wave, nothing)

    # The window says where to look, and the band there says what the alignment is. Held to the bounds,
    # a mate that lies a few bases too far off would be given a false gap to make it concordant.
    diagonal = likeliest + unzigzag(signed(winners)).reshape(tiles.shape)
    beside = anchors._replace(reverse=mate_reverse, diagonal=diagonal)
    found = score_bands(plan, search, *reduce.of_mate((beside, scores_of(winners) > NO_SCORE)))
    plan.note("rescued", found=found)
    return jax.tree.map(lambda own, more: jnp.concatenate([own, more]), slots, found)
