"""BWA-MEM's rules for the records of split reads, stated plainly on strings."""

import pysam
from output_oracle import OUR_TAGS, cigar_of, edit_tags, expected_line
from output_samples import COMPLEMENT

from jaxalign.alignments import NO_SCORE, Kind, Role
from jaxalign.options import Output


def runs_from(alignments, *roles):
    """Cuts a list of alignments before each one that has one of these roles."""
    runs = []
    for alignment in alignments:
        if alignment.role in roles:
            runs.append([])
        runs[-1].append(alignment)
    return runs


def place_in_tag(alignment, genome):
    name = genome.names[alignment.sequence]
    position = alignment.position + 1
    strand = "-" if alignment.reverse else "+"
    cigar = cigar_of(alignment, genome)
    distance = edit_tags(alignment, genome)[-2].removeprefix("NM:i:")
    if alignment.role == Role.ALTERNATIVE:
        return f"{name},{strand}{position},{cigar},{distance};"
    return f"{name},{position},{strand},{cigar},{alignment.mapq},{distance};"


def columns_of_part(part, primary, mate, first, genome, output):
    """The eleven fixed columns, as changes to what Bowtie2's rules give."""
    line = expected_line(part, mate, first, genome, None, Output(xeq=output.xeq))
    name, flag, *place, cigar, mate_name, mate_position, length, bases, qualities = line.split("\t")[:11]
    flag = int(flag)
    if part is not primary:
        flag |= pysam.FSECONDARY if output.supplementary_as_secondary else pysam.FSUPPLEMENTARY
        if not output.soft_clip_supplementary:
            kept = slice(part.left_clip, len(bases) - part.right_clip)
            cigar, bases, qualities = cigar.replace("S", "H"), bases[kept], qualities[kept]
    if mate and part.mapped and not mate.mapped:
        mate_name = "=" if part.sequence == primary.sequence else genome.names[primary.sequence]
        mate_position = primary.position + 1
        flag |= pysam.FMREVERSE if primary.reverse else 0
    if mate and mate.mapped and mate.reverse and not part.mapped:
        flag |= pysam.FREVERSE
        bases, qualities = bases.translate(COMPLEMENT)[::-1], qualities[::-1]
    return [name, flag, *place, cigar, mate_name, mate_position, length, bases, qualities]


def lines_of_read(alignments, mate, first, genome, read_group, output):
    primary = alignments[0]
    runs = runs_from(alignments, Role.PRIMARY, Role.SUPPLEMENTARY)
    for part, *rivals in runs:
        if not (part.mapped or output.unaligned_records):
            continue
        tags = edit_tags(part, genome)[-2:] if part.mapped else []
        if mate and mate.mapped:
            tags += [f"MC:Z:{cigar_of(mate, genome, output.xeq)}", f"MQ:i:{mate.mapq}"]
        tags.append(f"AS:i:{part.score if part.mapped else 0}")
        tags.append(f"XS:i:{part.second_score if part.mapped and part.second_score != NO_SCORE else 0}")
        if read_group:
            tags.append(f"RG:Z:{read_group}")
        others = [other for other, *_ in runs if other is not part]
        for name, listed in ("SA", others), ("XA", rivals):
            if listed:
                tags.append(f"{name}:Z:" + "".join(place_in_tag(other, genome) for other in listed))
        ours = [*OUR_TAGS, "SA", "XA", "RG" if read_group else None]
        tags += [tag for tag in primary.tags if tag[:2] not in ours]
        columns = columns_of_part(part, primary, mate, first, genome, output)
        yield "\t".join(map(str, [*columns, *tags]))


def expected_split_lines(alignments, genome, read_group, output):
    """`alignments` has each read's primary and then its extras, with mate 2 after mate 1."""
    reads = runs_from(alignments, Role.PRIMARY)
    lines = []
    for number, own in enumerate(reads):
        mate = None if own[0].kind == Kind.UU else reads[number ^ 1][0]
        lines += lines_of_read(own, mate, number % 2 == 0, genome, read_group, output)
    return lines
