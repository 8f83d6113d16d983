"""From hits to each read's few most promising diagonals, which are those with the greatest keys.

A key is uint64: from the top, how good the screen's estimate is, the diagonal scrambled by the read's
hash, the strand, and the ungapped penalty. So hits on one diagonal have one key, ties fall evenly
among copies of a repeat, and the outcome does not depend on how hits were cut into chunks. 0 is none.

In: located hits, as [hits]. Out: their keys. Each read's best, as [slots, reads], unpack to `Candidates`.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Backend, Ops
from jaxalign.backends.work import iota, take
from jaxalign.kernels import screen
from jaxalign.kernels.dp import LOWEST_SCORE
from jaxalign.kernels.tables import DeviceIndex, Layout, moved, sequence_at, signed, unsigned
from jaxalign.stages.bit_fields import BitFields
from jaxalign.stages.context import Plan
from jaxalign.stages.mapping import Ranges
from jaxalign.stages.prepare import mix, unmix
from jaxalign.stages.score import Search

PENALTY_BITS = 15
NO_PENALTY = (1 << PENALTY_BITS) - 1  # stands for no alignment
HOPELESS = 1 - LOWEST_SCORE  # greater penalties are cut down to this
# Added to the estimate of a hit on an ALT contig, so that it takes no slot from one on the primary assembly.
ALT_DEMOTION = 1 << (PENALTY_BITS - 1)
_KEY = BitFields(promise=PENALTY_BITS, scrambled_origin=32, scrambled_strand=1, ungapped=PENALTY_BITS)
# In an index of several parts an origin has four bits more, which the key takes from the ungapped penalty.
# That keeps its codes for a read that does not fit. A penalty of _LEFT_TO_DP or more counts as hopeless.
_FOLDED = BitFields(high_origin=4, ungapped=11)
_LEFT_TO_DP = 1023
_MISFIT_SHIFT = NO_PENALTY - 2047


class Candidates(NamedTuple):
    """Diagonals on which reads may align, as [slots, reads], the most promising first.

    A diagonal's `origin` is where in the text the strand's first base lies. Penalties are scores with the
    sign turned.
    """

    estimate: Array  # NO_PENALTY in an empty slot
    # Where the whole read does not fit, NO_PENALTY less the place of a base that lies in the right sequence.
    ungapped: Array
    origin: Array  # uint32, or int64 in an index of several parts
    reverse: Array


def _folded(candidates: Candidates) -> Candidates:
    """Moves the high bits of int64 origins into the ungapped penalties."""
    _, ungapped, origin, _ = candidates
    short = jnp.where(ungapped > HOPELESS, ungapped - _MISFIT_SHIFT, jnp.minimum(ungapped, _LEFT_TO_DP))
    folded = _FOLDED.pack(jnp.int32, high_origin=origin >> 32, ungapped=short)
    return candidates._replace(ungapped=folded, origin=unsigned(origin))


def _unfolded(low_origin: Array, folded: Array) -> tuple[Array, Array]:
    """Returns the origins and the ungapped penalties that `_folded` was given."""
    short = _FOLDED.get(folded, "ungapped")
    ungapped = jnp.where(short > _LEFT_TO_DP, short + _MISFIT_SHIFT, short)
    origin = moved(_FOLDED.get(folded, "high_origin").astype(jnp.int64) << 32, low_origin)
    return origin, jnp.where(short == _LEFT_TO_DP, HOPELESS, ungapped)


def pack(candidates: Candidates, read_hash: Array) -> Array:
    """Returns each candidate's key. The greater the key, the more promising the candidate."""
    if candidates.origin.dtype == jnp.int64:
        candidates = _folded(candidates)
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


def unpack(plan: Plan, keys: Array, read_hash: Array) -> Candidates:
    """Returns the candidates that these keys stand for."""
    origin = unmix(unsigned(_KEY.get(keys, "scrambled_origin"))) ^ read_hash
    ungapped = signed(_KEY.get(keys, "ungapped"))
    if plan.has_parts:
        origin, ungapped = _unfolded(origin, ungapped)
    return Candidates(
        estimate=NO_PENALTY - signed(promise_of(keys)),
        ungapped=jnp.where(keys == 0, NO_PENALTY, ungapped),
        origin=origin,
        reverse=signed((unsigned(_KEY.get(keys, "scrambled_strand")) ^ read_hash) & 1),
    )


def _place(ops: Ops, index: DeviceIndex, origin: Array, sequence: Array) -> tuple[Array, Array]:
    """Returns a diagonal's place in a sequence, and the sequence's length."""
    first, end = ops.load_run(index.starts, sequence, 2)
    return signed(origin - first), signed(end - first)


def _home(ops: Ops, index: DeviceIndex, candidate: tuple[Array, Array]) -> tuple[Array, Array]:
    origin, ungapped = candidate
    base = jnp.where(ungapped > HOPELESS, NO_PENALTY - ungapped, jnp.int32(0))
    sequence = sequence_at(ops, index, origin + unsigned(base))
    return sequence, _place(ops, index, origin, sequence)[0]


def home_of(backend: Backend, index: DeviceIndex, candidates: Candidates) -> tuple[Array, Array]:
    """Returns the reference sequence that each candidate lies in, and its diagonal there."""
    origin = candidates.origin
    homes = backend.map(_home, index, (origin.ravel(), candidates.ungapped.ravel()), jnp.int32(origin.size))
    return jax.tree.map(lambda array: array.reshape(origin.shape), homes)


class Diagonals(NamedTuple):
    """Hits, by all that the screen's verdict on them depends on."""

    strand: Array
    origin: Array
    sequence: Array | None  # in local mode, the one under the seed

    def differ_from_last(self, before: "Diagonals") -> Array:
        """Marks the hits that differ from the one before, which for the first is `before`."""
        changes = jax.tree.map(lambda array, first: array != jnp.append(first, array[:-1]), self, before)
        return jax.tree.reduce(jnp.logical_or, changes)


def no_diagonal(plan: Plan) -> Diagonals:
    origin = jnp.int64(0) if plan.has_parts else jnp.uint32(0)
    return Diagonals(jnp.int32(-1), origin, jnp.int32(0) if plan.local else None)


def diagonals_of(
    plan: Plan, index: DeviceIndex, read: Array, ranges: Ranges, origin: Array, count: Array
) -> Diagonals:
    """A hit belongs to the sequence under its read's middle; in local mode, to the one under its seed."""
    seed = moved(origin, ranges.offset - ranges.direction)
    sequence = plan.backend.map(sequence_at, index, seed, count) if plan.local else None
    return Diagonals(2 * read + ranges.reverse, origin, sequence)


class _HitTables(NamedTuple):
    reference: DeviceIndex
    screened: screen.ScreenTables
    length: Array  # of each read
    n_ceiling: Array


def _penalties(layout: Layout, ops: Ops, shared: _HitTables, hit: Diagonals) -> tuple[Array, Array]:
    """The kernel that gives a hit the `estimate` and `ungapped` of a candidate."""
    index = shared.reference
    length, n_ceiling = (ops.load(table, hit.strand >> 1) for table in (shared.length, shared.n_ceiling))
    local = hit.sequence is not None
    sequence = (
        sequence_at(ops, index, hit.origin + unsigned(length >> 1)) if hit.sequence is None else hit.sequence
    )
    start, room = _place(ops, index, hit.origin, sequence)
    # The read's base that is nearest its middle, of those that lie in the sequence.
    inner_base = jnp.clip(length >> 1, -start, room - 1 - start)
    in_text = unsigned(inner_base) < unsigned(length) if local else inner_base == (length >> 1)
    laid = screen.Hit(hit.strand, jnp.where(in_text, hit.origin, jnp.uint32(0)), length)
    found = screen.screen(layout, local, ops, shared.screened, laid)
    fits = (start >= 0) & (start <= room - length) & (found.ambiguous <= n_ceiling)
    ungapped = jnp.where(fits, jnp.minimum(found.ungapped, HOPELESS), NO_PENALTY - inner_base)
    guess = jnp.minimum(shared.screened.costs.cheapest_gap + (found.gapped_guess >> 4), HOPELESS)
    estimate = jnp.minimum(ungapped, guess) + ALT_DEMOTION * ops.load(index.alt, sequence)
    return jnp.where(in_text, estimate, jnp.int32(NO_PENALTY)), ungapped


def screen_hits(plan: Plan, search: Search, hits: Diagonals, count: Array, wanted: Array) -> Array:
    """Scores the wanted ones of the first `count` hits without DP, and returns their keys. The rest get 0."""
    index, settings, reads = search
    screened = screen.ScreenTables(index.text, reads.strands, settings.costs)
    shared = _HitTables(index, screened, reads.length, reads.n_ceiling)
    wanted &= iota(wanted.size) < count
    none = jnp.int32(NO_PENALTY), jnp.int32(NO_PENALTY)
    kernel = partial(_penalties, plan.layout)
    estimate, ungapped = plan.backend.map_marked(kernel, shared, hits, count, wanted, none)
    candidates = Candidates(estimate, ungapped, origin=hits.origin, reverse=hits.strand & 1)
    return pack(candidates, take(reads.hash, hits.strand >> 1))
