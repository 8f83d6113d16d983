"""A lower bound on the edits of any alignment near a hit, which spares much DP.

The read is cut into runs of 8 bases. A run that matches on no diagonal within REACH holds an edit, and
no edit lies in two runs. An alignment with at most REACH edits stays on those diagonals.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.base import Ops
from jaxalign.kernels.screen import Hit, ScreenTables
from jaxalign.kernels.tables import Layout, funnel, low_bits, read_words, signed, text_run

RUN = 8
REACH = 15
_LOW_SEVEN = 0x7F7F7F7F


def broken_runs(layout: Layout, ops: Ops, shared: ScreenTables, hit: Hit) -> Array:
    """Counts the strand's runs that match on no diagonal within REACH of the hit."""
    first_word = signed((hit.origin - REACH) >> 5)
    shift = (hit.origin - REACH) & 31

    def add_word(word: Array, count: Array) -> Array:
        texts = text_run(ops, shared.text, first_word + word, 3)
        near, far = ([funnel(texts[k][p], texts[k + 1][p], shift) for p in range(2)] for k in range(2))
        read = read_words(ops, layout, shared.strands, hit.strand, word, 2)
        inside = low_bits(hit.length - 32 * word)
        broken = ~jnp.uint32(_LOW_SEVEN)
        for diagonal in range(2 * REACH + 1):
            low, high = (read[p] ^ funnel(near[p], far[p], jnp.uint32(diagonal)) for p in range(2))
            differs = (low | high) & inside
            # The sum carries into the top bit of a byte that has any other bit set.
            broken &= ((differs & _LOW_SEVEN) + _LOW_SEVEN) | differs
        return count + ops.popcount(broken)

    return lax.fori_loop(jnp.int32(0), jnp.int32(layout.words), add_word, jnp.int32(0))
