import numpy as np
import pysam
import pytest

from jaxalign import __version__
from jaxalign.errors import UsageError
from jaxalign.index.layout import Index, Tables
from jaxalign.output.encoder import Encoder
from jaxalign.output.header import check_read_group, header_text


def index_of(lengths):
    starts = np.cumsum([4096, *lengths.values()]).astype(np.uint32)
    return Index(list(lengths), Tables(starts, np.zeros((1, 3), np.uint32), *[None] * 5), 0, (1, 1))


def test_lines_and_their_order():
    index = index_of({"b": 2**31 - 1, "a": 7})
    text = header_text(index, "lane 1", ["SM:s", "DS:é"], ["jaxalign", "align", "-U", "my reads"], ["note"])
    assert text.split("\n") == [
        "@HD\tVN:1.5\tSO:unsorted\tGO:query",
        "@SQ\tSN:b\tLN:2147483647",
        "@SQ\tSN:a\tLN:7",
        "@RG\tID:lane 1\tSM:s\tDS:é",
        f"@PG\tID:jaxalign\tPN:jaxalign\tVN:{__version__}\tCL:\"jaxalign align -U 'my reads'\"",
        "@CO\tnote",
        "",
    ]


def test_text_from_users_starts_no_line_or_field():
    text = header_text(index_of({"a": 7}), None, [], ["a\tb\nc\r", "é\udcff"], ["one\ntwo"])
    program, comment = text.encode().decode().splitlines()[2:]
    assert program.split("\t")[4:] == [r'''CL:"'a\tb\nc\r' 'é\udcff'"''']
    assert comment == "@CO\tone\\ntwo"


@pytest.mark.parametrize(
    ("read_group_id", "fields", "complaint"),
    [
        (None, ["SM:s"], "needs --rg-id"),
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
        check_read_group(read_group_id, fields)
    assert "\n" not in str(refusal.value)
    with pytest.raises(UsageError, match=complaint):
        header_text(index_of({"a": 7}), read_group_id, fields, ["jaxalign"], [])


def test_a_header_of_many_blocks_with_no_reads_is_a_valid_bam(tmp_path):
    lengths = {f"contig{number}": number + 1 for number in range(10_000)}
    text = header_text(index_of(lengths), "a", ["DS:é"], ["jaxalign"], [])
    encoder = Encoder(index_of(lengths), text, "a", True, 2)
    (tmp_path / "out.bam").write_bytes(encoder.opening() + encoder.closing())
    assert pysam.view("-h", "--no-PG", str(tmp_path / "out.bam")) == text
    with pysam.AlignmentFile(tmp_path / "out.bam") as bam:
        assert dict(zip(bam.references, bam.lengths, strict=True)) == lengths
