"""The diagonal of a mate's window on which the mate fits best, at a fortieth of the cost of full DP.

The read is cut into runs of 4 bases. On each diagonal, 32 bases at a time, the scan counts the runs that
match the text. By chance one run in 256 does, so even a few on one diagonal point to an alignment.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.base import Ops, Table
from jaxalign.kernels.strips import unzigzag, zigzag
from jaxalign.kernels.tables import Layout, Strands, funnel, low_bits, read_words, signed, text_run, unsigned

RUN = 4
_LOW_BITS_OF_RUNS = 0x77777777
_TOP_BIT_OF_RUNS = 0x88888888
# A key holds a diagonal's matching runs, and below them its nearness to the favoured diagonal.
_NEARNESS_BITS = 20
_NEAREST = (1 << _NEARNESS_BITS) - 1


class ScanTables(NamedTuple):
    text: Table
    strands: Strands
    most_diagonals: Array  # of the windows in this chunk


class Window(NamedTuple):
    """A strand, and the text to scan for it. Diagonal d sets its first base against base `origin + d`."""

    strand: Array
    length: Array
    origin: Array  # uint32
    diagonals: Array  # at least 1
    favoured: Array  # ties go to the diagonal that is nearest this one
    # The diagonals from the first to the last of these are passed over.
    first_skipped: Array
    last_skipped: Array


class Fit(NamedTuple):
    runs: Array  # that match
    diagonal: Array


def best_fit(layout: Layout, ops: Ops, shared: ScanTables, window: Window) -> Fit:
    """Returns the diagonal of the window on which the most runs match, and their number."""
    words = range(layout.words)
    read = [read_words(ops, layout, shared.strands, window.strand, word, 2) for word in words]
    whole_runs = window.length & -RUN
    counted = [low_bits(whole_runs - 32 * word) & jnp.uint32(_TOP_BIT_OF_RUNS) for word in words]
    last_block = (window.diagonals - 1) >> 5
    # Each turn of the inner loop has a fixed cost under XLA, so short reads do several diagonals in one.
    at_once = 4 if layout.words <= 8 else 1

    def text_planes(block: Array) -> list[list[Array]]:
        """The low and high bits of the text under a block of 32 diagonals, as [plane][word]."""
        # A window that has ended stays on its last block, so that it does not run off the text.
        first_word = signed(window.origin >> 5) + jnp.minimum(block, last_block)
        loaded = text_run(ops, shared.text, first_word, layout.words + 2)
        shift = window.origin & 31
        return [
            [funnel(loaded[word][p], loaded[word + 1][p], shift) for word in range(layout.words + 1)]
            for p in range(2)
        ]

    def matching_runs(text: list[list[Array]], shift: Array) -> Array:
        count = jnp.int32(0)
        for word in words:
            low, high = (read[word][p] ^ funnel(text[p][word], text[p][word + 1], shift) for p in range(2))
            differs = low | high
            # The sum carries into a run's top bit if any of its lower bits is set.
            broken = ((differs & _LOW_BITS_OF_RUNS) + _LOW_BITS_OF_RUNS) | differs
            count += ops.popcount(~broken & counted[word])
        return count

    def key_of(diagonal: Array, runs: Array) -> Array:
        skipped = (diagonal >= window.first_skipped) & (diagonal <= window.last_skipped)
        nearness = _NEAREST - zigzag(diagonal - window.favoured)
        return jnp.where(skipped | (diagonal >= window.diagonals), 0, (runs << _NEARNESS_BITS) | nearness)

    def scan_block(block: Array, best: Array) -> Array:
        text = text_planes(block)

        def scan_diagonals(turn: Array, best: Array) -> Array:
            for shift in (turn * at_once + k for k in range(at_once)):
                best = jnp.maximum(best, key_of(32 * block + shift, matching_runs(text, unsigned(shift))))
            return best

        return lax.fori_loop(jnp.int32(0), jnp.int32(32 // at_once), scan_diagonals, best)

    best = lax.fori_loop(jnp.int32(0), (shared.most_diagonals + 31) >> 5, scan_block, jnp.int32(0))
    return Fit(best >> _NEARNESS_BITS, window.favoured + unzigzag(_NEAREST - (best & _NEAREST)))
