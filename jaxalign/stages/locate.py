"""Select and locate: which rows of a read's ranges to follow, and where in the text they lie.

`select` takes the sizes of [reads, ranges], and gives a count of rows for each. A row that is taken is a
*hit*. `locate` takes a chunk of hits, and gives a text position for each.
"""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.work import Chunk, iota, take, unfused
from jaxalign.kernels.fm import Rows, counted_rows
from jaxalign.kernels.parts import has_parts, of_part
from jaxalign.kernels.tables import moved, signed, unsigned
from jaxalign.kernels.walk import WALK, Row, fetch_sample
from jaxalign.stages.context import Effort, Plan
from jaxalign.stages.mapping import Ranges
from jaxalign.stages.score import Search


def smallest_range(sizes: Array) -> Array:
    """Returns the least size above 0 among each read's [reads, ranges], or 0 if it has none.

    The sizes are unsigned, so 0 less 1 wraps round to the greatest number.
    """
    return (sizes - 1).min(axis=1) + 1


def _turns(sizes: Array, reverse: Array, rows_per_range: Array) -> Array:
    """The ranges are served in the order of these numbers: the smallest first.

    Of those that are too large to be taken whole, each strand's smallest go ahead of the rest. Otherwise the
    strand with fewer copies of a repeat would use up the read's rows, and the other would never be seen.
    """
    order = iota(sizes.shape[1])
    sizes = signed(jnp.minimum(sizes, 2**30))
    first_of_strand = jnp.zeros(sizes.shape, bool)
    for strand in range(2):
        own = jnp.where((reverse == strand) & (sizes > 0), sizes, jnp.iinfo(jnp.int32).max)
        first_of_strand |= (order == lax.argmin(own, 1, jnp.int32)[:, None]) & (reverse == strand)
    promoted = rows_per_range + 1 + signed(sizes > signed(smallest_range(unsigned(sizes)))[:, None])
    return jnp.where(sizes <= rows_per_range, sizes, jnp.where(first_of_strand, promoted, sizes + 2))


def select(
    effort: Effort, sizes: Array, reverse: Array, rows_per_range: Array, rows_per_read: Array
) -> Array:
    """Returns how many rows to take from each of [reads, ranges], given their sizes and strands.

    The limits are scalars, or [reads].
    """
    rows_per_range = rows_per_range[..., None]
    whole = (effort.whole_top_range != 0) & (sizes == smallest_range(sizes)[:, None])
    wanted = signed(jnp.minimum(sizes, unsigned(jnp.where(whole, rows_per_read[..., None], rows_per_range))))
    order = iota(sizes.shape[1])
    turns, wanted = unfused((_turns(sizes, reverse, rows_per_range).T, wanted.T))

    def add_rival(before: tuple[Array, Array], rival: tuple[Array, Array, Array]) -> tuple[tuple, None]:
        turn, rows, place = rival
        ahead = (turn < turns) | ((turn == turns) & (place < order[:, None]))
        rows = jnp.where(ahead, rows, 0)
        return (before[0] + rows, before[1] + signed(rows > 0)), None

    none = jnp.zeros_like(wanted)
    (rows, ranges), _ = lax.scan(add_rival, (none, none), (turns, wanted, order), unroll=min(order.size, 24))
    return unfused(jnp.where(ranges < effort.most_ranges, jnp.clip(rows_per_read - rows, 0, wanted), 0)).T


def locate(plan: Plan, search: Search, hits: Chunk, ranges: Ranges, read: Array) -> Array:
    """Returns where each hit puts its strand's first base. `ranges` and `read` are [hits]."""
    index: Any = search.reference
    backend: Any = plan.backend
    # A range's rows are taken in a circle, from a place that the read's hash picks. So where only some are
    # taken, each has the same chance.
    draw = take(search.reads.hash, read) * unsigned(search.settings.effort.random_rows)
    place = draw % ranges.size + unsigned(hits.rank)
    place = jnp.where(place >= ranges.size, place - ranges.size, place)

    def position_of(backend: Any, row: Array, text_length: Array) -> Array:
        walk = backend.iterate(WALK, index, Row(row, ranges.direction), hits.filled)
        sample = backend.map(fetch_sample, index, jnp.where(hits.live, walk.sample, 0), hits.filled)
        position = sample + unsigned(walk.steps)
        return jnp.where(ranges.direction == 0, position, text_length - position)

    if not has_parts(index):
        return moved(position_of(backend, ranges.row + place, index.text_length), -ranges.offset)
    part, row = _row_among_parts(ranges.row, place)
    position = position_of(replace(backend, part=part), row, of_part(index.text_length.each, part))
    return moved(moved(take(index.text.offsets, part), position), -ranges.offset)


def _row_among_parts(parts: tuple[Rows, ...], place: Array) -> tuple[Array, Array]:
    """Returns the part and the row at this place in a range.

    Each part's rows are spread evenly among those of the later parts. So neighbours in the range are about
    those of a single index, and a few rows in a row are a fair sample of all parts.
    """
    sizes = [size.astype(jnp.int64) for size in counted_rows(parts)]
    place, left = place.astype(jnp.int64), sum(sizes[1:], sizes[0])
    part = jnp.zeros(place.shape, jnp.int32)
    for number, size in enumerate(sizes[:-1]):
        share = place * size + (left >> 1)
        earlier = lax.div(share, jnp.maximum(left, 1))  # of this part's rows
        is_later = (part == number) & (share + size < (earlier + 1) * left)
        place = jnp.where(is_later, place - earlier, jnp.where(part == number, earlier, place))
        part += signed(is_later)
        left -= size
    return part, of_part([rows.first for rows in parts], part) + unsigned(place)
