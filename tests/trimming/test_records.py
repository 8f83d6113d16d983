"""The records are those of reads that were cut beforehand, with the rest put back as clips."""

import random
import re

import pysam
import pytest
from adapter_samples import NEXTERA, UNKNOWN, sequenced
from command import record_lines
from oracles import reverse_complement
from samples import GENOME, PLAIN, TRIPLE, Read, mutated, with_qualities

import jaxalign
from jaxalign.cli.main import main

slow = pytest.mark.slow
rng = random.Random(1)


def fragment(size):
    gaps = rng.choice([[], [(20, 2)], [(25, -1)]])
    bases = mutated(rng, PLAIN[rng.randrange(19_000) :], size, rng.choice([0, 1]), gaps)
    return rng.choice([bases, reverse_complement(bases)])


CHIMERA = PLAIN[1000:1070] + reverse_complement(PLAIN[9000:9050])
FRAGMENTS = [
    *map(fragment, [*range(40, 142, 3), 150, 300]),
    "",
    TRIPLE[:90],
    CHIMERA,
    reverse_complement(CHIMERA),
]
PAIRS = [tuple(with_qualities(rng, read.bases) for read in sequenced(own)) for own in FRAGMENTS]
CUT = [
    tuple(Read(read.bases[: len(own)], read.qualities[: len(own)]) for read in pair)
    for own, pair in zip(FRAGMENTS, PAIRS, strict=True)
]
LONG_PAIR = sequenced(PLAIN[:400])  # keeps a batch at the width that other tests have compiled


def with_clip(cigar, size, reverse, letter="S"):
    """Adds so many clipped bases at the 3' end."""
    if cigar == "*" or not size:
        return cigar
    operations = re.findall(r"\d+\D", cigar)[:: -1 if reverse else 1]
    if operations[-1][-1] == letter:
        size += int(operations.pop()[:-1])
    return "".join([*operations, f"{size}{letter}"][:: -1 if reverse else 1])


def restored(line):
    """The record of a whole read, from that of the read that was cut."""
    fields = line.split("\t")
    number, flag = int(fields[0][1:]), int(fields[1])
    size = max(150 - len(FRAGMENTS[number]), 0)
    is_hard = "H" in fields[5]
    fields[5] = with_clip(fields[5], size, flag & 16, "H" if is_hard else "S")
    if not is_hard:
        fields[9:11] = PAIRS[number][bool(flag & 128)].flipped(flag & 16)
    for place, tag in enumerate(fields[11:], 11):
        if tag[:2] == "MC":
            fields[place] = tag[:5] + with_clip(tag[5:], size, flag & 32)
        elif tag[:2] in ("SA", "XA"):
            item = r"([+-])(\d*,)(\w+)"
            fields[place] = re.sub(item, lambda m: m[1] + m[2] + with_clip(m[3], size, m[1] == "-"), tag)
    return "\t".join(fields)


@pytest.mark.parametrize("mates", [1, 2])
@pytest.mark.parametrize(
    "mode",
    [
        "",
        "--xeq",
        pytest.param("--batch-size 6", marks=slow),
        *(pytest.param(mode, marks=slow) for mode in ("--local", "--split", "-k 2", "-a", "--best-exact")),
    ],
)
def test_every_mode(command, mode, mates):
    whole, cut = ([pair if mates == 2 else pair[0] for pair in pairs] for pairs in (PAIRS, CUT))
    expected = [restored(line) for line in command.lines(cut, *mode.split())]
    limit = re.findall("Longest concordant.*", command.err)
    assert command.lines(whole, "--trim-adapters", *mode.split()) == expected
    assert re.findall("Longest concordant.*", command.err) == limit
    assert "Adapters: Nextera (" in command.err and "--trim-adapters" not in command.err
    if mode == "--split":
        assert all(mark in "".join(expected) for mark in ("SA:Z", "XA:Z", "H\t"))


def test_mates_that_cover_each_other_are_proper_and_span_their_fragment(command):
    sizes = 30, 100, 148, 149
    lines = command.lines([sequenced(PLAIN[500 : 500 + size]) for size in sizes], "--trim-adapters")
    assert [[line.split("\t")[column] for column in (1, 3, 4, 5, 8)] for line in lines] == [
        row
        for size in sizes
        for row in (
            ["99", "501", "42", f"{size}M{150 - size}S", str(size)],
            ["147", "501", "42", f"{150 - size}S{size}M", str(-size)],
        )
    ]


@pytest.mark.parametrize(
    ("options", "cigars"),
    [
        ("-5 5", ["90M55S", "55S90M"]),
        ("-3 20", ["100M30S", "30S100M"]),
        ("--trim-to 140", ["100M40S", "40S100M"]),
        ("--trim-to 5:140", ["80M60S", "60S80M"]),
    ],
)
def test_fixed_trimming_comes_first(command, options, cigars):
    lines = command.lines([sequenced(PLAIN[500:600]), LONG_PAIR], "--trim-adapters", *options.split())
    assert [line.split("\t")[5] for line in lines[:2]] == cigars


def test_duplicates_keep_their_ends_and_read_files_their_bases(command, tmp_path):
    reads = [sequenced(PLAIN[start:900], UNKNOWN)[1] for start in (770, 800, 820)] + [PAIRS[-4][0]]
    files = "-o", tmp_path / "out.bam", "--al", tmp_path / "al.fq", "--un", tmp_path / "un.fq"
    assert command.run(*command.inputs(reads), "--adapter", UNKNOWN[1], "--mark-duplicates", *files) == 0
    with pysam.AlignmentFile(tmp_path / "out.bam") as records:
        found = [(record.cigarstring, record.is_duplicate) for record in records]
    assert found == [("20S130M", False), ("50S100M", True), ("70S80M", True), (None, False)]
    written = (tmp_path / "al.fq").read_text() + (tmp_path / "un.fq").read_text()
    assert written == (tmp_path / "reads-U.fq").read_text()


def test_shards_trim_alike_and_are_merged_only_if_they_do(command, tmp_path):
    # Only the first shard has a read that shows the adapter.
    reads = [sequenced(PLAIN[500 : 500 + size])[0] for size in (100, 140)]
    inputs = command.inputs(reads)
    for name, *options in ("1", "1/2", "--trim-adapters"), ("2", "2/2", "--trim-adapters"), ("plain", "2/2"):
        assert command.run(*inputs, "-o", tmp_path / f"{name}.bam", "--shard", *options) == 0
    merge = ["merge", "-x", str(command.index), "-o", str(tmp_path / "all.sam"), str(tmp_path / "1.bam")]
    assert main([*merge, str(tmp_path / "plain.bam")]) != 0
    assert main([*merge, str(tmp_path / "2.bam")]) == 0
    lines = record_lines((tmp_path / "all.sam").read_text())
    assert [line.split("\t")[5] for line in lines] == ["100M50S", "140M10S"]


def test_the_advice_names_the_option(command):
    command.lines(PAIRS)
    share = sum(NEXTERA[0][:12] in read.bases for pair in PAIRS for read in pair) / (2 * len(PAIRS))
    assert command.err.endswith(f"about {share:.0%} of the reads run into adapter; try --trim-adapters\n")


def test_python_trims_as_the_command_does(command):
    options, running = jaxalign.Options(trim_adapters=True), jaxalign.Running(device="cpu")
    aligner = jaxalign.Aligner(jaxalign.build_index(GENOME), options, running)
    (ones, qualities), (twos, mate_qualities) = (
        zip(*mates, strict=True) for mates in zip(*PAIRS, strict=True)
    )
    found = aligner.align(ones, twos, qualities=qualities, mate_qualities=mate_qualities)
    assert found.cigar.tolist() == [line.split("\t")[5] for line in command.lines(PAIRS, "--trim-adapters")]
    assert len(aligner.align([]).cigar) == 0


@slow
def test_debug_read_tells_what_was_trimmed(command):
    command.lines([sequenced(PLAIN[500:560])], "--trim-adapters", "--debug-read", "r0")
    assert command.err.count("60 bases\ntrimmed: 90 more bases at the 3' end (Nextera)") == 2
    assert f"read      {PLAIN[500:560]}{NEXTERA[0][:20].lower()}" in command.err


@slow
def test_mem_takes_the_option(command, capfd):
    expected = command.lines(PAIRS, "--split", "--trim-adapters")
    files = [str(command.folder / f"reads-{mate}.fq") for mate in "12"]
    assert main(["mem", "--device", "cpu", "--trim-adapters", str(command.index), *files]) == 0
    assert record_lines(capfd.readouterr().out) == expected
