"""Picard's rule for duplicates, stated plainly on pysam's records; and reads that put it to work."""

import random
import re
from collections import Counter, defaultdict

import pysam
from output_oracle import Genome, Read
from output_samples import arrays_of

from jaxalign.alignments import Kind, Role
from jaxalign.index.cache import index_fasta, open_index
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
    index_fasta(fasta, folder / "genome", 1, lambda _: None)
    genome.index = open_index(folder / "genome", 1, lambda _: None)
    return genome


def crowded_read(rng, genome, spots, **fields):
    """Its 5' end, unclipped, is often at one of few spots, and its qualities often tie with another's."""
    length = rng.choice([30, 31, 60])
    qualities = "".join(rng.choices(rng.choice(["I", "I", "/0", "#5I"]), k=length))
    read = Read("".join(rng.choices("ACGT", k=length)), qualities, mapq=rng.randrange(43), **fields)
    if read.kind == Kind.CP or read.role != Role.PRIMARY or rng.random() < 0.85:
        read.reverse = rng.random() < 0.5
        read.left_clip = rng.choice([0, 4])
        read.right_clip = rng.choice([0, 3])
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


def flow_cell_name(number):
    """Most tell a place, on one of two crowded tiles, in either of Illumina's forms."""
    rng = random.Random(number)
    place = f"{rng.choice([1101, 21101])}:{50 * rng.randrange(9) + rng.randrange(2)}:{50 * rng.randrange(9)}"
    forms = ["M:1:FC:1:{}", "M:1:{}#ACGT", "long" * 20 + ":1:FC:1:{}_UMI"] * 3
    forms += ["", "M:1:FC:1:{}:ACGT", "M:1:FC:{}", "M:1:FC:1:x{}"]
    return f"r{number}" + rng.choice(forms).format(place)


def crowded_fragments(rng, genome, count):
    """The lane of each, and its alignments. Lanes 0 and 1 hold pairs."""
    spots = [-4, 100, 2**14 - 10, 2**14, 2**15 + 20]
    for number in range(count):
        lane = 3 * number // count
        kind = Kind.UU if lane == 2 else rng.choice([Kind.CP, Kind.UP])
        secondaries = rng.choice([0] * 9 + [2])
        roles = [Role.PRIMARY] if kind == Kind.UP else [Role.PRIMARY] + [Role.SECONDARY] * secondaries
        mates = range(2 if lane < 2 else 1)
        name = flow_cell_name(number)
        yield (
            lane,
            [crowded_read(rng, genome, spots, name=name, kind=kind, role=r) for r in roles for _ in mates],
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


def optical_count(first_mates, distance, umis=False):
    """Of pairs that are duplicates of each other: all but one of each cluster on the flow cell."""
    spots = []
    for record in first_mates:
        fields = record.query_name.split(":")
        if umis and not re.match(r"-?\d", fields[-1]):
            fields.pop()
        numbers = [re.match(r"-?\d+", field) for field in fields[-3:]]
        if len(fields) in (5, 7) and all(numbers):
            tile, x, y = (int(number[0]) for number in numbers)
            spots.append(((dict(record.tags).get("RG"), record.is_reverse, tile), x, y))

    def is_near(one, other):
        return one[0] == other[0] and max(abs(one[1] - other[1]), abs(one[2] - other[2])) <= distance

    clusters = []
    for spot in spots:
        near = [cluster for cluster in clusters if any(is_near(spot, other) for other in cluster)]
        clusters = [cluster for cluster in clusters if cluster not in near]
        clusters.append([spot, *(other for cluster in near for other in cluster)])
    return len(spots) - len(clusters)


def molecules_of(umis):
    """The founder of each UMI's molecule, by the directional rule as its paper states it."""
    counts = Counter(umis)
    founders = {}

    def take_in(umi, founder):
        founders[umi] = founder
        for other in counts:
            is_near = len(umi) == len(other) and sum(map(str.__ne__, umi, other)) == 1
            if is_near and other not in founders and counts[umi] >= 2 * counts[other] - 1:
                take_in(other, founder)

    for umi, _ in counts.most_common():
        if umi not in founders:
            take_in(umi, umi)
    return [founders[umi] for umi in umis]


def contests_of(fragments, umis):
    """The score and name of the rivals in each contest. Both are None for a mate at its own end."""
    entrants = defaultdict(list)
    for (library, name), records in fragments.items():
        score = sum(quality for record in records for quality in record.query_qualities if quality >= 15)
        umi = records[0].get_tag("RX") if umis else ""
        ends = [five_prime_end(record) for record in records]
        if not umis:
            ends.sort()
        entrants[library, *ends].append((umi, score, name))
        if len(ends) == 2:
            for end in ends:
                entrants[library, end].append((umi, None, None))
    rivals = defaultdict(list)
    for (library, *ends), group in entrants.items():
        for molecule, (_, score, name) in zip(molecules_of([umi for umi, _, _ in group]), group, strict=True):
            rivals[library, molecule, *ends].append((score, name))
    return rivals


def duplicates_in(path, distance=100, umis=False):
    """From a file in input order: the names of the duplicates, and each library's counts of everything."""
    fragments = defaultdict(list)
    counts = defaultdict(Counter)
    with pysam.AlignmentFile(path) as file:
        libraries = {group["ID"]: group["LB"] for group in file.header.to_dict().get("RG", [])}
        for record in file:
            library = libraries[record.get_tag("RG")] if libraries else "Unknown Library"
            if record.is_unmapped or record.is_secondary or record.is_supplementary:
                counts[library][
                    "UNMAPPED_READS" if record.is_unmapped else "SECONDARY_OR_SUPPLEMENTARY_RDS"
                ] += 1
            else:
                fragments[library, record.query_name].append(record)
    duplicates = set()
    for (library, _, *ends), entrants in contests_of(fragments, umis).items():
        group = [(score, name) for score, name in entrants if name]
        kept = max(group, key=lambda rival: rival[0]) if group == entrants else None
        losers = {name for _, name in group if not kept or name != kept[1]}
        duplicates |= losers
        columns = ("UNPAIRED_READS", "UNPAIRED_READ") if len(ends) == 1 else ("READ_PAIRS", "READ_PAIR")
        counts[library].update(
            {f"{columns[0]}_EXAMINED": len(group), f"{columns[1]}_DUPLICATES": len(losers)}
        )
        if len(ends) == 2:
            first_mates = [fragments[library, name][0] for _, name in group]
            counts[library]["READ_PAIR_OPTICAL_DUPLICATES"] += optical_count(first_mates, distance, umis)
    return duplicates, counts


def metrics_in(path):
    """Each library's row of a file of duplicate metrics. An empty cell is None."""
    table = path.read_text().split("## METRICS CLASS\tpicard.sam.DuplicationMetrics\n")[1]
    columns, *rows = (line.split("\t") for line in table.splitlines())
    return {
        library: {name: float(cell) if cell else None for name, cell in zip(columns[1:], cells, strict=True)}
        for library, *cells in rows
    }


def sorted_lines(path, mark_duplicates=False, umis=False):
    """What samtools makes of a file in input order, with the flags of the rule above."""
    duplicates = duplicates_in(path, umis=umis)[0] if mark_duplicates else ()
    lines = []
    pysam.sort("-o", f"{path}.sorted.bam", str(path))
    for line in pysam.view(f"{path}.sorted.bam").splitlines():
        name, flag, rest = line.split("\t", 2)
        is_of_a_split_read = "\tSA:Z:" in rest
        is_exempt = (int(flag) & (pysam.FUNMAP | pysam.FSECONDARY)) and not is_of_a_split_read
        marked = name in duplicates and not is_exempt
        new_flag = int(flag) + pysam.FDUP if marked else int(flag)
        lines.append(f"{name}\t{new_flag}\t{rest}")
    return lines
