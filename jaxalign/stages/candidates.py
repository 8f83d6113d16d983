"""From hits to each read's few most promising diagonals, by segment maxima over keys.

A key is uint64: from the top, how good the screen's estimate is, the diagonal scrambled by the read's
hash, the strand, and the ungapped penalty. So hits on one diagonal have one key, ties fall evenly
among copies of a repeat, and the outcome does not depend on how hits were cut into chunks. 0 is none.

In: located hits, as [hits]. Out: each read's best keys, as [slots, reads], which unpack to `Candidates`.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxalign.backends.work import Chunk, take
from jaxalign.kernels import screen
from jaxalign.kernels.dp import LOWEST_SCORE
from jaxalign.kernels.tables import DeviceIndex, signed, unsigned
from jaxalign.stages.bit_fields import BitFields
from jaxalign.stages.context import Plan, Settings, sequence_at
from jaxalign.stages.mapping import Ranges
from jaxalign.stages.prepare import Reads, mix, unmix

PENALTY_BITS = 15
NO_PENALTY = (1 << PENALTY_BITS) - 1  # stands for no alignment
HOPELESS = 1 - LOWEST_SCORE  # greater penalties are cut down to this
# Added to the estimate of a hit on an ALT contig, so that it takes no slot from one on the primary assembly.
ALT_DEMOTION = 1 << (PENALTY_BITS - 1)
_KEY = BitFields(promise=PENALTY_BITS, scrambled_origin=32, scrambled_strand=1, ungapped=PENALTY_BITS)


class Candidates(NamedTuple):
    """Diagonals on which reads may align, as [slots, reads], the most promising first.

    A diagonal's `origin` is where in the text the strand's first base lies. Penalties are scores with the
    sign turned.
    """

    estimate: Array  # NO_PENALTY in an empty slot
    # Where the whole read does not fit, NO_PENALTY less the place of a base that lies in the right sequence.
    ungapped: Array
    origin: Array  # uint32
    reverse: Array


def pack(candidates: Candidates, read_hash: Array) -> Array:
    """Returns each candidate's key. The greater the key, the more promising the candidate."""
    key = _KEY.pack(
        jnp.uint64,
        promise=NO_PENALTY - candidates.estimate,
        scrambled_origin=mix(candidates.origin ^ read_hash),
        scrambled_strand=unsigned(candidates.reverse) ^ (read_hash & 1),
        ungapped=candidates.ungapped,
    )
    return jnp.where(candidates.estimate < NO_PENALTY, key, jnp.uint64(0))


def promise_of(keys: Array) -> Array:
    """Returns the top field of each key: the higher, the better the estimate."""
    return _KEY.get(keys, "promise")


def unpack(keys: Array, read_hash: Array) -> Candidates:
    """Returns the candidates that these keys stand for."""
    return Candidates(
        estimate=NO_PENALTY - signed(promise_of(keys)),
        ungapped=jnp.where(keys == 0, NO_PENALTY, signed(_KEY.get(keys, "ungapped"))),
        origin=unmix(unsigned(_KEY.get(keys, "scrambled_origin"))) ^ read_hash,
        reverse=signed((unsigned(_KEY.get(keys, "scrambled_strand")) ^ read_hash) & 1),
    )


def _place(index: DeviceIndex, origin: Array, sequence: Array) -> tuple[Array, Array]:
    """Returns a diagonal's place in a sequence, and the sequence's length."""
    first, end = take(index.starts, sequence), take(index.starts, sequence + 1)
    return signed(origin - first), signed(end - first)


def home_of(index: DeviceIndex, candidates: Candidates) -> tuple[Array, Array]:
    """Returns the reference sequence that each candidate lies in, and its diagonal there."""
    base = jnp.where(candidates.ungapped > HOPELESS, NO_PENALTY - candidates.ungapped, 0)
    sequence = sequence_at(index, candidates.origin + unsigned(base))
    return sequence, _place(index, candidates.origin, sequence)[0]


def screen_hits(
    plan: Plan,
    index: DeviceIndex,
    settings: Settings,
    reads: Reads,
    read: Array,
    ranges: Ranges,
    origin: Array,
    live: Array,
) -> Array:
    """Scores hits without DP, and returns each one's key.

    A hit on the diagonal of the one before is not screened again, and gets no key. A hit belongs to the
    sequence under its read's middle; in local mode, to the one under its seed.
    """
    shared = screen.ScreenTables(index.text, reads.strands, settings.costs)
    strand = 2 * read + ranges.reverse
    seeded = (sequence_at(index, origin + unsigned(ranges.offset - ranges.direction)),) if plan.local else ()

    def screen_chunk(chunk: Chunk, keys: Array) -> Array:
        own_strand, own_origin, *home = chunk.gather((strand, origin, *seeded))
        length, n_ceiling, read_hash = (
            take(x, own_strand >> 1) for x in (reads.length, reads.n_ceiling, reads.hash)
        )
        sequence = home[0] if home else sequence_at(index, own_origin + unsigned(length >> 1))
        start, room = _place(index, own_origin, sequence)
        # The read's base that is nearest its middle, of those that lie in the sequence.
        inner_base = jnp.clip(length >> 1, -start, room - 1 - start)
        in_text = unsigned(inner_base) < unsigned(length) if plan.local else inner_base == (length >> 1)
        hits = screen.Hit(own_strand, jnp.where(in_text, own_origin, jnp.uint32(0)), length)
        found = plan.backend.map(partial(screen.screen, plan.layout, plan.local), shared, hits, chunk.filled)
        fits = (start >= 0) & (start <= room - length) & (found.ambiguous <= n_ceiling)
        ungapped = jnp.where(fits, jnp.minimum(found.ungapped, HOPELESS), NO_PENALTY - inner_base)
        guess = jnp.minimum(settings.costs.cheapest_gap + (found.gapped_guess >> 4), HOPELESS)
        estimate = jnp.minimum(ungapped, guess) + ALT_DEMOTION * take(index.alt, sequence)
        estimate = jnp.where(in_text, estimate, NO_PENALTY)
        screened = Candidates(estimate=estimate, ungapped=ungapped, origin=own_origin, reverse=own_strand & 1)
        return chunk.scatter(keys, pack(screened, read_hash))

    repeats = jnp.stack([x == jnp.roll(x, 1) for x in (origin, strand, *seeded)]).all(axis=0).at[0].set(False)
    none = jnp.zeros(origin.shape, jnp.uint64)
    return plan.backend.for_each(live & ~repeats, plan.backend.sizes.screened_hits, screen_chunk, none)
