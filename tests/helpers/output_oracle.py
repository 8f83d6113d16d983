"""Bowtie2's rules for a SAM record, stated plainly on strings."""

import re
from dataclasses import dataclass

import numpy as np
import pysam

from jaxalign.alignments import NO_SCORE, Filter, Kind, Role
from jaxalign.index.layout import PADDING, Index, Tables
from jaxalign.options import Output

OUR_TAGS = "AS", "XS", "XN", "XM", "XO", "XG", "NM", "MD", "YS", "YT", "YF", "MC", "MQ"
DEFAULTS = Output()


@dataclass
class Read:
    """Bases, qualities and (offset, size) gaps all run left to right on the reference.

    Offsets count clipped bases too. Tags are as in SAM.
    """

    bases: str
    qualities: str = ""
    name: str = "read"
    sequence: int = -1
    position: int = 0
    gaps: tuple = ()
    reverse: bool = False
    score: int = 0
    second_score: int = NO_SCORE
    mapq: int = 0
    kind: Kind = Kind.UU
    filter: Filter = Filter.NONE
    left_clip: int = 0
    right_clip: int = 0
    role: Role = Role.PRIMARY
    tags: tuple = ()

    def __post_init__(self):
        self.qualities = self.qualities or "I" * len(self.bases)

    @property
    def mapped(self):
        return self.sequence >= 0

    @property
    def aligned_bases(self):
        return self.bases[self.left_clip : len(self.bases) - self.right_clip]

    @property
    def end(self):
        return self.position + len(self.aligned_bases) + sum(size for _, size in self.gaps)


class Genome:
    """Each sequence is `skipped` bases that no read touches, then the given ones."""

    def __init__(self, sequences, skipped=0):
        self.names = list(sequences)
        self.tails = list(sequences.values())
        self.skipped = skipped
        starts = np.cumsum([PADDING, *(skipped + len(tail) for tail in self.tails)])
        text = np.zeros(((starts[-1] + PADDING) // 32 + 1, 3), np.uint32)
        for start, tail in zip(starts.tolist(), self.tails, strict=False):
            for at, base in enumerate(tail, start + skipped):
                code = "ACGT".index(base) if base != "N" else 4 + at % 4
                text[at // 32] |= np.array([code & 1, (code >> 1) & 1, code >> 2], np.uint32) << (at % 32)
        position = np.uint32 if starts[-1] < 2**32 else np.int64
        self.index = Index(self.names, Tables(starts.astype(position), text), 0, (1, 1))

    def under(self, read):
        return self.tails[read.sequence][read.position - self.skipped : read.end - self.skipped]


def columns_of(read, genome):
    """The alignment as (read base, reference base) columns, with `-` in gaps."""
    ours = list(re.sub("[^ACGT]", "N", read.aligned_bases.upper()))
    theirs = list(genome.under(read))
    shift = -read.left_clip
    for offset, size in read.gaps:
        (ours if size > 0 else theirs)[offset + shift : offset + shift] = "-" * abs(size)
        shift += max(size, 0)
    return [list(column) for column in zip(ours, theirs, strict=True)]


def operations_of(columns):
    return "".join("D" if ours == "-" else "I" if theirs == "-" else "M" for ours, theirs in columns)


def left_align(columns):
    for gap in re.finditer("D+|I+", operations_of(columns)):
        (first, end) = gap.span()
        gapped = int(gap[0][0] == "I")
        while first > 1 and "-" not in columns[first - 2]:
            before = columns[first - 1]
            last = columns[end - 1]
            if not before[0] == before[1] == last[1 - gapped] != "N":
                break
            before[gapped], last[gapped] = "-", before[gapped]
            first = first - 1
            end = end - 1
    return columns


def cigar_of(read, genome, xeq=False):
    if not read.mapped:
        return "*"
    columns = left_align(columns_of(read, genome))
    operations = "".join(
        ("=" if ours == theirs != "N" else "X") if xeq and operation == "M" else operation
        for (ours, theirs), operation in zip(columns, operations_of(columns), strict=True)
    )
    operations = "S" * read.left_clip + operations + "S" * read.right_clip
    return "".join(f"{len(run[0])}{run[1]}" for run in re.finditer(r"(.)\1*", operations))


def edit_tags(read, genome):
    columns = left_align(columns_of(read, genome))
    operations = operations_of(columns)
    md = ""
    run = 0
    mismatches = 0
    for (ours, theirs), operation, previous in zip(columns, operations, " " + operations, strict=False):
        if operation == "D":
            md = md + ("" if previous == "D" else f"{run}^") + theirs
            run = 0
        elif operation == "M" and ours == theirs != "N":
            run += 1
        elif operation == "M":
            md = f"{md}{run}{theirs}"
            run = 0
            mismatches += 1
    gap_bases = len(operations) - operations.count("M")
    counts = {"XN": genome.under(read).count("N"), "XM": mismatches, "XO": len(read.gaps), "XG": gap_bases}
    tags = [f"{tag}:i:{count}" for tag, count in counts.items()]
    return [*tags, f"NM:i:{mismatches + gap_bases}", f"MD:Z:{md}{run}"]


def expected_flag(read, mate, first):
    conditions = {
        pysam.FUNMAP: not read.mapped,
        pysam.FREVERSE: read.mapped and read.reverse,
        pysam.FSECONDARY: read.role == Role.SECONDARY,
    }
    if mate:
        conditions |= {
            pysam.FPAIRED: True,
            pysam.FPROPER_PAIR: read.kind == Kind.CP,
            pysam.FMUNMAP: not mate.mapped,
            pysam.FMREVERSE: mate.mapped and mate.reverse,
            pysam.FREAD1: first,
            pysam.FREAD2: not first,
        }
    return sum(bit for bit, holds in conditions.items() if holds)


def expected_line(read, mate, first, genome, read_group, output):
    if read.role == Role.POINTED_TO or not (read.mapped or output.unaligned_records):
        return None
    flag = expected_flag(read, mate, first)
    here = read
    there = None
    template_length = 0
    if mate:
        here = read if read.mapped else mate
        there = mate if mate.mapped else read
        if read.kind != Kind.UP and read.sequence == mate.sequence:
            # By the SAM specification, unlike Bowtie2, soft clips are no part of the template.
            template_length = max(read.end, mate.end) - min(read.position, mate.position)
            own_order = read.position, read.end, read.reverse, not first
            if own_order > (mate.position, mate.end, mate.reverse, first):
                template_length *= -1
    place = [genome.names[here.sequence], here.position + 1] if here.mapped else ["*", 0]
    mate_place = ["*", 0]
    if there and there.mapped:
        mate_place = [
            "=" if there.sequence == here.sequence else genome.names[there.sequence],
            there.position + 1,
        ]
    cigar = cigar_of(read, genome, output.xeq)
    tags = []
    if read.mapped:
        tags.append(f"AS:i:{read.score}")
        if read.second_score != NO_SCORE and read.kind in (Kind.UU, Kind.CP):
            tags.append(f"XS:i:{read.second_score}")
        tags += edit_tags(read, genome)
    if read.kind in (Kind.CP, Kind.DP):
        tags.append(f"YS:i:{mate.score}")
    tags.append(f"YT:Z:{read.kind.name}")
    if read.filter:
        tags.append(f"YF:Z:{read.filter.name}")
    if mate and mate.mapped:
        tags += [f"MC:Z:{cigar_of(mate, genome, output.xeq)}", f"MQ:i:{mate.mapq}"]
    if read_group:
        tags.append(f"RG:Z:{read_group}")
    tags += [tag for tag in read.tags if tag[:2] not in OUR_TAGS and not (read_group and tag[:2] == "RG")]
    bases = re.sub("[^ACGT]", "N", read.bases.upper())
    qualities = read.qualities
    if read.role == Role.SECONDARY and not output.secondary_bases:
        bases = qualities = ""
    columns = [read.name, flag, *place, read.mapq if read.mapped else 0, cigar, *mate_place, template_length]
    return "\t".join(map(str, [*columns, bases or "*", qualities or "*", *tags]))


def expected_lines(reads, genome, read_group, output=DEFAULTS):
    """`reads` has an entry for each alignment, with mates side by side."""
    rules = genome, read_group, output
    if reads[0].kind == Kind.UU:
        lines = [expected_line(read, None, False, *rules) for read in reads]
    else:
        lines = []
        for one, two in zip(reads[::2], reads[1::2], strict=True):
            pair = expected_line(one, two, True, *rules), expected_line(two, one, False, *rules)
            lines += reversed(pair) if two.mapped and not one.mapped else pair
    return [line for line in lines if line]
