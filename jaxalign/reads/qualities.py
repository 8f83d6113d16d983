"""Tells Phred+64 qualities, which would pass for excellent Phred+33 ones, by a file's leading records."""

import numpy as np

from jaxalign.errors import DataError
from jaxalign.reads.records import END, HEADER, QUALITIES, SPACE, Records

# The sample ends within the first load of a file, whatever the batch size.
SAMPLED_RECORDS = 8192
SAMPLED_BYTES = 1 << 22

LOWEST_PHRED64 = ord(";")  # Solexa's -5
# The best quality of a Phred+64 run is from Q30 to Q46. As Phred+33 that is Q61 to Q77: above what any
# instrument gives, and below the Q90 or so at which consensus callers stop.
BEST_PHRED64 = range(64 + 30, 64 + 47)


def refuse_phred64(leading: Records) -> None:
    lines = leading.lines[:SAMPLED_RECORDS]
    lines = lines[lines[:, END] - lines[0, HEADER] <= SAMPLED_BYTES]
    lengths = lines[:, END] - lines[:, QUALITIES]
    positions = np.arange(lengths.sum()) + np.repeat(lines[:, END] - lengths.cumsum(), lengths)
    qualities = leading.text[positions]
    qualities = qualities[qualities > SPACE]
    if len(qualities) and qualities.min() >= LOWEST_PHRED64 and int(qualities.max()) in BEST_PHRED64:
        raise DataError(
            f"{leading.source}: records 1 to {len(lines):,}: qualities run from {chr(qualities.min())!r} to "
            f"{chr(qualities.max())!r}, which looks like Phred+64; convert them to Phred+33, "
            "as `seqtk seq -Q64 -V` does"
        )
