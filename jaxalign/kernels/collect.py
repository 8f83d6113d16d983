"""A read takes in its hits one after another, and keeps the best. stages/census.py says what a sample is.

    keys      the greatest distinct keys of all its hits, in falling order
    leaders   the greatest key on each strand
    tally     the greatest sample of the range so far, to which is added how many of its hits have that one
    samples   the greatest tally on each strand

None of these depends on how the hits were cut into chunks. Between chunks they lie in uint32 [words, reads].
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Machine, Ops
from jaxalign.kernels.tables import unsigned

COUNT_BITS = 13  # the lowest of a sample, which are 0 in a hit's own
LARGEST_COUNT = (1 << COUNT_BITS) - 1


class Wide(NamedTuple):
    """A uint64 as two uint32, since kernels have no more bits."""

    high: Array
    low: Array

    @staticmethod
    def of(number: Array) -> "Wide":
        return Wide(unsigned(number >> 32), unsigned(number))

    def joined(self) -> Array:
        return (self.high.astype(jnp.uint64) << 32) | self.low.astype(jnp.uint64)

    def above(self, other: "Wide") -> Array:
        return (self.high > other.high) | ((self.high == other.high) & (self.low > other.low))

    def equals(self, other: "Wide") -> Array:
        return (self.high == other.high) & (self.low == other.low)


class Collected(NamedTuple):
    keys: list[Wide]
    leaders: list[Wide]
    samples: list[Wide]
    tally: Wide


class Hits(NamedTuple):
    """A chunk of hits, in the order of their reads and ranges."""

    reverse: Array
    rank: Array  # within its range
    key: Wide  # 0 is none
    sample: Wide


class CollectTables(NamedTuple):
    hits: Hits
    before: Array  # the flattened [words, reads]


class Reader(NamedTuple):
    """A read, whose hits in this chunk lie from `begin` up to `end`."""

    number: Array  # which rises by one from item to item
    begin: Array
    end: Array


class Collecting(NamedTuple):
    collected: Collected
    place: Array  # of the next hit
    hit: Hits  # that one, which is loaded a step ahead so that a GPU need not wait for it
    left: Array  # how many hits


def word_count(slots: int) -> int:
    return _structure(slots).num_leaves


def from_words(slots: int, words: list[Array]) -> Collected:
    return jax.tree.unflatten(_structure(slots), words)


def _structure(slots: int) -> jax.tree_util.PyTreeDef:
    wide = Wide(*[...] * 2)  # type: ignore[arg-type]
    return jax.tree.structure(Collected([wide] * slots, [wide] * 2, [wide] * 2, wide))


def _choose(condition: Array, chosen: Wide, other: Wide) -> Wide:
    return jax.tree.map(partial(jnp.where, condition), chosen, other)


def _inserted(keys: list[Wide], key: Wide) -> list[Wide]:
    """Each slot that the key beats takes the key, or what stood in the slot before if it beats that too."""
    inserted = []
    arrival, is_new = key, ~key.equals(keys[0])
    for kept in keys:
        is_new &= ~key.equals(kept)
        beats = is_new & key.above(kept)
        inserted.append(_choose(beats, arrival, kept))
        arrival = _choose(beats, kept, key)
    return inserted


def _tallied(tally: Wide, hit: Hits) -> Wide:
    """A range's samples differ only in their high words."""
    tally = _choose((hit.rank == 0) | (hit.sample.high > tally.high), hit.sample, tally)
    counts = (hit.sample.high == tally.high) & ((tally.low & LARGEST_COUNT) != LARGEST_COUNT)
    return tally._replace(low=jnp.where(counts, tally.low + 1, tally.low))


def _by_strand(greatest: list[Wide], reverse: Array, value: Wide) -> list[Wide]:
    return [
        _choose((reverse == strand) & value.above(own), value, own) for strand, own in enumerate(greatest)
    ]


def collect(slots: int, reads: int) -> Machine:
    """Returns the machine that adds a `Reader`'s hits to what it has collected."""

    def arrive(ops: Ops, shared: CollectTables, read: Reader, place: Array) -> tuple[Array, Hits, Array]:
        inside = jnp.maximum(jnp.minimum(place, read.end - 1), 0)
        return place, jax.tree.map(lambda column: ops.load(column, inside), shared.hits), read.end - place

    def start(ops: Ops, shared: CollectTables, read: Reader) -> Collecting:
        words = [
            ops.load_in_line(shared.before, word * reads + read.number) for word in range(word_count(slots))
        ]
        return Collecting(from_words(slots, words), *arrive(ops, shared, read, read.begin))

    def step(ops: Ops, shared: CollectTables, read: Reader, state: Collecting) -> Collecting:
        (keys, leaders, samples, tally), place, hit, _ = state
        following = arrive(ops, shared, read, place + 1)
        tally = _tallied(tally, hit)
        collected = Collected(
            keys=_inserted(keys, hit.key),
            leaders=_by_strand(leaders, hit.reverse, hit.key),
            samples=_by_strand(samples, hit.reverse, tally),
            tally=tally,
        )
        return Collecting(collected, *following)

    return Machine(start, lambda state: state.left > 0, step)
