"""The walk back along an alignment from gap to gap, through what a sweep of dp.py has recorded."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.alignments import GAP_SHIFT
from jaxalign.backends.base import Ops, Record
from jaxalign.kernels import dp
from jaxalign.kernels.tables import signed

# Rows that are looked at in one turn of a loop. A GPU waits for all their loads at once.
ROWS_AT_ONCE = 8


class Trail(NamedTuple):
    """An alignment, and how far back it is to be followed."""

    item: Array  # of the sweep
    first_row: Array
    last_row: Array
    last_diagonal: Array
    most_gaps: Array


class Walked(NamedTuple):
    """How far a walk has come."""

    row: Array  # negative once the alignment has no more gaps
    diagonal: Array
    gaps: Array  # how many it has crossed
    gap: Array  # the latest, as `alignments.Alignments` holds it


def walk_back(band: int, ops: Ops, record: Record, trail: Trail) -> Walked:
    """Crosses the alignment's gaps, from its last, until there are no more or it has crossed the most."""
    cells = band // dp.RECORDING_LANES

    def has(flags: Array | int, row: Array, diagonal: Array) -> Array:
        diagonal = jnp.clip(diagonal, 0, band - 1)
        lane, cell = diagonal >> (cells.bit_length() - 1), diagonal & (cells - 1)
        word = record.load(ops, jnp.maximum(row, 0) + lane, lane, trail.item)
        return ((word >> (dp.RECORDED_BITS * cell)) & flags) != 0

    def look_up(diagonal: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        top, found = state
        for row in (top - back for back in range(ROWS_AT_ONCE)):
            from_gap = (row >= trail.first_row) & has(dp.FROM_INSERTION | dp.FROM_DELETION, row, diagonal)
            found = jnp.where(from_gap, jnp.maximum(found, row), found)
        return top - ROWS_AT_ONCE, found

    def cross_gap(walked: Walked) -> Walked:
        # Look up the diagonal for the nearest cell that a gap led to.
        diagonal = walked.diagonal
        _, row = lax.while_loop(
            lambda state: (state[0] >= trail.first_row) & (state[1] < 0),
            partial(look_up, diagonal),
            (walked.row, jnp.int32(-1)),
        )

        # Then look along the gap for the cell where it opened.
        inserts = signed(has(dp.FROM_INSERTION, row, diagonal))
        diagonal_step = 2 * inserts - 1  # 1 along an insertion, -1 along a deletion
        extends = jnp.where(inserts != 0, jnp.int32(dp.INSERTION_EXTENDS), jnp.int32(dp.DELETION_EXTENDS))

        def goes_on(length: Array) -> Array:
            is_extended = has(extends, row - inserts * length, diagonal + diagonal_step * length)
            return signed(is_extended & (length < band) & (row >= 0))

        length, _ = lax.while_loop(
            lambda state: state[1] != 0,
            lambda state: (state[0] + 1, goes_on(state[0] + 1)),
            (jnp.int32(0), jnp.int32(1)),
        )
        next_row = row - inserts * length
        return Walked(
            row=next_row,
            diagonal=diagonal + diagonal_step * length,
            gaps=walked.gaps + signed(row >= 0),
            gap=((-diagonal_step * length) << GAP_SHIFT) + next_row + 1,
        )

    start = Walked(trail.last_row, trail.last_diagonal, gaps=jnp.int32(0), gap=jnp.int32(0))
    return lax.while_loop(
        lambda walked: (walked.row >= 0) & (walked.gaps < trail.most_gaps), cross_gap, start
    )
