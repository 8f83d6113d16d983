"""Seed: find the diagonals of the text on which each read may align.

In: `Reads`. Out: `Seeded`, whose candidates are [slots, reads].

It works in rounds over the reads that are still in doubt. A round maps seeds to ranges of index rows
(mapping.py), selects some rows and locates them in the text (locate.py), and screens these *hits* to keep
the most promising (candidates.py, keeping.py).
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.work import Chunk, take
from jaxalign.kernels import collect
from jaxalign.kernels.seed_search import SeedTables
from jaxalign.kernels.tables import DeviceIndex, signed, unsigned
from jaxalign.stages import census, keeping, mapping
from jaxalign.stages.candidates import Candidates, Diagonals, diagonals_of, no_diagonal, screen_hits, unpack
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
    """How repetitive each read's first seeds were. The fields are those of `alignments.ALIGNMENT`."""

    seed_ranges: Array
    seed_rows: Array
    top_rows: Array
    most_rows: Array


class Seeded(NamedTuple):
    """The result of seeding. The candidates are [slots, reads], and the other arrays [reads]."""

    candidates: Candidates
    # What an alignment that is not among the candidates would probably lose, at the least.
    unseen_penalty: Array
    counts: SeedCounts
    drawn_strand: Array  # that wins ties among the copies of a repeat, or census.NO_STRAND


class _Seeding(NamedTuple):
    """What the rounds so far have found for each read."""

    collected: Array  # the [words, reads] of kernels/collect.py
    unseen_edits: Array
    repetitive: Array  # the last round's seeds were
    counts: SeedCounts


class _Round(NamedTuple):
    """How one round searches, and how many index rows it may locate."""

    number: Array
    kind: Array  # EXACT_SEEDS, WHOLE_READS or MISMATCH_SEEDS
    rows_per_range: Array
    rows_per_read: Array
    tables: SeedTables


def _unseen_penalty(reads: Reads, progress: _Seeding) -> Array:
    return (progress.unseen_edits * reads.mean_penalty) >> 4


def _count(sizes: Array) -> SeedCounts:
    sizes = jnp.minimum(sizes, 2**31 // sizes.shape[1] - 1)  # so that the sum fits
    ranges, rows = ((x.sum(axis=1, dtype=jnp.int32)) for x in (sizes > 0, sizes))
    return SeedCounts(
        seed_ranges=ranges,
        seed_rows=rows,
        top_rows=signed(smallest_range(sizes)),
        most_rows=signed(sizes.max(axis=1)),
    )


def on_open_strands(ranges: mapping.Ranges, open_strands: Array) -> mapping.Ranges:
    """Empties the ranges on strands that --nofw or --norc rules out."""
    return ranges._replace(size=ranges.size * unsigned((open_strands[:, None] >> ranges.reverse) & 1))


def _map_reads(plan: Plan, search: Search, round_: _Round, queue: Chunk) -> mapping.Ranges:
    """Returns the [reads, ranges] that the round's kind of search finds for the queued reads."""
    _, settings, reads = search
    length, open_strands = queue.gather((reads.length, reads.open_strands))
    searches = [
        lambda: mapping.map_seeds(plan, settings, round_.tables, queue, length, round_.number),
        lambda: mapping.map_whole_reads(plan, round_.tables, queue, length),
    ]
    if plan.mismatch_seeds:
        searches.append(lambda: mapping.map_mismatch_seeds(plan, settings, round_.tables, queue, length))
    return on_open_strands(lax.switch(round_.kind, searches), open_strands)


class _Selected(NamedTuple):
    """The hits that a queue of reads is to have."""

    ranges: mapping.Ranges  # [reads, ranges]
    taken: Array  # rows of each
    begin: Array  # where each read's hits lie among those of all
    end: Array


class _Adding(NamedTuple):
    """What one chunk of hits hands on to the next."""

    collected: Array
    hits_done: Array
    last: Diagonals  # a hit on the diagonal of the one before is passed over


def _add_hits(
    plan: Plan, search: Search, queue: Chunk, selected: _Selected, hits: Chunk, state: _Adding
) -> _Adding:
    """Locates and screens a chunk of hits, and adds them to what the queued reads have collected."""
    ranges, taken, *bounds = selected
    own = hits.gather(ranges)
    place_in_queue = lax.div(hits.owner, jnp.int32(taken.shape[1]))
    read = take(queue.owner, place_in_queue)
    origin = locate(plan, search, hits, own, read)
    high = signed(origin.astype(jnp.int64) >> 32)  # an observer is shown only 32 bits of each array
    plan.note("hits", hits=hits, read=read, reverse=own.reverse, low=unsigned(origin), high=high)
    diagonals = diagonals_of(plan, search.reference, read, own, origin, hits.filled)
    keys = screen_hits(plan, search, diagonals, hits.filled, diagonals.differ_from_last(state.last))
    sample = census.sample_of(keys, own.size, hits.gather(taken))
    screened = keeping.Screened(place_in_queue, own.reverse, hits.rank, keys, sample)
    begin, end = (jnp.clip(bound - state.hits_done, 0, hits.filled) for bound in bounds)
    return _Adding(
        collected=keeping.keep_hits(plan.backend, SLOTS, state.collected, screened, begin, end, queue.filled),
        hits_done=state.hits_done + hits.filled,
        last=jax.tree.map(lambda array: array[-1], diagonals),
    )


def _seed_chunk(plan: Plan, search: Search, round_: _Round, queue: Chunk, progress: _Seeding) -> _Seeding:
    """Takes a chunk of reads through one round, and writes what it finds into their columns."""
    effort = search.settings.effort
    ranges = _map_reads(plan, search, round_, queue)
    factor = take(search.settings.row_factors, queue.gather(search.reads.length))
    limits = factor * round_.rows_per_range, factor * round_.rows_per_read
    taken = select(effort, ranges.size, ranges.reverse, *limits)
    taken = jnp.where(queue.live[:, None], taken, 0)
    edits = mapping.fewest_unseen_edits(plan, ranges, taken, queue.filled)
    counts = _count(ranges.size)
    plan.note("ranges", queue=queue, ranges=ranges, taken=taken)

    hit_counts = taken.sum(axis=1, dtype=jnp.int32)
    end = jnp.cumsum(hit_counts, dtype=jnp.int32)
    add_hits = partial(_add_hits, plan, search, queue, _Selected(ranges, taken, end - hit_counts, end))
    before = _Adding(queue.gather_columns(progress.collected), jnp.int32(0), no_diagonal(plan))
    own = plan.backend.for_each(taken, plan.backend.sizes.hits, add_hits, before).collected
    repetitive = counts.seed_rows // jnp.maximum(counts.seed_ranges, 1) >= effort.repetitive_rows
    first_round = queue._replace(filled=jnp.where(round_.number == 0, queue.filled, 0))
    return _Seeding(
        collected=queue.scatter_columns(progress.collected, own),
        unseen_edits=queue.scatter(
            progress.unseen_edits, jnp.maximum(queue.gather(progress.unseen_edits), edits)
        ),
        repetitive=queue.scatter(progress.repetitive, repetitive),
        counts=first_round.scatter(progress.counts, counts),
    )


def _run_round(plan: Plan, search: Search, number: Array, progress: _Seeding) -> _Seeding:
    """Runs one round over the reads whose best placement is still in doubt."""
    index, settings, reads = search
    effort = settings.effort
    kind = jnp.maximum(number - effort.reseeds, 0)
    depth = jnp.where(kind == EXACT_SEEDS, jnp.minimum(number, DEEPEST), 1)
    rows_per_range = SEED_ROWS << (2 * depth)
    round_ = _Round(
        number=number,
        kind=kind,
        rows_per_range=rows_per_range,
        rows_per_read=jnp.maximum(effort.most_hits >> (2 * (DEEPEST - depth)), 1),
        tables=SeedTables(index, reads.strands, enough_rows=unsigned(rows_per_range)),
    )

    # Reseed unless whatever was missed should lose to the best found by most of a mismatch.
    best = unpack(plan, keeping.unpacked(SLOTS, progress.collected).keys[0], reads.hash).estimate
    unseen = _unseen_penalty(reads, progress)
    in_doubt = jnp.where(
        kind == WHOLE_READS,
        (progress.unseen_edits < 2) & (effort.whole_read_search != 0),
        (best + (2 * settings.worst_mismatch + 2) // 3 > unseen) | progress.repetitive,
    )
    lists_all = (kind == MISMATCH_SEEDS) & (settings.reporting.most_listed > 1)
    searched = (in_doubt | lists_all) & (reads.length > 0)
    plan.note("round", round=number, kind=kind, searched=searched, best=best, unseen=unseen)
    return plan.backend.for_each(
        searched, plan.backend.sizes.seeded_reads, partial(_seed_chunk, plan, search, round_), progress
    )


def seed_reads(plan: Plan, index: DeviceIndex, settings: Settings, reads: Reads) -> Seeded:
    """Finds each read's most promising diagonals.

    Rounds 0 to `reseeds` use exact seeds. The next searches whole reads, for those reads whose seeds
    leave open that a placement with one mismatch or none was missed. Under -N 1, one more follows.
    """
    effort = settings.effort
    zero = jnp.zeros_like(reads.length)
    nothing = _Seeding(
        collected=jnp.zeros((collect.word_count(SLOTS), zero.size), jnp.uint32),
        unseen_edits=zero,
        repetitive=zero != 0,
        counts=SeedCounts(*[zero] * 4),
    )
    rounds = effort.reseeds + (3 if plan.mismatch_seeds else 2)
    run_round = partial(_run_round, plan, Search(index, settings, reads))
    progress = lax.fori_loop(jnp.int32(0), rounds, run_round, nothing)
    keys, leaders, samples, _ = keeping.unpacked(SLOTS, progress.collected)
    copies = census.Census(leaders, samples)
    strand = census.draw_strand(plan, copies, reads.hash)
    strand = jnp.where(effort.random_rows != 0, strand, census.NO_STRAND)
    candidates = unpack(plan, census.drawn_strand_first(keys, copies, strand), reads.hash)
    unseen = jnp.minimum(_unseen_penalty(reads, progress), candidates.estimate[-1])
    return Seeded(candidates=candidates, unseen_penalty=unseen, counts=progress.counts, drawn_strand=strand)
