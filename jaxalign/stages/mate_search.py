"""Full DP for a mate in the window beside an anchor, where the best or second-best pair is in doubt."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import Chunk, for_each, iota, take
from jaxalign.kernels.dp import WINDOW, unzigzag, zigzag
from jaxalign.kernels.tables import signed
from jaxalign.stages import reduce
from jaxalign.stages.context import SLOTS, Plan
from jaxalign.stages.reduce import Fragments
from jaxalign.stages.score import Bounds, Search, Slots, Target, align_targets, score_bands, sequence_length

# A wide window is cut into tiles, which overlap by twice this many diagonals.
DRIFT = 16
TILE_STRIDE = WINDOW - 2 * DRIFT
# Search beside an anchor if a pair there might come within this much of the best one.
PAIR_MARGIN = 6
# The anchors that a read may try in each wave, the most promising first.
WAVES = 1, 2, 3


def _mate_bounds(search: Search, anchors: Slots, fragments: Fragments) -> Bounds:
    """Exactly the places that make the mate concordant with each anchor."""
    room = sequence_length(search.index, anchors.sequence)
    start, end = anchors.start, anchors.end
    rightmost = start + jnp.minimum(fragments.longest, room - start)
    to_the_right = Bounds(start, rightmost, jnp.maximum(end, start + fragments.shortest), rightmost)
    leftmost = jnp.maximum(end - fragments.longest, 0)
    to_the_left = Bounds(leftmost, jnp.minimum(start, end - fragments.shortest), leftmost, end)
    return reduce.choose(anchors.reverse == 0, to_the_right, to_the_left)


def _without_duplicates(slots: Slots, length: Array) -> Array:
    one, other = reduce.crossed(slots, slots)
    order = iota(SLOTS)
    yields = (other.score > one.score) | ((other.score == one.score) & (order[:, None] > order)[..., None])
    return (slots.score > NO_SCORE) & ~(yields & reduce.same_placement(one, other, length)).any(axis=1)


def _leading(promise: Array, count: Array) -> Array:
    """Which of [slots, reads] are among the `count` most promising of their read."""
    key = promise * SLOTS - iota(SLOTS)[:, None]
    return ((key[None] > key[:, None]).sum(axis=1, dtype=jnp.int32) < count) & (promise > NO_SCORE)


def search_mates(
    plan: Plan, search: Search, slots: Slots, unseen_penalty: Array, fragments: Fragments
) -> Slots:
    """The slots, and after them as many more, holding what was found beside each of the mate's slots."""
    reads = search.reads
    read_count = reads.length.size
    first, second = reduce.crossed(*reduce.mates_apart(slots))
    scores = jnp.where(
        reduce.concordant_span(first, second, fragments) >= 0, first.score + second.score, NO_SCORE
    )
    partnered = reduce.mates_together(scores.max(axis=1), scores.max(axis=0))

    bounds = _mate_bounds(search, slots, fragments)
    mate_length = reduce.of_mate(reads.length)
    anchors = _without_duplicates(slots, reads.length) & (partnered == NO_SCORE) & (mate_length > 0)
    promise = slots.score - reduce.of_mate(unseen_penalty)
    last_diagonal = bounds.most_end - bounds.least_start - mate_length
    tiles = jnp.maximum(last_diagonal, 0) // TILE_STRIDE + 1
    likeliest = jnp.where(
        slots.reverse == 0, slots.start + fragments.typical - mate_length, slots.end - fragments.typical
    )

    def search_chunk(chunk: Chunk, winners: Array) -> Array:
        anchor, own_bounds, favoured = chunk.gather((slots, bounds, likeliest))
        mate = lax.rem(chunk.owner, jnp.int32(read_count)) ^ 1
        tile = own_bounds.least_start - DRIFT + chunk.rank * TILE_STRIDE
        targets = Target(mate, 1 - anchor.reverse, anchor.sequence, tile, favoured, own_bounds)
        score, _, end, _ = align_targets(plan, search, targets, chunk.count, WINDOW)
        distance = zigzag(end - take(reads.length, mate) - favoured)
        key = (-score.astype(jnp.int64) << 32) | distance.astype(jnp.int64)
        return winners.at[chunk.targets(winners.size)].min(key, mode="drop")

    def scores_of(winners: Array) -> Array:
        return -signed(winners >> 32).reshape(SLOTS, read_count)

    def wave(state: tuple[Array, Array], count: Array) -> tuple[tuple[Array, Array], None]:
        winners, unsearched = state
        rescued = jnp.where(scores_of(winners) > NO_SCORE, slots.score + scores_of(winners), NO_SCORE)
        best = jnp.maximum(partnered, rescued).max(axis=0)
        in_doubt = unsearched & (promise + PAIR_MARGIN >= jnp.maximum(best, reduce.of_mate(best)))
        chosen = _leading(jnp.where(in_doubt, promise, NO_SCORE), count)
        winners = for_each(jnp.where(chosen, tiles, 0), plan.backend.sizes.windows, search_chunk, winners)
        return (winners, unsearched & ~chosen), None

    nothing = jnp.full(SLOTS * read_count, -NO_SCORE << 32, jnp.int64)
    (winners, _), _ = lax.scan(wave, (nothing, anchors), jnp.array(WAVES, jnp.int32))

    # The window says where to look, and the band there says what the alignment is. Held to the bounds,
    # a mate that lies a few bases too far off would be given a false gap to make it concordant.
    diagonal = likeliest + unzigzag(signed(winners)).reshape(SLOTS, read_count)
    beside = slots._replace(reverse=1 - slots.reverse, diagonal=diagonal)
    found = score_bands(plan, search, *reduce.of_mate((beside, scores_of(winners) > NO_SCORE)))
    return jax.tree.map(lambda own, more: jnp.concatenate([own, more]), slots, found)
