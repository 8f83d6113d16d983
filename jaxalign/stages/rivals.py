"""Find rivals: another place for either mate of the best pair, in the window beside the other.

In a tandem repeat a mate fits in several places beside one anchor. Its seeds seldom lead to them all, and a
band yields only its best alignment, yet the second-best pair decides the MAPQ.

In: `Mated`. Out: `Slots`, as [1, reads].
"""

from dataclasses import replace

import jax.numpy as jnp

from jaxalign.alignments import NO_SCORE
from jaxalign.stages import reduce
from jaxalign.stages.context import Plan
from jaxalign.stages.mate_search import Mated, for_mates
from jaxalign.stages.reduce import Fragments
from jaxalign.stages.score import Search, Slots, score_bands
from jaxalign.stages.windows import scan_windows, telling_runs, windows_beside


def search_rivals(plan: Plan, search: Search, mated: Mated, fragments: Fragments) -> Slots:
    """Returns a slot that holds the rival, if there is one, of each mate of the best pair."""
    best = mated.best
    length = search.reads.length
    # Each read's own window, beside its mate.
    windows = reduce.of_mate(windows_beside(search, best.mates, fragments))
    low, high = reduce.diagonal_span(best.mates, length)
    clipped = sum(best.mates.clips, jnp.zeros_like(length))
    # A tie settles a pair's MAPQ, but under --split each mate has its own.
    matters = best.score > (NO_SCORE if plan.split else best.second_score)
    fit = scan_windows(plan, search, windows, clipped, (low, high), matters)

    # The band stops short of the best alignment's diagonals, or it would only find that again.
    apart = jnp.maximum(low - fit.diagonal, fit.diagonal - high)
    band = best.mates._replace(diagonal=fit.diagonal, reach=jnp.minimum(apart - 1, plan.band // 2))
    promising = fit.runs >= telling_runs(length - clipped)
    found = score_bands(replace(plan, narrowed=True), for_mates(plan, search), band, promising)
    plan.note("rivals", found=found)
    return reduce.one_slot(found)
