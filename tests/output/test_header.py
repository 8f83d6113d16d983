from dataclasses import replace

import numpy as np
import pysam
import pytest
from output_oracle import Genome, Read
from output_samples import arrays_of, write

from jaxalign import __version__
from jaxalign.errors import UsageError
from jaxalign.index.layout import Index, Tables
from jaxalign.options import Output, ReadGroup
from jaxalign.output.header import check_read_groups, header_text


def index_of(lengths):
    starts = np.cumsum([4096, *lengths.values()]).astype(np.uint32)
    return Index(list(lengths), Tables(starts, np.zeros((1, 3), np.uint32), *[None] * 5), 0, (1, 1))


def test_a_header_that_bam_cannot_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxalign.output.header.LONGEST_HEADER", 60)
    with pytest.raises(UsageError, match="shorten the sequences' names, or write SAM"):
        write(Output(path=tmp_path / "out.bam"), index_of({"a" * 60: 7}), [])


def test_lines_and_their_order():
    index = replace(index_of({"b": 2**31 - 1, "a": 7}), checksums=["0f", "e1"])
    text = header_text(
        index, [ReadGroup("lane 1", ("SM:s", "DS:é"))], ["jaxalign", "align", "-U", "my reads"], ["note"]
    )
    assert text.split("\n") == [
        "@HD\tVN:1.5\tSO:unsorted\tGO:query",
        "@SQ\tSN:b\tLN:2147483647\tM5:0f",
        "@SQ\tSN:a\tLN:7\tM5:e1",
        "@RG\tID:lane 1\tSM:s\tDS:é",
        f"@PG\tID:jaxalign\tPN:jaxalign\tVN:{__version__}\tCL:\"jaxalign align -U 'my reads'\"",
        "@CO\tnote",
        "",
    ]


def test_text_from_users_starts_no_line_or_field():
    text = header_text(index_of({"a": 7}), [], ["a\tb\nc\r", "é\udcff"], ["one\ntwo"])
    program, comment = text.encode().decode().splitlines()[2:]
    assert program.split("\t")[4:] == [r'''CL:"'a\tb\nc\r' 'é\udcff'"''']
    assert comment == "@CO\tone\\ntwo"


@pytest.mark.parametrize(
    ("read_group_id", "fields", "complaint"),
    [
        ("a" * 1001, [], "shorter"),
        ("", [], "printable"),
        ("a\tSM:s", [], "no tab"),
        ("a\n", [], "newline"),
        ("a", ["SM:s\tLB:l"], "a tab"),
        ("a", ["SM:s\n"], "a newline"),
        ("a", ["sample"], "two-letter tag"),
        ("a", ["SM:"], "a value"),
        ("a", ["ID:b"], "ID a second time"),
        ("a", ["SM:s", "SM:t"], "SM a second time"),
    ],
)
def test_bad_read_groups_are_refused_in_one_line(read_group_id, fields, complaint):
    with pytest.raises(UsageError, match=complaint) as refusal:
        check_read_groups([ReadGroup(read_group_id, tuple(fields))], 1)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(("names", "of_lanes"), [("a", "aaa"), ("abc", "abc"), ("aba", "aba")])
def test_one_read_group_for_all_lanes_or_one_for_each(tmp_path, names, of_lanes):
    genome = Genome({"one": "ACGT"})
    output = Output(path=tmp_path / "out.bam", read_groups=tuple(map(ReadGroup, names)))
    write(output, genome.index, [arrays_of([Read("AC")], genome, lane) for lane in range(3)], lanes=3)
    with pysam.AlignmentFile(output.path) as bam:
        assert [group["ID"] for group in bam.header["RG"]] == sorted(set(names))
        assert [record.get_tag("RG") for record in bam] == list(of_lanes)


def test_read_groups_that_do_not_fit_the_lanes_are_refused():
    with pytest.raises(UsageError, match="2 times for 3 lanes"):
        check_read_groups([ReadGroup("a"), ReadGroup("b")], 3)
    with pytest.raises(UsageError, match="two different read groups"):
        check_read_groups([ReadGroup("a"), ReadGroup("a", ("LB:x",))], 2)


@pytest.mark.parametrize(
    ("options", "starts"),
    [({}, "@HD @SQ @PG read"), ({"sequence_lines": False}, "@HD @PG read"), ({"header": False}, "read")],
)
def test_header_lines_can_be_left_out_of_sam(tmp_path, options, starts):
    genome = Genome({"one": "ACGT"})
    write(Output(sam=tmp_path / "out", **options), genome.index, [arrays_of([Read("AC")], genome)])
    assert [line.split()[0] for line in (tmp_path / "out").read_text().splitlines()] == starts.split()


def test_a_header_of_many_blocks_with_no_reads_is_a_valid_bam(tmp_path):
    lengths = {f"contig{number}": number + 1 for number in range(10_000)}
    groups = (ReadGroup("a", ("DS:é",)),)
    text = header_text(index_of(lengths), groups, ["jaxalign"], [])
    write(Output(path=tmp_path / "out.bam", read_groups=groups), index_of(lengths), [])
    assert pysam.view("-h", "--no-PG", str(tmp_path / "out.bam")) == text
    with pysam.AlignmentFile(tmp_path / "out.bam") as bam:
        assert dict(zip(bam.references, bam.lengths, strict=True)) == lengths
