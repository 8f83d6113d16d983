"""The records of --split, read back by pysam, against a plain statement of BWA-MEM's rules."""

import random
from dataclasses import replace

import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from output_oracle import Genome, Read, cigar_of
from output_samples import random_genome, write
from split_oracle import expected_split_lines
from split_samples import random_split_reads, split_arrays_of

from jaxalign.alignments import Role
from jaxalign.bam.tags import LONGEST_TAGS
from jaxalign.cli.main import main
from jaxalign.errors import DataError
from jaxalign.options import Output, ReadGroup
from jaxalign.output import encoder
from jaxalign.output.formats import Format
from jaxalign.output.results import Rows, results_of

STYLES = "unaligned_records", "xeq", "soft_clip_supplementary", "supplementary_as_secondary"
PRIMARY = Read("ACGTACGTAC", sequence=0, right_clip=6)
SUPPLEMENTARY = replace(PRIMARY, role=Role.SUPPLEMENTARY, position=4, left_clip=4, right_clip=0)


def check(alignments, genome, folder, read_group=None, **options):
    """Holds the BAM to the oracle, and the SAM to the BAM."""
    output = Output(read_groups=(ReadGroup(read_group),) if read_group else (), **options)
    for name in "out.bam", "out.sam":
        write(replace(output, path=folder / name), genome.index, [split_arrays_of(alignments, genome)])
    lines = pysam.view(str(folder / "out.bam")).splitlines()
    assert lines == expected_split_lines(alignments, genome, read_group, output)
    assert (folder / "out.sam").read_text() == pysam.view("-h", "--no-PG", str(folder / "out.bam"))


@pytest.fixture(scope="module")
def genome():
    return random_genome(random.Random(1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("split")


@settings(max_examples=50)
@given(
    seed=st.integers(0, 2**32),
    paired=st.booleans(),
    read_group=st.sampled_from([None, "a b"]),
    style=st.fixed_dictionaries(dict.fromkeys(STYLES, st.booleans())),
)
def test_records_follow_the_rules(genome, folder, seed, paired, read_group, style):
    check(random_split_reads(random.Random(seed), genome, paired, 6), genome, folder, read_group, **style)


def test_each_slice_goes_on_with_its_own_extras(genome, folder, monkeypatch):
    monkeypatch.setattr(Format, "slice_bytes", 70_000)
    check(random_split_reads(random.Random(2), genome, True, 100), genome, folder)


@pytest.mark.parametrize("sort", [False, True])
def test_a_read_of_many_parts_with_the_longest_tags_has_room(genome, folder, sort):
    primary = replace(PRIMARY, tags=("zz:Z:" + "z" * (LONGEST_TAGS - 4),))
    check([primary, *(replace(SUPPLEMENTARY, position=n) for n in range(20))], genome, folder, sort=sort)


def test_names_too_long_for_the_tags_are_refused(folder):
    with pytest.raises(DataError, match="shorten the sequences' names"):
        check([PRIMARY, SUPPLEMENTARY], Genome({"n" * 2**17: "ACGT" * 5}), folder)


@pytest.mark.parametrize(("field", "value"), [("read", [1, 0]), ("read", [0, 2]), ("sequence", -1)])
def test_extras_that_cannot_be_right_are_refused(genome, field, value):
    batch, alignments = split_arrays_of([PRIMARY, SUPPLEMENTARY] * 2, genome)
    alignments.extras.records[field] = value
    with pytest.raises(ValueError, match="an extra alignment"):
        list(encoder.Encoder(genome.index, Output()).slices(batch, alignments, 1, encoder.SLICE))


@pytest.mark.parametrize(
    "options", ["--soft-clip-supplementary", "--supplementary-as-secondary", "--omit-sec-seq --split"]
)
def test_options_of_another_mode_are_refused_by_name(options, capfd):
    assert main(["align", "-x", "genome", "-U", "reads.fq", *options.split()]) == 2
    assert options.split()[0] in capfd.readouterr().err


def test_python_results_have_each_part_after_its_primary(genome):
    alignments = random_split_reads(random.Random(3), genome, True, 20)
    found = results_of(genome.index, [Rows.of(genome.index, *split_arrays_of(alignments, genome), 10)], True)
    parts = [each for each in alignments if each.role != Role.ALTERNATIVE]
    assert found.cigar.tolist() == [cigar_of(part, genome) for part in parts]
    assert found.supplementary.tolist() == [part.role == Role.SUPPLEMENTARY for part in parts]
    assert found.read.tolist() == [5 + int(part.name[1:]) for part in parts]
    assert found.supplementary.any() and not found.secondary.any()
