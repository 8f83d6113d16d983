"""The alignments in arrays of mostly empty slots, packed as rows for the host to fetch."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import Chunk, for_each, iota, take
from jaxalign.stages.score import Slots

BLOCKS = 8


class Packed(NamedTuple):
    """Alignments as rows, in blocks. Each is an array of its own, so that empty ones need not be fetched."""

    rows: Array  # how many are filled
    blocks: list[Array]  # [rows, fields]


def pack(read: Array, slots: Slots) -> Packed:
    """Packs the filled slots of [slots, n] arrays. A row is the column's `read` and the slot's fields."""
    columns = slots.score.shape[1]

    def rows_at(slot: Array, column: Array) -> Array:
        fields = (take(field, slot * columns + column) for field in jax.tree.leaves(slots))
        return jnp.stack([take(read, column), *fields], axis=1)

    return pack_rows(slots.score > NO_SCORE, rows_at)


def pack_rows(filled: Array, rows_at: Callable[[Array, Array], Array]) -> Packed:
    """Packs `rows_at(slots, columns)` for the marked ones of [slots, columns], column by column."""
    size = -(-filled.size // BLOCKS)

    def fill(chunk: Chunk, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        done, blocks = carry
        slot, column = jnp.divmod(chunk.owner, filled.shape[1])
        return done + chunk.filled, blocks.at[done // size].set(rows_at(slot, column))

    block = jax.eval_shape(rows_at, iota(size), iota(size))
    empty = jnp.zeros((BLOCKS, *block.shape), jnp.int32)
    rows, blocks = for_each(filled, size, fill, (jnp.int32(0), empty))
    return Packed(rows, list(blocks))
