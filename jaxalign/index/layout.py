"""The arrays of an index.

The *text* is all sequences joined, with PADDING ambiguous bases before them and at least as many
after, to a length n that is a multiple of 32. Bases are 0 to 3 for ACGT, and U is a T. An ambiguous base
is marked as such and otherwise replaced by a pseudo-random one. Direction 0 indexes the text and direction 1
its reversal (not complemented). Each has n + 1 rows, of which row 0 is the empty suffix.

Rows and samples have 32 bits, so a text past LONGEST_TEXT is indexed in *parts*, each of whole sequences.
It is still one text, in which positions are int64.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FORWARD, REVERSED = 0, 1
# Room for the longest read and its DP band, so that no window starts before the text or ends after it.
PADDING = 4096
LONGEST_TEXT = 2**32 - 64
LONGEST_PARTED_TEXT = 2**36 - 64
# A part's stretch of the text begins at a multiple of this, and at least this far before its padding.
PART_LEAD = 512
UCSC_ALT_ENDING = "_alt"


class Tables(NamedTuple):
    """Holds the arrays that the search reads. All are uint32, on the host or on a device.

    Bit i of a word is the word's i-th base or row.
    """

    # [sequences + 1]: where each sequence starts in the text, and where the last one ends.
    starts: Any
    # [n / 32, 3]: the low bits, high bits and ambiguity of 32 bases.
    text: Any
    # [2 * (n // 64 + 1), 8]: row 2 * b + direction describes BWT rows 64 b to 64 b + 63. Words 0 to 3
    # give, for each base, 1 + the count of smaller bases in the text + its count in earlier BWT rows.
    # Words 4 and 5 are the symbols' low bits, and 6 and 7 their high bits. The row of the whole text
    # has no symbol; it is stored and counted as an A, which a rank query takes back.
    blocks: Any = None
    # [2]: that row, for each direction.
    whole_text_rows: Any = None
    # [2 * 4**k, 2]: row 2 * key + direction is the half-open range of rows where a k-mer of the forward
    # text occurs (reversed, for direction 1). The key is its k low bits, then above them its k high bits.
    jumps: Any = None
    # [2 * (n // 32 + 1), 2]: row 2 * w + direction has a bit for each of the rows 32 w to 32 w + 31 that is
    # sampled, and the place in `samples` of the first of them. Sampled rows are those of the suffixes
    # that start at a multiple of the direction's rate, so a walk takes fewer steps than the rate.
    marks: Any = None
    # [sampled rows]: where each one's suffix starts in its own direction's text, in row order,
    # direction 0 first.
    samples: Any = None


class Part(NamedTuple):
    """The FM-indexes of some consecutive sequences. Positions in its tables count from `offset`.

    Its `text` is a stretch of the whole text, and its `starts` say only where its own sequences begin and end
    in that. The bases around them, which are its neighbours', were indexed as ambiguous ones.
    """

    offset: int
    tables: Tables


def no_rare_letters() -> np.ndarray:
    return np.zeros((3, 0), np.uint32)


@dataclass(frozen=True)
class Index:
    """Holds a reference's sequences and the FM-indexes by which they are searched."""

    names: list[str]
    tables: Tables
    jump_length: int  # k
    sample_rates: tuple[int, int]
    # The M5 of each sequence: the MD5 of its letters in upper case, in hexadecimal. There are none
    # if the FASTA file's own letters are not known, as in an index made from Bowtie2's.
    checksums: list[str] = field(default_factory=list)
    # The letters that the text holds as T or N, though they are neither: U, IUPAC's codes and the like.
    # [3, runs]: the start and end in the text, and the letter, of each run, in order. A run may pass
    # over A, C and G, so that a whole RNA needs only one. The search has no use for them.
    rare_letters: np.ndarray = field(default_factory=no_rare_letters)
    path: Path | None = None  # where it is stored, if it is
    # The sequences that the reference's `.alt` file names, or None if it has no such file.
    listed_alts: list[str] | None = None
    # If there are any, `tables` has only the starts and the text. The starts and rare letters are then int64.
    parts: Iterable[Part] = ()

    @cached_property
    def alt(self) -> np.ndarray:
        """bool [sequences]: whether each is an ALT contig, by the `.alt` file or else by its name."""
        if self.listed_alts is None:
            is_alt = np.array([name.endswith(UCSC_ALT_ENDING) for name in self.names], bool)
        else:
            listed = set(self.listed_alts)
            is_alt = np.array([name in listed for name in self.names], bool)
        # With no primary assembly, there is nothing for them to be alternatives to.
        return np.zeros_like(is_alt) if is_alt.all() else is_alt

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.tables.starts).astype(np.int64)
