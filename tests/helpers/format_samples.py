"""Makes reads in each of the input formats, and parses them as the command would."""

import struct

from compressors import bgzip
from fastq_samples import BOM, batches_of

from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.options import Input
from jaxalign.reads.chunks import read_chunks


def parsed(options, batch_reads=1000, **files):
    for name, content in files.items():
        with open(name, "wb") as file:  # noqa: PTH123
            file.write(content)
    arguments = options.split() if isinstance(options, str) else options
    source = gathered(Input, parse_arguments(["align", "-x", "index", *arguments]))
    return batches_of(read_chunks(source, batch_reads, 2))


BAM_HEADER = b"BAM\1" + struct.pack("<I4sII2sI", 4, b"@CO\n", 1, 2, b"c\0", 100)


def bam_record(name=b"r", bases=b"ACGT", qualities=b"IIII", flag=4, tags=b""):
    codes = [b"=ACMGRSVTWYHKDBN".index(base) for base in bases] + [0]
    body = struct.pack("<iiBBHHHIiii", -1, -1, len(name) + 1, 0, 4680, 0, flag, len(bases), -1, -1, 0)
    body += name + b"\0" + bytes(16 * codes[n] + codes[n + 1] for n in range(0, len(bases), 2))
    body += bytes((quality - 33) % 256 for quality in qualities) + tags
    return struct.pack("<I", len(body)) + body


def bam(*records):
    return bgzip(BAM_HEADER + b"".join(records))


def record_in(form, fragment, rng):
    """The text of a read or a pair, for each file that it is spread over, as lists of lines."""
    if form in ("tab5", "tab6"):
        columns = [part for read in fragment for part in read]
        return [[b"\t".join(columns if form == "tab6" else columns[:3] + columns[4:])]]
    width = rng.randrange(1, 90)
    return [
        {
            "-q": [b"@" + name + b" x", bases, b"+", qualities],
            "-f": [b">" + name + b" >x", *(bases[n : n + width] for n in range(0, len(bases), width))],
            "-r": [bases],
            "--qseq": [b"\t".join([*name.split(b"_"), b"%d" % mate, bases, qualities, b"1"])],
        }[form]
        for mate, (name, bases, qualities) in enumerate(fragment, 1)
    ]


def random_input(form, arrangement, count, rng):
    """Options, the files' contents, and the fragments that they hold."""
    expected, files = [], {"a": [], "b": []} if arrangement == "-1 a -2 b" else {"a": []}
    newline = rng.choice([b"\n", b"\r\n"])
    for number in range(count):
        mates = rng.choice([1, 2, 2]) if arrangement == "mixed" else 1 + (arrangement != "-U a")
        name, fragment = b"%d" % number if form == "-r" else b"m_1_2_3_4_%d_0" % number, []
        for _ in range(mates):
            bases = bytes(rng.choices(b"ACGTN", k=rng.choice([form == "-r", 1, 64, rng.randrange(1, 120)])))
            letters = b"I" if form in ("-f", "-r") else b"!@+>I"
            fragment.append((name, bases, bytes(rng.choices(letters, k=len(bases)))))
        if form == "bam":
            flags = [4] if mates == 1 else [77, 141]
            files["a"] += [bam_record(*read, flag) for read, flag in zip(fragment, flags, strict=True)]
        else:
            for file, lines in zip(
                "ab" if "b" in files else "aa", record_in(form, fragment, rng), strict=False
            ):
                gap = rng.choice([b"", b"", newline * 2, BOM, b"\t\t" + newline])
                files[file].append(gap + newline.join(lines) + newline)
        if form == "--qseq" and mates == 1:
            fragment = [(name + b"/1", *fragment[0][1:])]
        expected.append(tuple(fragment))
    if form == "bam":
        return "-b a", {"a": bam(*files["a"])}, expected
    contents = {
        name: b"".join(parts).removesuffix(rng.choice([b"", newline])) for name, parts in files.items()
    }
    return f"--{form} a" if arrangement == "mixed" else f"{form} {arrangement}", contents, expected


ARRANGEMENTS = [
    *(
        (form, how)
        for form in ("-q", "-f", "-r", "--qseq")
        for how in ("-U a", "-1 a -2 b", "--interleaved a")
    ),
    *((form, "mixed") for form in ("tab5", "tab6", "bam")),
]


EVERY_TYPE = (
    "a0:A:!\tI1:i:-2147483648\tI2:i:4294967295\tF1:f:-0.0125\tF2:f:3e+38\tZ1:Z:a b:c\tZ2:Z:\tH1:H:1AFF\t"
    "B1:B:c,-128,127\tB2:B:S,65535\tB3:B:f,1.5,2e-05\tB4:B:I"
)
