"""A hit's exact ungapped score, and a cheap guess at its score with gaps, 32 bases at a time.

The guess ranks a read's hits, so that DP is spent on few of them. Each run of 16 bases counts its
mismatches on whichever nearby diagonal suits it best, up to a cap that forgives a longer gap.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxalign.backends.base import Ops, Table
from jaxalign.kernels.tables import (
    BASE_PLANES,
    Costs,
    Layout,
    Strands,
    funnel,
    low_bits,
    read_words,
    signed,
    text_run,
)

NEARBY_DIAGONALS = 3
MISMATCH_CAP = 4
WORDS_PER_CACHE_LINE = 5  # of the text, each with its three planes


class ScreenTables(NamedTuple):
    text: Table
    strands: Strands
    costs: Costs


class Hit(NamedTuple):
    """A strand of a read, laid on one diagonal of the text."""

    strand: Array
    origin: Array  # uint32: where in the text the strand's first base would lie
    length: Array


class Screened(NamedTuple):
    """What the screen makes of a hit. Penalties are positive."""

    ungapped: Array
    gapped_guess: Array  # in sixteenths, without the gap's own cost
    ambiguous: Array  # reference Ns covered


def screen(layout: Layout, local: bool, ops: Ops, shared: ScreenTables, hit: Hit) -> Screened:
    """Compares a hit's strand with the text under it, a word of 32 bases at a time."""
    first_word = signed(hit.origin >> 5)
    shift = hit.origin & 31
    for word in range(0, layout.words + 1, WORDS_PER_CACHE_LINE):
        ops.expect(shared.text, (first_word + word) * BASE_PLANES)

    def add_word(word: Array, sums: Screened) -> Screened:
        around = text_run(ops, shared.text, first_word + word, 2)
        text_low, text_high, text_n = (funnel(low, high, shift) for low, high in zip(*around, strict=True))
        planes = read_words(ops, layout, shared.strands, hit.strand, word, layout.planes)
        low, high, read_n = planes[:BASE_PLANES]
        inside = low_bits(hit.length - 32 * word)

        def penalty(bases: Array) -> Array:
            parts = [ops.popcount(bases & plane) << bit for bit, plane in enumerate(planes[BASE_PLANES:])]
            return sum(parts[1:], parts[0])

        differs = (low ^ text_low) | (high ^ text_high)
        diagonals = [differs]
        for by in range(1, NEARBY_DIAGONALS + 1):
            diagonals.append((low ^ (text_low >> by)) | (high ^ (text_high >> by)))
            diagonals.append((low ^ (text_low << by)) | (high ^ (text_high << by)))
        guess = sums.gapped_guess
        for run in jnp.uint32(0x0000FFFF), jnp.uint32(0xFFFF0000):
            fewest = jnp.int32(MISMATCH_CAP)
            for mismatches in diagonals:
                fewest = jnp.minimum(fewest, ops.popcount(mismatches & (inside & run)))
            cost = fewest * penalty(run)
            if local:  # the run may be clipped instead
                cost = jnp.minimum(cost, 16 * shared.costs.match * ops.popcount(inside & run))
            guess += cost
        ambiguous = ops.popcount(text_n & inside)
        n_cost = shared.costs.n_penalty + shared.costs.match
        ungapped = penalty((differs | read_n) & ~text_n) + ambiguous * n_cost
        return Screened(sums.ungapped + ungapped, guess, sums.ambiguous + ambiguous)

    zero = jnp.int32(0)
    return lax.fori_loop(zero, jnp.int32(layout.words), add_word, Screened(zero, zero, zero))
