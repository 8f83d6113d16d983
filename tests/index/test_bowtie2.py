"""A Bowtie2 index in place of a FASTA file, and `jaxalign inspect`."""

import hashlib
import io
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pysam
import pytest
from samples import GENOME, PLAIN, pair_at

from jaxalign.cli.main import main
from jaxalign.index import bowtie2, cache
from jaxalign.index.export import write_fasta
from jaxalign.index.parts import FORCING_VARIABLE

SEQUENCES = {
    "one with words": "NNACGTNNACGTTNNN",
    "only_n": "NNNN",
    "two\ttabbed": "".join(random.Random(1).choices("ACGT", k=701)) + "NCC",
    "last": "NNN",
}
EXPECTED = {header.split()[0]: letters for header, letters in SEQUENCES.items()}
needs_bowtie2 = pytest.mark.skipif(not shutil.which("bowtie2-build"), reason="needs bowtie2-build")


def write_bowtie2(prefix, sequences, ending="bt2"):
    """The two files that hold the reference, with filler for the tables."""
    word, side_bits = ("I", 6) if ending == "bt2" else ("Q", 7)
    bases, fragments = "", []
    for number, letters in enumerate(sequences.values()):
        for run in re.finditer("[ACGT]+", letters):
            fragments += [len(bases), number, run.start()]
            bases += run.group()
    value = sum("ACGT".index(base) << 2 * place for place, base in enumerate(bases))
    Path(f"{prefix}.4.{ending}").write_bytes(value.to_bytes((len(bases) + 3) // 4, "little"))

    size, side, table_length = struct.calcsize(word), 2**side_bits, 3
    words = [len(sequences), *map(len, sequences.values()), len(fragments) // 3, *fragments]
    head = struct.pack(
        f"<i{word}5i{len(words)}{word}", 1, len(bases), side_bits, 2, 4, table_length, -1, *words
    )
    sides = len(range(0, len(bases) // 4 + 1, side - 4 * size))
    filler = b"\n" * (sides * side + (7 + 4**table_length + 2 * table_length) * size)
    names = "".join(f"{header}\n" for header in sequences).encode()
    Path(f"{prefix}.1.{ending}").write_bytes(head + filler + names + b"\0")


@pytest.fixture(autouse=True)
def prefix(tmp_path, monkeypatch):
    for folder in "cache", "theirs":
        (tmp_path / folder).mkdir()
    for name in "own_cache", "user_cache":
        monkeypatch.setattr(cache, name, lambda: tmp_path / "cache")
    return tmp_path / "theirs" / "ref.v1"


@pytest.fixture
def run(capfd):
    def run(*arguments):
        return main(list(map(str, arguments))), *capfd.readouterr()

    return run


def letters_of(fasta):
    return {name: "".join(lines) for name, *lines in map(str.split, fasta.split(">")[1:])}


def assert_refused(result, file):
    code, out, err = result
    assert (code, out) == (1, "")
    assert re.fullmatch(f"jaxalign: {re.escape(str(file))}: .*; .*\n", err)


@pytest.mark.parametrize("ending", ["bt2", "bt2l"])
@pytest.mark.parametrize("at_once", [7, 2**19])
def test_every_name_and_base_comes_back(prefix, run, monkeypatch, ending, at_once):
    monkeypatch.setattr(bowtie2, "BASES_PACKED_AT_ONCE", at_once)
    write_bowtie2(prefix, SEQUENCES, ending)
    assert letters_of(run("inspect", "--fasta", prefix)[1]) == EXPECTED


def test_it_is_indexed_once_until_it_changes_and_is_never_touched(prefix, run):
    def files():
        return {file: (file.read_bytes(), file.stat().st_ctime_ns) for file in prefix.parent.iterdir()}

    write_bowtie2(prefix, {"a": "ACGTACGT"})
    before = files()
    assert "Indexing" in run("inspect", prefix)[2]
    assert run("inspect", "--fasta", prefix) == (0, ">a\nACGTACGT\n", "")
    assert files() == before
    write_bowtie2(prefix, {"a": "ACGTACTG"})  # only the fourth file differs
    assert run("inspect", "--fasta", prefix)[1] == ">a\nACGTACTG\n"


def test_an_index_made_from_it_comes_first_and_is_refused_when_stale(prefix, run):
    write_bowtie2(prefix, {"a": "ACGTACGT"})
    assert run("index", prefix, prefix)[0] == 0
    assert run("inspect", "--fasta", prefix) == (0, ">a\nACGTACGT\n", "")
    write_bowtie2(prefix, {"a": "ACGTACTG"})
    assert_refused(run("inspect", prefix), f"{prefix}.jxi")
    assert run("index", prefix, prefix)[0] == 0
    assert run("inspect", "--fasta", prefix)[1] == ">a\nACGTACTG\n"


@pytest.mark.parametrize("part", ["1", "4"])
@pytest.mark.parametrize("size", [0, 3, 40, 100, -1])
def test_a_truncated_file_is_refused(prefix, run, part, size):
    write_bowtie2(prefix, SEQUENCES)
    file = Path(f"{prefix}.{part}.bt2")
    file.write_bytes(file.read_bytes()[:size])
    assert_refused(run("inspect", "--quiet", prefix), file)


def test_a_missing_fourth_file_is_named(prefix, run):
    write_bowtie2(prefix, SEQUENCES)
    Path(f"{prefix}.4.bt2").unlink()
    assert_refused(run("inspect", "--quiet", prefix), f"{prefix}.4.bt2")


def test_a_wild_number_is_refused(prefix, run):
    write_bowtie2(prefix, SEQUENCES)
    file = Path(f"{prefix}.1.bt2")
    content = file.read_bytes()
    unused, lengths = [3, 4, 6], [8, 9, 10, 11]  # a longer sequence only ends in more Ns
    for word in set(range(25)) - {*unused, *lengths}:
        file.write_bytes(content[: 4 * word] + b"\xf0\xff\xff\x7f" + content[4 * word + 4 :])
        assert_refused(run("inspect", "--quiet", prefix), file)


def test_no_output_may_replace_one_of_its_files(prefix, run):
    write_bowtie2(prefix, SEQUENCES)
    code, _, err = run("align", "-x", prefix, "-U", "/dev/null", "-S", f"{prefix}.4.bt2")
    assert code == 2 and "overwrite an input" in err


@needs_bowtie2
@pytest.mark.parametrize(
    ("options", "ending"), [([], "bt2"), (["--large-index", "-t", "5", "-o", "2"], "bt2l")]
)
def test_the_files_of_bowtie2_build(prefix, tmp_path, run, options, ending):
    fasta = tmp_path / "ref.fa"
    fasta.write_text("".join(f">{name}\n{letters}\n" for name, letters in (SEQUENCES | GENOME).items()))
    subprocess.run(["bowtie2-build", *options, fasta, prefix], check=True, capture_output=True)
    assert letters_of(run("inspect", "--fasta", prefix)[1]) == EXPECTED | GENOME
    fourth = Path(f"{prefix}.4.{ending}")
    content = fourth.read_bytes()
    fourth.write_bytes(bytes([content[0] ^ 1]) + content[1:])
    assert_refused(run("inspect", "--quiet", prefix), fourth)


@pytest.mark.parametrize("is_named", [False, True])
def test_it_has_no_checksums_and_writes_no_cram(prefix, tmp_path, command, run, is_named):
    """Even a sequence with no N may have lost letters, as bowtie2-build leaves out U."""
    write_bowtie2(prefix, {"a": f"{PLAIN[:500]}N", "b": "ACGT"})
    if is_named:
        assert run("index", prefix, prefix)[0] == 0
    command.index = prefix
    inputs, shard, cram = command.inputs([pair_at(0, 300)]), tmp_path / "1.bam", tmp_path / "out.cram"
    assert "sequence\ta\t501\t*\nsequence\tb\t4\t*\n" in run("inspect", prefix)[1]
    assert command.run(*inputs, "--shard", "1/1", "-o", shard) == 0
    for arguments in ["align", *inputs], ["align", *inputs, "--sort"], ["merge", "-x", prefix, shard]:
        assert "@SQ\tSN:a\tLN:501\n@SQ\tSN:b\tLN:4\n" in run(*arguments)[1]
        code, _, err = run(*arguments, "-o", cram)
        assert code == 2 and "index the FASTA file" in err
        assert not list(tmp_path.glob("*cram*"))


@needs_bowtie2
@pytest.mark.skipif(not shutil.which("PicardCommandLine"), reason="needs Picard")
def test_picard_accepts_the_bam_against_a_fasta_with_iupac_codes(prefix, tmp_path, command):
    fasta, bam = tmp_path / "ref.fa", tmp_path / "out.bam"
    fasta.write_text(f">a\n{PLAIN[:70]}R{PLAIN[71:500]}\n")
    subprocess.run(["bowtie2-build", fasta, prefix], check=True, capture_output=True)
    pysam.faidx(str(fasta))
    pysam.dict("-o", str(tmp_path / "ref.dict"), str(fasta), catch_stdout=False)
    command.index = prefix
    group = "--rg-id", "a", "--rg", "SM:a", "--rg", "PL:ILLUMINA"
    command.lines([pair_at(0, 300)], *group, "--sort", "-o", bam)
    subprocess.run(["PicardCommandLine", "ValidateSamFile", "-I", bam, "-R", fasta], check=True)


def test_inspect_lists_the_version_the_size_and_the_sequences(tmp_path, run):
    fasta, stored = tmp_path / "ref.fa", tmp_path / "ours.jxi"
    fasta.write_text(">a first\nacgtn\n>b\nGG\n")
    run("index", fasta, stored)
    code, out, err = run("inspect", tmp_path / "ours")
    assert (code, err) == (0, "")
    assert [line.split("\t") for line in out.splitlines()] == [
        ["version", str(stored.read_bytes()[8])],
        ["file", str(stored)],
        ["bytes", str(len(stored.read_bytes()))],
        ["source", str(fasta.resolve())],
        ["sequences", "2"],
        ["bases", "7"],
        ["sequence", "a", "5", hashlib.md5(b"ACGTN").hexdigest()],
        ["sequence", "b", "2", hashlib.md5(b"GG").hexdigest()],
    ]


def test_a_large_index_may_become_several_parts(prefix, monkeypatch):
    monkeypatch.setenv(FORCING_VARIABLE, "100")
    write_bowtie2(prefix, SEQUENCES, "bt2l")
    index = cache.open_index(prefix, 1, print)
    write_fasta(index, stream := io.BytesIO(), 1000)
    assert len(index.parts) == 3
    assert stream.getvalue().decode() == "".join(f">{name}\n{bases}\n" for name, bases in EXPECTED.items())
