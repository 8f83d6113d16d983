"""From a batch's symbols to both strands of each read, its limits and its tie-breaking hash.

In: uint8 symbols as [reads, width], with each read's length and name hash. Out: `Reads`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxalign.alignments import Filter
from jaxalign.backends.work import iota, take
from jaxalign.kernels.tables import N_CODE, N_PLANE, PENALTY_SHIFT, Strands, signed, unsigned
from jaxalign.stages.context import Plan, Settings
from jaxalign.symbols import N_SYMBOL

MIXERS = 0x7FEB352D, 0x846CA68B


class Reads(NamedTuple):
    """A batch's reads as the stages use them. All but `strands` are [reads], and mates lie side by side."""

    strands: Strands
    number: Array  # which pair of strands is the read's
    length: Array  # 0 for a read that is filtered, or that only pads the batch
    min_score: Array
    n_ceiling: Array
    mean_penalty: Array  # in sixteenths
    hash: Array  # uint32, of the name, bases and penalties
    filter: Array
    open_strands: Array  # a bit for each that may be searched

    def of(self, read: Array) -> "Reads":
        """Returns these reads, in this order and as often as they are named."""
        return Reads(self.strands, *(take(column, read) for column in self[1:]))


def mix(word: Any) -> Any:
    """Scrambles a uint32 reversibly, so that every bit stirs every other. It takes NumPy's arrays too."""
    for multiplier in MIXERS:
        word = (word ^ (word >> 16)) * np.uint32(multiplier)
    return word ^ (word >> 16)


def unmix(word: Array) -> Array:
    """Undoes `mix`."""
    for multiplier in reversed(MIXERS):
        word = (word ^ (word >> 16)) * jnp.uint32(pow(multiplier, -1, 2**32))
    return word ^ (word >> 16)


def _bit_planes(codes: Array, count: int) -> Array:
    """Returns uint32 [..., words, planes], with which a kernel compares 32 bases at once.

    Plane p holds bit p of each code. One product gathers that bit from four codes.
    """
    planes = []
    for first in range(0, count, 8):
        own_bytes = (codes >> first if first else codes).astype(jnp.uint8)
        fours = lax.bitcast_convert_type(own_bytes.reshape(*codes.shape[:-1], -1, 1, 8, 4), jnp.uint32)
        lowest_bits = (fours >> unsigned(iota(min(count - first, 8)))[:, None]) & 0x01010101
        nibbles = (lowest_bits * 0x10204080) >> 28
        planes.append((nibbles << unsigned(4 * iota(8))).sum(axis=-1, dtype=jnp.uint32))
    return jnp.concatenate(planes, axis=-1)


def prepare(plan: Plan, settings: Settings, symbols: Array, lengths: Array, name_hashes: Array) -> Reads:
    """Encodes both strands of each read, and filters the reads that are too short or have too many Ns."""
    reads, width = symbols.shape
    place = iota(width)
    inside = place < lengths[:, None]
    base = jnp.where(symbols >= N_SYMBOL, N_CODE, symbols & 3).astype(plan.layout.code_type)
    penalty = take(settings.penalties.astype(plan.layout.code_type), signed(symbols >> 2))
    forward = jnp.where(inside, base | (penalty << PENALTY_SHIFT), 0)
    complement = jnp.where(inside & (base != N_CODE), forward ^ 3, forward)
    turned = jnp.pad(complement[:, ::-1], [(0, 0), (0, width)])
    reverse = jax.vmap(lambda row, length: lax.dynamic_slice(row, [width - length], [width]))(turned, lengths)
    codes = jnp.stack([forward, reverse], axis=1)

    planes = _bit_planes(codes, plan.layout.planes)

    # Words past the read's end are 0 and add nothing, so the hash does not depend on the batch's width.
    words = planes[:, 0].reshape(reads, -1)
    content = mix(words * unsigned(2 * iota(words.shape[1]) + 1)).sum(axis=1, dtype=jnp.uint32)

    n_ceiling = take(settings.n_ceilings, lengths)
    set_bits = lax.population_count(planes[:, 0]).sum(axis=1, dtype=jnp.int32)  # [reads, planes]
    too_many_ns = set_bits[:, N_PLANE] > n_ceiling
    penalty_bits = set_bits[:, PENALTY_SHIFT:]
    total_penalty = (penalty_bits << iota(penalty_bits.shape[1])).sum(axis=1, dtype=jnp.int32)
    min_score = take(settings.min_scores, lengths)
    filters = {Filter.LN: lengths < settings.shortest_read, Filter.NS: too_many_ns, Filter.SC: min_score > 0}
    why_filtered = signed(jnp.select(list(filters.values()), list(map(int, filters)), 0))
    return Reads(
        strands=Strands(codes.reshape(-1), planes.reshape(-1)),
        number=iota(reads),
        length=jnp.where(why_filtered == 0, lengths, 0),
        min_score=min_score,
        n_ceiling=n_ceiling,
        mean_penalty=16 * total_penalty // jnp.maximum(lengths, 1),
        hash=mix(content ^ name_hashes ^ mix(unsigned(settings.tie_seed))),
        filter=why_filtered,
        open_strands=take(settings.open_strands, iota(reads) & 1),
    )
