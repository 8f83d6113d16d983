"""The encoder's records, read back by pysam, against a plain statement of Bowtie2's rules."""

import gzip
import random
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from output_oracle import Genome, Read, expected_lines

from jaxalign.alignments import ALIGNMENT, GAP_SHIFT, NO_SCORE, Filter, Kind
from jaxalign.options import LONGEST_READ
from jaxalign.output.compression import DEFAULT_COMPRESSION_LEVEL
from jaxalign.output.encoder import Encoder
from jaxalign.output.header import header_text
from jaxalign.reads.batch import READ, ReadBatch

COMPLEMENT = str.maketrans("ACGTacgt", "TGCAtgca")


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
    with pytest.raises(ValueError, match="longer"):
        encoder_for(genome, True).encode(*encoder_inputs([Read("A" * (LONGEST_READ + 1))], genome))
