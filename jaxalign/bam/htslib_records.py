"""Describes BAM records as htslib holds them in memory, without copying them."""

from typing import Any

import numpy as np

from jaxalign.bam import layout
from jaxalign.bam.layout import load_signed, record_end
from jaxalign.native import native
from jaxalign.native.htslib import BAM1, USER_OWNS_STRUCT_AND_DATA
from jaxalign.native.instructions import borrowed, load8, load16, load32, signed, store8


@native
def as_htslib_records(records: np.ndarray, end: int) -> np.ndarray:
    """Returns a BAM1 for each record of records[:end]. They point into `records`, which is no longer BAM."""
    records = borrowed(records)
    count = record = 0
    while record + layout.NAME <= end:
        record = record_end(records, record)
        count += 1
    if record != end:
        raise ValueError("a record is cut in two")
    described: Any = np.zeros(count, BAM1)
    record = 0
    for one in described:
        one.tid = load_signed(records, record + layout.SEQUENCE)
        one.pos = load_signed(records, record + layout.POSITION)
        one.qual = load8(records, record + layout.MAPQ)
        one.bin = load16(records, record + layout.BIN)
        one.n_cigar = load16(records, record + layout.OPERATIONS)
        one.flag = load16(records, record + layout.FLAG)
        one.l_qseq = load32(records, record + layout.LENGTH)
        one.mtid = load_signed(records, record + layout.MATE_SEQUENCE)
        one.mpos = load_signed(records, record + layout.MATE_POSITION)
        one.isize = load_signed(records, record + layout.TEMPLATE_LENGTH)
        one.mempolicy = USER_OWNS_STRUCT_AND_DATA

        # The name moves back over the last fixed field, to make room for the zeros after it.
        name_length = load8(records, record + layout.NAME_LENGTH)
        zeros = -name_length & 3
        name = record + layout.NAME - zeros
        if zeros:
            for place in range(name, name + name_length):
                store8(records, place, load8(records, place + zeros))
            for place in range(name + name_length, name + name_length + zeros):
                store8(records, place, 0)
        record = record_end(records, record)
        one.l_extranul = zeros
        one.l_qname = name_length + zeros
        one.data = signed(records.ctypes.data) + name
        one.l_data = one.m_data = record - name
    return described
