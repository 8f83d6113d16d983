"""Turns a packed reference back into letters, in a plain way that the parser can be held to."""

import numpy as np

from jaxalign.index.layout import PADDING


def sequences_of(parsed):
    low, high, ambiguous = (
        np.unpackbits(plane.copy().view(np.uint8), bitorder="little") for plane in parsed.text.T
    )
    letters = "".join(np.array(list("ACGTNNNN"))[low + 2 * high + 4 * ambiguous])
    assert letters[: parsed.starts[0]] == "N" * PADDING
    assert letters[parsed.starts[-1] :] == "N" * (PADDING + -int(parsed.starts[-1]) % 32)
    return {name: letters[parsed.starts[i] : parsed.starts[i + 1]] for i, name in enumerate(parsed.names)}


def plain(letters):
    return "".join(letter if letter in "ACGT" else "N" for letter in letters.upper().replace("U", "T"))
