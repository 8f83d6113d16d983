"""Each format and input option, against reads that the test wrote down itself."""

import gzip
import math
import os
import random
import threading

import pysam
import pytest
from compressors import bgzip
from fastq_samples import fragments_of, named_pipes, numbered, record
from format_samples import (
    ARRANGEMENTS,
    BAM_HEADER,
    EVERY_TYPE,
    bam,
    bam_record,
    parsed,
    random_input,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxalign.errors import DataError, UsageError
from jaxalign.options import Input
from jaxalign.reads import chunks, lanes, readahead
from jaxalign.reads.chunks import read_chunks
from jaxalign.reads.layouts import generated

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def fragments(options, batch_reads=1000, **files):
    batches = parsed(options, batch_reads, **files)
    assert all(0 < len(batch.reads) <= max(batch_reads, 2) for batch in batches)
    return fragments_of(batches)


def reads(options, **files):
    return [read for fragment in fragments(options, **files) for read in fragment]


def names(options, **files):
    return b",".join(name for name, *_ in reads(options, **files)).decode()


@pytest.mark.parametrize("form, arrangement", ARRANGEMENTS)
@settings(max_examples=25)
@given(seed=st.integers(0, 1 << 32))
def test_any_cut_of_any_format_gives_the_reads_that_were_written(form, arrangement, seed):
    rng = random.Random(seed)
    options, files, expected = random_input(form, arrangement, rng.randrange(30), rng)
    skip, upto = rng.choice([0, rng.randrange(12)]), rng.choice([99, rng.randrange(1, 20)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readahead, "FILE_READ_BYTES", rng.choice([1, 7, rng.randrange(1, 700)]))
        patch.setattr(readahead, "BYTES_PER_RECORD", rng.choice([0, 100, 1024]))
        patch.setattr(readahead, "LONGEST_RECORD", 700)
        patch.setattr(lanes, "SMALLEST_LOAD", rng.randrange(1, 12))
        patch.setattr(chunks, "MOST_REWRITTEN_BYTES", rng.choice([700, 1 << 27]))
        found = fragments(f"{options} -s {skip} -u {upto}", rng.randrange(1, 20), **files)
    assert found == expected[skip:][:upto]


def test_lanes_are_read_in_order_and_counted_as_one_input():
    files = {
        "a": record(b"p/1") * 2,
        "b": record(b"p/2") * 2,
        "c": record(b"") * 2,
        "t": b"t\tA\tI\n",
        "e": b"",
    }
    options = "-U c,e -U c --tab5 t -1 a,b -2 b,a"
    batches = parsed(options, **files)
    assert [(batch.lane, batch.first, batch.paired) for batch in batches] == [
        (0, 0, True), (1, 2, True), (2, 4, False), (3, 5, False), (5, 7, False),
    ]  # fmt: skip
    assert names(f"{options} -s 3 -u 5") == "p,p,t,5,6,7"


def test_pairs_and_single_reads_that_alternate_make_full_batches():
    batches = parsed("--tab5 a", 100, a=b"u\tA\tI\n" * 3 + b"p\tA\tI\tC\tI\nu\tA\tI\n" * 100)
    assert [len(batch.reads) for batch in batches] == [3, 100, 50, 100, 50]


def test_among_both_kinds_a_record_keeps_its_number():
    lines = [b"\tA\tI\tC\tI\n", b"\tA\tI\n"] * 3
    assert names("--tab5 a -s 1", a=b"".join(lines)) == "1,2,2,3,4,4,5"
    with pytest.raises(DataError, match=r"record 8 .*not a base"):
        parsed("--tab5 a", a=b"".join([*lines, lines[0], b"r\t1\tI\n"]))


def test_a_missing_file_of_a_later_lane_is_found_before_any_read():
    with pytest.raises(DataError, match="absent: cannot be read"):
        next(read_chunks(Input(unpaired=(__file__, "absent")), 1, 1))


@pytest.mark.parametrize("batch_reads", [1, 2, 1000])
def test_what_follows_the_last_wanted_read_is_not_looked_at(batch_reads):
    assert (
        len(fragments("-1 a -2 b -s 1 -u 2", batch_reads, a=numbered(3), b=numbered(3, b"TT") + b"junk\n"))
        == 2
    )


def test_upto_stops_reading_two_pipes_that_one_writer_would_fill_for_ever(tmp_path):
    paths, turn = named_pipes(tmp_path), numbered(20_000, b"ACGT" * 30)

    def write():
        with pytest.raises(BrokenPipeError), paths[0].open("wb") as first, paths[1].open("wb") as second:
            while True:
                first.write(turn)
                second.write(turn.replace(b"A", b"T"))

    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    assert names("-1 1.pipe -2 2.pipe -u 2") == "r0,r0,r1,r1"
    writer.join()


def test_sequences_on_the_command_line():
    assert fragments(["-c", "-U", "ACG,TT:#:\n", "-U", "", "-1", "A,C", "-2", "G:5,T"]) == [
        ((b"0", b"A", b"I"), (b"0", b"G", b"5")),
        ((b"1", b"C", b"I"), (b"1", b"T", b"I")),
        ((b"2", b"ACG", b"III"),),
        ((b"3", b"TT", b"#:"),),
        ((b"4", b"", b""),),
    ]
    assert reads("-c -U AC,GT:Bh --phred64") == [(b"0", b"AC", b"II"), (b"1", b"GT", b"#I")]
    assert reads(["-c", "-U", "AC,GT:2 40", "--int-quals"]) == [(b"0", b"AC", b"II"), (b"1", b"GT", b"#I")]
    with pytest.raises(DataError, match="holds a newline"):
        reads(["-c", "-U", "A\n+\nI\n@forged\nA:I"])


def test_windows_are_named_and_placed_as_by_bowtie2():
    found = reads("-F 4,3 -U a", a=b">a x y\nACGTAC\nGTNNAC\nGTA\n>b\nAC\n>c\nTTTTGGGG\n")
    assert b" ".join(name + b"=" + bases for name, bases, _ in found) == (
        b"a_0=ACGT a_3=TACG a_6=GTNN a_9=NACG c_0=TTTT c_3=TGGG"
    )


@pytest.mark.parametrize("length, interval", [(50, 7), (10, 333), (1000, 999)])
def test_windows_of_a_line_longer_than_any_record(monkeypatch, length, interval):
    monkeypatch.setattr(generated, "WINDOW_BASES_AT_ONCE", 300)
    bases = bytes(random.Random(1).choices(b"ACGT", k=70_000))
    assert reads(f"-F k:{length},i:{interval} -U a", a=gzip.compress(b">s\n" + bases)) == [
        (b"s_%d" % n, bases[n : n + length], b"I" * length) for n in range(0, 70_001 - length, interval)
    ]


def test_the_qc_filter():
    content = b"".join(b"M\t1\t2\t3\t4\t5\t0\t1\tAC.T\tIIII\t%d\r\n" % passed for passed in (0, 1, 1, 0))
    for option, expected in ("", [0, 0, 0, 0]), ("--qc-filter", [1, 0, 0, 1]):
        [batch] = parsed(f"--qseq --interleaved a {option}", a=content)
        assert batch.reads["failed_qc"].tolist() == expected


def test_bam_as_htslib_writes_it():
    lines = ["p 77 ACGTN I#5~!", "p 141 GGR *", "u/1 4 * *", "flipped 20 AACGR ABCDE"]
    with pysam.AlignmentFile(
        "a", "wb", text="@HD\tVN:1.6\n", reference_names=[], reference_lengths=[]
    ) as file:
        for name, flag, bases, qualities in map(str.split, lines):
            line = "\t".join([name, flag, *"*00**00", bases, qualities])
            file.write(pysam.AlignedSegment.fromstring(line, file.header))
    assert fragments("-b a") == [
        ((b"p", b"ACGTN", b"I#5~!"), (b"p", b"GGR", b"III")),
        ((b"u/1", b"", b""),),
        ((b"flipped", b"YCGTT", b"EDCBA"),),
    ]


@pytest.mark.parametrize("option", ["--phred33", "--phred33-quals", "--phred64 --phred33"])
def test_declared_phred33_is_taken_however_high(option):
    files = {"a": record(qualities=b"hhgB"), "t": b"r\tACGT\thhgB\n"}
    assert reads(f"-U a --tab5 t {option}", **files) == [(b"r", b"ACGT", b"hhgB")] * 2
    assert reads(f"-c -U AC {option}") == [(b"0", b"AC", b"II")]


def solexa_to_phred(quality):
    return round(-10 * math.log10(1 / (1 + 10 ** (quality / 10))))


@pytest.mark.parametrize(
    "option, values, to_phred",
    [
        ("--phred64", range(63), int),
        ("--solexa-quals", range(-5, 63), solexa_to_phred),
        ("--int-quals", range(94), int),
        ("--int-quals --solexa-quals", range(-40, 94), solexa_to_phred),
    ],
)
def test_quality_encodings(option, values, to_phred):
    line = b" ".join(b"%d" % n for n in values) if "int" in option else bytes(64 + n for n in values)
    bases = b"A" * len(values)
    files = {"a": record(b"r", bases, line + b"\r") * 2, "t": b"r\t%s\t%s\n" % (bases, line)}
    expected = b"r", bases, bytes(33 + to_phred(n) for n in values)
    assert reads(f"--interleaved a --tab5 t -U a {option}", **files) == [expected] * 5
    assert reads(f"-b b --tab5 t {option}", b=bam(bam_record())) == [expected, (b"r", b"ACGT", b"IIII")]


@pytest.mark.parametrize(
    "option, kept",
    [
        ("-5 2", slice(2, None)),
        ("-3 3", slice(-3)),
        ("-5 4 -3 1", slice(4, -1)),
        ("-5 2147483647 -3 2147483647", slice(0)),
        ("--trim-to 4", slice(4)),
        ("--trim-to 5:4", slice(-4, None)),
        ("--trim-to 3:99999999999999999999", slice(None)),
    ],
)
def test_trimming(option, kept):
    whole = [(b"r", b"ACGTNRY"[:size], b"1234567"[:size]) for size in range(8)]
    found = reads(f"--interleaved a {option}", a=b"".join(record(*read) for read in whole))
    assert found == [(name, bases[kept], qualities[kept]) for name, bases, qualities in whole]


def test_the_length_limit_applies_after_trimming():
    content = record(bases=b"C" * 500 + b"A" * 1000)
    assert reads("-U a -5 500", a=content) == [(b"r", b"A" * 1000, b"I" * 1000)]
    with pytest.raises(DataError, match="limit is 1,000 after trimming"):
        reads("-U a -5 499")


def test_whole_names():
    first = record(b"a 1:N:0 @x \r") + record(b"b/1 c/1\tXX:i:3") + record(b"")
    second = record(b"a 2:N:0") + record(b"b/2 c/2") + record(b" ")
    assert names("-U a --sam-no-qname-trunc", a=first, b=second) == "a 1:N:0 @x,b/1 c/1,2"
    assert names("-1 a -2 b --sam-no-qname-trunc") == "a 1:N:0 @x,a 1:N:0 @x,b/1 c,b/1 c,2,2"
    [whole], [cut] = parsed("-1 a -2 b --sam-no-qname-trunc"), parsed("-1 a -2 b")
    assert whole.reads["name_hash"].tolist() == cut.reads["name_hash"].tolist()


def tags(options, **files):
    """Each read's, as htslib prints them."""
    found = [
        bam_record(tags=batch.text[read["tags"] :][: read["tags_length"]].tobytes())
        for batch in parsed(options, **files)
        for read in batch.reads
    ]
    with open("tags.bam", "wb") as file:  # noqa: PTH123
        file.write(bam(*found))
    with pysam.AlignmentFile("tags.bam") as file:
        return ["\t".join(read.to_string().split("\t")[11:]) for read in file]


def test_comments_become_tags():
    comments = {
        " 1:N:0:ACGT+TT": "BC:Z:1:N:0:ACGT+TT",
        "  two words \r": "BC:Z:two words",
        " ": "",
        "\t" + EVERY_TYPE: EVERY_TYPE,
        " 1:N:0:A\tRX:Z:ACG": "BC:Z:1:N:0:A\tRX:Z:ACG",
        " NM:i:+7\tYT:Z:UU\tXY:f:.5": "NM:i:7\tYT:Z:UU\tXY:f:0.5",
    }
    content = b"".join(record(comment.encode()) for comment in comments)
    assert tags("--interleaved a --sam-append-comment", a=content) == list(comments.values())
    assert names("-U a --sam-append-comment") == "0,1,2,3,4,5"
    assert tags("-U a") == [""] * len(comments)
    assert tags("-f -U f --tab5 t --sam-append-comment", f=b">r x\nA", t=b"r y\tA\tI") == ["BC:Z:y", "BC:Z:x"]


def test_bam_tags_are_preserved():
    with pysam.AlignmentFile(
        "a", "wb", text="@HD\tVN:1.6\n", reference_names=[], reference_lengths=[]
    ) as file:
        for flag, own in ("77", EVERY_TYPE), ("141", "RG:Z:old\tXY:i:10"):
            line = "\t".join(["r", flag, *"*00**00AI", own])
            file.write(pysam.AlignedSegment.fromstring(line, file.header))
    assert tags("-b a --preserve-tags") == [EVERY_TYPE, "RG:Z:old\tXY:i:10"]
    assert tags("-b a --align-paired-reads") == ["", ""]


QSEQ = b"M\t1\t2\t3\t4\t5\t0\t1\tACGT\t%s\t%s\n"
BAD_COMMENTS = [
    *(
        b"XX:" + rest
        for rest in b"i:1.5 i: i:4294967296 i:-2147483649 f:1e39 f:1e f:. A:ab Q:1 B:c,128".split()
    ),
    *(b"XX:" + rest for rest in b"B: B:x B:C,1, B:C1 Z:a\0YYZb".split()),
]
BAD_TAGS = [b"XXZa\tb\0", b"XXZa\nb\0", b"XXZa", b"XXA\t", b"X\tC1", b"1XC1", b"XXi12", b"XXd12345678", b"X"]
BAD_TAGS += [b"XXH1\0", b"XXHfg\0", b"XXBC\xff\xff\xff\xff", b"XXBZ\0\0\0\0"]
REFUSALS = [
    ("-f -U a", record(), "looks like FASTQ"),
    ("-f -U a", b"A", "does not start as a record should"),
    ("-f -U a", b">a\rACGT\r>b\rACGT\r", "carriage returns alone"),
    ("-f -U a", b">a\nAC>b\nAC\n", "'>' is not a base"),
    ("-f -U a", b">a\n" + b"ACGT\n" * 20_000, "runs past 65,536 bytes"),
    ("-r -U a", b"AC\rGT\r", r"'\\r' is not a base"),
    ("-r -U a", b"A" * 70_000, "runs past 65,536 bytes"),
    ("--tab5 a", b"r\tA\n", "2 column"),
    ("--tab5 a", b"r\tA\tI\r" * 3, "carriage returns alone"),
    ("--tab5 a", b"r\tA\tI\tA\n", "4 column"),
    ("--tab5 a", b"r\tA\tI\tr\tA\tI\n", "6 column.* or 5 for a pair"),
    ("--tab6 a", b"r\tA\tI\tA\tI\n", "5 column.* or 6 for a pair"),
    ("--tab6 a", b"r\tA\tI\ts\tA\tI\n", "mates are out of step"),
    ("--qseq -U a", QSEQ % (b"IIII", b"Y"), "neither 0 nor 1"),
    ("--qseq -U a", QSEQ[:-7], "9 column"),
    ("--interleaved a", record(), "no mate follows it"),
    ("-b a", bam(bam_record(flag=77), bam_record()), "no mate follows it"),
    ("-b a", bam(bam_record(flag=141), bam_record(flag=77)), "followed by its second"),
    ("-b a", bam(bam_record(flag=0)), "aligned already"),
    ("-b a --align-paired-reads", bam(bam_record()), "is not paired"),
    ("-b a", bam(bam_record()[:-1]), "ends inside the record"),
    ("-b a", bam(bam_record(qualities=b"I")), "do not fit its size"),
    ("-b a", bam(bytes(40)), "do not fit its size"),
    ("-b a", bam(bam_record(b"r\n@forged")), "control character"),
    ("-b a", bam(bam_record(qualities=b"III\x7f")), "quality above 93"),
    ("-U a --phred64", record(qualities=b"hh?h"), r"'\?' is not a quality under --phred64"),
    ("-U a --solexa-quals", record(qualities=b"hh:h"), "':' is not a quality under --solexa-quals"),
    ("-U a --int-quals", record(qualities=b"1 2 94 4"), "'94' is not a quality"),
    ("-U a --int-quals", record(qualities=b"1 2 3 4x"), "'4x' is not a quality"),
    ("-U a --int-quals", record(qualities=b"1 2 3"), "4 bases but 3 qualities"),
    ("-U a --sam-no-qname-trunc", record(b"r " + b"c" * 253), "longer than the 254"),
    ("-U a --sam-no-qname-trunc", record(b"r a\rb"), r"SAM forbids '\\r'"),
    ("-U a --sam-append-comment", record(b"r a\rb"), "'BC' is damaged, or holds what SAM forbids"),
    ("-U a --sam-append-comment", record(b"r XX:i:1\tXX:i:2"), "two 'XX' tags"),
    ("-U a --sam-append-comment", record(b"r XM:Z:ACGT"), "'XM' has the name of one that the aligner writes"),
    *(("-U a --sam-append-comment", record(b"r " + text), "no valid SAM tag") for text in BAD_COMMENTS),
    *(("-b a --preserve-tags", bam(bam_record(tags=tag)), "is damaged") for tag in BAD_TAGS),
]


@pytest.mark.parametrize(
    "options, content, cause", REFUSALS, ids=lambda value: "" if isinstance(value, bytes) else None
)
def test_a_bad_record_is_refused_with_its_place_cause_and_remedy(options, content, cause):
    with pytest.raises(DataError, match=rf"^a: record 1 \(.*\): .*{cause}") as refusal:
        parsed(options, a=content)
    assert "; " in str(refusal.value) and str(refusal.value).isprintable()


def test_a_refusal_counts_the_records_of_its_own_file():
    content = record() * 7 + record(qualities=b"I")
    with pytest.raises(DataError, match=r"^b: record 8 "):
        parsed("--interleaved a,b -s 2", 2, a=record() * 2, b=content)


@pytest.mark.parametrize(
    "options, content, cause",
    [
        ("-b a", record(), "this is not BAM"),
        ("-b a", bgzip(BAM_HEADER[:-1]), "ends inside its header"),
        ("--qseq -U a", QSEQ % (b"hhhB", b"1"), "looks like Phred.64; give --phred64"),
        ("--tab5 a", b"r\tA\th\tA\th\n", "looks like Phred.64; give --phred64"),
        ("-U a", record(qualities=b";hhh"), "give --solexa-quals"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_refused(options, content, cause):
    with pytest.raises(DataError, match=f"^a: .*{cause}"):
        parsed(options, a=content)


@pytest.mark.parametrize("options", ["-f -U a", "-r -U a", "--tab5 a", "-F 9,9 -U a"])
def test_a_gigabyte_with_no_newline_is_refused_early(tmp_path, options):
    (tmp_path / "a").write_bytes(b">")
    os.truncate("a", 1 << 30)
    with pytest.raises(DataError, match=r"runs past 65,536 bytes|header is over"):
        parsed(options)


@pytest.mark.parametrize(
    "options, named",
    [
        ("-U a,", "empty name"),
        ("-U - --tab5 -", "standard input"),
        ("-b a -f", "-f"),
        ("--interleaved A -c", "-c"),
        ("-U a -F 9,9 -r", "-F"),
        ("-1 a -2 b -F 9,9", "-F"),
        ("-U a -F 1001,9", "-F"),
        ("-U a -f --phred64", "--phred64"),
        ("-b a --int-quals", "--int-quals"),
        ("-U a --int-quals --phred64", "--int-quals"),
        ("-U a --qc-filter", "--qc-filter"),
        ("-U a --align-paired-reads", "--align-paired-reads"),
        ("-U a --preserve-tags", "--preserve-tags"),
        ("-U a -r --sam-append-comment", "--sam-append-comment"),
        ("-U a --trim-to 9 -5 1", "--trim-to"),
        ("-U a -u 0", "-u"),
    ],
)
def test_an_option_with_nothing_to_act_on_is_refused_by_name(options, named):
    with pytest.raises(UsageError, match=named):
        parsed(options)
