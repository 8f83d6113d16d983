"""CRAM decodes to the BAM's records."""

import hashlib
import random
import threading

import pysam
import pytest
from output_oracle import Read
from output_samples import arrays_of, write
from sorting_oracle import GROUPS, crowded_fragments, indexed_genome, parts_of

from jaxalign.alignments import Kind
from jaxalign.cli.main import main
from jaxalign.errors import DataError
from jaxalign.options import Output
from jaxalign.output import cram_reference


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    rng = random.Random(1)
    folder = tmp_path_factory.mktemp("cram")
    genome = indexed_genome(rng, folder)
    return str(folder / "genome.fa"), genome.index, parts_of(crowded_fragments(rng, genome, 900), genome, 200)


def records(path, fasta, *region):
    """CRAM keeps no order of tags."""
    lines = pysam.view("-T", fasta, str(path), *region).splitlines()
    return [(columns[:11], sorted(columns[11:])) for columns in (line.split("\t") for line in lines)]


@pytest.mark.parametrize("sort", [False, True])
def test_records_header_and_index(sample, tmp_path, sort):
    fasta, index, parts = sample
    bam = tmp_path / "s.bam"
    cram = tmp_path / "s.cram"
    for path in bam, cram:
        write(
            Output(path=path, read_groups=GROUPS, mark_duplicates=sort, secondary_bases=sort), index, parts, 3
        )
    assert cram.read_bytes().startswith(b"CRAM\3\0")
    assert records(cram, fasta) == records(bam, fasta)
    header = pysam.view("-H", "--no-PG", str(cram))
    assert header == pysam.view("-H", "--no-PG", str(bam))
    with pysam.FastxFile(fasta) as sequences:
        for one in sequences:
            assert f"\tM5:{hashlib.md5(one.sequence.encode()).hexdigest()}\n" in header
    assert (tmp_path / "s.cram.crai").exists() == sort
    for region in ["first:16000-17000", "tiny", "last:1-90"] * sort:
        assert records(cram, fasta, region) == records(bam, fasta, region) != []


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize("long_sequence", [1, 1000])
def test_long_sequences_are_found_by_their_checksums(sample, tmp_path, monkeypatch, sort, long_sequence):
    """htslib would embed in the file a sequence that it did not find."""
    fasta, index, parts = sample
    monkeypatch.setattr(cram_reference, "LONG_SEQUENCE", long_sequence)
    bam, cram = tmp_path / "s.bam", tmp_path / "s.cram"
    for path in bam, cram:
        write(Output(path=path, sort=sort), index, parts, 3)
    assert records(cram, fasta) == records(bam, fasta)
    assert "embedded_ref" not in pysam.samtools.cram_size(str(cram))
    with pytest.raises(pysam.SamtoolsError):
        pysam.view(str(cram))


@pytest.mark.parametrize("way", ["unsorted", "sorted", "merged"])
def test_under_xeq_mc_is_the_cigar_that_the_mate_decodes_to(sample, tmp_path, way):
    fasta, index, parts = sample
    shard = tmp_path / "shard.bam"
    cram = tmp_path / "s.cram"
    if way == "merged":
        write(Output(path=shard, xeq=True), index, parts, 3, shard=(1, 1))
        assert main(["merge", "-x", str(index.path), str(shard), "-o", str(cram)]) == 0
    else:
        write(Output(path=cram, xeq=True, sort=way == "sorted"), index, parts, 3)
    with pysam.AlignmentFile(cram, reference_filename=fasta) as file:
        mates = {(one.query_name, one.is_read1): one for one in file if not one.is_secondary}
    tagged = {key: one.get_tag("MC") for key, one in mates.items() if one.has_tag("MC")}
    assert len(tagged) > 500
    assert tagged == {(name, is_first): mates[name, not is_first].cigarstring for name, is_first in tagged}


@pytest.mark.parametrize(("lengths", "signs"), [((40, 30), "-+"), ((30, 40), "+-"), ((40, 40), "+-")])
@pytest.mark.parametrize("forward_first", [True, False])
def test_mates_that_start_together_keep_their_tlen(tmp_path, lengths, signs, forward_first):
    genome = indexed_genome(random.Random(1), tmp_path)
    mates = [
        Read(genome.tails[0][:length], sequence=0, reverse=reverse, kind=Kind.CP)
        for length, reverse in zip(lengths, (False, True), strict=True)
    ]
    expected = [int(f"{sign}40") for sign in signs]
    if not forward_first:
        mates.reverse()
        expected.reverse()
    for path in tmp_path / "s.bam", tmp_path / "s.cram":
        write(Output(path=path), genome.index, [arrays_of(mates, genome)])
        assert [int(columns[8]) for columns, _ in records(path, str(tmp_path / "genome.fa"))] == expected


def test_the_compression_level_counts(sample, tmp_path):
    _, index, parts = sample
    for level in 0, 9:
        write(Output(path=tmp_path / f"{level}.cram", compression_level=level), index, parts)
    assert (tmp_path / "9.cram").stat().st_size < (tmp_path / "0.cram").stat().st_size / 2


def test_a_failed_run_leaves_nothing(sample, tmp_path):
    _, index, parts = sample

    def interrupted():
        yield from parts
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(Output(path=tmp_path / "s.cram"), index, interrupted())
    assert list(tmp_path.iterdir()) == []


def test_a_failed_run_does_not_end_a_stream_as_if_whole(sample, tmp_path):
    _, index, parts = sample

    def interrupted():
        yield from parts
        raise KeyboardInterrupt

    with (tmp_path / "kept").open("wb") as kept:
        (link := tmp_path / "s.cram").symlink_to(f"/dev/fd/{kept.fileno()}")
        with pytest.raises(KeyboardInterrupt):
            write(Output(path=link), index, interrupted())
    for thread in threading.enumerate():
        if thread.name.startswith("cram"):
            thread.join()
    assert b"EOF" not in (tmp_path / "kept").read_bytes()[-38:]


def test_a_failure_of_htslib_is_an_error_with_its_cause(sample, tmp_path):
    _, index, parts = sample
    (full := tmp_path / "s.cram").symlink_to("/dev/full")
    with pytest.raises(DataError, match=r"cannot be written as CRAM \(No space left"):
        write(Output(path=full), index, parts * 30)


def test_a_file_keeps_its_reference_while_others_come_and_go(sample, tmp_path, monkeypatch):
    """So it is with a sample sheet. htslib has one search path for the whole process."""
    fasta, index, parts = sample
    monkeypatch.setattr(cram_reference, "LONG_SEQUENCE", 1)

    def after_another_file():
        write(Output(path=tmp_path / "other.cram"), index, parts[:1], 3)
        yield from parts

    write(Output(path=tmp_path / "s.cram"), index, after_another_file(), 3)
    write(Output(path=tmp_path / "s.bam"), index, parts, 3)
    assert records(tmp_path / "s.cram", fasta) == records(tmp_path / "s.bam", fasta)
    assert "embedded_ref" not in pysam.samtools.cram_size(str(tmp_path / "s.cram"))
