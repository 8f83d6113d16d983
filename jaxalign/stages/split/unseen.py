"""What the search may have missed in a repeat that has more copies than a read has slots.

In: the result of seeding, and the `Slots` that its candidates became. Out: a penalty for each read.
"""

import jax.numpy as jnp
from jax import Array

from jaxalign.alignments import NO_SCORE
from jaxalign.stages.candidates import ALT_DEMOTION
from jaxalign.stages.extension import ESTIMATE_SLACK
from jaxalign.stages.score import Search, Slots
from jaxalign.stages.seeding import Seeded


def unseen_penalty(search: Search, seeded: Seeded, slots: Slots) -> Array:
    """`Seeded.unseen_penalty`, corrected by what the DP has shown.

    The screen overestimates what a read with a gap loses. It did so for the copies that got no slot as much
    as for those that did, and left uncorrected, that would stop the search for the read beside its mate.
    """
    estimate = seeded.candidates.estimate
    score = slots.score[-len(estimate) :]  # the slot before these is a copy of the best
    excess = jnp.where((score > NO_SCORE) & (estimate < ALT_DEMOTION), estimate + score, 0).max(axis=0)
    excess = jnp.clip(excess, 0, ESTIMATE_SLACK * search.settings.worst_mismatch)
    return jnp.clip(estimate[-1] - excess, 0, seeded.unseen_penalty)
