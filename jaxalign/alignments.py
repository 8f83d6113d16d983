"""What the search gives back for each read: the interface between the device and the output."""

from enum import IntEnum

import numpy as np

NO_SCORE = -(2**15)


class Kind(IntEnum):
    """The YT tag."""

    UU = 0  # unpaired
    CP = 1  # concordant
    DP = 2  # discordant
    UP = 3  # mixed or unaligned mates


class Filter(IntEnum):
    """The YF tag."""

    NONE = 0
    LN = 1  # under two bases
    NS = 2  # too many Ns


# One for each read, mates side by side. Only `kind` and `filter` mean anything for an unaligned read.
ALIGNMENT = np.dtype(
    [
        ("sequence", "<i4"),  # -1 if unaligned
        ("position", "<i4"),  # 0-based, in the sequence
        ("score", "<i2"),
        ("second_score", "<i2"),  # the read's own best other alignment, or NO_SCORE
        ("mapq", "u1"),
        ("reverse", "u1"),
        ("kind", "u1"),
        ("filter", "u1"),
        ("gap_count", "u1"),
        ("second_pair", "u1"),  # 1 if there is another concordant pair
        ("exact", "u1"),  # 1 if every base matches, so the reference need not be looked at
        ("spare", "u1"),
    ]
)

# Beside them goes int32 [reads, most gaps]: the first `gap_count` of a row are the read's gaps, from
# right to left on the reference and not yet left-aligned. Each is (length << 16) + offset, where the
# offset counts the read's bases to the left of the gap, and a negative length is an insertion.
GAP_SHIFT = 16
