"""BWA-MEM's mapping quality, from 0 to 60, in integers so that every device agrees."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxalign.kernels.strips import WIDEST_BAND
from jaxalign.kernels.tables import signed
from jaxalign.options.search import LONGEST_READ

HIGHEST_MAPQ = 60
MOST_FROM_A_MATE = 40  # that a pair's quality may add to a read's own

# Fractions are held as whole numbers of 1 / 4096.
_BITS = 12
_PHRED_PER_POINT = 6.02
# A longer alignment needs a greater lead. Item n is the quality that a point of lead is worth at n bases.
_LENGTHS = np.arange(LONGEST_READ + WIDEST_BAND + 1)
_DAMPING = np.where(_LENGTHS < 50, 1, 3 / np.log(np.maximum(_LENGTHS, 2)))
_WORTH_BY_LENGTH = np.rint(_PHRED_PER_POINT * _DAMPING**2 * (1 << _BITS)).astype(np.int64)
# Item n is the quality that is lost to n close rivals.
_CROWDING = np.rint(4.343 * np.log(np.arange(32) + 1)).astype(np.int32)


def read_quality(
    score: Array, rival: Array, close_rivals: Array, span: Array, match: Array, mismatch: Array
) -> Array:
    """The quality of an alignment of `span` bases, given its best rival's score. Scores count up from 0.

    `mismatch` is what a base loses by not matching, its bonus included.
    """
    span = jnp.clip(span, 1, len(_LENGTHS) - 1)
    identity = (1 << _BITS) - ((span * match - score) << _BITS) // (span * mismatch)
    identity_squared = (identity * identity) >> _BITS
    weight = jnp.asarray(_WORTH_BY_LENGTH)[span] * ((identity_squared * identity_squared) >> _BITS).astype(
        jnp.int64
    )
    return _rounded_quality((weight * (score - rival).astype(jnp.int64)) >> _BITS, close_rivals, match)


def pair_quality(score: Array, rival: Array, close_rivals: Array, match: Array) -> Array:
    """The quality of a proper pair, given the better of the second pair's score and that of no pair."""
    lead = (score - rival).astype(jnp.int64)
    return _rounded_quality(round(_PHRED_PER_POINT * (1 << _BITS)) * lead, close_rivals, match)


def quality_in_pair(own: Array, pair: Array) -> Array:
    """The quality of a mate of a proper pair, from its own and the pair's."""
    return jnp.maximum(own, jnp.minimum(pair, own + MOST_FROM_A_MATE))


def _rounded_quality(fraction: Array, close_rivals: Array, match: Array) -> Array:
    quality = signed((fraction // match.astype(jnp.int64) + (1 << (_BITS - 1))) >> _BITS)
    crowding = jnp.asarray(_CROWDING)[jnp.minimum(close_rivals, len(_CROWDING) - 1)]
    return jnp.clip(quality - crowding, 0, HIGHEST_MAPQ)
