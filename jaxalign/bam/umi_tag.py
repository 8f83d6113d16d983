"""Writes a UMI as the RX tag, in the form that SAM recommends: bases, with a hyphen between two parts."""

import numpy as np

from jaxalign.bam.fields import as_number, put_bytes
from jaxalign.bam.tags import TAG_HEAD_BYTES
from jaxalign.native import inlined
from jaxalign.native.instructions import load8, lowest_one, store8, store32
from jaxalign.native.vectors import LANES, between

LONGEST_UMI = LANES  # so that one vector holds it
RX_HEAD = as_number("RXZ")
HYPHEN, UPPER_A, UPPER_Z, REVERSED = b"-AZr"
COMPLEMENTS = np.zeros(256, np.uint8)
COMPLEMENTS[list(b"ACGTN")] = list(b"TGCAN")


@inlined
def put_umi_tag(out: np.ndarray, at: int, text: np.ndarray, start: int, length: int) -> int:
    """Writes the UMI in text[start : start + length], which `reads.umis` has checked.

    bcl-convert puts an r before a part that it gives as its reverse complement. That part is turned back.
    """
    store32(out, at, RX_HEAD)
    at += TAG_HEAD_BYTES
    end = start + length
    while start < end:
        is_reversed = load8(text, start) == REVERSED
        start += is_reversed
        size = min(lowest_one(~between(text, start, UPPER_A, UPPER_Z)), end - start)
        if is_reversed:
            for base in range(size):
                store8(out, at + base, COMPLEMENTS[load8(text, start + size - 1 - base)])
        else:
            put_bytes(out, at, text, start, size)
        store8(out, at + size, HYPHEN)
        at += size + 1
        start += size + 1
    store8(out, at - 1, 0)
    return at
