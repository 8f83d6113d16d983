"""Bowtie2's end-to-end mapping quality, in integers so that every device agrees."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxalign.alignments import NO_SCORE

# Steps are (share, MAPQ): the first holds whose share of the score range the best is above the minimum.
Steps = tuple[tuple[float, int], ...]
UNRIVALLED: Steps = (0.8, 42), (0.7, 40), (0.6, 24), (0.5, 23), (0.4, 8), (0.3, 3), (0, 0)
# By the lead over the second best, likewise as a share of the range. A share of 1 is a perfect score.
RIVALLED: dict[float, Steps] = {
    0.9: ((1, 39), (0, 33)),
    0.8: ((1, 38), (0, 27)),
    0.7: ((1, 37), (0, 26)),
    0.6: ((1, 36), (0, 22)),
    0.5: ((1, 35), (0.84, 25), (0.68, 16), (0, 5)),
    0.4: ((1, 34), (0.84, 21), (0.68, 14), (0, 4)),
    0.3: ((1, 32), (0.88, 18), (0.67, 15), (0, 3)),
    0.2: ((1, 31), (0.88, 17), (0.67, 11), (0, 0)),
    0.1: ((1, 30), (0.88, 12), (0.67, 7), (0, 0)),
    2**-20: ((1, 6), (0.67, 6), (0, 2)),
    0: ((0.67, 1), (0, 0)),
}
# Bowtie2 rounds a share to float32 and multiplies in double. Each such share is a whole number of these.
_UNITS = 2**27


def mapping_quality(best: Array, second: Array, least: Array) -> Array:
    score_range = jnp.maximum(-least, 1).astype(jnp.int64)

    def first_reached(amount: Array, steps: list[tuple[float, Array]]) -> Array:
        quality = steps[-1][1]
        for share, value in reversed(steps[:-1]):
            reached = (
                amount.astype(jnp.int64) * _UNITS >= int(float(np.float32(share)) * _UNITS) * score_range
            )
            quality = jnp.where(reached, value, quality)
        return quality

    def by_margin(steps: Steps) -> Array:
        return first_reached(best - least, [(share, jnp.int32(value)) for share, value in steps])

    rivalled = first_reached(
        jnp.abs(best - second), [(lead, by_margin(steps)) for lead, steps in RIVALLED.items()]
    )
    return jnp.where(second == NO_SCORE, by_margin(UNRIVALLED), rivalled)
