"""Bridge: align a read's best clipped alignments again in a wide band, in case a long gap beats the clip.

In and out: `Slots`, as [slots, reads].
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import iota, take
from jaxalign.stages import reduce
from jaxalign.stages.context import Plan
from jaxalign.stages.score import Realigned, Search, Slots, realign

MOST_BRIDGED = 4  # of one read's alignments


def bridge_gaps(plan: Plan, search: Search, slots: Slots) -> Slots:
    costs, length = search.settings.costs, search.reads.length
    # The usual band has tried every gap of under half its width, and a longer one must be paid for.
    extension = jnp.minimum(costs.deletion_extend, costs.insertion_extend)
    least_cost = costs.cheapest_gap + (plan.band // 2 - 1) * extension
    could_pay = costs.match * jnp.maximum(*slots.clips) + costs.clip > least_cost
    near_best = slots.score + search.settings.splitting.unpaired_penalty >= slots.score.max(axis=0)
    # The first slot is a copy of the best, so its twin needs no turn.
    twin = reduce.same_placement(slots, jax.tree.map(lambda array: array[0], slots), length)
    twin &= iota(len(twin))[:, None] > 0
    wanted = reduce.first_flags((slots.score > NO_SCORE) & could_pay & near_best & ~twin, MOST_BRIDGED)

    def bridges(dp: Realigned) -> Array:
        return (dp.new.score > dp.old.score) & reduce.same_placement(dp.new, dp.old, take(length, dp.read))

    bridged = realign(
        plan.for_long_gaps(), search, slots, wanted, bridges, reach=jnp.int32(plan.mate_band // 2)
    )
    plan.note("bridged", bridged=bridged.score > slots.score, found=bridged)
    return bridged
