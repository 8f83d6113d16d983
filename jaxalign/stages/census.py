"""A count of a read's best copies on each strand, so that every copy of a repeat has the same chance.

Only some rows of a large range are located, as many on one strand as on the other. Among the hits, the strand
with fewer copies therefore has more than its share. So the strand is drawn first, by its estimated number of
copies, and that strand's best candidate takes the first slot, which wins ties.

In: what kernels/collect.py has kept of each read's hits. Out: a strand for each read.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxalign.kernels.collect import COUNT_BITS, LARGEST_COUNT
from jaxalign.kernels.tables import signed
from jaxalign.stages.bit_fields import BitFields
from jaxalign.stages.candidates import PENALTY_BITS, promise_of, unpack
from jaxalign.stages.context import Plan
from jaxalign.stages.prepare import mix

NO_STRAND = -1
# A sample is uint64. From the top: its hits' best promise; how small its range is; the rows that were taken
# from the range; and how many of those had that promise. So the greatest is the most telling.
_SIZE_BITS = 23
_SAMPLE = BitFields(promise=PENALTY_BITS, smallness=_SIZE_BITS, taken=COUNT_BITS, ties=COUNT_BITS)
_LARGEST_SIZE = (1 << _SIZE_BITS) - 1


class Census(NamedTuple):
    """The best key and the most telling range of each strand, as uint64 [strands, reads]."""

    best_key: Array
    sample: Array


def sample_of(keys: Array, size: Array, taken: Array) -> Array:
    """Returns the sample that each hit would make of its range, before any ties are counted."""
    return _SAMPLE.pack(
        jnp.uint64,
        promise=promise_of(keys),
        smallness=_LARGEST_SIZE - jnp.minimum(size, _LARGEST_SIZE),
        taken=jnp.minimum(taken, LARGEST_COUNT),
        ties=jnp.zeros_like(taken),
    )


def draw_strand(plan: Plan, census: Census, read_hash: Array) -> Array:
    """Draws each read's strand, with chances in proportion to the strands' copies.

    It gives NO_STRAND where the hits need no correction, or one strand is plainly better.
    """
    sample = census.sample.astype(jnp.int64)
    ties = _SAMPLE.get(sample, "ties")
    taken = _SAMPLE.get(sample, "taken")
    size = _LARGEST_SIZE - _SAMPLE.get(sample, "smallness")
    copies = ties * size // jnp.maximum(taken, 1)
    lot = (mix(~read_hash).astype(jnp.int64) * copies.sum(axis=0)) >> 32

    best = unpack(plan, census.best_key, read_hash)
    # An estimate with gaps or clips depends on where the seeds fell, so it cannot tell the better strand.
    guessed = (best.estimate < best.ungapped).all(axis=0)
    uneven = jnp.where(best.estimate[0] == best.estimate[1], (taken < size).any(axis=0), guessed)
    return jnp.where(uneven & (census.best_key != 0).all(axis=0), signed(lot < copies[1]), NO_STRAND)


def drawn_strand_first(keys: Array, census: Census, strand: Array) -> Array:
    """Returns the [slots, reads] keys, with the drawn strand's best moved or added to the front."""
    drawn = jnp.where(strand == 0, census.best_key[0], census.best_key[1])
    leader = jnp.where(strand == NO_STRAND, keys[0], drawn)
    # The keys fall from slot to slot, so those that were ahead of the leader move one back.
    rest = jnp.where(keys[:-1] > leader, keys[:-1], keys[1:])
    return jnp.concatenate([leader[None], rest])
