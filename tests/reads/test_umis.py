"""--umi, from the read files to the RX tag."""

import re
from pathlib import Path

import numpy as np
import pytest
from format_samples import bam, bam_record, parsed
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import reverse_complement
from output_oracle import Genome
from output_samples import write

from jaxalign.alignments import ALIGNMENT, Alignments, Kind
from jaxalign.errors import DataError, UsageError
from jaxalign.options import Output

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
GENOME = Genome({"one": "ACGT" * 5})
PLACE = "M:1:FC:1:1101:10:20"


def fastq(*headers):
    return "".join(f"@{header}\nACGT\n+\nIIII\n" for header in headers).encode()


def tags(options, **files):
    """Returns the tags, less YT, of each read when it is written as unaligned."""
    parts = []
    for batch in parsed(options, **files):
        records = np.zeros(len(batch.reads), ALIGNMENT)
        records["read"], records["sequence"] = range(len(records)), -1
        records["kind"] = Kind.UP if batch.paired else Kind.UU
        parts.append((batch, Alignments(records, np.zeros((len(records), 1), np.int32))))
    write(Output(path=Path("out.sam"), header=False), GENOME.index, parts)
    lines = Path("out.sam").read_text().splitlines()
    return [" ".join(tag for tag in line.split("\t")[11:] if tag[:2] != "YT") for line in lines]


# The forms of fastp 0.23.2 and UMI-tools 1.1.6 are what those programs wrote.
NAMES = {
    "bcl-convert, fastp": (f"{PLACE}:ACGTNG", "ACGTNG"),
    "bcl-convert, two": (f"{PLACE}:ACGT+AACC", "ACGT-AACC"),
    "bcl-convert, reversed": (f"{PLACE}:rAACN+rAACC", "NGTT-GGTT"),
    "fastp per_read": (f"{PLACE}:ACGTTG_AACC", "ACGTTG-AACC"),
    "fastp with a prefix": (f"{PLACE}:UMI_ACGTTG", "ACGTTG"),
    "fastp per_read with a prefix": (f"{PLACE}:UMI_ACGTTG_AACC", "ACGTTG-AACC"),
    "fastp after a suffix": ("r/{mate}:ACGTTG", "ACGTTG"),
    "UMI-tools": (f"{PLACE}_ACGTTG", "ACGTTG"),
    "UMI-tools with a cell": (f"{PLACE}_ACGT_TGCAAG", "TGCAAG"),
    "a suffix after it": ("r_ACGT/{mate}", "ACGT"),
    "the longest": ("r_" + "ACGT" * 8, "ACGT" * 8),
}


@pytest.mark.parametrize(("name", "umi"), NAMES.values(), ids=list(NAMES))
@pytest.mark.parametrize("options", ["-1 a -2 b", "-U a,b", "-1 a -2 b --sam-no-qname-trunc"])
def test_the_umi_that_ends_a_name(name, umi, options):
    a, b = (fastq(name.format(mate=mate) + f" {mate}:N:0:GGGG") for mate in (1, 2))
    assert tags(f"{options} --umi name", a=a, b=b) == [f"RX:Z:{umi}"] * 2


def plain_umi(name):
    parts = r"r?[ACGTN]+(?:[-+]r?[ACGTN]+)*"
    found = re.search(rf":(?:[A-Za-z][^:_]*_)?({parts}_{parts})$", name) or re.search(
        rf"[:_]({parts})$", name
    )
    return found and "-".join(
        reverse_complement(part[1:]) if part[0] == "r" else part for part in re.split("[-+_]", found[1])
    )


@settings(max_examples=250)
@given(st.lists(st.sampled_from([*":_+-r7xN", ":AC", "_GT", "_A", "+rCA", "T"]), max_size=7).map("".join))
def test_any_name_has_the_oracles_umi_or_is_refused(name):
    if umi := plain_umi(name):
        assert tags("-U a --umi name", a=fastq(name)) == [f"RX:Z:{umi}"]
    else:
        with pytest.raises(DataError, match="does not end in a UMI"):
            parsed("-U a --umi name", a=fastq(name))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-U a --umi RX", "RX:Z:AC-GT"),
        ("-U a --umi RX --sam-append-comment", "RX:Z:AC-GT CO:Z:RX:Z:TT"),
        ("-U a --umi name --sam-append-comment", "RX:Z:GG CO:Z:RX:Z:TT"),
        ("-b b --umi RX", "RX:Z:AC-GT"),
        ("-b b --umi RX --preserve-tags", "RX:Z:AC-GT CO:Z:RXZTT"),
        ("-b b --umi name --preserve-tags", "RX:Z:GG CO:Z:RXZTT"),
    ],
)
def test_rx_is_written_once_and_other_tags_only_if_asked_for(options, expected):
    a = fastq("r:GG CO:Z:RX:Z:TT\tRX:Z:AC-GT\r")
    b = bam(bam_record(b"r:GG", tags=b"COZRXZTT\0RXZAC-GT\0"))
    assert tags(options, a=a, b=b) == [expected]


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        ("-U a --umi name", fastq("r:A", f"{PLACE} 1:N:0:ACGT"), "record 2 .* does not end in a UMI"),
        ("-U a --umi name", fastq("r:" + "A" * 33), "longer than 32"),
        ("-U a --umi RX", fastq("r RX:Z:" + "A" * 300), "longer than 32"),
        ("-U a --umi RX", fastq("r RX:Z:A", "r:ACGT"), "record 2 .* no RX:Z tag"),
        ("-U a --umi RX", fastq("r RX:Z:"), "is no UMI"),
        ("-U a --umi RX", fastq("r RX:Z:acgt"), "is no UMI"),
        ("--interleaved a --umi RX", fastq("r RX:Z:AC", "r RX:Z:AG"), "record 2 .* differs from its mate's"),
        ("--interleaved a --umi RX", fastq("r RX:Z:AC", "r"), "record 2 .* no RX:Z tag"),
        ("-b a --umi RX", bam(bam_record(tags=b"RXAC")), "no RX:Z tag"),
        ("-b a --umi RX", bam(bam_record(tags=b"RXZACGT")), "no RX:Z tag"),
    ],
)
def test_a_read_without_a_sound_umi_is_refused(options, content, message):
    with pytest.raises(DataError, match=message):
        parsed(options, a=content)


@pytest.mark.parametrize("options", ["-r --umi name", "--qseq --umi RX", "-F 4,1 --umi name", "--umi BC"])
def test_umis_that_cannot_be_there_are_refused(options):
    with pytest.raises(UsageError, match="--umi"):
        parsed(f"-U a {options}")
