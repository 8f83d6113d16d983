"""Picard's rule for duplicates, stated plainly on pysam's records; and reads that put it to work."""

from collections import Counter, defaultdict

import pysam
from output_oracle import Genome, Read
from output_samples import arrays_of

from jaxalign.alignments import Kind, Role
from jaxalign.index.cache import index_fasta
from jaxalign.options import ReadGroup

GROUPS = ReadGroup("a", ("LB:one",)), ReadGroup("ab", ("SM:s", "LB:two")), ReadGroup("b", ("LB:one",))
LENGTHS = {"first": 70_000, "unused": 100, "tiny": 200, "last": 40_000}


def crowded_genome(rng, skipped=0):
    return Genome({name: "".join(rng.choices("ACGT", k=length)) for name, length in LENGTHS.items()}, skipped)


def indexed_genome(rng, folder):
    """The same with a real index, FOLDER/genome, of a FASTA that has an R where many reads lie."""
    genome, fasta = crowded_genome(rng), folder / "genome.fa"
    genome.tails = [f"{tail[:90]}N{tail[91:]}" for tail in genome.tails]
    sequences = zip(genome.names, genome.tails, strict=True)
    fasta.write_text("".join(f">{name}\n{tail.replace('N', 'R')}\n" for name, tail in sequences))
    genome.index = index_fasta(fasta, folder / "genome", 1, lambda _: None)
    return genome


def crowded_read(rng, genome, spots, **fields):
    """Its 5' end, unclipped, is often at one of few spots, and its qualities often tie with another's."""
    length = rng.choice([30, 31, 60])
    qualities = "".join(rng.choices(rng.choice(["I", "I", "/0", "#5I"]), k=length))
    read = Read("".join(rng.choices("ACGT", k=length)), qualities, mapq=rng.randrange(43), **fields)
    if read.kind == Kind.CP or read.role != Role.PRIMARY or rng.random() < 0.85:
        read.reverse, read.left_clip, read.right_clip = (
            rng.random() < 0.5,
            rng.choice([0, 4]),
            rng.choice([0, 3]),
        )
        read.gaps = rng.choice([(), (), ((12, 2),), ((15, -1),)])
        read.sequence = rng.choice([0, 0, 2, 3])
        room = len(genome.tails[read.sequence]) - read.end
        start = (
            rng.choice(spots) - read.end - read.right_clip + 1
            if read.reverse
            else rng.choice(spots) + read.left_clip
        )
        read.position = genome.skipped + min(
            max(start, 0) if rng.random() < 0.7 else rng.randrange(room), room
        )
    return read


def crowded_fragments(rng, genome, count):
    """The lane of each, and its alignments. Lanes 0 and 1 hold pairs."""
    spots = [-4, 100, 2**14 - 10, 2**14, 2**15 + 20]
    for number in range(count):
        lane = 3 * number // count
        kind = Kind.UU if lane == 2 else rng.choice([Kind.CP, Kind.UP])
        roles = [Role.PRIMARY] + [Role.SECONDARY] * rng.choice([0] * 9 + [2]) * (kind != Kind.UP)
        mates = range(1 + (lane < 2))
        yield (
            lane,
            [
                crowded_read(rng, genome, spots, name=f"r{number}", kind=kind, role=r)
                for r in roles
                for _ in mates
            ],
        )


def parts_of(fragments, genome, size):
    """Parts end anywhere between two pairs of records, even among a read's secondaries."""
    lanes = defaultdict(list)
    for lane, reads in fragments:
        lanes[lane] += reads
    return [
        arrays_of(reads[start : start + size], genome, lane)
        for lane, reads in lanes.items()
        for start in range(0, len(reads), size)
    ]


def five_prime_end(record):
    first, last = (
        size if operation == pysam.CSOFT_CLIP else 0
        for operation, size in (record.cigartuples[n] for n in (0, -1))
    )
    position = record.reference_end - 1 + last if record.is_reverse else record.reference_start - first
    return record.reference_id, position, record.is_reverse


def duplicates_in(path):
    """From a file in input order: the names of the duplicates, and each library's counts of everything."""
    fragments, counts = defaultdict(list), defaultdict(Counter)
    with pysam.AlignmentFile(path) as file:
        libraries = {group["ID"]: group["LB"] for group in file.header.to_dict().get("RG", [])}
        for record in file:
            library = libraries[record.get_tag("RG")] if libraries else "Unknown Library"
            if record.is_unmapped or record.is_secondary:
                counts[library][
                    "UNMAPPED_READS" if record.is_unmapped else "SECONDARY_OR_SUPPLEMENTARY_RDS"
                ] += 1
            else:
                fragments[library, record.query_name].append(record)
    rivals, duplicates = defaultdict(list), set()
    for (library, name), records in fragments.items():
        score = sum(quality for record in records for quality in record.query_qualities if quality >= 15)
        rivals[library, *sorted(map(five_prime_end, records))].append((score, name))
    ends_of_pairs = {(library, end) for library, *ends in rivals if len(ends) == 2 for end in ends}
    for (library, *ends), group in rivals.items():
        kept = None if (library, *ends) in ends_of_pairs else max(group, key=lambda rival: rival[0])
        losers = {name for _, name in group if not kept or name != kept[1]}
        duplicates |= losers
        columns = ("UNPAIRED_READS", "UNPAIRED_READ") if len(ends) == 1 else ("READ_PAIRS", "READ_PAIR")
        counts[library].update(
            {f"{columns[0]}_EXAMINED": len(group), f"{columns[1]}_DUPLICATES": len(losers)}
        )
    return duplicates, counts


def sorted_lines(path, mark_duplicates=False):
    """What samtools makes of a file in input order, with the flags of the rule above."""
    duplicates, lines = duplicates_in(path)[0] if mark_duplicates else (), []
    pysam.sort("-o", f"{path}.sorted.bam", str(path))
    for line in pysam.view(f"{path}.sorted.bam").splitlines():
        name, flag, rest = line.split("\t", 2)
        marked = name in duplicates and not int(flag) & (pysam.FUNMAP | pysam.FSECONDARY)
        lines.append(f"{name}\t{int(flag) + pysam.FDUP * marked}\t{rest}")
    return lines
