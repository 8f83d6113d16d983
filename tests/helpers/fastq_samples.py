"""Makes FASTQ files, tidy and messy, and reads them with the real parser or a plain one."""

import itertools
import os
import re

from jaxalign.options import Input
from jaxalign.reads.chunks import read_chunks
from jaxalign.reads.parse import parse

BOM = "\ufeff".encode()


def record(name=b"r", bases=b"ACGT", qualities=None):
    return b"@%s\n%s\n+\n%s\n" % (name, bases, b"I" * len(bases) if qualities is None else qualities)


def numbered(count, bases=b"ACGT"):
    return b"".join(record(b"r%d" % number, bases) for number in range(count))


def written(folder, *contents):
    paths = [folder / f"{number}.fq" for number in range(1, len(contents) + 1)]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths


def lane_chunks(paths, batch_reads, threads):
    fields = ("first", "second") if len(paths) == 2 else ("unpaired",)
    source = Input(**{field: (str(path),) for field, path in zip(fields, paths, strict=True)})
    return read_chunks(source, batch_reads, threads)


def batches(paths, batch_reads=1000):
    # Parsing starts only when all is read, so a buffer that is reused too early shows.
    return [parse(chunk) for chunk in list(lane_chunks(paths, batch_reads, 2))]


def contents_of(batch):
    """The name, bases and qualities of each read."""
    fields = ("name", "name_length"), ("bases", "length"), ("qualities", "length")
    return [
        tuple(batch.text[read[start] :][: read[size]].tobytes() for start, size in fields)
        for read in batch.reads
    ]


def plain_parse(content, paired=False):
    """The reads of a file, or None if it is malformed."""
    lines, reads = iter(content.split(b"\n")), []
    for line in lines:
        if header := re.sub(b"^([\r\t ]|%s)*" % BOM, b"", line):
            rest = [line.rstrip(b"\r\t ") for line in itertools.islice(lines, 3)]
            name = re.split(b"[\r\t ]", header[1:])[0]
            name = re.sub(b"/[123]$", b"", name) if paired else name
            if not (
                header.startswith(b"@")
                and len(rest) == 3
                and rest[1].startswith(b"+")
                and len(rest[0]) == len(rest[2])
                and re.fullmatch(b"[!-?A-~]{0,254}", name)
                and re.fullmatch(b"[A-Za-z.]{0,1000}", rest[0])
                and re.fullmatch(b"[!-~]*", rest[2])
            ):
                return None
            reads.append((name or b"%d" % len(reads), re.sub(b"[Uu]", b"T", rest[0]), rest[2]))
    return reads


def messy_fastq(names, suffix, rng):
    newline = rng.choice([b"\n", b"\r\n"])
    content = rng.choice([b"", BOM])
    for number, name in enumerate(names):
        length = rng.choice([0, 1, 63, 64, 65, 128, rng.randrange(200)]) if number else 5
        header = name + rng.choice([b"", suffix]) + rng.choice([b"", b" 1:N:0:ACGT", "\té@".encode()])
        bases = bytes(rng.choices(b"ACGTacgtNRY.Uu", k=length))
        qualities = bytes(rng.choices(b"@+#I~", k=length)) if number else b"@+!I~"
        lines = [b"@" + header, bases, b"+" + rng.choice([b"", header]), qualities]
        content += newline * rng.choice([0, 0, 0, 1, 4]) + newline.join(lines) + newline
    return rng.choice([content, content.removesuffix(newline), content + newline * 2])


def named_pipes(folder):
    paths = [folder / "1.pipe", folder / "2.pipe"]
    for path in paths:
        os.mkfifo(path)
    return paths


def batches_of(chunks):
    """Parses the chunks only once all are read, which shows any buffer that is used again too soon."""
    return [parse(kind) for chunk in list(chunks) for kind in chunk.kinds()]


def fragments_of(batches):
    """A tuple of one or two reads for each, in the order of their numbers, which must have no gaps."""
    found = []
    for batch in batches:
        found += zip(batch.numbers, zip(*[iter(contents_of(batch))] * batch.mates, strict=True), strict=True)
    assert sorted(number for number, _ in found) == list(range(len(found)))
    return [fragment for _, fragment in sorted(found)]
