"""Reading as BWA does: pairs found by name, either format, and no /1 on a single read."""

import gzip
import random
from pathlib import Path

import pytest
from fastq_samples import batches_of, fragments_of

from jaxalign.errors import UsageError
from jaxalign.options import Input
from jaxalign.reads import lanes
from jaxalign.reads.chunks import read_chunks

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
RECORDS = {"fastq": "@{}\nACGT\n+\n5555\n", "fasta": ">{}\nAC\nGT\n"}


def write(name, form, headers):
    Path(name).write_bytes(gzip.compress("".join(map(RECORDS[form].format, headers)).encode()))


def reads(batch_reads=100, **options):
    """Each read's name, whether it is a mate, and its qualities."""
    batches = batches_of(read_chunks(Input(format="fastq-or-fasta", **options), batch_reads, 1))
    return [(read[0].decode(), len(mates) == 2, read[2]) for mates in fragments_of(batches) for read in mates]


@pytest.mark.parametrize("form", RECORDS)
@pytest.mark.parametrize("batch_reads", [2, 4, 6, 100])
def test_neighbours_of_one_name_are_mates_wherever_a_load_ends(form, batch_reads, monkeypatch):
    monkeypatch.setattr(lanes, "SMALLEST_LOAD", 1)
    rng = random.Random(batch_reads)
    headers, expected = [], []
    for number in range(60):
        count = rng.choice([1, 2, 2, 3, 4])
        headers += [f"r{number}{rng.choice(['', '/1', '/2', ' x', '/1 y'])}" for _ in range(count)]
        expected += [(f"r{number}", place < count - (count % 2)) for place in range(count)]
    write("reads", form, headers)
    found = reads(batch_reads, interleaved=("reads",), pair_by_name=True, drop_mate_suffix=True)
    assert [(name, paired) for name, paired, _ in found] == expected


def test_each_file_has_its_own_format():
    write("one", "fasta", ["r/1"])
    write("two", "fastq", ["r/2"])
    write("empty", "fastq", [])
    found = reads(first=("one",), second=("two",), unpaired=("empty", "two"))
    assert found == [("r", True, b"IIII"), ("r", True, b"5555"), ("r/2", False, b"5555")]


def test_pairing_by_name_needs_an_interleaved_file():
    with pytest.raises(UsageError, match="give the reads with --interleaved"):
        Input(unpaired=("reads",), pair_by_name=True)
