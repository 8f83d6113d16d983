"""Whole reads, or seeds, with at most one mismatch, by case pruning.

A mismatch lies in one half of the piece. The forward index takes the right half exactly and allows it
in the left; the reversed index does the opposite. Along the inexact half, each other base opens a
branch off the exact trunk, and the branch is followed to its end before the next is opened.
"""

from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.backends.base import Machine, Ops
from jaxalign.kernels import fm
from jaxalign.kernels.seed_search import SeedTables
from jaxalign.kernels.tables import BASE_MASK, PENALTY_SHIFT, Layout, read_code

Tree = TypeVar("Tree")

# A branch this deep is no chance match, so once it has few rows the screen can judge the rest of it.
TELLING_DEPTH = 32
UNFILLED = 1 << 16


class Half(NamedTuple):
    """A piece of a strand, searched away from its `edge`. A length of 0 is none."""

    strand: Array
    direction: Array
    edge: Array
    length: Array
    exact: Array  # the first bases, which must match


class Branch(NamedTuple):
    """A finished match with one mismatch, and what that mismatch costs."""

    match: fm.Match
    penalty: Array


class BranchingState(NamedTuple):
    """How far the search of one half has come."""

    trunk: fm.Match
    branch: fm.Match  # of size 0 when none is open
    letters_tried: Array  # at the trunk's next base
    best: Branch  # the two finished branches whose mismatches cost least
    second: Branch
    growing: Array


def _choose(condition: Array, chosen: Tree, other: Tree) -> Tree:
    return jax.tree.map(partial(jnp.where, condition), chosen, other)


def _growing(shared: SeedTables, half: Half, trunk: fm.Match) -> Array:
    """A trunk with few rows needs no branches: whatever they would find is among those rows."""
    wanted = (trunk.depth < half.exact) | (trunk.size > shared.enough_rows)
    return ((trunk.size != 0) & (trunk.depth < half.length) & wanted).astype(jnp.int32)


def mismatch_search(layout: Layout) -> Machine:
    """Returns the machine that searches a `Half`. Each step adds a base to the trunk or to a branch."""

    def start(ops: Ops, shared: SeedTables, half: Half) -> BranchingState:
        trunk = fm.begin(
            ops, layout, shared.reference, shared.strands, half.strand, half.direction, half.edge, half.exact
        )
        trunk = trunk._replace(size=jnp.where(half.length > 0, trunk.size, jnp.uint32(0)))
        nothing = jax.tree.map(lambda field: field.dtype.type(0), trunk)
        unfilled = Branch(nothing, jnp.int32(UNFILLED))
        return BranchingState(
            trunk=trunk,
            branch=nothing,
            letters_tried=jnp.int32(0),
            best=unfilled,
            second=unfilled,
            growing=_growing(shared, half, trunk),
        )

    def step(ops: Ops, shared: SeedTables, half: Half, search: BranchingState) -> BranchingState:
        def code_at(depth: Array) -> Array:
            at = jnp.where(half.direction == 0, half.edge - 1 - depth, half.edge + depth)
            return read_code(ops, layout, shared.strands, half.strand, at)

        trunk, branch, tried, best, second, _ = search
        fork = code_at(trunk.depth)
        letter = jnp.where(tried == (fork & BASE_MASK), tried + 1, tried)
        follows = branch.size != 0
        opens = ~follows & (trunk.depth >= half.exact) & (letter < 4)
        match = _choose(follows, branch, trunk)
        base = jnp.where(opens, letter, code_at(match.depth) & BASE_MASK)
        longer = fm.extend(ops, shared.reference, half.direction, match, base)

        on_branch = follows | opens
        telling = (longer.depth >= TELLING_DEPTH) & (longer.size <= shared.enough_rows)
        finished = on_branch & (longer.size != 0) & ((longer.depth == half.length) | telling)
        found = Branch(longer, jnp.where(finished, fork >> PENALTY_SHIFT, jnp.int32(UNFILLED)))
        leads = found.penalty < best.penalty
        trunk = _choose(on_branch, trunk, longer)
        return BranchingState(
            trunk=trunk,
            branch=longer._replace(size=jnp.where(on_branch & ~finished, longer.size, jnp.uint32(0))),
            letters_tried=jnp.where(opens, letter + 1, jnp.where(follows, tried, jnp.int32(0))),
            best=_choose(leads, found, best),
            second=_choose(leads, best, _choose(found.penalty < second.penalty, found, second)),
            growing=_growing(shared, half, trunk),
        )

    return Machine(start, lambda search: search.growing != 0, step)
