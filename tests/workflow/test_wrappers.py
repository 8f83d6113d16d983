"""The wrappers, through the Snakefiles beside them."""

import gzip
from types import SimpleNamespace

import pysam
import pytest
from workflows import CHECKOUT, PAIRS, records, snakemake, write_genome, write_pairs, write_reads

from jaxalign.errors import UsageError
from jaxalign.workflow.jobs import read_options

WRAPPERS = CHECKOUT / "wrappers"


def test_they_index_and_align_as_the_command_does(tmp_path, command):
    expected = command.lines(PAIRS, "-X", 500)
    write_genome(tmp_path)
    write_pairs(tmp_path / "reads", "s", PAIRS)
    mates = (tmp_path / f"reads/s_{mate}.fq" for mate in (1, 2))
    fours = (zip(*[iter(path.read_text().splitlines(keepends=True))] * 4, strict=True) for path in mates)
    (tmp_path / "reads/s.fq").write_text("".join("".join(a + b) for a, b in zip(*fours, strict=True)))

    snakemake(tmp_path, snakefile=WRAPPERS / "index/test/Snakefile")
    snakemake(tmp_path, "mapped/s.bam", "mapped/s.sam", snakefile=WRAPPERS / "align/test/Snakefile")

    assert records(tmp_path / "mapped/s.sam") == expected
    grouped = records(tmp_path / "mapped/s.bam")
    assert sorted(line.replace("\tRG:Z:s", "") for line in grouped) == sorted(expected)
    with pysam.AlignmentFile(
        tmp_path / "mapped/s.bam", index_filename=str(tmp_path / "mapped/s.csi")
    ) as file:
        assert file.header["RG"] == [{"ID": "s", "DS": "two words"}]
        assert file.count("plain") == sum(line.split("\t")[2] == "plain" for line in expected)
    assert "overall alignment rate" in (tmp_path / "logs/s.log").read_text()
    names = list(dict.fromkeys(f"@{line.split()[0]}" for line in expected if "YT:Z:CP" not in line))
    for mate in 1, 2:
        lines = (
            gzip.decompress((tmp_path / f"unconcordant/s_R{mate}.fq.gz").read_bytes()).decode().split("\n")
        )
        assert names and lines[:-1:4] == names
        assert lines[1] == PAIRS[int(names[0][2:])][mate - 1].bases


@pytest.mark.parametrize(
    ("inputs", "params", "options"),
    [
        ({"sample": ["r.txt"]}, {}, "-U=r.txt"),
        ({"sample": ["r.bam"]}, {}, "-b=r.bam"),
        ({"sample": ["r.bam"]}, {"interleaved": True}, "-b=r.bam"),
        ({"sample": ["r.tab5"]}, {}, "--tab5=r.tab5"),
        ({"sample": ["r.tab6.bz2"]}, {}, "--tab6=r.tab6.bz2"),
        ({"sample": ["r.mfa"]}, {"interleaved": True}, "-f --interleaved=r.mfa"),
        ({"sample": ["1.FA.gz", "2.fasta"]}, {}, "-f -1=1.FA.gz -2=2.fasta"),
        ({"unpaired": ["a.bam", "b.bam"]}, {}, "-b=a.bam,b.bam"),
        ({"unpaired": ["u.fq"], "first": ["1.fq"], "second": ["2.fq"]}, {}, "-1=1.fq -2=2.fq -U=u.fq"),
    ],
)
def test_a_files_ending_tells_its_format(tmp_path, inputs, params, options):
    assert list(read_options(SimpleNamespace(input=inputs, params=params), tmp_path)) == options.split()


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (["1.fa", "2.fq"], "are in different formats"),
        (["1.bam", "2.bam"], "holds both mates"),
        (["r.sam"], "not taken from SAM or CRAM"),
    ],
)
def test_formats_that_cannot_be_read_are_named(tmp_path, sample, message):
    with pytest.raises(UsageError, match=message):
        list(read_options(SimpleNamespace(input={"sample": sample}, params={}), tmp_path))


FAULTS = {
    "the input sample must be one file of reads, or two": ('sample=["r", "r", "r"], idx="i"', '"a.bam"'),
    "the input idx must be one .jxi file": ('sample=["r"], idx=["i", "r"]', '"b.bam"'),
    "cannot make c.txt": ('sample=["r"], idx="i"', '"c.bam", stats="c.txt"'),
    "the output idx must be": ('sample=["r"], idx="i"', '"d.sam", idx="d.bai"'),
    "the output concordant must be two files": ('sample=["r"], idx="i"', '"e.bam", concordant="e.fq"'),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refusals")
    for name in "ri":
        write_reads(folder / name, [])
    rules = [("align", *files) for files in FAULTS.values()] + [("index", 'ref="r"', '"f.1.bt2"')]
    text = "".join(
        f'rule r{n}:\n input: {inputs}\n output: {outputs}\n wrapper: "file:{WRAPPERS / name}"\n'
        for n, (name, inputs, outputs) in enumerate(rules)
    )
    (folder / "Snakefile").write_text(text)
    targets = [f"r{n}" for n in range(len(rules))]
    return snakemake(folder, "--keep-going", *targets, snakefile="Snakefile", fails=True)


@pytest.mark.parametrize("message", [*FAULTS, "name the only output PREFIX.jxi"])
def test_a_rule_that_cannot_be_served_is_told_why(refusals, message):
    assert message in refusals
