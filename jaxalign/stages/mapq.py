"""Bowtie2's mapping quality, in integers so that every device agrees."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxalign.alignments import NO_SCORE

# Steps are (share, MAPQ): the first holds whose share of the score range the best is above the minimum.
Steps = tuple[tuple[float, int], ...]
_ANY_LEAD = 2**-20
# Under None, with no second best; else by the lead over it, likewise as a share of the range.
END_TO_END: dict[float | None, Steps] = {
    None: ((0.8, 42), (0.7, 40), (0.6, 24), (0.5, 23), (0.4, 8), (0.3, 3), (0, 0)),
    0.9: ((1, 39), (0, 33)),
    0.8: ((1, 38), (0, 27)),
    0.7: ((1, 37), (0, 26)),
    0.6: ((1, 36), (0, 22)),
    0.5: ((1, 35), (0.84, 25), (0.68, 16), (0, 5)),
    0.4: ((1, 34), (0.84, 21), (0.68, 14), (0, 4)),
    0.3: ((1, 32), (0.88, 18), (0.67, 15), (0, 3)),
    0.2: ((1, 31), (0.88, 17), (0.67, 11), (0, 0)),
    0.1: ((1, 30), (0.88, 12), (0.67, 7), (0, 0)),
    _ANY_LEAD: ((1, 6), (0.67, 6), (0, 2)),
    0: ((0.67, 1), (0, 0)),
}
LOCAL: dict[float | None, Steps] = {
    None: ((0.8, 44), (0.7, 42), (0.6, 41), (0.5, 36), (0.4, 28), (0.3, 24), (0, 22)),
    0.9: ((0, 40),),
    0.8: ((0, 39),),
    0.7: ((0, 38),),
    0.6: ((0, 37),),
    0.5: ((1, 35), (0.5, 25), (0, 20)),
    0.4: ((1, 34), (0.5, 21), (0, 19)),
    0.3: ((1, 33), (0.5, 18), (0, 16)),
    0.2: ((1, 32), (0.5, 17), (0, 12)),
    0.1: ((1, 31), (0.5, 14), (0, 9)),
    _ANY_LEAD: ((0.5, 11), (0, 2)),
    0: ((0.5, 1), (0, 0)),
}
# Bowtie2 rounds a share to float32 and multiplies in double. Each such share is a whole number of these.
_UNITS = 2**27


def mapping_quality(best: Array, second: Array, least: Array, local: bool = False) -> Array:
    """Returns the MAPQ for the best, second-best and least valid scores, which count down from 0."""
    table = LOCAL if local else END_TO_END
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

    by_lead = [(lead, by_margin(steps)) for lead, steps in table.items() if lead is not None]
    return jnp.where(
        second == NO_SCORE, by_margin(table[None]), first_reached(jnp.abs(best - second), by_lead)
    )
