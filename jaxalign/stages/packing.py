"""The alignments in arrays of mostly empty slots, packed as rows for the host to fetch."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxalign.alignments import NO_SCORE
from jaxalign.backends.work import Chunk, for_each, take
from jaxalign.stages.score import Slots

BLOCKS = 8


class Packed(NamedTuple):
    """Alignments as rows, in blocks. Each is an array of its own, so that empty ones need not be fetched."""

    rows: Array  # how many are filled
    blocks: list[Array]  # [rows, fields]: the read, and then the arrays of `Slots`


def pack(read: Array, slots: Slots) -> Packed:
    """Packs the filled slots of [slots, n] arrays, column by column. `read` is each column's read."""
    (depth, columns) = slots.score.shape
    fields = jax.tree.leaves(slots)
    filled = slots.score.T > NO_SCORE
    size = -(-slots.score.size // BLOCKS)

    def fill(chunk: Chunk, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (done, blocks) = carry
        (column, slot) = jnp.divmod(chunk.owner, depth)
        rows = [take(read, column), *(take(field, slot * columns + column) for field in fields)]
        return done + chunk.filled, blocks.at[done // size].set(jnp.stack(rows, axis=1))

    empty = jnp.zeros((BLOCKS, size, 1 + len(fields)), jnp.int32)
    rows, blocks = for_each(filled, size, fill, (jnp.int32(0), empty))
    return Packed(rows, list(blocks))
