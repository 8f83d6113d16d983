"""Exact seeds, which grow past their length while they are repetitive."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Machine, Ops
from jaxalign.kernels import fm
from jaxalign.kernels.tables import BASE_MASK, DeviceIndex, Layout, Strands, read_code

LONGEST_SEED = 64


class Seed(NamedTuple):
    """The bases before `end` on a strand. A length of 0 is no seed."""

    strand: Array
    end: Array
    length: Array


class SeedTables(NamedTuple):
    reference: DeviceIndex
    strands: Strands
    enough_rows: Array  # uint32


class SeedState(NamedTuple):
    match: fm.Match
    growing: Array


def seed_search(layout: Layout) -> Machine:
    """Match a seed leftward. Past its length, stop at `enough_rows`, or before the match would vanish."""

    def growing(shared: SeedTables, seed: Seed, match: fm.Match) -> Array:
        repetitive = (match.size > shared.enough_rows) & (match.depth < jnp.minimum(seed.end, LONGEST_SEED))
        return (match.size != 0) & ((match.depth < seed.length) | repetitive)

    def start(ops: Ops, shared: SeedTables, seed: Seed) -> SeedState:
        leftward = jnp.int32(0)
        match = fm.begin(
            ops, layout, shared.reference, shared.strands, seed.strand, leftward, seed.end, seed.length
        )
        match = match._replace(size=jnp.where(seed.length > 0, match.size, jnp.uint32(0)))
        return SeedState(match, growing(shared, seed, match).astype(jnp.int32))

    def step(ops: Ops, shared: SeedTables, seed: Seed, search: SeedState) -> SeedState:
        match = search.match
        base = read_code(ops, layout, shared.strands, seed.strand, seed.end - 1 - match.depth) & BASE_MASK
        longer = fm.extend(ops, shared.reference, jnp.int32(0), match, base)
        overshot = (longer.size == 0) & (match.depth >= seed.length)
        kept = jax.tree.map(lambda old, new: jnp.where(overshot, old, new), match, longer)
        return SeedState(kept, growing(shared, seed, longer).astype(jnp.int32))

    return Machine(start, lambda search: search.growing != 0, step)
