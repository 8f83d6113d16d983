"""The outer loop: map, select, locate and screen, in rounds over the reads that are still in doubt."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.work import Chunk, for_each, take
from jaxalign.kernels.seed_search import SeedTables
from jaxalign.kernels.tables import DeviceIndex, signed, unsigned
from jaxalign.stages import census, mapping
from jaxalign.stages.candidates import Candidates, keep_best, screen_hits, unpack
from jaxalign.stages.context import SLOTS, Plan, Settings
from jaxalign.stages.locate import locate, select, smallest_range
from jaxalign.stages.prepare import Reads
from jaxalign.stages.score import Search

# A seed with more rows than this grows until it has no more. The next two rounds each allow four times as
# many rows, to a seed and to a read.
SEED_ROWS = 8
DEEPEST = 2
EXACT_SEEDS, WHOLE_READS, MISMATCH_SEEDS = range(3)


class SeedCounts(NamedTuple):
    """As in `alignments.ALIGNMENT`."""

    seed_ranges: Array
    seed_rows: Array
    top_rows: Array
    most_rows: Array


class Seeded(NamedTuple):
    candidates: Candidates
    # What an alignment that is not among the candidates would probably lose, at the least.
    unseen_penalty: Array
    counts: SeedCounts
    drawn_strand: Array  # that wins ties among the copies of a repeat, or census.NO_STRAND


class _Progress(NamedTuple):
    keys: Array  # [slots, reads]
    unseen_edits: Array
    repetitive: Array  # the last round's seeds were
    counts: SeedCounts
    copies: census.Census


def _unseen_penalty(reads: Reads, progress: _Progress) -> Array:
    return progress.unseen_edits * reads.mean_penalty >> 4


def _count(sizes: Array) -> SeedCounts:
    sizes = jnp.minimum(sizes, 2**31 // sizes.shape[1] - 1)  # so that the sum fits
    ranges, rows = ((x.sum(axis=1, dtype=jnp.int32)) for x in (sizes > 0, sizes))
    return SeedCounts(ranges, rows, signed(smallest_range(sizes)), signed(sizes.max(axis=1)))


def on_open_strands(ranges: mapping.Ranges, open_strands: Array) -> mapping.Ranges:
    return ranges._replace(size=ranges.size * unsigned(open_strands[:, None] >> ranges.reverse & 1))


def seed_reads(plan: Plan, index: DeviceIndex, settings: Settings, reads: Reads) -> Seeded:
    """Rounds 0 to `reseeds` use exact seeds. The next searches whole reads, for those reads whose seeds
    leave open that a placement with one mismatch or none was missed. Under -N 1, one more follows."""
    sizes, effort = plan.backend.sizes, settings.effort

    def run_round(round_: Array, progress: _Progress) -> _Progress:
        kind = jnp.maximum(round_ - effort.reseeds, 0)
        depth = jnp.where(kind == EXACT_SEEDS, jnp.minimum(round_, DEEPEST), 1)
        rows_per_range = SEED_ROWS << 2 * depth
        rows_per_read = jnp.maximum(effort.most_hits >> 2 * (DEEPEST - depth), 1)
        shared = SeedTables(index, reads.strands, unsigned(rows_per_range))

        def seed_chunk(queue: Chunk, progress: _Progress) -> _Progress:
            length, open_strands = queue.gather((reads.length, reads.open_strands))
            searches = [
                lambda: mapping.map_seeds(plan, settings, shared, queue, length, round_),
                lambda: mapping.map_whole_reads(plan, shared, queue, length),
                lambda: mapping.map_mismatch_seeds(plan, settings, shared, queue, length),
            ]
            ranges = on_open_strands(lax.switch(kind, searches[: 2 + plan.mismatch_seeds]), open_strands)
            taken = select(effort, ranges.size, ranges.reverse, rows_per_range, rows_per_read)
            taken = jnp.where(queue.live[:, None], taken, 0)
            edits = mapping.fewest_unseen_edits(plan, ranges, taken)
            counts = _count(ranges.size)
            plan.note("ranges", queue=queue, ranges=ranges, taken=taken)

            def add_hits(hits: Chunk, state: tuple[Array, census.Tally]) -> tuple[Array, census.Tally]:
                kept, tally = state
                own, place = hits.gather(ranges), lax.div(hits.owner, jnp.int32(taken.shape[1]))
                read = take(queue.owner, place)
                origin = locate(plan, Search(index, settings, reads), hits, own, read)
                keys = screen_hits(plan, index, settings, reads, read, own, origin, hits.live)
                plan.note("hits", hits=hits, read=read, reverse=own.reverse, origin=origin)
                return keep_best(kept, keys, place), census.tally_hits(tally, hits, keys)

            kept, copies = jax.tree.map(lambda array: array[:, queue.owner], (progress.keys, progress.copies))
            kept, tally = for_each(taken, sizes.hits, add_hits, (kept, census.empty_tally(taken.shape)))
            keys, copies = jax.tree.map(
                lambda array, own: array.at[:, queue.targets(reads.length.size)].set(own, mode="drop"),
                (progress.keys, progress.copies),
                (kept, census.with_round(copies, tally, ranges, taken)),
            )
            repetitive = counts.seed_rows // jnp.maximum(counts.seed_ranges, 1) >= effort.repetitive_rows
            first_round = queue._replace(filled=jnp.where(round_ == 0, queue.filled, 0))
            return _Progress(
                keys,
                queue.scatter(progress.unseen_edits, jnp.maximum(queue.gather(progress.unseen_edits), edits)),
                queue.scatter(progress.repetitive, repetitive),
                first_round.scatter(progress.counts, counts),
                copies,
            )

        # Reseed unless whatever was missed should lose to the best found by most of a mismatch.
        best, unseen = unpack(progress.keys[0], reads.hash).estimate, _unseen_penalty(reads, progress)
        in_doubt = jnp.where(
            kind == WHOLE_READS,
            (progress.unseen_edits < 2) & (effort.whole_read_search != 0),
            (best + (2 * settings.worst_mismatch + 2) // 3 > unseen) | progress.repetitive,
        )
        lists_all = (kind == MISMATCH_SEEDS) & (settings.reporting.most_listed > 1)
        searched = (in_doubt | lists_all) & (reads.length > 0)
        plan.note("round", round=round_, kind=kind, searched=searched, best=best, unseen=unseen)
        return for_each(searched, sizes.seeded_reads, seed_chunk, progress)

    zero = jnp.zeros_like(reads.length)
    nothing = _Progress(
        keys=jnp.zeros((SLOTS, zero.size), jnp.uint64),
        unseen_edits=zero,
        repetitive=zero != 0,
        counts=SeedCounts(*[zero] * 4),
        copies=census.empty_census(zero.size),
    )
    progress = lax.fori_loop(jnp.int32(0), effort.reseeds + (2 + plan.mismatch_seeds), run_round, nothing)
    strand = census.draw_strand(progress.copies, reads.hash)
    strand = jnp.where(effort.random_rows != 0, strand, census.NO_STRAND)
    candidates = unpack(census.drawn_strand_first(progress.keys, progress.copies, strand), reads.hash)
    unseen = jnp.minimum(_unseen_penalty(reads, progress), candidates.estimate[-1])
    return Seeded(candidates, unseen, progress.counts, strand)
