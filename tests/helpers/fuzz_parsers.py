"""Feeds damaged files to a parser, and compares it with a plain one.

Compiled loops check their bounds. A crash, a hang, a refusal that is not one line, and any difference in
what is read all end the run with the case's number.
"""

import argparse
import faulthandler
import itertools
import os
import random
import re
import tempfile
import time
from pathlib import Path

if __name__ == "__main__":  # Numba reads this as it is imported
    os.environ["NUMBA_BOUNDSCHECK"] = "1"

import pytest
from command import HANG_SECONDS
from compressors import bgzip
from fastq_samples import BOM, batches_of, fragments_of, messy_fastq, plain_parse
from format_samples import ARRANGEMENTS, BAM_HEADER, EVERY_TYPE, bam_record, random_input
from gzip_samples import broken, random_gzip, read_in_random_pieces, zlib_reading, zlib_text
from reference_letters import plain, sequences_of

from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.errors import DataError
from jaxalign.index import fasta
from jaxalign.options import Input
from jaxalign.reads import lanes, readahead
from jaxalign.reads.chunks import read_chunks

JUNK = [
    *(bytes([byte]) for byte in b"\n\n\n\r\t @+>AN.!~:,-1\0\xef\x7f\xff"),
    BOM,
    b"\r\n",
    b"A" * 250,
    b"/1",
]
GAP = b"(?:[\r\t ]|%s)*" % BOM


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 5])):
        start, other = (rng.randrange(len(content) + 1) for _ in range(2))
        junk = b"".join(rng.choices(JUNK, k=rng.randrange(3)))
        inserted = rng.choice([junk, junk, junk, rng.randbytes(1), content[other:][: rng.randrange(400)]])
        content[start : start + rng.choice([0, 1, len(inserted), 70, 10_000])] = inserted
    return bytes(content)


def messy_fasta(rng):
    newline, lines = rng.choice([b"\n", b"\r\n", b"\n\n"]), []
    for number in range(rng.randrange(5)):
        bases = bytes(rng.choices(b"ACGTacgtNR.", k=rng.choice([0, 1, 63, 64, 1000, rng.randrange(200)])))
        width = rng.choice([1, 60, 64, 1000])
        lines.append(b">" + rng.choice([b"s%d" % number] * 3 + [b""]) + rng.choice([b"", b" a>b", b"\tc"]))
        lines += (bases[start : start + width] for start in range(0, len(bases), width))
    return rng.choice([b"", BOM]) + newline.join(lines) + rng.choice([b"", newline])


def plain_fasta_reads(content):
    """As `plain_parse` does for FASTQ."""
    before, *records = re.split(b"(?:^|\n)%s>" % GAP, content)
    reads = []
    for record in records:
        header, _, body = record.partition(b"\n")
        name = re.split(b"[\r\t ]", header)[0]
        # A byte-order mark may follow the last base's line.
        bases = re.sub(b"[\n\r\t ]", b"", re.sub(b"(\n%s)*\\Z" % GAP, b"", b"\n" + body))
        if b"\r" in header.rstrip(b"\r\t ") or not re.fullmatch(b"[!-?A-~]{0,254}", name):
            return None
        if not re.fullmatch(b"[A-Za-z.]{0,1000}", bases):
            return None
        reads.append((name or b"%d" % len(reads), re.sub(b"[Uu]", b"T", bases), b"I" * len(bases)))
    return reads if re.fullmatch(b"(?:[\n\r\t ]|%s)*" % BOM, before) else None


def plain_reference(content):
    before, *records = re.split(b"(?:^|\n)>", content.removeprefix(BOM))
    sequences = {}
    for header, _, body in (record.partition(b"\n") for record in records):
        if body.split():
            name = (header.split() or [b"%d" % len(sequences)])[0]
            assert name.decode() not in sequences
            sequences[name.decode()] = plain(b"".join(body.split()).decode())
    assert not before.strip()
    return sequences


def unless_refused(read, path):
    try:
        return read()
    except DataError as error:
        assert re.fullmatch(rf"{re.escape(str(path))}[:,] .*; .*", str(error)), error
        return None


def reads_at_any_cut(source, path, rng):
    def read():
        batches = batches_of(read_chunks(source, rng.randrange(1, 9), 1))
        for records in (records for batch in batches for records in batch.as_read):
            records.layout.copied(records)
        return [read for fragment in fragments_of(batches) for read in fragment]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readahead, "FILE_READ_BYTES", rng.choice([rng.randrange(1, 70), 300, 5000]))
        patch.setattr(lanes, "SMALLEST_LOAD", rng.randrange(1, 9))
        patch.setattr(lanes, "refuse_phred64", lambda records: None)
        return unless_refused(read, path)


def fastq_reads(path, rng):
    names = rng.choices([b"a", b"", b"long" * 16, b"n" * 252], k=rng.randrange(6))
    path.write_bytes(content := damaged(messy_fastq(names, b"/1", rng), rng))
    found = reads_at_any_cut(Input(unpaired=(str(path),)), path, rng)
    assert found == plain_parse(content)
    return found


def fasta_reads(path, rng):
    path.write_bytes(content := damaged(messy_fasta(rng), rng))
    found = reads_at_any_cut(Input(unpaired=(str(path),), format="fasta"), path, rng)
    assert found == plain_fasta_reads(content)
    return found


def reference(path, rng):
    path.write_bytes(content := damaged(messy_fasta(rng), rng))
    results = []
    for block_bytes in rng.randrange(1, 200), 10_000:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(fasta, "BLOCK_BYTES", block_bytes)
            results.append(unless_refused(lambda: sequences_of(fasta.read_fasta(path)), path))
    assert results[0] == results[1]
    assert results[0] is None or results[0] == plain_reference(content)
    return results[0]


def other_formats(path, rng):
    """They have no plain parser here, so two cuts of a file are compared."""
    form, arrangement = rng.choice([case for case in ARRANGEMENTS if case[1] != "-1 a -2 b"])
    options, files, _ = random_input(form, arrangement, rng.randrange(5), rng)
    content = files["a"]
    if form == "bam":
        tags = b"XXZab\0XYBS\2\0\0\0abcdXZA!X1H1F\0X2f1234"
        records = (bam_record(flag=flag, tags=tags) for flag in (4, 77, 141, 20))
        options, content = f"{options} --preserve-tags", BAM_HEADER + b"".join(records)
    elif form == "-q" and rng.random() < 0.3:
        options, content = f"{options} --int-quals --solexa-quals", b"@r\nACGT\n+\n-5 0 40 93\n" * 2
    elif form == "-q":
        options, content = (
            f"{options} --sam-append-comment",
            content.replace(b" x", b" " + EVERY_TYPE.encode()),
        )
    options += rng.choice(["", " -5 3 -3 70", " --trim-to 5:9", " --sam-no-qname-trunc"])
    path.write_bytes((bgzip if form == "bam" else bytes)(damaged(content, rng)))
    arguments = [str(path) if word == "a" else word for word in options.split()]
    source = gathered(Input, parse_arguments(["align", "-x", "index", *arguments]))
    found = reads_at_any_cut(source, path, rng)
    assert found == reads_at_any_cut(source, path, rng)
    return found


def gunzip(path, rng):
    whole = random_gzip(rng)
    path.write_bytes(content := broken(whole, rng) if rng.random() < 0.6 else whole)
    found = unless_refused(lambda: read_in_random_pieces(path, rng), path)
    # Without the magic number, it is a plain file.
    expected, complaint = zlib_reading(content) if content.startswith(b"\x1f\x8b") else (content, "")
    # libdeflate reads a codeword that no symbol has as its neighbour, so a flip there may change nothing.
    if found is not None and complaint in ("invalid distance code", "invalid literal/length code"):
        expected = zlib_text(whole)
    assert found == expected
    return found


TARGETS = {target.__name__: target for target in (fastq_reads, fasta_reads, reference, other_formats, gunzip)}


def fuzz(target, cases, folder):
    """How many files were read, and how many refused."""
    counts = [0, 0]
    for case in cases:
        try:
            counts[TARGETS[target](Path(folder) / "case", random.Random(case)) is None] += 1
        except Exception as error:
            error.add_note(f"{target}, case {case}")
            raise
    return counts


def cases_for(seconds, first):
    deadline = time.monotonic() + seconds
    for case in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(first)):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        yield case


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=float)
    parser.add_argument("seed", type=int, nargs="?", default=0, help="the number of the first case")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        read, refused = fuzz(given.target, cases_for(given.seconds, given.seed), scratch)
    print(f"{given.target}: {read:,} files read, {refused:,} refused, no fault")
