"""--un, --al, --un-conc and --al-conc."""

import bz2
import gzip
import os
import threading
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xopen
from fastq_samples import numbered, record
from format_samples import bam, bam_record, parsed
from samples import PLAIN, pair_at

from jaxalign.alignments import ALIGNMENT, Alignments, Kind, Role
from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.cli.outputs import claims
from jaxalign.io.overwriting import Inputs
from jaxalign.options import Output
from jaxalign.output import formats, read_files
from jaxalign.output.read_files import ReadFiles

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

EVERY_FILE = "--un un --al al --un-conc uc --al-conc ac"


def every_other_aligned(batch):
    """Each read has a secondary, which comes in a part of its own. Mates that are not concordant align."""
    records = np.zeros(len(batch.reads), ALIGNMENT)
    records["read"] = np.arange(len(records))
    is_odd = batch.numbers[records["read"] // batch.mates] % 2
    if batch.paired:
        records["kind"] = np.where(is_odd, Kind.DP, Kind.CP)
    else:
        records["sequence"] = -is_odd
    secondaries = records.copy()
    secondaries["role"] = Role.SECONDARY
    return [Alignments(part, np.zeros((len(part), 1), np.int32)) for part in (records, secondaries)]


def sorted_out(options, batches):
    """The content of each file that is made."""
    before = set(Path().rglob("*"))
    output = gathered(Output, parse_arguments(["align", "-x", "index", *options.split()]))
    with ExitStack() as stack:
        sink = ReadFiles(output, claims(stack, Inputs([])), stack)
        sink.begin(SimpleNamespace(threads=1, gpu=None))
        for batch in batches:
            for alignments in every_other_aligned(batch):
                sink.take(batch, alignments)()
        sink.finish()
    return {str(path): path.read_bytes() for path in set(Path().rglob("*")) - before}


@pytest.mark.parametrize(
    "options, template",
    [
        ("--phred64 -5 1", b"@r%d/1 a comment\r\nacGT\r\n+r\r\nhhBB\r\n"),
        ("-f --trim-to 1", b">r%d a comment\nac\nGT\n"),
        ("--qseq", b"M\t1\t2\t3\t4\t%d\t0\t1\tAC.T\tIIII\t1\n"),
    ],
)
def test_records_are_copied_once_as_they_were_read(options, template):
    records = [template % number for number in range(7)]
    whole, even, odd = (b"".join(part) for part in (records, records[::2], records[1::2]))
    twice = b"".join(text * 2 for text in records)
    mates, even_mates, odd_mates = (text.replace(b"T", b"A") for text in (whole, even, odd))
    batches = parsed(f"{options} -1 a -2 b --interleaved c -U a", 5, a=whole, b=mates[:-1], c=twice)
    assert sorted_out(EVERY_FILE, batches) == {
        "al": even, "un": odd, "ac.1": even + odd, "ac.2": even_mates + odd,
        "uc.1": odd + even, "uc.2": odd_mates + even,
    }  # fmt: skip


def test_mates_that_share_a_line_get_one_each_and_bam_becomes_fastq():
    files = {"a": b"p\tA\t1\tC\t2\nu\tG\t3\n", "b": b"q/1\tT\t4\tq/2\tN\t5\n"}
    files["c"] = bam(bam_record(b"m", flag=77, tags=b"XXZa\0"), bam_record(b"m", b"T", b"6", flag=141))
    assert sorted_out(EVERY_FILE, parsed("--tab5 a --tab6 b -b c --preserve-tags", **files)) == {
        "ac.1": b"p\tA\t1\nq/1\tT\t4\n",
        "ac.2": b"p\tC\t2\nq/2\tN\t5\n",
        "al": b"",
        "un": b"u\tG\t3\n",
        "uc.1": record(b"m"),
        "uc.2": record(b"m", b"T", b"6"),
    }


def test_a_shard_writes_its_own_reads():
    batches = [batch.shard(2, 3) for batch in parsed("-U a", 4, a=numbered(9))]
    assert sorted_out("--un un --al al", batches) == {
        "un": record(b"r1") + record(b"r7"),
        "al": record(b"r4"),
    }


@pytest.mark.parametrize(
    "ending, undo", [("gz", gzip.decompress), ("bz2", bz2.decompress), ("zst", xopen.zstd.decompress)]
)
def test_compressed_forms(ending, undo):
    files = sorted_out(f"--al-{ending} al --un-conc-{ending} uc", parsed("-U a", 2, a=numbered(5)))
    assert all(files.values())
    expected = {"al": record(b"r0") + record(b"r2") + record(b"r4"), "uc.1": b"", "uc.2": b""}
    assert {name: undo(content) for name, content in files.items()} == expected


@pytest.mark.parametrize("ending, undo", [("", bytes), ("-gz", gzip.decompress), ("-bz2", bz2.decompress)])
def test_a_batch_may_take_many_pieces(monkeypatch, ending, undo):
    monkeypatch.setattr(read_files, "READS_AT_ONCE", 7)
    for module in formats, read_files:
        monkeypatch.setattr(module, "PIECE", 100)
    files = sorted_out(f"--al{ending} al", parsed("-U a", 100, a=numbered(100)))
    assert undo(files["al"]) == b"".join(record(b"r%d" % number) for number in range(0, 100, 2))


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--un-conc uc.fq --al-conc a.fq.gz", "uc.1.fq uc.2.fq a.fq.1.gz a.fq.2.gz"),
        ("--un-conc u_%_R%.fq --un u%", "u_1_R1.fq u_2_R2.fq u%"),
        ("--un-conc d.x/uc", "d.x/uc.1 d.x/uc.2"),
        ("--un d.x --al-conc d.x", "d.x/un-seqs d.x/al-conc-mate.1 d.x/al-conc-mate.2"),
        (f"--un-conc {os.devnull} --al al", "al"),
    ],
)
def test_file_names(options, expected):
    Path("d.x").mkdir()
    assert set(sorted_out(options, [])) == set(expected.split())


def test_two_pipes_may_be_read_in_turn():
    content = numbered(20_000, b"ACGT" * 10)
    lines = []
    for name in "p1", "p2":
        os.mkfifo(name)

    def read():
        with Path("p1").open("rb") as first, Path("p2").open("rb") as second:
            lines.extend(zip(first, second, strict=True))

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    sorted_out("--al-conc p%", parsed("-1 a -2 b", 40_000, a=content, b=content.replace(b"T", b"A")))
    reader.join()
    assert len(lines) == 4 * 10_000


def test_through_the_command(command):
    pairs = [pair_at(0, 300), pair_at(0, 5000)]
    single = record(b"found x", PLAIN[:150].lower().encode()), record(b"lost", b"N" * 150)
    Path("single").write_bytes(b"".join(single))
    command.lines(pairs, "-U", "single", "-X", 500, "--no-unal", *EVERY_FILE.split())
    assert (Path("al").read_bytes(), Path("un").read_bytes()) == single
    for mate in 0, 1:
        expected = [record(b"r%d" % number, pair[mate].bases.encode()) for number, pair in enumerate(pairs)]
        assert [Path(f"{name}.{mate + 1}").read_bytes() for name in ("ac", "uc")] == expected


def test_with_the_records_discarded(command):
    inputs = command.inputs([pair_at(0, 300), pair_at(0, 5000)])
    assert command.run(*inputs, "-X", 500, "-S", os.devnull, "--un-conc", "uc") == 0
    assert Path("uc.1").read_bytes() == record(b"r1", pair_at(0, 5000)[0].bases.encode())
