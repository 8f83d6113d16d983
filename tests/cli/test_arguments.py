"""What the command writes, and where, when all goes well."""

import random
from pathlib import Path

import pysam
import pytest
from command import record_lines
from samples import GENOME, PLAIN, TRIPLE, assorted_pairs, pair_at, read_of

from jaxalign import __version__
from jaxalign.cli import manual
from jaxalign.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "example"
READS = [read_of(PLAIN[:150]), read_of(PLAIN[500:650]), read_of(TRIPLE[:150]), read_of("N" * 150)]


@pytest.mark.parametrize(("option", "name"), [("-o", "out.bam"), ("-o", "out.sam"), ("-S", "out.bam")])
def test_files_hold_what_standard_output_does(command, tmp_path, option, name):
    pairs, path = assorted_pairs(random.Random(1), 50), tmp_path / name
    expected = command.lines(pairs)
    assert command.lines(pairs, option, path) == []
    with pysam.AlignmentFile(path) as file:
        assert file.is_bam == ((option, name) == ("-o", "out.bam"))
        assert list(zip(file.references, file.lengths, strict=True)) == [
            (n, len(s)) for n, s in GENOME.items()
        ]
        assert [record.to_string() for record in file] == expected


def test_a_fasta_file_serves_as_its_index_does(command):
    assert command.lines(READS, "-x", command.index.with_suffix(".fa")) == command.lines(READS)


def test_the_read_group_is_in_the_header_and_on_every_record(command):
    lines = command.lines(READS, "--rg-id", "lane 1", "--rg", "SM:sample", "--rg", "PL:ILLUMINA")
    assert "@RG\tID:lane 1\tSM:sample\tPL:ILLUMINA" in command.out.splitlines()
    assert [line.split("\t")[-1] for line in lines] == ["RG:Z:lane 1"] * len(READS)


def test_the_device_and_the_summary_go_to_standard_error(command):
    command.lines(READS)  # the first run may also say that it compiles
    command.lines(READS)
    assert command.err.splitlines() == [
        "Aligning on the CPU with LLVM kernels",
        "4 reads; of these:",
        "  4 (100.00%) were unpaired; of these:",
        "    1 (25.00%) aligned 0 times",
        "    2 (50.00%) aligned exactly 1 time",
        "    1 (25.00%) aligned >1 times",
        "75.00% overall alignment rate",
    ]


def test_the_summary_counts_each_class_of_pair(command):
    settled, tied = (pair_at(start, 400, GENOME["triple"]) for start in (400, 600))
    command.lines([pair_at(0, 300), settled, tied, pair_at(0, 5000), (READS[2], READS[3])])
    assert command.err.splitlines()[-15:] == [
        "5 reads; of these:",
        "  5 (100.00%) were paired; of these:",
        "    2 (40.00%) aligned concordantly 0 times",
        "    2 (40.00%) aligned concordantly exactly 1 time",
        "    1 (20.00%) aligned concordantly >1 times",
        "    ----",
        "    2 pairs aligned concordantly 0 times; of these:",
        "      1 (50.00%) aligned discordantly 1 time",
        "    ----",
        "    1 pairs aligned 0 times concordantly or discordantly; of these:",
        "      2 mates make up the pairs; of these:",
        "        1 (50.00%) aligned 0 times",
        "        0 (0.00%) aligned exactly 1 time",
        "        1 (50.00%) aligned >1 times",
        "90.00% overall alignment rate",
    ]


def test_quiet_prints_only_records(command):
    assert len(command.lines([pair_at(0, 300)], "--quiet")) == 2
    assert command.err == ""


@pytest.mark.parametrize("argv", [["--version"], ["align", "--version"], ["index", "--version"]])
def test_version(capsys, argv):
    with pytest.raises(SystemExit) as stop:
        main(argv)
    assert (stop.value.code, capsys.readouterr().out) == (0, f"jaxalign {__version__}\n")


@pytest.mark.parametrize("options", [["-U"], ["-1", "-2"]])
def test_empty_input_gives_a_bam_with_a_header(command, tmp_path, options):
    inputs = []
    for option in options:
        inputs += [option, tmp_path / f"empty{option}.fq"]
        inputs[-1].touch()
    assert command.run("-x", command.index, *inputs, "-o", tmp_path / "out.bam") == 0
    assert command.err.splitlines()[-2:] == ["0 reads", "0.00% overall alignment rate"]
    with pysam.AlignmentFile(tmp_path / "out.bam") as file:
        assert (list(file.references), list(file)) == (list(GENOME), [])


def test_the_shipped_example_aligns(command):
    mates = "-1", EXAMPLE / "reads_1.fq.gz", "-2", EXAMPLE / "reads_2.fq.gz"
    assert command.run("-x", EXAMPLE / "reference.fa.gz", *mates) == 0
    lines = record_lines(command.out)
    assert len(lines) == 4000
    assert sum("YT:Z:CP" in line for line in lines) > 0.98 * 4000


def test_the_options_page_is_made_from_the_declarations():
    assert (EXAMPLE.parent / "docs/options.md").read_text() == "\n".join(manual.lines()) + "\n"
