"""The encoder's records, read back by pysam, against a plain statement of Bowtie2's rules."""

import random
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from output_oracle import Genome, Read, cigar_of, expected_lines
from output_samples import arrays_of, random_genome, random_reads, write

from jaxalign.alignments import Alignments, Filter, Kind, Role
from jaxalign.bam.tags import LONGEST_TAGS
from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.errors import DataError
from jaxalign.options import LONGEST_READ, Output, ReadGroup
from jaxalign.output.cigars import cigars
from jaxalign.output.encoder import SLICE, Encoder
from jaxalign.output.formats import Blocks, SamFormat
from jaxalign.output.records import Style


def check(reads, genome, folder, read_group=None, copies=1, **style):
    """Holds the BAM to the oracle, and the SAM to the BAM. Returns the lines' columns."""
    batch, (records, gaps, _) = arrays_of(reads, genome)
    alignments = Alignments(np.tile(records, copies), np.tile(gaps, (copies, 1)))
    output = Output(read_groups=(ReadGroup(read_group),) if read_group else (), **style)
    for name in "out.bam", "out.sam":
        write(replace(output, path=folder / name), genome.index, [(batch, alignments)])
    lines = pysam.view(str(folder / "out.bam")).splitlines()
    assert lines == expected_lines(reads, genome, read_group, output) * copies
    assert (folder / "out.sam").read_text() == pysam.view("-h", "--no-PG", str(folder / "out.bam"))
    return [line.split("\t") for line in lines]


def encoded(genome, batch, alignments):
    return b"".join(map(bytes, Encoder(genome.index, Output()).slices(batch, alignments, 1, SLICE)))


@pytest.fixture(scope="module")
def genome():
    return random_genome(random.Random(1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("output")


@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    paired=st.booleans(),
    read_group=st.sampled_from([None, "a b", "g" * 99]),
    style=st.fixed_dictionaries(dict.fromkeys(Style._fields, st.booleans())),
)
def test_records_follow_the_rules(genome, folder, seed, paired, read_group, style):
    check(random_reads(random.Random(seed), genome, paired, 16), genome, folder, read_group, **style)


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
        records = encoded(genome, *arrays_of(reads, genome))
        with pysam.AlignmentFile(folder / "out.sam") as parsed:
            for record in parsed:
                size, index_bin = struct.unpack_from("<I10xH", records)
                assert index_bin == record.bin
                records = records[4 + size :]


@pytest.mark.parametrize("bam", [False, True])
def test_threads_share_an_encoder(genome, bam):
    encoder = Encoder(genome.index, Output())
    form = Blocks(2, 1) if bam else SamFormat(genome.index, "")

    def encode(arrays):
        return form.pieces(encoder.slices(*arrays, form.unit, form.slice_bytes))

    batches = [arrays_of(random_reads(random.Random(seed), genome, True, 60), genome) for seed in range(4)]
    alone = [b"".join(encode(arrays)) for arrays in batches]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(encode, batches * 30))
    assert [b"".join(pieces) for pieces in together] == alone * 30


def test_an_empty_part_adds_nothing(genome):
    batch, (records, gaps, _) = arrays_of([Read("ACGT")], genome)
    assert encoded(genome, batch, Alignments(records[:0], gaps[:0])) == b""
    assert cigars(genome.index, batch, Alignments(records[:0], gaps[:0])) == []


def test_inputs_that_cannot_be_right_are_refused(genome):
    batch, alignments = arrays_of([Read("ACGT", sequence=0, position=1997)], genome)
    with pytest.raises(ValueError, match="within its sequence"):
        encoded(genome, batch, alignments)
    with pytest.raises(ValueError, match="one row of gaps"):
        encoded(genome, batch, alignments._replace(gaps=alignments.gaps[:0]))
    with pytest.raises(ValueError, match="no read in the batch"):
        encoded(genome, replace(batch, reads=batch.reads[:0]), alignments)
    with pytest.raises(ValueError, match="longer"):
        encoded(genome, *arrays_of([Read("A" * (LONGEST_READ + 1))], genome))
    with pytest.raises(DataError, match="bytes of tags"):
        encoded(genome, *arrays_of([Read("AC", tags=("co:Z:" + "x" * LONGEST_TAGS,))], genome))
    batch, alignments = arrays_of([Read("AC", tags=("co:Z:unended",))], genome)
    batch.reads["tags_length"] -= 1
    with pytest.raises(DataError, match="malformed"):
        encoded(genome, batch, alignments)


def test_each_option_changes_its_columns(folder):
    genome = Genome({"one": "ACGTTGCAAGGCTTAACCGA"})
    one = Read("GGGTTCCAA", sequence=0, position=2, left_clip=2, kind=Kind.CP, mapq=7)
    two = Read("TTAACCC", sequence=0, position=12, right_clip=1, reverse=True, kind=Kind.CP, mapq=7)
    failed = Read("ACGT", kind=Kind.UP, filter=Filter.QC)
    reads = [one, two, replace(one, role=Role.SECONDARY), replace(two, role=Role.SECONDARY), failed, failed]

    def column(number, **style):
        return [columns[number] for columns in check(reads, genome, folder, **style)]

    assert column(1) == ["99", "147", "355", "403", "77", "141"]
    assert column(1, unaligned_records=False) == ["99", "147", "355", "403"]
    assert column(5)[:2] == ["2S7M", "6M1S"]
    assert column(5, xeq=True)[:2] == ["2S3=1X3=", "6=1S"]
    assert column(-2, xeq=True)[:2] == ["MC:Z:6=1S", "MC:Z:2S3=1X3="]
    assert column(9)[1:3] == ["TTAACCC", "GGGTTCCAA"]
    assert column(9, secondary_bases=False)[1:3] == ["TTAACCC", "*"]
    assert column(-1)[3:5] == ["MQ:i:7", "YF:Z:QC"]


def test_a_fragment_shorter_than_its_reads_has_its_own_length_as_tlen(folder):
    genome = Genome({"one": "ACGTTGCAAGGCTTAACCGA"})
    fragment = "GCAAGGC"
    adapter = "CTGTCTCT"
    place = {"sequence": 0, "position": 5, "kind": Kind.CP}
    forward = Read(fragment + adapter, right_clip=len(adapter), **place)
    backward = Read(adapter + fragment, left_clip=len(adapter), reverse=True, **place)
    lines = check([forward, backward, backward, forward], genome, folder)
    assert [columns[8] for columns in lines] == ["7", "-7", "-7", "7"]


def test_the_option_that_leaves_clips_out_of_tlen_is_accepted():
    plain = ["align", "-x", "ref", "-U", "reads.fq"]
    assert gathered(Output, parse_arguments([*plain, "--soft-clipped-unmapped-tlen"])) == Output()


@pytest.mark.parametrize("xeq", [False, True])
def test_cigars_are_those_of_the_records(genome, xeq):
    reads = random_reads(random.Random(4), genome, True, 300)
    expected = [cigar_of(read, genome, xeq) for read in reads]
    assert cigars(genome.index, *arrays_of(reads, genome), xeq) == expected


def test_floats_are_printed_as_by_printf(genome, folder):
    rng = np.random.default_rng(5)
    any_bits = rng.integers(0, 0x7F800000, 2000, np.uint32).view(np.float32)
    edges = [0.0, -0.0, 1e-4, 9.999999e-5, 999999.5, 100000, 1e6, 100000.5, 1e-45, np.inf, -np.inf, np.nan]
    values = np.array([*any_bits, *rng.normal(0, 100, 500), *edges], np.float32).tolist()
    read = Read("AC", tags=("fl:B:f," + ",".join(map(repr, values)),))
    write(Output(sam=folder / "floats"), genome.index, [arrays_of([read], genome)])
    assert (folder / "floats").read_text().split()[-1].split(",")[1:] == [f"{value:g}" for value in values]
