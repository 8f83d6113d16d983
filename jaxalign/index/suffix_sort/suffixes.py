"""How the suffix sort holds a text and its suffixes.

The *words* hold 32 bases each, the first in the highest bits, so that numbers compare as strings do.
The text is followed by As. Since it does not end in one, that orders suffixes as an end mark would.

A *suffix* is one uint64. From the top: a key of KEY_BASES of its bases, its 32-bit position, and the
base before it, which is its BWT symbol.
"""

from concurrent.futures import Executor

import numpy as np

from jaxalign.index.layout import FORWARD
from jaxalign.native import inlined
from jaxalign.native.instructions import prefetch

KEY_BASES = 15
KEY_SHIFT = np.uint64(64 - 2 * KEY_BASES)
BELOW_KEY = np.uint64(2 ** int(KEY_SHIFT) - 1)
POSITION_SHIFT = 2
SYMBOL_MASK = np.uint64(3)
# A word of As comes before the text, and more follow it than any key reaches into.
WORDS_AFTER_TEXT = 16
WORDS_PER_TASK = 2**16


def pack_words(text: np.ndarray, direction: int, pool: Executor) -> np.ndarray:
    """Returns `Tables.text`, or its reversal, as the words that the sort reads."""
    words = np.zeros(1 + len(text) + WORDS_AFTER_TEXT, np.uint64)
    forward = direction == FORWARD
    in_text_order = words[1:-WORDS_AFTER_TEXT][:: 1 if forward else -1]
    # A word of the reversal is the same 32 bases with the first in the lowest bits.
    byte_order = ">" if forward else "<"
    bits = np.unpackbits(
        np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little" if forward else "big"
    )
    # For each byte, its eight bits with a zero between each two, so that low and high bits can interleave.
    spread = (bits @ 4 ** np.arange(7, -1, -1)).astype(f"{byte_order}u2")

    def pack(start: int) -> None:
        part = slice(start, start + WORDS_PER_TASK)
        low, high = (
            spread.take(text[part, plane].copy().view(np.uint8)).view(f"{byte_order}u8") for plane in (0, 1)
        )
        in_text_order[part] = low | (high << 1)

    list(pool.map(pack, range(0, len(text), WORDS_PER_TASK)))
    return words


def text_length(words: np.ndarray) -> int:
    return 32 * (len(words) - 1 - WORDS_AFTER_TEXT)


@inlined
def bases_at(words: np.ndarray, position: int) -> np.uint64:
    """Returns, as one word, the 32 bases that start at a position of -1 or more."""
    word = np.uint64(position + 32) >> 5
    shift = 2 * (position & 31)
    # The second word is shifted in two steps, since a shift by 64 is undefined.
    return (words[word] << shift) | ((words[word + np.uint64(1)] >> 1) >> (63 - shift))


@inlined
def prefetch_bases(words: np.ndarray, position: int) -> None:
    prefetch(words, 8 * ((position + 32) >> 5))


@inlined
def new_suffix(key_bases: np.uint64, position: int, symbol: np.uint64) -> np.uint64:
    """Packs a suffix. Its key is the first KEY_BASES of `key_bases`."""
    return (key_bases & ~BELOW_KEY) | (np.uint64(position) << POSITION_SHIFT) | symbol


@inlined
def position_of(suffix: np.uint64) -> int:
    return np.int64((suffix & BELOW_KEY) >> POSITION_SHIFT)  # type: ignore[return-value]


@inlined
def symbol_of(suffix: np.uint64) -> np.uint64:
    return suffix & SYMBOL_MASK


@inlined
def have_equal_keys(first: np.uint64, second: np.uint64) -> bool:
    return ((first ^ second) >> KEY_SHIFT) == 0
