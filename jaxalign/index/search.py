"""Searches the FM index on the host, for the few look-ups that are not worth compiling a JAX program.

The index's builder and `metrics/probe.py` use it; reads are searched by `kernels/fm.py`. `blocks` and `marks`
are those tables of `index/layout.py` for one direction.
"""

import numpy as np

from jaxalign.index.layout import FORWARD, Index, Part
from jaxalign.native import inlined, native
from jaxalign.native.instructions import count_ones, signed

# The columns of `Tables.blocks` where the two words of the symbols' low bits start, and of their high bits.
LOW_WORDS, HIGH_WORDS = 4, 6


@inlined
def rows_with_base(blocks: np.ndarray, block: int, base: int) -> int:
    """Returns a bit for each of the block's 64 rows, which is set where the BWT has that base."""
    low = signed(blocks[block, LOW_WORDS]) | (signed(blocks[block, LOW_WORDS + 1]) << 32)
    high = signed(blocks[block, HIGH_WORDS]) | (signed(blocks[block, HIGH_WORDS + 1]) << 32)
    # Each plane is inverted where the base has a 0 bit, since x ^ -1 is ~x.
    return (low ^ ((base & 1) - 1)) & (high ^ ((base >> 1) - 1))


@inlined
def step_back(blocks: np.ndarray, whole_text_row: int, row: int, base: int) -> int:
    """Returns the row at which this row's suffix sorts once the base is put before it (the LF mapping)."""
    earlier = rows_with_base(blocks, row >> 6, base) & ((1 << (row & 63)) - 1)
    # The row of the whole text has no base before it, but is stored and counted as if it had an A.
    no_symbol = base == 0 and row > whole_text_row
    return signed(blocks[row >> 6, base]) + count_ones(earlier) - no_symbol


def find_words(index: Index, words: np.ndarray) -> np.ndarray:
    """Returns the position in the text of one copy of each word, or -1. A word is a row of bases, 0 to 3."""
    positions = np.full(len(words), -1)
    for offset, tables in index.parts or [Part(0, index.tables)]:
        blocks = tables.blocks[FORWARD::2]
        marks = tables.marks[FORWARD::2]
        rows = 32 * len(tables.text) + 1
        found = _find_words(words, blocks, marks, tables.samples, int(tables.whole_text_rows[FORWARD]), rows)
        positions = np.where(found >= 0, offset + found, positions)
    return positions


@native
def _find_words(
    words: np.ndarray,
    blocks: np.ndarray,
    marks: np.ndarray,
    samples: np.ndarray,
    whole_text_row: int,
    rows: int,
) -> np.ndarray:
    positions = np.full(len(words), -1)
    for number, word in enumerate(words):
        row = 0
        end = rows
        left = len(word)
        while left and row < end:
            left -= 1
            row = step_back(blocks, whole_text_row, row, signed(word[left]))
            end = step_back(blocks, whole_text_row, end, signed(word[left]))
        if row < end:
            steps = 0  # back through the text, to a row that is marked as having its position stored
            while not ((signed(marks[row >> 5, 0]) >> (row & 31)) & 1):
                base = 0
                while not ((rows_with_base(blocks, row >> 6, base) >> (row & 63)) & 1):
                    base += 1
                row = step_back(blocks, whole_text_row, row, base)
                steps += 1
            earlier = count_ones(signed(marks[row >> 5, 0]) & ((1 << (row & 31)) - 1))
            positions[number] = signed(samples[signed(marks[row >> 5, 1]) + earlier]) + steps
    return positions
