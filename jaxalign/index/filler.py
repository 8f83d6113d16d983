"""How far the random bases that stand in for N can hide a short read's true places among false ones."""

from typing import NamedTuple

import numpy as np

from jaxalign.index.layout import Index

SAMPLED_WORDS = 1024


class Filler(NamedTuple):
    longest_match: int  # a read of up to this many bases may match the filler by chance
    dilution: int  # of so many rows that match by chance, about one lies outside the filler


NO_FILLER = Filler(longest_match=0, dilution=1)


def filler_of(index: Index) -> Filler:
    """Estimates it from evenly spaced words of the text. The dilution is 1 unless half of them is N."""
    text = index.tables.text
    ambiguity = text[np.arange(SAMPLED_WORDS) * len(text) // SAMPLED_WORDS, 2]
    unambiguous = int(np.bitwise_count(~ambiguity).sum())
    return Filler(
        longest_match=(32 * len(text)).bit_length() // 2,
        dilution=32 * SAMPLED_WORDS // max(unambiguous, 32),
    )
