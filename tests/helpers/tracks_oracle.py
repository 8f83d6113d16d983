"""Depth and fragments, stated plainly on pysam's records of a finished file."""

from collections import defaultdict

import numpy as np
import pyBigWig
import pysam

LEFT_OUT = pysam.FUNMAP | pysam.FSECONDARY | pysam.FSUPPLEMENTARY | pysam.FDUP


def counted_by_name(path, least_mapq):
    """The sequences' lengths, and the records that count of each read or pair."""
    counted = defaultdict(list)
    with pysam.AlignmentFile(path) as file:
        for record in file:
            if not record.flag & LEFT_OUT and record.mapping_quality >= least_mapq:
                counted[record.query_name].append(record)
        return dict(zip(file.references, file.lengths, strict=True)), list(counted.values())


def fragment_of(mates):
    if len(mates) == 2 and mates[0].is_proper_pair and mates[0].reference_id == mates[1].reference_id:
        return (
            mates[0].reference_name,
            min(mate.reference_start for mate in mates),
            max(mate.reference_end for mate in mates),
        )
    return None


def depths_in(path, least_mapq=10, whole_fragments=False):
    """The depth at each base of each sequence, and the number of reads that count."""
    lengths, counted = counted_by_name(path, least_mapq)
    depths = {name: np.zeros(length, np.int32) for name, length in lengths.items()}
    for mates in counted:
        if whole_fragments and (fragment := fragment_of(mates)):
            name, start, end = fragment
            depths[name][start:end] += 1
            continue
        for name in {mate.reference_name for mate in mates}:
            own = [mate for mate in mates if mate.reference_name == name]
            depths[name][list({at for mate in own for at in mate.get_reference_positions()})] += 1
    return depths, sum(map(len, counted))


def fragments_in(path, least_mapq=10, samples=None):
    """Each fragment's sequence, start, end and sample. `samples` are by read group."""
    return [
        (*fragment, (samples or {}).get(dict(mates[0].tags).get("RG"), "sample"))
        for mates in counted_by_name(path, least_mapq)[1]
        if (fragment := fragment_of(mates))
    ]


def values_in(path):
    """The value of each base of a bigWig, as another library than the one that wrote it reads it."""
    with pyBigWig.open(str(path)) as file:
        return {name: np.array(file.values(name, 0, length)) for name, length in file.chroms().items()}
