"""Keep: add a chunk of screened hits to what their reads have collected, which kernels/collect.py describes.

In and out: uint32 [words, reads].

The kernel takes a step for each of a read's hits, and there may be hundreds. Where a step costs as much as an
operation on whole arrays, segment maxima give the same result several times sooner.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Backend
from jaxalign.backends.work import iota, take
from jaxalign.kernels import collect
from jaxalign.kernels.collect import LARGEST_COUNT, Wide


class Screened(NamedTuple):
    """A chunk of hits, in the order of their reads and ranges."""

    read: Array
    reverse: Array
    rank: Array  # within its range
    key: Array  # uint64; 0 is none
    sample: Array  # uint64


class Kept(NamedTuple):
    """A `collect.Collected` for all reads. Its lists are the rows of uint64 [rows, reads]."""

    keys: Array
    leaders: Array
    samples: Array
    tally: Array


def unpacked(slots: int, words: Array) -> Kept:
    *groups, tally = collect.from_words(slots, list(words))
    return Kept(*(jnp.stack([wide.joined() for wide in group]) for group in (*groups, [tally])))


def keep_hits(
    backend: Backend, slots: int, words: Array, hits: Screened, begin: Array, end: Array, count: Array
) -> Array:
    """Each of the first `count` reads has the hits from `begin` up to `end`. No read has any later ones."""
    if backend.steps_are_dear:
        kept = _with_segment_maxima(unpacked(slots, words), hits, end[-1])
        return jnp.stack(Wide.of(jnp.concatenate(kept)), axis=1).reshape(words.shape)
    narrow = collect.Hits(hits.reverse, hits.rank, Wide.of(hits.key), Wide.of(hits.sample))
    shared = collect.CollectTables(narrow, words.ravel())
    readers = collect.Reader(iota(end.size), begin, end)
    after = backend.iterate(collect.collect(slots, end.size), shared, readers, count)
    return jnp.stack(jax.tree.leaves(after.collected))


def _with_segment_maxima(kept: Kept, hits: Screened, filled: Array) -> Kept:
    place = iota(hits.read.size)
    read = jnp.where(place < filled, hits.read, kept.tally.size)  # the padding is dropped

    # A range is named by the place of its first hit. Range 0 may have begun in the chunk before.
    range_ = jnp.where(place < filled, jnp.maximum(place - hits.rank, 0), place)
    earlier = jnp.where((place == 0) & (hits.rank > 0), take(kept.tally, hits.read), 0)
    earlier_ties = earlier & LARGEST_COUNT
    best = (earlier - earlier_ties).at[range_].max(hits.sample)
    ties = jnp.where(best == earlier - earlier_ties, earlier_ties, 0)
    ties = ties.at[range_].add((hits.sample == take(best, range_)).astype(jnp.uint64))
    tally = take(best + jnp.minimum(ties, LARGEST_COUNT), range_)
    return Kept(
        keys=_greatest_distinct(kept.keys, hits.key, read),
        leaders=kept.leaders.at[hits.reverse, read].max(hits.key, mode="drop"),
        samples=kept.samples.at[hits.reverse, read].max(tally, mode="drop"),
        tally=jnp.full_like(kept.tally, tally[filled - 1]),
    )


def _greatest_distinct(kept: Array, keys: Array, read: Array) -> Array:
    inside = jnp.minimum(read, kept.shape[1] - 1)

    def next_slot(above: Array | None) -> Array:
        best = kept[0] if above is None else jnp.where(kept < above, kept, jnp.uint64(0)).max(axis=0)
        # Keys that cannot win are dropped, since on a GPU updates of one element queue up.
        contends = keys > take(best, inside)
        if above is not None:
            contends &= keys < take(above, inside)
        return best.at[jnp.where(contends, read, best.size)].max(
            keys, mode="drop", wrap_negative_indices=False
        )

    rows = [next_slot(None)]
    while len(rows) < len(kept):
        rows.append(next_slot(rows[-1]))
    return jnp.stack(rows)
