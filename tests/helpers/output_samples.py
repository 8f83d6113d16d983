"""Made-up reads and alignments, as the arrays that the search hands to a sink."""

import struct
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from output_oracle import Genome, Read

from jaxalign.alignments import ALIGNMENT, GAP_SHIFT, NO_SCORE, Alignments, Filter, Kind, Role
from jaxalign.cli.outputs import claims, open_alignment_file
from jaxalign.io.overwriting import Inputs
from jaxalign.options import LONGEST_READ, Input, Options
from jaxalign.reads.batch import READ, ReadBatch
from jaxalign.sink import Run
from jaxalign.support.timing import Clock

COMPLEMENT = str.maketrans("ACGTacgt", "TGCAtgca")
PACKING = dict(zip("cCsSiIf", "bBhHiIf", strict=True))
TAGS = (
    *("BC:Z:AC+GT", "ze:Z:", "ch:A:!", "hx:H:1AE3", "lo:i:-2147483648", "hi:i:4294967295", "fl:f:-0.25"),
    *("b1:B:c,-128,127", "b2:B:S,65535", "b3:B:f,1.5,1e+10", "b4:B:I", "NM:i:77", "MC:Z:9M", "RG:Z:theirs"),
)


def binary_tag(tag):
    key, kind, value = tag.split(":", 2)
    if kind == "B":
        item, *values = value.split(",")
        numbers = map(float if item == "f" else int, values)
        data = item.encode() + struct.pack(f"<I{len(values)}{PACKING[item]}", len(values), *numbers)
    elif kind == "f":
        data = struct.pack("<f", float(value))
    elif kind == "i":
        kind = "i" if int(value) < 0 else "I"
        data = struct.pack(f"<{kind}", int(value))
    else:
        data = value.encode() if kind == "A" else value.encode() + b"\0"
    return (key + kind).encode() + data


def arrays_of(reads, genome, lane=0):
    """The batch holds the reads backwards, so that only the `read` field can tell which is which."""
    text = bytearray()
    table = np.zeros(len(reads), READ)
    records = np.zeros(len(reads), ALIGNMENT)
    gaps = np.full((len(reads), max(len(read.gaps) for read in reads) + 1), 12345, np.int32)
    for number, read in enumerate(reads):
        bases = read.bases
        qualities = read.qualities
        row = table[-1 - number]
        if read.mapped and read.reverse:
            bases = bases.translate(COMPLEMENT)[::-1]
            qualities = qualities[::-1]
        tags = b"".join(map(binary_tag, read.tags))
        row["name_length"] = len(read.name)
        row["length"] = len(bases)
        row["tags_length"] = len(tags)
        parts = {"name": read.name.encode(), "bases": bases.encode(), "qualities": qualities.encode()}
        for field, part in (parts | {"tags": tags}).items():
            row[field] = len(text)
            text += part
        for field in set(ALIGNMENT.names) & set(vars(read)):
            records[number][field] = getattr(read, field)
        aligned = read.aligned_bases.upper()
        exact = read.mapped and not read.gaps and "N" not in aligned and aligned == genome.under(read)
        records[["read", "gap_count", "exact"]][number] = len(reads) - 1 - number, len(read.gaps), exact
        gaps[number, : len(read.gaps)] = [(size << GAP_SHIFT) + offset for offset, size in read.gaps[::-1]]
    batch = ReadBatch(np.frombuffer(text + bytes(64), np.uint8), table, reads[0].kind != Kind.UU, lane)
    return batch, Alignments(records, gaps)


def write(output, index, parts, lanes=1, threads=2, shard=None, umi=None, **changes):
    """Does what the pipeline does with (batch, alignments) parts."""
    source = Input(unpaired=("reads.fq",) * lanes, shard=shard, umi=umi)
    run = Run(index, source, Options(), ["jaxalign"], [], {}, [], threads, Clock(), print)
    with ExitStack() as stack:
        sink = open_alignment_file(source, output, claims(stack, Inputs([])), stack)
        sink.begin(replace(run, **changes))
        for part in parts:
            sink.take(*part)()
        sink.finish()


def random_genome(rng, skipped=0):
    def sequence():
        alphabets = ["ACGT", "ACGT", "ACGT", "AC", "AAAAT", "ACGTACGTN"]
        return "".join("".join(rng.choices(rng.choice(alphabets), k=200)) for _ in range(10))

    return Genome({"one": sequence(), "long" * 300: sequence(), "3": sequence()}, skipped)


def random_read(rng, genome, mapped, **fields):
    length = rng.choice([rng.randrange(2, 70), rng.randrange(2, 300), 32, 150, LONGEST_READ])
    read = Read("", reverse=rng.random() < 0.5, mapq=rng.randrange(256), **fields)
    read.score = rng.choice([0, -128, -129, 127, 128, -601])
    read.second_score = rng.choice([NO_SCORE, -7, -300])
    if mapped:
        read.sequence = rng.randrange(len(genome.names))
        tail = genome.tails[read.sequence]
        at = rng.choice([0, 40, rng.randrange(500)])
        read.position = genome.skipped + at
        gap_rate = rng.choice([0, 0.03])
        error_rate = rng.choice([0, 0.01, 0.5])
        while len(read.bases) < length:
            read.bases += rng.choice("ACGTNRYU.") if rng.random() < error_rate else tail[at]
            at += 1
            size = rng.choice([1, 1, 2, 3, 12, -1, -1, -2, -35])
            if rng.random() < gap_rate and len(read.bases) + max(-size, 0) < length:
                read.gaps += ((len(read.bases), size),)
                read.bases += "".join(rng.choices(read.bases[-2:], k=max(-size, 0)))
                at += max(size, 0)
        read.left_clip, read.right_clip = (
            min(rng.choice([0, 0, 1, 40]), (LONGEST_READ - length) // 2) for _ in "lr"
        )
        read.bases = "T" * read.left_clip + read.bases + "G" * read.right_clip
        read.gaps = tuple((offset + read.left_clip, size) for offset, size in read.gaps)
    else:
        read.bases = "".join(rng.choices("ACGTNRYU.", k=rng.choice([0, 1, length])))
        read.position = rng.randrange(1000)
        read.filter = rng.choice(list(Filter))
    read.bases = rng.choice([read.bases, read.bases.lower()])
    read.qualities = "".join(chr(rng.randrange(33, 127)) for _ in read.bases)
    read.tags = tuple(rng.sample(TAGS, rng.choice([0, 0, 1, 5])))
    return read


def random_reads(rng, genome, paired, count):
    reads = []
    while len(reads) < count:
        name = "".join(rng.choices("abc:/019", k=rng.choice([1, 32, 40, 254])))
        kind = rng.choice([Kind.CP, Kind.DP, Kind.UP, Kind.UP]) if paired else Kind.UU
        roles = [Role.PRIMARY] * (1 + paired)
        while True:
            for role in roles:
                mapped = kind in (Kind.CP, Kind.DP) or role == Role.SECONDARY or rng.random() < 0.6
                reads.append(random_read(rng, genome, mapped, name=name, kind=kind, role=role))
            if rng.random() < 0.8:
                break
            mixed = rng.sample([Role.SECONDARY, Role.POINTED_TO], 2)
            roles = mixed if kind == Kind.UP else [Role.SECONDARY] * (1 + paired)
    return reads
