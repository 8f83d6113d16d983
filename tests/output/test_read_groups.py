"""Read groups, from the command line and from unaligned BAM, reach the right records and the header."""

import os
import threading
from pathlib import Path

import pysam
import pytest
from fastq_samples import record
from samples import pair_at
from sorting_oracle import metrics_in

from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.cli.main import main
from jaxalign.options import Input

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

PAIRS = [pair_at(start, 300) for start in (0, 1000, 2000)]
A = {"ID": "A", "SM": "s", "LB": "one", "DS": "café au lait"}
B = {"ID": "AB", "SM": "s", "LB": "two"}
C = {"ID": "C", "LB": "one"}
MARKING = "--preserve-tags", "--mark-duplicates"


def unaligned_bam(path, *groups):
    """Each group has a copy of the same pairs. Their RG tag is not the last, and their ID not the first."""
    lines = ["\t".join(["@RG", *(f"{k}:{v}" for k, v in reversed(group.items()))]) + "\n" for group in groups]
    text = "@HD\tVN:1.6\n" + "".join(lines)
    with pysam.AlignmentFile(path, "wb", text=text, reference_names=[], reference_lengths=[]) as file:
        for number, pair in enumerate(PAIRS):
            for name in (group.get("ID", "none") for group in groups):
                for flag, read in zip(("77", "141"), pair, strict=True):
                    line = "\t".join([f"{name}.{number}", flag, *"*00**00", *read, f"RG:Z:{name}", "XY:i:1"])
                    file.write(pysam.AlignedSegment.fromstring(line, file.header))
    return path


def interleaved_fastq(name):
    reads = (read for pair in PAIRS for read in pair)
    Path(name).write_bytes(b"".join(record(name.encode(), *map(str.encode, read)) for read in reads))
    return name


def align(command, *options, output="out.bam"):
    assert command.run("-x", command.index, "-X", 500, *options, "-o", output) == 0, command.err
    return contents_of(output)


def contents_of(path):
    with pysam.AlignmentFile(path) as file:
        return file.header.to_dict().get("RG", []), list(file)


def groups_of_duplicates(records):
    return [dict(read.tags).get("RG") for read in records if read.is_duplicate]


def test_groups_of_unaligned_bams_reach_the_header_and_part_the_libraries(command):
    groups, records = align(command, "-b", unaligned_bam("a", A, B), "-b", unaligned_bam("c", C), *MARKING)
    assert groups == [A, B, C]
    assert groups_of_duplicates(records) == ["C"] * 6
    rows = metrics_in(Path("out.duplicates.txt"))
    assert {library: row["READ_PAIRS_EXAMINED"] for library, row in rows.items()} == {"one": 6, "two": 3}


def test_reads_without_a_group_are_a_library_of_their_own(command):
    _, records = align(
        command, "-b", unaligned_bam("a", A), "--interleaved", interleaved_fastq("f"), *MARKING
    )
    assert groups_of_duplicates(records) == []
    assert list(metrics_in(Path("out.duplicates.txt"))) == ["Unknown Library", "one"]


def test_groups_come_through_pipes(command):
    for name, group in ("a", A), ("b", B):
        content = Path(unaligned_bam(f"{name}.bam", group)).read_bytes()
        os.mkfifo(name)
        threading.Thread(target=Path(name).write_bytes, args=[content], daemon=True).start()
    groups, records = align(command, "-b", "a,b", "--preserve-tags")
    assert groups == [A, B]
    assert [read.get_tag("RG") for read in records] == ["A"] * 6 + ["AB"] * 6


def test_groups_come_through_shards(command):
    reads = "-b", unaligned_bam("a", A, B, C), "--preserve-tags"
    for number in 1, 2:
        align(command, *reads, "--shard", f"{number}/2", output=f"{number}.bam")
    assert (
        main(["merge", "-x", str(command.index), "1.bam", "2.bam", "--mark-duplicates", "-o", "m.bam"]) == 0
    )
    groups, records = contents_of("m.bam")
    assert groups == [A, B, C]
    assert groups_of_duplicates(records) == ["C"] * 6


def test_groups_go_when_their_tags_do(command):
    assert align(command, "-b", unaligned_bam("a", A))[0] == []
    groups, records = align(command, "-b", "a", "--preserve-tags", "--rg-id", "new")
    assert (groups, {read.get_tag("RG") for read in records}) == ([{"ID": "new"}], {"new"})


def test_files_may_share_a_group_only_if_they_agree_on_it(command):
    reordered = dict(reversed(A.items()))
    files = "-b", unaligned_bam("a", A), "-b", unaligned_bam("b", reordered, B), "--preserve-tags"
    assert align(command, *files)[0] == [A, B]
    unaligned_bam("b", A | {"LB": "other"})
    assert command.run("-x", command.index, *files) == 1
    assert "b: its read group A differs from the one of that ID in a; " in command.err
    unaligned_bam("b", {"LB": "other"})
    assert command.run("-x", command.index, *files) == 1
    assert "must have one ID" in command.err


@pytest.mark.parametrize("sorting", [[], ["--sort"]])
def test_each_rg_id_goes_to_the_lane_that_was_typed_in_its_place(command, sorting):
    for name in "suiv":
        interleaved_fastq(name)
    unaligned_bam("b", {"ID": "b"})
    for mate, read in enumerate(PAIRS[0], 1):
        Path(f"p{mate}").write_bytes(record(b"p", *map(str.encode, read)))
    lanes = ["-U", "s,u", "-b", "b", "--interleaved", "i", "-2", "p2", "-1", "p1", "-U", "v"]
    groups, records = align(command, *lanes, *(f"--rg-id={name}" for name in "subipv"), *sorting)
    assert [group["ID"] for group in groups] == list("subipv")
    assert {(read.query_name[0], read.get_tag("RG")) for read in records} == {(n, n) for n in "subipv"}


def test_sequences_on_the_command_line_are_one_lane_for_each_option():
    given = parse_arguments(["align", "-x", "index", "-c", "-U", "A,C", "-1", "A,C", "-2", "G,T", "-U", "G"])
    assert gathered(Input, given).typed_places == [1, 0]
