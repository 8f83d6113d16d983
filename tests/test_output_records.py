"""The encoder's records, read back by pysam, against a plain statement of Bowtie2's rules."""

import gzip
import random
import re
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxalign.alignments import ALIGNMENT, GAP_SHIFT, NO_SCORE, Filter, Kind
from jaxalign.index.layout import PADDING, Index, Tables
from jaxalign.output.compression import DEFAULT_COMPRESSION_LEVEL
from jaxalign.output.encoder import Encoder
from jaxalign.output.header import header_text
from jaxalign.reads.batch import LONGEST_READ, READ, ReadBatch

COMPLEMENT = str.maketrans("ACGTacgt", "TGCAtgca")


@dataclass
class Read:
    """Bases, qualities and (offset, size) gaps all run left to right on the reference."""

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

    def __post_init__(self):
        self.qualities = self.qualities or "I" * len(self.bases)

    @property
    def mapped(self):
        return self.sequence >= 0

    @property
    def end(self):
        return self.position + len(self.bases) + sum(size for _, size in self.gaps)


class Genome:
    """Each sequence is `skipped` bases that no read touches, then the given ones."""

    def __init__(self, sequences, skipped=0):
        self.names, self.tails, self.skipped = list(sequences), list(sequences.values()), skipped
        starts = np.cumsum([PADDING, *(skipped + len(tail) for tail in self.tails)])
        text = np.zeros(((starts[-1] + PADDING) // 32 + 1, 3), np.uint32)
        for start, tail in zip(starts.tolist(), self.tails, strict=False):
            for at, base in enumerate(tail, start + skipped):
                code = "ACGT".index(base) if base != "N" else 4 + at % 4
                text[at // 32] |= np.array([code & 1, code >> 1 & 1, code >> 2], np.uint32) << at % 32
        self.index = Index(self.names, Tables(starts.astype(np.uint32), text, *[None] * 5), 0, (1, 1))

    def under(self, read):
        return self.tails[read.sequence][read.position - self.skipped : read.end - self.skipped]


def columns_of(read, genome):
    """The alignment as (read base, reference base) columns, with `-` in gaps."""
    ours, theirs = list(re.sub("[^ACGT]", "N", read.bases.upper())), list(genome.under(read))
    deleted = 0
    for offset, size in read.gaps:
        (ours if size > 0 else theirs)[offset + deleted : offset + deleted] = "-" * abs(size)
        deleted += max(size, 0)
    return [list(column) for column in zip(ours, theirs, strict=True)]


def operations_of(columns):
    return "".join("D" if ours == "-" else "I" if theirs == "-" else "M" for ours, theirs in columns)


def left_align(columns):
    for gap in re.finditer("D+|I+", operations_of(columns)):
        (first, end), gapped = gap.span(), int(gap[0][0] == "I")
        while first > 1 and "-" not in columns[first - 2]:
            before, last = columns[first - 1], columns[end - 1]
            if not before[0] == before[1] == last[1 - gapped] != "N":
                break
            before[gapped], last[gapped] = "-", before[gapped]
            first, end = first - 1, end - 1
    return columns


def edit_fields(read, genome):
    columns = left_align(columns_of(read, genome))
    operations = operations_of(columns)
    cigar = "".join(f"{len(run[0])}{run[1]}" for run in re.finditer(r"(.)\1*", operations))
    md, run, mismatches = "", 0, 0
    for (ours, theirs), operation, previous in zip(columns, operations, " " + operations, strict=False):
        if operation == "D":
            md, run = md + ("" if previous == "D" else f"{run}^") + theirs, 0
        elif operation == "M" and ours == theirs != "N":
            run += 1
        elif operation == "M":
            md, run, mismatches = f"{md}{run}{theirs}", 0, mismatches + 1
    gap_bases = len(operations) - operations.count("M")
    counts = {"XN": genome.under(read).count("N"), "XM": mismatches, "XO": len(read.gaps), "XG": gap_bases}
    tags = [f"{tag}:i:{count}" for tag, count in counts.items()]
    return cigar, [*tags, f"NM:i:{mismatches + gap_bases}", f"MD:Z:{md}{run}"]


def expected_line(read, mate, first, genome, read_group):
    flag = 16 * read.reverse if read.mapped else 4
    here, there, template_length = read, None, 0
    if mate:
        flag += 1 + 2 * (read.kind == Kind.CP) + (64 if first else 128)
        flag += 32 * mate.reverse if mate.mapped else 8
        here, there = read if read.mapped else mate, mate if mate.mapped else read
        if read.kind != Kind.UP and read.sequence == mate.sequence:
            template_length = max(read.end, mate.end) - min(read.position, mate.position)
            if (read.position, read.reverse, not first) > (mate.position, mate.reverse, first):
                template_length *= -1
    place = [genome.names[here.sequence], here.position + 1] if here.mapped else ["*", 0]
    mate_place = ["*", 0]
    if there and there.mapped:
        mate_place = [
            "=" if there.sequence == here.sequence else genome.names[there.sequence],
            there.position + 1,
        ]
    cigar, tags = "*", []
    if read.mapped:
        cigar, edit_tags = edit_fields(read, genome)
        tags.append(f"AS:i:{read.score}")
        if read.second_score != NO_SCORE and read.kind in (Kind.UU, Kind.CP):
            tags.append(f"XS:i:{read.second_score}")
        tags += edit_tags
    if read.kind in (Kind.CP, Kind.DP):
        tags.append(f"YS:i:{mate.score}")
    tags.append(f"YT:Z:{read.kind.name}")
    tags += [f"YF:Z:{read.filter.name}"] * bool(read.filter) + [f"RG:Z:{read_group}"] * bool(read_group)
    bases = re.sub("[^ACGT]", "N", read.bases.upper())
    columns = [read.name, flag, *place, read.mapq * read.mapped, cigar, *mate_place, template_length]
    return "\t".join(map(str, [*columns, bases or "*", read.qualities or "*", *tags]))


def expected_lines(reads, genome, read_group):
    if reads[0].kind == Kind.UU:
        return [expected_line(read, None, False, genome, read_group) for read in reads]
    lines = []
    for one, two in zip(reads[::2], reads[1::2], strict=True):
        pair = (
            expected_line(one, two, True, genome, read_group),
            expected_line(two, one, False, genome, read_group),
        )
        lines += reversed(pair) if two.mapped and not one.mapped else pair
    return lines


def encoder_inputs(reads, genome):
    text, table, alignments = "", np.zeros(len(reads), READ), np.zeros(len(reads), ALIGNMENT)
    gaps = np.full((len(reads), max(len(read.gaps) for read in reads) + 1), 12345, np.int32)
    for number, read in enumerate(reads):
        bases, qualities, length = read.bases, read.qualities, len(read.bases)
        if read.mapped and read.reverse:
            bases, qualities = bases.translate(COMPLEMENT)[::-1], qualities[::-1]
        start = len(text) + len(read.name)
        table[number] = len(text), len(read.name), start, start + length, length, 0
        text += read.name + bases + qualities
        exact = read.mapped and not read.gaps and bases.upper().count("N") == 0
        exact = exact and read.bases.upper() == genome.under(read)
        alignments[number] = (
            *(read.sequence, read.position, read.score, read.second_score, read.mapq, read.reverse),
            *(read.kind, read.filter, len(read.gaps), 0, exact, 0),
        )
        gaps[number, : len(read.gaps)] = [(size << GAP_SHIFT) + offset for offset, size in read.gaps[::-1]]
    batch = ReadBatch(np.frombuffer(text.encode() + bytes(64), np.uint8), table, reads[0].kind != Kind.UU)
    return batch, alignments, gaps


def encoder_for(genome, bam, read_group=None):
    header = header_text(genome.index, read_group, [], ["jaxalign"], [])
    return Encoder(genome.index, header, read_group, bam, DEFAULT_COMPRESSION_LEVEL)


def check(reads, genome, folder, read_group=None, copies=1):
    """Holds the BAM to the oracle, and the SAM to the BAM. Returns the lines' columns."""
    batch, alignments, gaps = encoder_inputs(reads, genome)
    batch = replace(batch, reads=np.tile(batch.reads, copies))
    for name in "out.bam", "out.sam":
        encoder = encoder_for(genome, name == "out.bam", read_group)
        pieces = encoder.encode(batch, np.tile(alignments, copies), np.tile(gaps, (copies, 1)))
        (folder / name).write_bytes(b"".join([encoder.opening(), *pieces, encoder.closing()]))
    lines = pysam.view(str(folder / "out.bam")).splitlines()
    assert lines == expected_lines(reads, genome, read_group) * copies
    assert (folder / "out.sam").read_text() == pysam.view("-h", "--no-PG", str(folder / "out.bam"))
    return [line.split("\t") for line in lines]


def random_genome(rng, skipped=0):
    def sequence():
        alphabets = ["ACGT", "ACGT", "ACGT", "AC", "AAAAT", "ACGTACGTN"]
        return "".join("".join(rng.choices(rng.choice(alphabets), k=200)) for _ in range(10))

    return Genome({"one": sequence(), "long" * 300: sequence(), "3": sequence()}, skipped)


def random_read(rng, genome, mapped, **fields):
    length = rng.choice([rng.randrange(2, 70), rng.randrange(2, 300), 32, 150, LONGEST_READ])
    read = Read("", reverse=rng.random() < 0.5, mapq=rng.randrange(256), **fields)
    read.score, read.second_score = (
        rng.choice([0, -128, -129, 127, 128, -601]),
        rng.choice([NO_SCORE, -7, -300]),
    )
    if mapped:
        read.sequence = rng.randrange(len(genome.names))
        tail = genome.tails[read.sequence]
        at = rng.choice([0, 40, rng.randrange(500)])
        read.position, gap_rate, error_rate = (
            genome.skipped + at,
            rng.choice([0, 0.03]),
            rng.choice([0, 0.01, 0.5]),
        )
        while len(read.bases) < length:
            read.bases += rng.choice("ACGTNRYU.") if rng.random() < error_rate else tail[at]
            at += 1
            size = rng.choice([1, 1, 2, 3, 12, -1, -1, -2, -35])
            if rng.random() < gap_rate and len(read.bases) + max(-size, 0) < length:
                read.gaps += ((len(read.bases), size),)
                read.bases += "".join(rng.choices(read.bases[-2:], k=max(-size, 0)))
                at += max(size, 0)
    else:
        read.bases = "".join(rng.choices("ACGTNRYU.", k=rng.choice([0, 1, length])))
        read.position, read.filter = rng.randrange(1000), rng.choice(list(Filter))
    read.bases = rng.choice([read.bases, read.bases.lower()])
    read.qualities = "".join(chr(rng.randrange(33, 127)) for _ in read.bases)
    return read


def random_reads(rng, genome, paired, count):
    reads = []
    while len(reads) < count:
        name = "".join(rng.choices("abc:/019", k=rng.choice([1, 32, 40, 254])))
        kind = rng.choice([Kind.CP, Kind.DP, Kind.UP, Kind.UP]) if paired else Kind.UU
        for _ in range(1 + paired):
            mapped = kind in (Kind.CP, Kind.DP) or rng.random() < 0.6
            reads.append(random_read(rng, genome, mapped, name=name, kind=kind))
    return reads


@pytest.fixture(scope="module")
def genome():
    return random_genome(random.Random(1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("output")


@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(seed=st.integers(0, 2**32), paired=st.booleans(), read_group=st.sampled_from([None, "a b", "g" * 99]))
def test_records_follow_the_rules(genome, folder, seed, paired, read_group):
    check(random_reads(random.Random(seed), genome, paired, 16), genome, folder, read_group)


def test_positions_past_two_to_the_31(folder):
    rng = random.Random(2)
    genome = random_genome(rng, skipped=1_400_000_000)
    assert genome.index.tables.starts[2] > 2**31
    check(random_reads(rng, genome, True, 100), genome, folder)


def test_a_batch_of_many_slices_and_pieces(genome, folder):
    reads = random_reads(random.Random(3), genome, True, 200)
    check(reads, genome, folder, copies=60)
    assert (folder / "out.bam").stat().st_size > 2**21


@pytest.mark.parametrize(
    ("reference", "bases", "gaps", "cigar", "md"),
    [
        ("CGTTTTAC", "CGTTTAC", [(5, 1)], "2M1D5M", "2^T5"),
        ("CGTATAGG", "CGTATATAGG", [(6, -2)], "2M2I6M", "8"),
        ("AAAAACGT", "AAAACGT", [(4, 1)], "1M1D6M", "1^A6"),  # one column stays in front
        ("CTTTTTAC", "CTGTTAC", [(5, 1)], "3M1D4M", "2T0^T4"),  # a mismatch is not crossed
        ("CGNNNTAC", "CGNNTAC", [(4, 1)], "4M1D3M", "2N0N0^N3"),  # nor is an N
        ("CGAAAAAAT", "CGAAAAT", [(3, 1), (6, 1)], "2M1D1M1D4M", "2^A1^A4"),  # gaps stay apart
        ("CGTAC", "CGGAC", [(2, -1), (3, 1)], "1M1I1M1D2M", "2^T2"),
        ("CATAC", "CAGAC", [(2, 1), (2, -1)], "2M1D1I2M", "2^T2"),
    ],
)
@pytest.mark.parametrize("reverse", [False, True])
def test_gaps_slide_left(folder, reference, bases, gaps, cigar, md, reverse):
    read = Read(bases, sequence=0, gaps=tuple(gaps), reverse=reverse)
    [columns] = check([read], Genome({"one": reference}), folder)
    assert (columns[5], columns[-2]) == (cigar, f"MD:Z:{md}")


def test_bins_are_those_of_htslib(folder):
    for boundary in 2**13, 2**14, 2**17, 2**20, 2**23, 2**26, 2**28:
        genome = Genome({"one": "ACGT" * 10}, skipped=boundary - 20)
        reads = [Read("ACGTACGT", sequence=0, position=boundary - back) for back in (8, 7, 1, 0)] + [
            Read("AC")
        ]
        check(reads, genome, folder)
        records = gzip.decompress(b"".join(encoder_for(genome, True).encode(*encoder_inputs(reads, genome))))
        with pysam.AlignmentFile(folder / "out.sam") as parsed:
            for record in parsed:
                size, index_bin = struct.unpack_from("<I10xH", records)
                assert index_bin == record.bin
                records = records[4 + size :]


@pytest.mark.parametrize("bam", [False, True])
def test_threads_share_an_encoder(genome, bam):
    encoder = encoder_for(genome, bam)
    batches = [
        encoder_inputs(random_reads(random.Random(seed), genome, True, 60), genome) for seed in range(4)
    ]
    alone = [b"".join(encoder.encode(*inputs)) for inputs in batches]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda inputs: encoder.encode(*inputs), batches * 30))
    assert [b"".join(pieces) for pieces in together] == alone * 30


@pytest.mark.parametrize("bam", [False, True])
def test_an_empty_batch_adds_nothing(genome, bam):
    batch, alignments, gaps = encoder_inputs([Read("ACGT")], genome)
    assert (
        encoder_for(genome, bam).encode(replace(batch, reads=batch.reads[:0]), alignments[:0], gaps[:0]) == []
    )


def test_inputs_that_cannot_be_right_are_refused(genome):
    batch, alignments, gaps = encoder_inputs([Read("ACGT", sequence=0, position=1997)], genome)
    with pytest.raises(ValueError, match="within its sequence"):
        encoder_for(genome, True).encode(batch, alignments, gaps)
    with pytest.raises(ValueError, match="one alignment"):
        encoder_for(genome, True).encode(batch, alignments[:0], gaps)
