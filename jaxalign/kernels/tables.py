"""The tables that kernels read, as they lie on the device, and the ways to read them."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.base import Ops, Table

# A code holds a base (ACGT as 0 to 3, or N_CODE), and above it the penalty for a mismatch there.
N_CODE = 4
PENALTY_SHIFT = 3
BASE_MASK = (1 << PENALTY_SHIFT) - 1
BASE_PLANES = 3  # low bit, high bit, ambiguous
N_PLANE = 2
# Steps of a binary search for each turn of its loop, since under XLA a GPU waits for the host at every turn.
HALVINGS = 6


class DeviceIndex(NamedTuple):
    """The flattened arrays of `index.layout.Tables`. Nothing of the genome is compiled in.

    parts.py says what it holds for an index of several parts.
    """

    starts: Table
    alt: Table  # 1 for each sequence that is an ALT contig
    text: Table
    blocks: Table
    jumps: Table
    marks: Table
    samples: Table
    whole_text_rows: tuple[Array, Array]
    text_length: Array
    jump_length: Array
    sequences: Array
    first_sequence: Array | None = None  # of those that a kernel can see, if that is not all of them


class Strands(NamedTuple):
    """Both strands of every read. Strand 2 r is read r, and strand 2 r + 1 its reverse complement."""

    # [strands, 32 * words]: the base (N_CODE for N), and above it the penalty for a mismatch there.
    codes: Array
    # uint32 [strands, words, planes]: plane p holds bit p of 32 codes.
    planes: Array


class Layout(NamedTuple):
    """The compile-time shape of `Strands`."""

    words: int
    planes: int

    @property
    def width(self) -> int:
        return 32 * self.words

    @property
    def code_type(self) -> type:
        return jnp.uint8 if self.planes <= 8 else jnp.int32


class Costs(NamedTuple):
    """Run-time scoring. A gap's first base costs `first`, and each further one `extend`."""

    match: Array  # a bonus
    n_penalty: Array
    deletion_first: Array
    deletion_extend: Array
    insertion_first: Array
    insertion_extend: Array
    clip: Array  # for each end that is clipped; 0 unless reads are split
    gap_barrier: Array
    reach: Array  # how far from its band's middle an alignment may go

    @property
    def cheapest_gap(self) -> Array:
        return jnp.minimum(self.deletion_first, self.insertion_first)


def unsigned(value: Array) -> Array:
    return value.astype(jnp.uint32)


def signed(value: Array) -> Array:
    return value.astype(jnp.int32)


def moved(position: Array, bases: Array) -> Array:
    """Returns the position in the text that lies so many bases on. It has the type of `position`."""
    return position + bases.astype(position.dtype)


def low_bits(count: Array) -> Array:
    """Returns a uint32 with its lowest `count` bits set. A count outside 0 to 32 is clipped."""
    partial_word = (jnp.uint32(1) << unsigned(jnp.clip(count, 0, 31))) - 1
    return jnp.where(count >= 32, jnp.uint32(0xFFFFFFFF), partial_word)


def funnel(low: Array, high: Array, shift: Array) -> Array:
    """Joins two words into 64 bits, and returns the 32 that begin at bit `shift`, which is under 32."""
    return (low >> shift) | ((high << 1) << (31 - shift))


def last_not_above(
    ops: Ops, ascending: Table | Array, count: Array, value: Array, first: Array | None = None
) -> Array:
    """The last of `count` places, from 0 or `first`, that holds at most this value; or else the first."""

    def narrow(state: tuple[Array, Array]) -> tuple[Array, Array]:
        first, count = state  # of the places that are left
        for _ in range(HALVINGS):
            half = count >> 1
            first = jnp.where(ops.load(ascending, first + half) <= value, first + half, first)
            count -= half
        return first, count

    return lax.while_loop(
        lambda state: state[1] > 1, narrow, (jnp.int32(0) if first is None else first, count)
    )[0]


def sequence_at(ops: Ops, index: DeviceIndex, position: Array) -> Array:
    """The sequence that holds a text position; the nearest one for a position in the padding."""
    return last_not_above(ops, index.starts, index.sequences, position, index.first_sequence)


def text_words(ops: Ops, text: Table, word: Array) -> list[Array]:
    """Loads 32 bases of the text as three words: their low bits, their high bits, and which are N."""
    return ops.load_run(text, word * BASE_PLANES, BASE_PLANES)


def text_run(ops: Ops, text: Table, word: Array, count: int) -> list[list[Array]]:
    """Loads the `text_words` of so many words in a row."""
    loaded = ops.load_run(text, word * BASE_PLANES, count * BASE_PLANES)
    return [loaded[k * BASE_PLANES : (k + 1) * BASE_PLANES] for k in range(count)]


def read_code(ops: Ops, layout: Layout, strands: Strands, strand: Array, at: Array) -> Array:
    """The code at a place, which is held within the strand's row."""
    return ops.load(strands.codes, strand * layout.width + jnp.clip(at, 0, layout.width - 1))


def read_words(
    ops: Ops, layout: Layout, strands: Strands, strand: Array, word: Array | int, planes: int
) -> list[Array]:
    """Loads the first so many bit planes of 32 bases of a strand."""
    return ops.load_run(strands.planes, (strand * layout.words + word) * layout.planes, planes)
