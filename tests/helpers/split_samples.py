"""Made-up split reads, as the arrays that the search hands to a sink under --split.

In a list of alignments, each read's primary is followed by its extras.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from output_samples import COMPLEMENT, arrays_of, random_read

from jaxalign.alignments import NO_SCORE, Alignments, Kind, Role


def another_place(rng, genome, primary, role):
    """Puts a random stretch of the primary's read anywhere, on either strand."""
    length = len(primary.bases)
    kept = rng.randint(1, min(length, 150))
    left = rng.choice([0, length - kept, rng.randint(0, length - kept)])
    gaps = rng.choice([(), ((left + 2, 30),), ((left + 1, -2), (left + 5, 1))]) if kept > 8 else ()
    sequence = rng.choice([number for number, tail in enumerate(genome.tails) if len(tail) >= 200])
    other = replace(
        primary,
        role=role,
        sequence=sequence,
        position=rng.randrange(len(genome.tails[sequence]) - 180),
        left_clip=left,
        right_clip=length - kept - left,
        gaps=gaps,
        mapq=rng.randrange(61),
        score=rng.randrange(200),
        second_score=rng.choice([NO_SCORE, 19]),
    )
    if rng.random() < 0.5:
        bases = primary.bases.translate(COMPLEMENT)[::-1]
        other = replace(other, reverse=not primary.reverse, bases=bases, qualities=primary.qualities[::-1])
    return other


def with_extras(rng, genome, primaries):
    """Gives each read the kind that --split would, and some of the aligned ones further parts and rivals."""
    alignments = []
    for primary in primaries:
        if primary.kind == Kind.UP and all(read.mapped for read in primaries):
            primary = replace(primary, kind=Kind.DP)
        alignments.append(primary)
        if primary.mapped:
            roles = rng.choices([Role.SUPPLEMENTARY, Role.ALTERNATIVE], k=rng.choice([0, 0, 1, 2, 5]))
            alignments += [another_place(rng, genome, primary, role) for role in roles]
    return alignments


def random_split_reads(rng, genome, paired, fragments):
    alignments = []
    for number in range(fragments):
        kind = rng.choice([Kind.CP, Kind.UP, Kind.UP]) if paired else Kind.UU
        mapped = [kind == Kind.CP or rng.random() < 0.7 for _ in range(1 + paired)]
        primaries = [random_read(rng, genome, each, name=f"r{number}", kind=kind) for each in mapped]
        primaries[0].tags += rng.choice([(), ("SA:Z:stale", "XA:Z:stale")])
        alignments += with_extras(rng, genome, primaries)
    return alignments


def split_arrays_of(alignments, genome, lane=0):
    batch, (records, gaps, _) = arrays_of(alignments, genome, lane)
    is_primary = records["role"] == Role.PRIMARY
    reads = batch.reads[records["read"][is_primary]]
    records["read"] = np.cumsum(is_primary) - 1
    extra_width = records["gap_count"][~is_primary].max(initial=0)
    extras = Alignments(records[~is_primary], gaps[~is_primary, :extra_width])
    return replace(batch, reads=reads), Alignments(records[is_primary], gaps[is_primary], extras)


def split_fragments(rng, genome, fragments):
    """Turns (lane, alignments) fragments of the default mode into those of --split."""
    return [
        (lane, with_extras(rng, genome, [read for read in reads if read.role == Role.PRIMARY]))
        for lane, reads in fragments
    ]


def split_parts_of(fragments, genome, size):
    """Returns batches of `size` fragments each, with their alignments."""
    lanes = defaultdict(list)
    for lane, alignments in fragments:
        lanes[lane].append(alignments)
    return [
        split_arrays_of([each for fragment in own[start : start + size] for each in fragment], genome, lane)
        for lane, own in lanes.items()
        for start in range(0, len(own), size)
    ]
