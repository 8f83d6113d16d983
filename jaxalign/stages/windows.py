"""The window beside an alignment, its *anchor*, in which the other mate would make a concordant pair.

In: anchors, as `Slots` of any shape that ends in [reads]. Out: a window, or a fit, for each.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.work import Chunk, take
from jaxalign.kernels import scan
from jaxalign.kernels.tables import moved
from jaxalign.stages import reduce
from jaxalign.stages.context import Plan
from jaxalign.stages.reduce import Fragments
from jaxalign.stages.score import Bounds, Search, Slots, sequence_length

# Chance gives a diagonal this many matching runs in about one window of a hundred.
FEWEST_RUNS = 4


class Windows(NamedTuple):
    """Where each anchor's mate is sought. The arrays have the anchors' shape, and lie in their columns."""

    read: Array  # the mate
    length: Array  # the mate's
    sequence: Array
    reverse: Array  # the strand that the mate must be on
    likeliest: Array  # the diagonal that gives the typical fragment length
    rightward: Array  # whether the mate lies downstream of the anchor
    bounds: Bounds

    def diagonals(self, margin: Array | int) -> tuple[Array, Array]:
        """Returns the first and the number of the diagonals that hold the whole mate, plus margins."""
        spare = self.bounds.most_end - self.bounds.least_start - self.length
        return self.bounds.least_start - margin, jnp.maximum(spare + 2 * margin, 0) + 1

    def past_the_limit(self, distance: int) -> Array:
        """The diagonal on which the mate makes a fragment that is too long by this much."""
        bounds = self.bounds
        return jnp.where(
            self.rightward, bounds.most_end - self.length + distance, bounds.least_start - distance
        )


def windows_beside(search: Search, anchors: Slots, fragments: Fragments) -> Windows:
    """Returns the window in which each anchor's mate would make a concordant pair with it."""
    mate, mate_length = reduce.of_mate((search.reads.number, search.reads.length))
    turns = reduce.turns(fragments, mate)
    upstream = anchors.reverse == turns
    windows = Windows(
        read=mate,
        length=mate_length,
        sequence=anchors.sequence,
        # The side opposite the anchor's, turned into a strand of the mate.
        reverse=anchors.reverse ^ turns ^ 1 ^ reduce.of_mate(turns),
        likeliest=jnp.where(
            upstream, anchors.start + fragments.typical - mate_length, anchors.end - fragments.typical
        ),
        rightward=upstream,
        bounds=_mate_bounds(search, anchors, upstream, fragments),
    )
    return jax.tree.map(lambda array: jnp.broadcast_to(array, upstream.shape), windows)


def _mate_bounds(search: Search, anchors: Slots, upstream: Array, fragments: Fragments) -> Bounds:
    """The places that may make the mate concordant with each anchor."""
    room = sequence_length(search.reference, anchors.sequence)
    start, end = anchors.start, anchors.end
    mate_length = reduce.of_mate(search.reads.length)
    longest = jnp.clip(jnp.maximum(end - start, mate_length), fragments.longest, fragments.longest_nested)
    # How far the mate may reach back past the anchor's outer end. It is negative if they may not overlap.
    past = jnp.where(fragments.overlap != 0, fragments.dovetail * mate_length, start - end)
    rightmost = start + jnp.minimum(longest, room - start)
    least_end = jnp.maximum(end, start + fragments.shortest) - jnp.maximum(past, 0)
    to_the_right = Bounds(
        least_start=jnp.maximum(start - past, 0),
        most_start=rightmost,
        least_end=least_end,
        most_end=rightmost,
    )
    leftmost = jnp.maximum(end - longest, 0)
    most_start = jnp.minimum(start, end - fragments.shortest) + jnp.maximum(past, 0)
    to_the_left = Bounds(
        least_start=leftmost,
        most_start=most_start,
        least_end=leftmost,
        most_end=end + jnp.minimum(past, room - end),
    )
    return reduce.choose(upstream, to_the_right, to_the_left)


def telling_runs(aligned_bases: Array) -> Array:
    """How many matching runs on one diagonal suggest an alignment of this many bases: a quarter of them."""
    return jnp.maximum(aligned_bases // (4 * scan.RUN), FEWEST_RUNS)


def scan_windows(
    plan: Plan,
    search: Search,
    windows: Windows,
    margin: Array,
    skipped: tuple[Array, Array],
    wanted: Array,
) -> scan.Fit:
    """Where the mate fits best in each wanted window, apart from the first to the last `skipped` diagonal."""
    first, diagonals = windows.diagonals(margin)
    items = scan.Window(
        strand=2 * windows.read + windows.reverse,
        length=windows.length,
        origin=moved(take(search.reference.starts, windows.sequence), first),
        diagonals=diagonals,
        favoured=windows.likeliest - first,
        first_skipped=skipped[0] - first,
        last_skipped=skipped[1] - first,
    )

    def scan_chunk(chunk: Chunk, fits: scan.Fit) -> scan.Fit:
        own = chunk.gather(items)
        shared = scan.ScanTables(search.reference.text, search.reads.strands, own.diagonals.max())
        found = plan.backend.map(partial(scan.best_fit, plan.layout), shared, own, chunk.filled)
        return chunk.scatter(fits, found)

    zero = jnp.zeros_like(first)
    fits = plan.backend.for_each(wanted, plan.backend.sizes.scans, scan_chunk, scan.Fit(zero, zero))
    return fits._replace(diagonal=first + fits.diagonal)
