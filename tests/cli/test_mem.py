"""`jaxalign mem`: BWA's command line."""

import gzip
import random
import shlex
from dataclasses import replace
from pathlib import Path

import pysam
import pytest
from command import HANG_SECONDS, record_lines
from samples import GENOME

import jaxalign
from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.cli.bwa_arguments import parse_bwa_arguments
from jaxalign.cli.main import main
from jaxalign.errors import UsageError
from jaxalign.options import Input, Options, Output, Running
from jaxalign.output.header import header_text

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

SAREK_GROUP = r"@RG\tID:FC.test.1\tPU:1\tSM:p_test\tLB:test\tDS:s3://genomes/genome.fasta\tPL:ILLUMINA"
SAREK = f"-K 100000000 -Y -B 3 -R '{SAREK_GROUP}' -t 2"
GATK = "-K 100000000 -p -v 3 -t 16 -Y"


def mem(words):
    return parse_bwa_arguments(shlex.split(words))


def meaning(given):
    options = gathered(Options, given)
    left_to_the_mode = dict.fromkeys(
        ["match_bonus", "mismatch", "deletion", "insertion", "min_score", "seed_length"]
    )
    rest = replace(options, **left_to_the_mode), gathered(Output, given), gathered(Running, given)
    return options.scoring, options.seeding, rest


@pytest.mark.parametrize(
    ("bwa", "ours"),
    [
        ("", ""),
        (GATK, "-p 16 --soft-clip-supplementary"),
        ("-5SP -T0 -t16", "--five-prime-primary --no-rescue --no-pairing --score-min C,19,0 -p 16"),
        ("-Mjk25 -v1 -o x.bam", "--supplementary-as-secondary --ignore-alt -L 25 --quiet -S x.bam"),
        (
            "-A2",
            "--ma 2 --mp 8,8 --rdg 12,2 --rfg 12,2 --clip-penalty 10 --unpaired-penalty 34 --score-min C,60",
        ),
        ("-B4 -O3,9 -E1,2 -L5,5 -U17 -T30 -A2", "--ma 2 --rdg 3,1 --rfg 9,2"),
        ("-I 300", "--fragment-lengths 300,30 -X 420 -I 180"),
        ("-I 300.2,99.9", "--fragment-lengths 300,100 -X 700 -I 1"),
        ("-I 300,20,500,100", "--fragment-lengths 300,20 -X 500 -I 100"),
        (r"-R '@RG\tID:old' -R '@RG\tSM:a b\tID:x\tDS:c\\t\t'", r"--rg-id x --rg 'SM:a b' --rg 'DS:c\t'"),
        ("-t0 --device cpu --time", "-p 1 --device cpu --time"),
    ],
)
def test_options_mean_what_those_of_align_do(bwa, ours):
    expected = meaning(parse_arguments(shlex.split(f"align -x ref -U r --split {ours}")))
    for words in f"{bwa} ref r", f"ref {bwa} r", f"ref r {bwa}":
        assert meaning(mem(words)) == expected


@pytest.mark.parametrize(
    ("words", "lane"),
    [
        ("ref -", ("unpaired", ("-",))),
        ("ref a,1 -t2 -- -b", ("mates", ("a,1", "-b"))),
        ("-p ref a b", ("interleaved", ("a",))),
    ],
)
def test_files_are_taken_as_typed(words, lane):
    assert gathered(Input, mem(words)).lanes == [lane]


@pytest.mark.parametrize(
    "option",
    [
        *(f"-{letter} 1" for letter in "wdrycDWmxhaqVuz1"),
        *["-k 40", "-A 4", "-A 0", "-B -1", "-L 5,6", "-O 0 -E 0", "-O 1,2,3", "-t x", "-K 1e8", "-I nan"],
        *["-I 300,20,100,500", "-R ID:x", r"-R '@RG\tSM:x'", r"-R '@RG\tID:x\n@CO\ty'", "--local", "-T"],
        *[r"-H '@CO\tx\nr\t4\t*'", "-H '@CO x'", r"-H '@SQ\tSN:a'", r"-H '@HD\tVN:1.6\tSO:coordinate'"],
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(option, capsys):
    assert main(["mem", "ref", "reads", *shlex.split(option)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert option.split()[0] in line[:30]


def test_help_needs_no_files(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["mem", "--help"])
    assert capsys.readouterr().out.startswith("usage: jaxalign mem")
    assert main(["mem"]) == 2


def header_under(words):
    given = mem(f"{words} ref reads")
    index = jaxalign.build_index({"a": "ACGT", "b": "GG"})
    return header_text(
        replace(index, checksums=["0f", "e1"]), given["read_groups"], [], given["header_lines"]
    )


def test_given_lines_join_the_header():
    Path("lines").write_text("@SQ\tSN:b\tLN:2\tAS:x\r\nno header\n@HD\tVN:1.6\n@PG\tID:jaxalign\n@RG\tID:x\n")
    text = header_under(r"-H '@CO\t{0} %s $(x)\n@RG\tID:y' -H lines -R '@RG\tID:x\tSM:s'")
    assert [line.partition("\tPN:")[0] for line in text.splitlines()] == [
        "@HD\tVN:1.6",
        "@SQ\tSN:a\tLN:4\tM5:0f",
        "@SQ\tSN:b\tLN:2\tAS:x\tM5:e1",
        "@RG\tID:x\tSM:s",
        "@RG\tID:y",
        "@PG\tID:jaxalign",
        "@PG\tID:jaxalign.1",
        "@CO\t{0} %s $(x)",
    ]
    assert pysam.AlignmentHeader.from_text(text).references == ("a", "b")


@pytest.mark.parametrize(
    "line",
    [r"@SQ\tSN:c\tLN:2", r"@SQ\tSN:b\tLN:3", r"@SQ\tSN:b\tLN:2\tM5:0f", r"@RG\tID:y\n@RG\tID:y\tSM:s"],
)
def test_a_line_that_contradicts_another_is_refused(line):
    with pytest.raises(UsageError, match=r"lacks|contradicts"):
        header_under(f"-H '{line}'")


def test_no_output_replaces_the_file_of_header_lines(genome_index, capsys):
    Path("lines").write_text("@CO\tx\n")
    Path("reads").touch()
    assert main(["mem", "--device=cpu", "-H", "lines", "-o", "lines", str(genome_index), "reads"]) == 2
    assert "would overwrite an input" in capsys.readouterr().err


@pytest.fixture
def mates():
    """The FASTQ records of first and second mates. The last first mate is half from elsewhere."""
    rng = random.Random(1)
    genome = GENOME["plain"]
    pairs = []
    for _ in range(100):
        start = rng.randrange(len(genome) - 500)
        fragment = genome[start : start + round(rng.gauss(350, 20))]
        pairs.append([fragment[:150], fragment[:-151:-1].translate(str.maketrans("ACGT", "TGCA"))])
    pairs[-1][0] = genome[100:160] + genome[2000:2090]
    return [
        [f"@r{n}/{mate + 1} BX:Z:b{n}\n{pair[mate]}\n+\n{'F' * 150}\n" for n, pair in enumerate(pairs)]
        for mate in (0, 1)
    ]


def records_of(text):
    Path("out.sam").write_text(text)
    with pysam.AlignmentFile("out.sam") as file:
        return list(file)


@pytest.mark.slow
def test_the_command_line_of_sarek(command, mates, capfd):
    for name, records in zip(("1.fq.gz", "2.fq.gz"), mates, strict=True):
        Path(name).write_bytes(gzip.compress("".join(records).encode()))
    assert main(["mem", "--device=cpu", *shlex.split(SAREK), str(command.index), "1.fq.gz", "2.fq.gz"]) == 0
    text = capfd.readouterr().out
    assert SAREK_GROUP.replace(r"\t", "\t") in text.splitlines()
    records = records_of(text)
    assert all(record.is_proper_pair for record in records[:198])
    assert [record.query_length for record in records if record.is_supplementary] == [150]
    ours = "--split --soft-clip-supplementary --mp 3,3 --rg-id FC.test.1 -1 1.fq.gz -2 2.fq.gz"
    assert command.run("-x", command.index, *ours.split()) == 0
    assert record_lines(command.out) == record_lines(text)


@pytest.mark.slow
def test_the_command_line_of_gatk_with_a_single_read_among_the_pairs(command, mates):
    records = [record for pair in zip(*mates, strict=True) for record in pair]
    del records[181]
    more = "-C", "-H", r"@CO\tkept"
    process = command.spawn(
        *GATK.split(), *more, command.index, "/dev/stdin", "-", program=("-m", "jaxalign", "mem")
    )
    out, err = process.communicate("".join(records), timeout=HANG_SECONDS)
    assert process.returncode == 0, err
    assert "@CO\tkept" in out.splitlines()
    found = [record for record in records_of(out) if not record.is_supplementary]
    assert [record.query_name for record in found] == [record[1:].partition("/")[0] for record in records]
    assert [record.query_name for record in found if not record.is_paired] == ["r90"]
    assert all(record.get_tag("BX") == f"b{record.query_name[1:]}" for record in found)


@pytest.mark.slow
def test_the_command_line_of_hi_c_on_fasta(command, mates, capfd):
    for name, records in zip(("1.fa", "2.fa"), mates, strict=True):
        Path(name).write_text("".join(f">{record[1:].partition('+')[0]}" for record in records))
    assert main(["mem", "-5SP", "-T0", "-v1", "--device=cpu", str(command.index), "1.fa", "2.fa"]) == 0
    out, err = capfd.readouterr()
    records = records_of(out)
    assert not err and not any(record.is_proper_pair for record in records)
    primary, supplementary = (record for record in records[198:] if record.is_read1)
    assert primary.reference_start == 100 and supplementary.is_supplementary
