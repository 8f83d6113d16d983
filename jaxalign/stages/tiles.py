"""The exhaustive search behind -k, -a and best-exact. The README beside this proves its bound.

A read is cut into disjoint tiles. An alignment with fewer edits than there are tiles leaves one of them
whole, so it lies in the band around one of that tile's hits.

`match_tiles` takes [slots, reads] alignments, and gives `Tiles`. `list_hits` takes those a chunk of hits
at a time, and gives alignments as [2, hits].
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import Chunk, gather_ranges, iota, take
from jaxalign.kernels import screen, sieve
from jaxalign.kernels.seed_search import SeedTables
from jaxalign.kernels.tables import PENALTY_SHIFT, signed, unsigned
from jaxalign.stages import mapping, reduce
from jaxalign.stages.bit_fields import BitFields
from jaxalign.stages.candidates import diagonals_of, no_diagonal, screen_hits, unpack
from jaxalign.stages.context import FEWEST_TILES, SLOTS, Plan
from jaxalign.stages.extension import compare_with_dp, ungapped_slots
from jaxalign.stages.locate import locate, select
from jaxalign.stages.score import Search, Slots, score_bands
from jaxalign.stages.seeding import on_open_strands

# Under -k N a seed gives this many times N rows, and a mate's more, since the other mate must meet them.
ROWS_FOR_EACH_WANTED = 2
MATE_ROWS_FOR_EACH_WANTED = 8
SEEDS_TAKEN_IN_FULL = 4
LARGEST_CAPPED_K = 1 << 16
_NO_LIMIT = 2**32 - 1
_UNSIEVED = 2**31 - 1
_HIT_KEY = BitFields(strand=21, origin=32, offset=10)


class Tiles(NamedTuple):
    """The index rows that a batch's listing is to follow, and what it keeps. The last three are [reads]."""

    ranges: mapping.Ranges  # [reads, ranges]
    ends: Array  # int64: the prefix sum of the rows to take
    read_ends: Array  # the same at each read's last range
    min_score: Array  # of the alignments that are wanted
    most_broken: Array  # runs that the sieve lets through


def _place_tiles(plan: Plan, search: Search) -> tuple[Array, Array]:
    """The end and length of [reads, strands, tiles]."""
    length = jnp.broadcast_to(search.reads.length[:, None, None], (search.reads.length.size, 2, 1))
    count = jnp.maximum(length // search.settings.effort.seed_length, FEWEST_TILES)
    begin, end = (jnp.minimum(iota(plan.tiles) + k, count) * length // count for k in (0, 1))
    return end, end - begin


def _score_to_beat(plan: Plan, slots: Slots, fragments: reduce.Fragments | None) -> Array:
    """Returns the score of the best alignment, or pair. Each mate of a better pair scores more."""
    if fragments is None:
        return slots.score.max(axis=0)
    return reduce.score_of(reduce.pair_merits(plan.backend, slots, fragments).max(axis=0))


def _breakable(plan: Plan, search: Search, min_score: Array) -> Array:
    """In how many disjoint pieces of the read an alignment of this score can have an edit."""
    _, settings, reads = search
    penalties = signed(reads.strands.codes.reshape(-1, 2, plan.layout.width)[:, 0] >> PENALTY_SHIFT)
    gap = jnp.minimum(settings.costs.cheapest_gap, settings.costs.insertion_extend)
    cheapest = (
        jnp.where(iota(plan.layout.width) < reads.length[:, None], penalties, gap).min(axis=1).clip(0, gap)
    )
    return jnp.where(
        min_score > 0, -1, jnp.where(cheapest > 0, -min_score // jnp.maximum(cheapest, 1), plan.tiles)
    )


def _rarest(sizes: Array, count: Array) -> Array:
    """Marks the `count` tiles of each strand that have the fewest rows. `sizes` is [reads, strands,
    tiles].
    """
    own = sizes[..., None]
    rival = sizes[..., None, :]
    order = iota(sizes.shape[-1])
    rarer = ((rival < own) | ((rival == own) & (order < order[:, None]))).sum(axis=-1, dtype=jnp.int32)
    return rarer < count[:, None, None]


def match_tiles(plan: Plan, search: Search, slots: Slots, fragments: reduce.Fragments | None) -> Tiles:
    """Finds the tiles in the index, and decides how many rows of each to follow.

    Best-exact wants only what betters the slots. The lists want all, and use the usual seeds too.
    """
    index, settings, reads = search
    most_listed = settings.reporting.most_listed
    exact = most_listed == 0
    count = reads.length.size
    min_score = jnp.maximum(
        reads.min_score, jnp.where(exact, _score_to_beat(plan, slots, fragments) + 1, NO_SCORE)
    )

    # Match the tiles, and beside them the first round's seeds.
    tile_end, tile_length = _place_tiles(plan, search)
    seeded_length = jnp.where(exact, 0, reads.length)
    seeds = jnp.broadcast_arrays(*mapping.place_seeds(plan, settings, seeded_length, jnp.int32(0)))
    end, length = (jnp.concatenate(both, axis=2) for both in zip((tile_end, tile_length), seeds, strict=True))
    everyone = Chunk(iota(count), jnp.zeros_like(reads.length), jnp.int32(count))
    ranges = mapping.match_seeds(
        plan, SeedTables(index, reads.strands, jnp.uint32(_NO_LIMIT)), everyone, end, length
    )

    # Best-exact needs one tile more than a better alignment could break, and takes the rarest.
    tile_sizes = jnp.where(tile_length > 0, ranges.size[..., : plan.tiles], jnp.uint32(_NO_LIMIT))
    breakable = _breakable(plan, search, min_score)
    bound = (tile_length[:, 0] > 0).sum(axis=1, dtype=jnp.int32) - 1
    needed = jnp.pad(_rarest(tile_sizes, breakable + 1), [(0, 0), (0, 0), (0, plan.seeds)])
    ranges = ranges._replace(size=ranges.size * unsigned(needed | ~exact))
    ranges = jax.tree.map(lambda array: jnp.broadcast_to(array, end.shape).reshape(count, -1), ranges)
    ranges = on_open_strands(ranges, reads.open_strands)

    rows_for_each = ROWS_FOR_EACH_WANTED if fragments is None else MATE_ROWS_FOR_EACH_WANTED
    cap = jnp.clip(most_listed, 0, LARGEST_CAPPED_K) * rows_for_each + SLOTS
    capped = unsigned(select(settings.effort, ranges.size, ranges.reverse, cap, SEEDS_TAKEN_IN_FULL * cap))
    taken = jnp.where(exact | (most_listed > LARGEST_CAPPED_K), ranges.size, capped)
    ends = jnp.cumsum(taken.reshape(-1), dtype=jnp.int64)
    return Tiles(
        ranges=ranges,
        ends=ends,
        read_ends=ends.reshape(count, -1)[:, -1],
        min_score=min_score,
        most_broken=jnp.where(exact & (bound <= sieve.REACH), jnp.minimum(breakable, bound), _UNSIEVED),
    )


def _sieved(plan: Plan, search: Search, hits: screen.Hit, most_broken: Array, pending: Array) -> Array:
    """Clears `pending` for the hits that have too many edits to be worth DP."""
    shared = screen.ScreenTables(search.reference.text, search.reads.strands, search.settings.costs)

    def sieve_chunk(chunk: Chunk, pending: Array) -> Array:
        broken = plan.backend.map(
            partial(sieve.broken_runs, plan.layout), shared, chunk.gather(hits), chunk.filled
        )
        return chunk.scatter(pending, broken <= chunk.gather(most_broken))

    return plan.backend.for_each(
        pending & (most_broken < _UNSIEVED), plan.backend.sizes.screened_hits, sieve_chunk, pending
    )


def list_hits(plan: Plan, search: Search, tiles: Tiles, first: Array) -> tuple[Array, Slots]:
    """Aligns the chunk of hits from `first` on.

    It returns each one's read, and as [2, hits] its alignments without and with DP.
    """
    index, settings, reads = search
    hits = gather_ranges(tiles.ends, first, plan.backend.sizes.hits)
    own = hits.gather(tiles.ranges)
    strand = 2 * (hits.owner // tiles.ranges.size.shape[1]) + own.reverse
    # Sorted, the hits on one diagonal lie together, and the screen takes only the first.
    located = locate(plan, search, hits, own, strand >> 1)
    key = _HIT_KEY.pack(jnp.int64, strand=strand, origin=unsigned(located), offset=own.offset)
    order = (key, located) if plan.has_parts else (key,)  # the first holds only 32 bits of an origin
    key, *whole = jax.lax.sort(
        [jnp.where(hits.live, x, x[0]) for x in order], num_keys=len(order), is_stable=False
    )
    strand = signed(_HIT_KEY.get(key, "strand"))
    origin = whole[0] if whole else unsigned(_HIT_KEY.get(key, "origin"))
    own = own._replace(reverse=strand & 1, offset=signed(_HIT_KEY.get(key, "offset")))
    read = strand >> 1
    count = jnp.int32(origin.size)
    diagonals = diagonals_of(plan, index, read, own, origin, count)
    keys = screen_hits(plan, search, diagonals, count, diagonals.differ_from_last(no_diagonal(plan)))

    reads = reads.of(read)._replace(min_score=take(tiles.min_score, read))
    search = search._replace(reads=reads)
    slots, pending = ungapped_slots(plan, search, unpack(plan, keys, reads.hash))
    if not plan.local:
        pending &= reads.min_score <= -settings.costs.cheapest_gap
        pending = _sieved(
            plan, search, screen.Hit(strand, origin, reads.length), take(tiles.most_broken, read), pending
        )
    found = score_bands(plan, search, slots, pending)
    better, strays = compare_with_dp(plan, slots, found, reads.length)
    slots = slots._replace(score=jnp.where(better & ~strays, NO_SCORE, slots.score))
    found = found._replace(score=jnp.where(better, found.score, NO_SCORE))
    both = jax.tree.map(lambda *both: jnp.stack(both), slots, found)
    plan.note(
        "listed",
        read=jnp.where(hits.live, hits.owner // tiles.ranges.size.shape[1], -1),
        of=read,
        score=both.score,
    )
    return read, both
