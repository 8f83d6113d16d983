"""Warnings about a reference that can be aligned to, but may not do all that its user expects."""

import re
from collections.abc import Iterator

import numpy as np

from jaxalign.index.layout import Index

# SAM has forbidden these in a sequence's name since 2019, but databases go on using them.
DISCOURAGED_IN_NAMES = re.compile(r"""[()\[\]{}<>,"'`\\]""")


def name_warnings(names: list[str]) -> Iterator[str]:
    """Yields one warning for all the names that strict readers of SAM refuse, if there are any."""
    if discouraged := list(filter(DISCOURAGED_IN_NAMES.search, names)):
        yield (
            f"warning: {len(discouraged):,} sequence name(s) hold a bracket, comma, quote or backslash, the "
            f"first being {discouraged[0][:80]}; they are kept, and samtools reads them, but Picard does not"
        )


def index_warnings(index: Index) -> Iterator[str]:
    """Yields what to tell a user who opens this index."""
    yield from name_warnings(index.names)
    if _has_ambiguous_u(index):
        yield (
            "warning: this older index treats the reference's U as N, so reads mismatch there; "
            "build it again with `jaxalign index` to align U as T"
        )


def _has_ambiguous_u(index: Index) -> bool:
    """Tells whether the text marks a U as ambiguous, as it does in format 2."""
    starts, _, letters = index.rare_letters
    words, bits = np.divmod(starts[letters == ord("U")], 32)
    ambiguity = index.tables.text[words, 2]
    return bool(((ambiguity >> bits) & 1).any())
