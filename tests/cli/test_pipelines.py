"""The command lines of published pipelines, and the ways in which they call an aligner."""

import re

import pytest
from command import record_lines
from sam import Line
from samples import PLAIN, TRIPLE, pair_at, read_of

from jaxalign.options.foreign import REFUSED

CUT_AND_RUN = "--end-to-end --very-sensitive --no-mixed --no-discordant --phred33 --minins 10 --maxins 700"
KNEADDATA = "--threads 2 --very-sensitive-local --phred33"
READS = [read_of(PLAIN[:150]), read_of(TRIPLE[:150]), read_of("AC" * 75)]
DOVETAILED = read_of(PLAIN[3000:3150]), read_of(PLAIN[2990:3140]).flipped()
PAIRS = [
    pair_at(0, 300),
    pair_at(0, 650),
    pair_at(0, 1900),
    pair_at(0, 200),
    DOVETAILED,
    pair_at(0, 300)[::-1],
]


def parsed(lines):
    return [Line.parse(line) for line in lines]


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        pytest.param("-k 5 -X2000 --mm --threads 2", "CP CP CP CP DP CP", id="ENCODE ATAC-seq"),
        pytest.param(f"{CUT_AND_RUN} --dovetail", "CP CP * CP CP CP", id="cutandrun"),
        pytest.param(f"{CUT_AND_RUN} --no-overlap --no-dovetail", "CP CP * * * CP", id="cutandrun spike-in"),
        pytest.param("-k 1 --mm -p 2 --reorder", "CP DP DP CP DP CP", id="Hostile"),
        pytest.param(
            "-q --phred33 --sensitive --dpad 0 --gbar 99999999 --mp 1,1 --np 1 --score-min L,0,-0.1 "
            "-I 1 -X 1000 --no-mixed --no-discordant -k 200",
            "CP CP * CP * CP",
            id="RSEM",
        ),
        pytest.param("-X 1000 --fr --rg-id lane --rg SM:sample -p 2", "CP CP DP CP DP CP", id="snakePipes"),
    ],
)
def test_paired_pipelines(command, options, kinds):
    lines = parsed(command.lines(PAIRS, *options.split()))
    assert [line.tags["YT"] if line.place else "*" for line in lines[::2]] == kinds.split()


def test_bismark(command, tmp_path):
    inputs = command.inputs(PAIRS)
    for mate in 1, 2:
        path = tmp_path / f"reads-{mate}.fq"
        path.write_text(re.sub(r"(?m)^(@r\d+)$", rf"\1/{mate}/{mate}", path.read_text()))
    options = (
        "-q --score-min L,0,-0.2 --ignore-quals --no-mixed --no-discordant --dovetail --maxins 500 --norc"
    )
    assert command.run(*inputs, *options.split()) == 0, command.err
    lines = parsed(record_lines(command.out))
    assert [line.name for line in lines[:2]] == ["r0/1", "r0/1"]
    assert [line.flag for line in lines[::2]] == [99, 77, 77, 99, 99, 77]


def test_kneaddata(command, tmp_path):
    *index, _, reads = command.inputs(READS)
    assert command.run(*index, *KNEADDATA.split(), "--no-head", "-U", f"{reads},{reads}") == 0
    assert [line.score for line in parsed(command.out.splitlines())] == [300, 300, None] * 2
    files = "--un", tmp_path / "clean.fq", "--al", tmp_path / "host.fq", "-S", "/dev/null"
    assert command.run(*index, *KNEADDATA.split(), "-U", reads, *files) == 0
    assert [(tmp_path / name).read_text().split()[::4] for name in ("clean.fq", "host.fq")] == [
        ["@r2"],
        ["@r0", "@r1"],
    ]


def test_hic_pro(command, tmp_path):
    options = "--very-sensitive -L 30 --score-min L,-0.6,-0.2 --end-to-end --reorder --rg-id BMG --rg SM:s"
    lines = parsed(command.lines(READS, *options.split(), "--un", tmp_path / "un.fq"))
    assert [(line.score, line.tags["RG"]) for line in lines] == [(0, "BMG"), (0, "BMG"), (None, "BMG")]
    assert (tmp_path / "un.fq").read_text().split()[::4] == ["@r2"]


def test_metaphlan_through_the_one_executable(command, tmp_path):
    command.inputs(READS)
    options = "--seed 1992 --quiet --no-unal --very-sensitive -S - -U -"
    program = "-c", "from jaxalign.cli.main import run_as_bowtie2; run_as_bowtie2()"
    with command.spawn("-x", command.index, *options.split(), program=program) as process:
        out, err = process.communicate((tmp_path / "reads-U.fq").read_text())
    assert (process.returncode, err, [line.name for line in parsed(record_lines(out))]) == (
        0,
        "",
        ["r0", "r1"],
    )


@pytest.mark.parametrize("flag", REFUSED)
def test_an_option_that_is_left_out_is_refused_by_name(command, flag):
    assert command.run(*command.inputs(READS), flag, "1") == 2
    assert command.err.startswith(f"jaxalign: {flag} is not supported")


@pytest.mark.parametrize(
    "options",
    [
        "-L 33",
        "-N 2",
        "-k 0",
        "-k 2 -a",
        "--ma 2",
        "--local --score-min L,0,-1",
        "--local --best-exact",
        "--mp 1,2",
        "-i X,1",
        "--ed --mp 4",
        "--max-dist 9 --dpad 2",
        "--min-ext 2147483647",
    ],
)
def test_options_that_cannot_be_met_are_usage_errors(command, options):
    assert command.run(*command.inputs(READS), *options.split()) == 2
    assert len(command.err.splitlines()) == 1
