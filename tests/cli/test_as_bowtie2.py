"""jaxalign under the names of Bowtie2's programs, and with their ways of writing arguments."""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from command import HANG_SECONDS
from samples import PLAIN, read_of

from jaxalign import __version__
from jaxalign.cli.arguments import parse_arguments
from jaxalign.cli.main import main
from jaxalign.errors import UsageError

PARTS = "1", "2", "3", "4", "rev.1", "rev.2"
FASTA = ">a\nACGTACGTTGCA\n>b\nGGNNCAT\n"
# Of the help and the manual of Bowtie2 2.5.5.
DOCUMENTED = """
-x -1 -2 -U --interleaved --sra-acc -b -S -q --tab5 --tab6 --qseq -f -r -F -c -s --skip -u --upto --qupto -5
--trim5 -3 --trim3 --trim-to --phred33 --phred64 --solexa-quals --int-quals --very-fast --fast --sensitive
--very-sensitive --very-fast-local --fast-local --sensitive-local --very-sensitive-local -N -L -i --n-ceil
--dpad --gbar --ignore-quals --nofw --norc --no-1mm-upfront --no-exact-upfront --end-to-end --local --ma --mp
--np --rdg --rfg --score-min -k -a --all -l --lowseeds -D -R -d --deterministic-seeds -I --minins -X --maxins
--fr --rf --ff --no-mixed --no-discordant --dovetail --no-contain --no-overlap --align-paired-reads
--preserve-tags -t --time --un --un-gz --un-bz2 --un-lz4 --al --al-gz --al-bz2 --al-lz4 --un-conc --un-conc-gz
--un-conc-bz2 --un-conc-lz4 --al-conc --al-conc-gz --al-conc-bz2 --al-conc-lz4 --quiet --met-file --met-stderr
--met --no-unal --no-hd --no-head --no-sq --rg-id --rg --omit-sec-seq --soft-clipped-unmapped-tlen
--sam-no-qname-trunc --xeq --sam-append-comment --sam-opt-config -o --offrate -p --threads --reorder --mm
--qc-filter --seed --non-deterministic --reads-per-batch --verbose --large-index
"""

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture
def run(capfd):
    def run(line):
        return main(line.split()), *capfd.readouterr()

    return run


@pytest.fixture
def built(run, in_scratch_folder):
    Path("ref.fa").write_text(FASTA)
    assert run("bowtie2-build -q ref.fa ref.v1") == (0, "", "")


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("program", ["bowtie2", "bowtie2-build", "bowtie2-inspect"])
def test_a_link_gives_a_version_that_pipelines_parse(tmp_path, program):
    assert main(["link-bowtie2", "it's $here"]) == main(["link-bowtie2", "it's $here"]) == 0
    script = tmp_path / "it's $here" / program
    text = subprocess.check_output([script, "--version"], env={}, text=True, timeout=HANG_SECONDS)
    assert text.split()[2] == "2.5.5"  # HUMAnN
    assert re.search(r"bowtie.*\s+version\s+(\d+\.\d+\.\d+)", text)[1] == "2.5.5"  # Bismark
    assert re.sub(" .*", "", re.sub(r"^.*bowtie2-\w+-s version ", "", " ".join(text.split()))) == "2.5.5"
    assert f"This is jaxalign {__version__}, not Bowtie2" in text


def test_links_replace_no_other_program(run):
    Path("bowtie2-inspect").write_text("#!/bin/sh\n")
    code, _, err = run("link-bowtie2 .")
    assert (code, contents()) == (1, {"bowtie2-inspect": b"#!/bin/sh\n"})
    assert "bowtie2-inspect: another program" in err


@pytest.mark.parametrize(
    ("options", "ending"), [("-f -p -o 4 --bmax 9 -t 8", "bt2"), ("--large-index", "bt2l")]
)
def test_a_list_of_files_becomes_one_index_with_placeholders(run, options, ending):
    Path("a.fa").write_text(">a one\nACGTACGTTGCA")
    Path("b.fa.gz").write_bytes(gzip.compress(b">b\nGGNNCAT\n"))
    for _ in range(2):
        assert run(f"bowtie2-build a.fa,b.fa.gz --threads 1 {options} ref")[0] == 0
    assert set(map(str, Path().glob("ref*"))) == {"ref.jxi", *(f"ref.{part}.{ending}" for part in PARTS)}
    assert all("jaxalign" in Path(f"ref.{part}.{ending}").read_text() for part in PARTS)
    Path("a.fa").write_text(">another\nTTTT\n")
    assert run("bowtie2-inspect ref") == (0, FASTA, "")


def test_sequences_on_the_command_line_are_numbered(run):
    assert run("bowtie2-build -c ACGTACGT,GGGGATC ref")[0] == 0
    assert run("bowtie2-inspect ref")[1] == ">0\nACGTACGT\n>1\nGGGGATC\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.fa,headless.fa", "headless.fa, line 1"),
        ("a.fa,a.fa", "a second sequence is named"),
        ("a.fa,absent.fa", "absent.fa: cannot be read"),
        ("a.fa,", "stray comma"),
        ("--cutoff 5 a.fa", "--cutoff is not supported"),
    ],
)
def test_a_failed_build_leaves_nothing(run, arguments, cause):
    Path("a.fa").write_text(FASTA)
    Path("headless.fa").write_text("ACGT\n")
    before = contents()
    code, _, err = run(f"bowtie2-build {arguments} ref")
    assert code and cause in err
    assert contents() == before


@pytest.mark.parametrize("name", ["ref.v1.1.bt2", "ref.v1.rev.2.bt2", "ref.v1.4.bt2l"])
def test_a_real_index_is_never_replaced(run, built, name):
    Path(name).write_bytes(b"\1\0\0\0")
    before = contents()
    code, _, err = run("bowtie2-build -c ACGT ref.v1")
    assert (code, contents()) == (1, before)
    assert f"{name}: a real Bowtie2 index is never replaced" in err


def test_our_index_is_stale_once_bowtie2_has_built_over_the_placeholders(run, built):
    for part in PARTS:
        Path(f"ref.v1.{part}.bt2").write_bytes(b"\1\0\0\0")
    code, _, err = run("bowtie2-inspect ref.v1")
    assert code == 1 and "stale" in err


def test_so_is_a_copy_of_it(run, built):
    for file in list(Path().glob("ref.v1.*")):
        shutil.copy(file, file.name.replace("ref.v1", "copied"))
    assert run("bowtie2-inspect copied") == (0, FASTA, "")
    Path("copied.2.bt2").write_bytes(b"another genome")
    code, _, err = run("bowtie2-inspect copied")
    assert code == 1 and "the index is stale, as copied.2.bt2 has been built since" in err


def test_placeholders_serve_as_links_but_not_as_copies(run, built):
    for part in PARTS:
        Path(f"linked.{part}.bt2").symlink_to(f"ref.v1.{part}.bt2")
        shutil.copy(f"ref.v1.{part}.bt2", f"copied.{part}.bt2")
    assert run("bowtie2-inspect linked") == (0, FASTA, "")
    code, _, err = run("bowtie2-inspect copied")
    assert code == 1 and "only a placeholder for copied.jxi" in err


def test_inspect(run, built):
    assert run("bowtie2-inspect -n ref.v1")[1] == "a\nb\n"
    assert run("bowtie2-inspect -s ref.v1")[1].splitlines()[5:] == ["Sequence-1\ta\t12", "Sequence-2\tb\t7"]
    assert run("bowtie2-inspect -a 7 ref.v1")[1] == ">a\nACGTACG\nTTGCA\n>b\nGGNNCAT\n"
    assert run("bowtie2-inspect -a 0 -o out.fa ref.v1") == (0, "", "")
    assert Path("out.fa").read_text() == FASTA
    assert run("bowtie2-inspect -o ref.v1.jxi ref.v1")[0] == 2


def test_an_index_may_lie_in_bowtie2_indexes(run, built, tmp_path, monkeypatch):
    monkeypatch.setenv("BOWTIE2_INDEXES", str(tmp_path))
    Path("elsewhere/ref.v1").mkdir(parents=True)
    monkeypatch.chdir("elsewhere")
    assert run("bowtie2-inspect -n ref.v1")[1] == "a\nb\n"
    Path("ref.fa").touch()
    assert parse_arguments(["bowtie2", "-x", "ref.fa"])["index"] == Path("ref.fa")


@pytest.mark.parametrize(
    ("loose", "plain"),
    [
        (["-x", "g", "--very-sensitive-local --phred33"], "-x g --very-sensitive-local --phred33"),
        (["-x", "g", "", " -X2000 --mm -k 5"], "-x g -X 2000 -k 5"),
        (["g", "--local", "a.fq,b.fq", "-"], "-x g --local -U a.fq,b.fq,-"),
        (["-U", "a.fq", "b.fq", "-x", "g"], "-x g -U a.fq,b.fq"),
        (["g", "-1", "a.fq", "-2", "b.fq"], "-x g -1 a.fq -2 b.fq"),
        (["g", "--min-score", "L,0,-1", "--khits=3"], "-x g --score-min L,0,-1 -k 3"),
        (["g", "--multiseed", "1,20,S,1,0.5"], "-x g -N 1 -L 20 -i S,1,0.5"),
        (["g", "--multiseed=0,18", "--no-exact-upfront"], "-x g -N 0 -L 18"),
        (
            ["g", "--bwa-sw-like --mp 9,9"],
            "-x g --local --ma 1 --mp 9,9 --rdg 5,2 --rfg 5,2 --score-min C,30",
        ),
    ],
)
def test_loose_arguments_mean_what_plain_ones_do(loose, plain):
    assert parse_arguments(["bowtie2", *loose]) == parse_arguments(["align", *plain.split()])


def test_values_with_blanks_stay_whole():
    given = parse_arguments(["bowtie2", "-xmy index", "--rg-id", "--a --b", "--rg=DS:a -b", "my reads.fq"])
    assert (given["index"], given["unpaired"]) == (Path("my index"), ("my reads.fq",))
    assert given["read_groups"] == (("--a --b", ("DS:a -b",)),)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-U a.fq", "give the index"),
        ("-x g -1 a_1.fq b_1.fq -2 a_2.fq b_2.fq", "b_1.fq follows no option"),
        ("-x g --multiseed 0,x", "--multiseed 0,x"),
        ("-x g --unheard-of a.fq", "unrecognized arguments: --unheard-of"),
    ],
)
def test_unclear_arguments_are_refused(words, cause):
    with pytest.raises(UsageError, match=cause):
        parse_arguments(["bowtie2", *words.split()])


def test_every_documented_option_is_accepted_or_refused_by_name():
    for flag in DOCUMENTED.split():
        try:
            parse_arguments(["bowtie2", "-x", "g", flag])
        except UsageError as error:
            assert re.match(f"{flag} is not supported|argument .*: expected|--rg needs", str(error)), flag


def test_bare_arguments_align(command):
    _, index, _, reads = command.inputs([read_of(PLAIN[:150])])
    assert command.run(index, reads, "--sensitive --no-head") == 0
    assert command.out.split("\t")[3:6] == ["1", "42", "150M"]
