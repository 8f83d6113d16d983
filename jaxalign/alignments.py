"""What the search gives back: the interface between the device and the output."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

NO_SCORE = -(2**15)


class Kind(IntEnum):
    """Says how a read aligned with its mate. The names are the values of the YT tag."""

    UU = 0  # unpaired
    CP = 1  # concordant
    DP = 2  # discordant
    UP = 3  # mixed or unaligned mates


class Filter(IntEnum):
    """Says why a read was not searched for. The names are the values of the YF tag."""

    NONE = 0
    LN = 1  # too short
    NS = 2  # too many Ns
    SC = 3  # a perfect score would be under the minimum
    QC = 4  # failed the sequencer's checks


class Role(IntEnum):
    """Tells a read's main record from those that -k, -a and --split add. These are not SAM flags."""

    PRIMARY = 0
    SECONDARY = 1
    # Repeats a mixed mate's primary beside a secondary of the other mate, which points to it. Not written.
    POINTED_TO = 2
    # These two are found only in `Alignments.extras`.
    SUPPLEMENTARY = 3  # a further part of a split read
    ALTERNATIVE = 4  # another place for the same part of the read, which is listed in an XA tag


# Of an unaligned read, only `read`, `kind`, `filter`, `role` and the seeds' counts mean anything.
ALIGNMENT = np.dtype(
    [
        ("read", "<i4"),  # its place in the batch
        ("sequence", "<i4"),  # -1 if unaligned
        ("position", "<i4"),  # of the first aligned base, from 0 in the sequence
        ("score", "<i2"),
        ("second_score", "<i2"),  # the read's own best other alignment, or NO_SCORE
        ("left_clip", "<u2"),  # soft clips, in the reference's orientation
        ("right_clip", "<u2"),
        ("mapq", "u1"),
        ("reverse", "u1"),
        ("kind", "u1"),
        ("filter", "u1"),
        ("gap_count", "u1"),
        ("second_pair", "u1"),  # 1 if there is another concordant pair
        ("exact", "u1"),  # 1 if every base matches, so the reference need not be looked at
        ("role", "u1"),
        # The first round's seeds: how many had hits; the hits of all, of the rarest and of the commonest.
        ("seed_ranges", "<u4"),
        ("seed_rows", "<u4"),
        ("top_rows", "<u4"),
        ("most_rows", "<u4"),
    ]
)
GAP_SHIFT = 16  # see `Alignments.gaps`


class FragmentLimit(NamedTuple):
    """A lane's longest concordant fragment."""

    longest: int
    learnt_from: int  # pairs; 0 if it was given, or is the default for want of pairs


class Alignments(NamedTuple):
    """Records in the order that they are written. Mates lie side by side, mate 1 first.

    Each read, or pair, has a primary, which under -k and -a is followed by its secondaries. A batch then
    comes in several parts, and one read's secondaries may run on into the next part.
    """

    records: np.ndarray  # ALIGNMENT
    # int32 [records, most gaps]: the first `gap_count` of a row are its gaps, from right to left on the
    # reference and not yet left-aligned. Each is (length << GAP_SHIFT) + offset, where the offset counts the
    # read's bases to the left of the gap, clipped ones too, and a negative length is an insertion.
    gaps: np.ndarray
    # Under --split, `records` has one record for each read, and this has the others, in the order of `read`.
    # A read's begin with its primary's alternatives; then each supplementary is followed by its own. Their
    # clips count the whole read, and they have their primary's `kind`. In any other mode it is None.
    extras: "Alignments | None" = None

    def split(self, count: int) -> tuple["Alignments", "Alignments"]:
        """Returns the first `count` records and the rest, as views, each with the extras of its reads."""
        first_extras = other_extras = None
        if self.extras is not None:
            last_read = self.records["read"][count - 1] if count else -1
            own = int(self.extras.records["read"].searchsorted(last_read, "right"))
            first_extras, other_extras = self.extras.split(own)
        first = Alignments(self.records[:count], self.gaps[:count], first_extras)
        rest = Alignments(self.records[count:], self.gaps[count:], other_extras)
        return first, rest

    def take(self, rows: np.ndarray) -> "Alignments":
        """Returns a copy of these rows, without the extras."""
        return Alignments(
            as_records(_as_words(self.records).take(rows, axis=0)), self.gaps.take(rows, axis=0)
        )

    @staticmethod
    def concatenate(parts: Sequence["Alignments"]) -> "Alignments":
        """Returns a copy of the parts' rows, one after another, without the extras."""
        widest = max(part.gaps.shape[1] for part in parts)
        gaps = [np.pad(part.gaps, [(0, 0), (0, widest - part.gaps.shape[1])]) for part in parts]
        words = np.concatenate([_as_words(part.records) for part in parts])
        return Alignments(as_records(words), np.concatenate(gaps))


def as_records(words: np.ndarray) -> np.ndarray:
    """Views int32 [records, words] as ALIGNMENT. NumPy moves words far faster than records."""
    return words.view(ALIGNMENT)[:, 0]


def _as_words(records: np.ndarray) -> np.ndarray:
    return records[:, None].view(np.int32)
