"""The outer loop: map, select, locate and screen, in rounds over the reads that are still in doubt."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.work import Chunk, for_each, take
from jaxalign.kernels.seed_search import Shared
from jaxalign.kernels.tables import DeviceIndex, unsigned
from jaxalign.stages import mapping
from jaxalign.stages.candidates import Candidates, keep_best, screen_hits, unpack
from jaxalign.stages.context import SLOTS, Plan, Settings
from jaxalign.stages.locate import first_rows, locate, select
from jaxalign.stages.prepare import Reads

# Reseed unless whatever was missed should lose to the best found by this much.
RESEED_MARGIN = 4


class Seeded(NamedTuple):
    candidates: Candidates
    # What an alignment that is not among the candidates would probably lose, at the least.
    unseen_penalty: Array


class _Progress(NamedTuple):
    keys: Array  # [slots, reads]
    unseen_edits: Array


def _unseen_penalty(reads: Reads, progress: _Progress) -> Array:
    return progress.unseen_edits * reads.mean_penalty >> 4


def seed_reads(plan: Plan, index: DeviceIndex, settings: Settings, reads: Reads) -> Seeded:
    """Rounds 0 to `reseeds` use exact seeds. The last searches whole reads, for those reads whose seeds
    leave open that a placement with one mismatch or none was missed."""
    sizes = plan.backend.sizes

    def run_round(round_: Array, progress: _Progress) -> _Progress:
        whole = round_ > settings.reseeds
        deeper = 2 * jnp.where(whole, 1, round_)
        rows_per_range, rows_per_read = settings.seed_rows << deeper, settings.hits << deeper
        shared = Shared(index, reads.strands, unsigned(rows_per_range))

        def seed_chunk(queue: Chunk, progress: _Progress) -> _Progress:
            length, read_hash, known_edits = queue.gather((reads.length, reads.hash, progress.unseen_edits))

            def by_whole_reads() -> tuple[mapping.Ranges, Array]:
                ranges = mapping.map_whole_reads(plan, shared, queue, length)
                return ranges, jnp.zeros_like(ranges.offset)

            ranges, seed_ends = lax.cond(
                whole,
                by_whole_reads,
                lambda: mapping.map_seeds(plan, settings, shared, queue, length, round_),
            )
            taken = jnp.where(queue.live[:, None], select(ranges.size, rows_per_range, rows_per_read), 0)
            edits = jnp.maximum(known_edits, mapping.fewest_unseen_edits(plan, ranges, seed_ends, taken))
            ranges = first_rows(ranges, taken, read_hash)

            def add_hits(hits: Chunk, kept: Array) -> Array:
                own, place = hits.gather(ranges), lax.div(hits.owner, jnp.int32(taken.shape[1]))
                strand = 2 * take(queue.owner, place) + own.reverse
                keys = screen_hits(
                    plan, index, settings, reads, strand, locate(plan, index, hits, own), hits.live
                )
                return keep_best(kept, keys, place)

            kept = for_each(taken, sizes.hits, add_hits, progress.keys[:, queue.owner])
            keys = progress.keys.at[:, queue.targets(reads.length.size)].set(kept, mode="drop")
            return _Progress(keys, queue.scatter(progress.unseen_edits, edits))

        best = unpack(progress.keys[0], reads.hash).estimate
        in_doubt = jnp.where(
            whole, progress.unseen_edits < 2, best + RESEED_MARGIN > _unseen_penalty(reads, progress)
        )
        return for_each(in_doubt & (reads.length > 0), sizes.seeded_reads, seed_chunk, progress)

    nothing = _Progress(jnp.zeros((SLOTS, reads.length.size), jnp.uint64), jnp.zeros_like(reads.length))
    progress = lax.fori_loop(jnp.int32(0), settings.reseeds + 2, run_round, nothing)
    candidates = unpack(progress.keys, reads.hash)
    return Seeded(candidates, jnp.minimum(_unseen_penalty(reads, progress), candidates.estimate[-1]))
