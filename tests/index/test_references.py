"""References as databases write them: with U, with gaps, and with names that SAM frowns on."""

import hashlib
import shutil
import subprocess

import pysam
import pytest
from samples import PLAIN, pair_at

import jaxalign
from jaxalign.cli.main import main
from jaxalign.index import cache

DNA = PLAIN[:2000]
STARTS = range(100, 1500, 200)
PAIRS = [pair_at(start, 300) for start in STARTS]
ODD_NAMES = ["tx1|Gt(ROSA)26Sor-201|", "tA(UGC)A,2", "[a]{b}<c>", "5'UTR\"`\\"]


def with_letter(letter):
    """Gives the DNA with one base changed, under a read."""
    return DNA[:570] + letter + DNA[571:]


def write_fasta(path, sequences):
    """Sequences are cut into lines, since htslib reads one long line in another way."""
    lines = []
    for name, letters in sequences.items():
        lines += [f">{name}", *(letters[at : at + 70] for at in range(0, len(letters), 70))]
    path.write_text("\n".join(lines) + "\n")
    return path


def decoded(cram, fasta):
    """Gives the first eleven columns of each record, by pysam's samtools and by the installed one."""
    arguments = "-T", str(fasta), str(cram)
    text = pysam.view(*arguments)
    if shutil.which("samtools"):
        assert subprocess.check_output(["samtools", "view", *arguments], text=True) == text
    return [line.split("\t")[:11] for line in text.splitlines()]


@pytest.mark.parametrize(
    "letters",
    [DNA.replace("T", "U"), DNA.lower().replace("t", "u"), DNA.replace("GT", "GU")],
    ids=["upper case", "lower case", "some"],
)
def test_u_aligns_as_t(command, tmp_path, letters):
    command.index = write_fasta(tmp_path / "dna.fa", {"c": DNA})
    to_dna = command.lines(PAIRS)
    assert [line.split("\t")[3] for line in to_dna[::2]] == [str(start + 1) for start in STARTS]
    command.index = write_fasta(tmp_path / "rna.fa", {"c": letters})
    assert command.lines(PAIRS) == to_dna
    assert "warning" not in command.err


@pytest.mark.parametrize("options", [[], ["--sort"]])
@pytest.mark.parametrize(
    ("name", "letters"),
    [
        pytest.param("c", DNA.replace("T", "U"), id="U"),
        *(pytest.param("c", with_letter(letter), id=letter) for letter in "-.*x"),
        *(pytest.param(name, DNA, id=name) for name in ODD_NAMES),
    ],
)
def test_cram_decodes_against_the_users_fasta(command, tmp_path, name, letters, options):
    fasta = command.index = write_fasta(tmp_path / "ref.fa", {name: letters})
    expected = [line.split("\t")[:11] for line in command.lines(PAIRS, *options)]
    assert {columns[2] for columns in expected} == {name}
    command.lines(PAIRS, *options, "-o", tmp_path / "out.cram")
    assert decoded(tmp_path / "out.cram", fasta) == expected
    checksum = hashlib.md5(letters.upper().encode()).hexdigest()
    assert f"@SQ\tSN:{name}\tLN:2000\tM5:{checksum}\n" in pysam.view("-H", str(tmp_path / "out.cram"))


def test_shards_of_such_a_reference_merge_into_cram(command, tmp_path):
    fasta = write_fasta(tmp_path / "ref.fa", {ODD_NAMES[1]: with_letter("-").replace("T", "U")})
    command.index = fasta
    expected = [line.split("\t")[:11] for line in command.lines(PAIRS, "--sort")]
    shards = [str(tmp_path / f"{number}.bam") for number in (1, 2)]
    for number, path in enumerate(shards, 1):
        command.lines(PAIRS, "--shard", f"{number}/2", "-o", path)
    assert main(["merge", "-x", str(fasta), *shards, "-o", str(tmp_path / "out.cram")]) == 0
    assert decoded(tmp_path / "out.cram", fasta) == expected


def test_each_command_warns_once_of_odd_names(tmp_path, capfd, monkeypatch):
    for name in "own_cache", "user_cache":
        monkeypatch.setattr(cache, name, lambda: tmp_path)
    fasta = str(write_fasta(tmp_path / "ref.fa", dict.fromkeys(ODD_NAMES, "ACGT")))
    prefix = str(tmp_path / "named")
    # The FASTA file is indexed when it is first inspected, and found in the cache the second time.
    for arguments in ["index", fasta, prefix], ["inspect", prefix], ["inspect", fasta], ["inspect", fasta]:
        assert main(arguments) == 0
        assert capfd.readouterr().err.count("warning: 4 sequence name(s)") == 1


def test_python_takes_u_and_odd_names():
    with pytest.warns(UserWarning, match=r"tA\(UGC\)A,2") as warnings:
        index = jaxalign.build_index({"tA(UGC)A,2": DNA.replace("T", "U"), "(other)": "ACGU"})
    assert len(warnings) == 1
    found = jaxalign.Aligner(index, running=jaxalign.Running(device="cpu")).align([DNA[500:650]])
    assert (index.names[found.sequence[0]], found.position[0], found.score[0]) == ("tA(UGC)A,2", 500, 0)
