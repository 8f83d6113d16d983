"""Report under --split: each read's primary and the alternatives for its XA tag, packed for the host."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import NO_SCORE, Kind, Role
from jaxalign.backends.work import Chunk, take
from jaxalign.kernels import screen
from jaxalign.kernels.tables import moved, signed
from jaxalign.stages import reduce
from jaxalign.stages.context import Plan
from jaxalign.stages.packing import Packed, pack_rows
from jaxalign.stages.report import pack_fields, place_fields
from jaxalign.stages.score import Search, Slots
from jaxalign.stages.seeding import SeedCounts
from jaxalign.stages.split.choice import Verdict
from jaxalign.stages.traceback import trace_gaps

# An alternative with more gaps than this is not listed, which keeps their rows short.
MOST_GAPS_LISTED = 8


class SplitReport(NamedTuple):
    records: Array  # these two are the arrays of `alignments.Alignments`
    gaps: Array
    alternatives: Packed  # a row is the words of a record, and then its gaps


def report_split(
    plan: Plan, search: Search, verdict: Verdict, counts: SeedCounts, paired: bool
) -> SplitReport:
    _, settings, reads = search
    winner, alternatives = verdict.winner, verdict.alternatives
    both = reduce.joined(reduce.one_slot(winner), alternatives)
    shapes = (winner.score.size, plan.most_gaps), (both.score.size, MOST_GAPS_LISTED)
    gap_counts, gaps, few_gaps = trace_gaps(plan, search, _without_false_gaps(plan, search, both), *shapes)
    aligned = (winner.score > NO_SCORE) & (gap_counts[0] <= plan.most_gaps)
    kind = (
        jnp.where(aligned & reduce.of_mate(aligned), verdict.kind, int(Kind.UP)) if paired else verdict.kind
    )
    records = pack_fields(
        read=reads.number,
        **place_fields(winner, winner.score, gap_counts[0], aligned),
        second_score=jnp.where(aligned, verdict.second_score, NO_SCORE),
        mapq=jnp.where(aligned, verdict.mapq, 0),
        kind=kind,
        filter=reads.filter,
        second_pair=verdict.second_pair,
        exact=(winner.score == settings.costs.match * reads.length) & (settings.penalties.min() > 0),
        **counts._asdict(),
    )

    def rows_at(slot: Array, read: Array) -> Array:
        place = (slot + 1) * aligned.size + read
        own, gap_count = jax.tree.map(lambda array: take(array, place), (both, gap_counts))
        words = pack_fields(
            read=take(reads.number, read),
            **place_fields(own, own.score, gap_count, jnp.bool_(True)),
            second_score=jnp.int32(NO_SCORE),
            kind=take(kind, read),
            role=jnp.int32(Role.ALTERNATIVE),
        )
        return jnp.concatenate([words, few_gaps[place]], axis=-1)

    listed = aligned & (alternatives.score > NO_SCORE) & (gap_counts[1:] <= MOST_GAPS_LISTED)
    return SplitReport(records, gaps, pack_rows(listed, rows_at))


def _without_false_gaps(plan: Plan, search: Search, slots: Slots) -> Slots:
    """Clears `gapped` where the whole read scores as much on one diagonal, which spares a traceback.

    Three mismatches cost as much as an insertion and a deletion, so the score alone cannot rule those out.
    """
    index, settings, reads = search
    tables = screen.ScreenTables(index.text, reads.strands, settings.costs)

    def screen_chunk(chunk: Chunk, gapped: Array) -> Array:
        own, read = chunk.gather(slots), lax.rem(chunk.owner, jnp.int32(reads.length.size))
        number, length = take(reads.number, read), take(reads.length, read)
        origin = moved(take(index.starts, own.sequence), own.start)
        hits = screen.Hit(2 * number + own.reverse, origin, length)
        found = plan.backend.map(partial(screen.screen, plan.layout, plan.local), tables, hits, chunk.filled)
        return chunk.scatter(gapped, signed(settings.costs.match * length - found.ungapped != own.score))

    whole = (slots.end - slots.start == reads.length) & (sum(slots.clips) == 0)
    wanted = (slots.score > NO_SCORE) & (slots.gapped != 0) & whole
    return slots._replace(
        gapped=plan.backend.for_each(wanted, plan.backend.sizes.scans, screen_chunk, slots.gapped)
    )
