"""Files as they come give the records of the clean file, through the command."""

import gzip
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from command import HANG_SECONDS, record_lines
from compressors import CODECS, bgzip
from fastq_samples import BOM, named_pipes, record
from format_samples import bam, bam_record
from samples import GENOME, PLAIN, pair_at, read_of

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

PAIRS = [
    tuple(read._replace(qualities="@" + read.qualities[1:]) for read in pair_at(start, 300))
    for start in (0, 1000, 2000)
]
LIMIT = "-X", 500


def fastq(mate, name=b"r%d", case=bytes.upper):
    reads = (pair[mate - 1] for pair in PAIRS)
    return b"".join(
        record(name % number, case(read.bases.encode()), read.qualities.encode())
        for number, read in enumerate(reads)
    )


FORMS = {
    "CRLF": lambda mate: fastq(mate).replace(b"\n", b"\r\n"),
    "no final newline": lambda mate: fastq(mate)[:-1],
    "blank lines": lambda mate: fastq(mate).replace(b"\n@r", b"\n\n\n@r") + b"\n\n",
    "byte-order mark": lambda mate: BOM + fastq(mate),
    "lower case": lambda mate: fastq(mate, case=bytes.lower),
    "name after the plus": lambda mate: fastq(mate).replace(b"\n+\n", b"\n+r0\n", 1),
    "Illumina's comments": lambda mate: fastq(mate, b"r%%d %d:N:0:ACGT" % mate),
    "suffixes": lambda mate: fastq(mate, b"r%%d/%d" % mate),
    **{
        f"{form} in two members": lambda mate, codec=codec: codec(fastq(mate)[:99]) + codec(fastq(mate)[99:])
        for form, codec in CODECS.items()
    },
}


def lines_of(command, *options):
    assert command.run("-x", command.index, *LIMIT, *options) == 0, command.err
    return record_lines(command.out)


@pytest.fixture
def clean(command):
    """Each of these lines has been recomputed from the reads and the genome."""
    assert all(one.mapped and two.mapped for one, two in command.align(PAIRS, *LIMIT))
    return record_lines(command.out)


def test_every_form_and_container_of_reads(command, clean):
    options = []
    for form, content in FORMS.items():
        for mate in 1, 2:
            Path(f"é {form} {mate}").write_bytes(content(mate))
            options += [f"-{mate}", f"é {form} {mate}"]
    assert lines_of(command, *options) == clean * len(FORMS)


def test_mates_with_suffixes_that_stay_in_the_name(command):
    for mate in 1, 2:
        Path(str(mate)).write_bytes(
            fastq(mate, b"r%%d/%d/%d" % (mate, mate)) + fastq(mate, b"r%%d.%d" % mate)
        )
    names = [line.split("\t")[0] for line in lines_of(command, "-1", 1, "-2", 2)]
    assert names == [f"r{number}{mark}1" for mark in "/." for number in range(3) for _ in (1, 2)]


def test_other_formats_and_tags(command):
    pair = pair_at(0, 300)
    expected = command.lines([pair], *LIMIT)
    one, two = (tuple(map(str.encode, read)) for read in pair)
    Path("fasta").write_bytes(
        b"".join(b">r0\n%s\n%s\n" % (bases[:60], bases[60:]) for bases, _ in (one, two))
    )
    Path("tab").write_bytes(b"\t".join([b"r0 1:N:0:AC", *one, *two]))
    Path("bam").write_bytes(bam(bam_record(b"r0", *one, 77, b"RXZAC\0ASC\7"), bam_record(b"r0", *two, 141)))
    options = "-f --interleaved fasta --tab5 tab -b bam --preserve-tags --sam-append-comment"
    tags = "", "", "\tBC:Z:1:N:0:AC", "\tBC:Z:1:N:0:AC", "\tRX:Z:AC", ""
    assert lines_of(command, *options.split()) == list(map(str.__add__, expected * 3, tags))


def test_a_read_that_failed_qc_is_filtered(command):
    columns = "M", *"123450", "1", *read_of(PLAIN[:150])
    Path("qseq").write_text("".join("\t".join([*columns, passed]) + "\n" for passed in "01"))
    failed, passed = (line.split("\t") for line in lines_of(command, "--qseq", "--qc-filter", "-U", "qseq"))
    assert (failed[1], failed[-1], passed[1]) == ("4", "YF:Z:QC", "0")


def test_two_pipes_that_one_writer_fills_in_turn(command, clean, tmp_path):
    paths = named_pipes(tmp_path)

    def write():
        with paths[0].open("wb", 0) as first, paths[1].open("wb", 0) as second:
            for _ in range(1500):
                first.write(fastq(1))
                second.write(fastq(2))

    threading.Thread(target=write, daemon=True).start()
    assert lines_of(command, "-1", paths[0], "-2", paths[1]) == clean * 1500


def test_standard_input_and_process_substitution(command, clean):
    Path("second").write_bytes(fastq(2))
    script = '"$0" -m jaxalign align --device cpu -x "$1" -X 500 -1 - -2 <(cat second)'
    run = subprocess.run(
        ["bash", "-c", script, sys.executable, command.index],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
        input=gzip.compress(fastq(1)),
        stdout=subprocess.PIPE,
        timeout=HANG_SECONDS,
        check=True,
    )
    assert record_lines(run.stdout.decode()) == clean


@pytest.mark.parametrize("compress, width", [(gzip.compress, 71), (bgzip, 100_000)], ids=["gzip", "bgzf"])
def test_an_untidy_reference(command, clean, compress, width):
    lines = []
    for name, bases in GENOME.items():
        lines += [
            f">{name}\ta description",
            *(bases[n : n + width].lower() for n in range(0, len(bases), width)),
            "",
        ]
    Path("my génome").write_bytes(compress("\r\n".join(lines).encode()))
    assert command.lines(PAIRS, *LIMIT, "-x", "my génome") == clean


@pytest.mark.parametrize("batch_size", [8, 6], ids=["a full batch", "a last batch of one pair"])
def test_empty_tiny_and_unknown_mates(command, batch_size):
    whole = read_of(PLAIN[:150])
    pairs = [(whole, read_of(bases)) for bases in ("", "A", "N" * 150, PLAIN[150:299] + "N")]
    records = command.align(pairs, *LIMIT, "--batch-size", batch_size)
    assert [(one.mapped, two.mapped) for one, two in records] == [(True, False)] * 3 + [(True, True)]


def test_iupac_codes_are_read_as_n(command):
    known = PLAIN[:138]
    assert command.lines([read_of(known + "RYSWKMBDHVX.")]) == command.lines([read_of(known + "N" * 12)])


@pytest.mark.parametrize("letter", "Uu")
def test_u_is_read_as_t(command, clean, letter):
    rna = [tuple(read._replace(bases=read.bases.replace("T", letter)) for read in pair) for pair in PAIRS]
    assert command.lines(rna, *LIMIT) == clean
