"""Reads that a Python program holds give the batch that a file would."""

import pytest
from fastq_samples import batches, contents_of, record, written

from jaxalign.errors import DataError, UsageError
from jaxalign.reads.memory import batch_from_sequences


@pytest.mark.parametrize("paired", [False, True])
def test_the_same_reads_and_hashes_as_from_a_file(tmp_path, paired):
    reads = [(b"a/1 x", b"ACGTn", b"!#5I~"), (b"a/2", b"", b""), (b"", b"ac", b"@+"), (b"", b"G", b"I")]
    files = [reads[::2], reads[1::2]] if paired else [reads]
    [expected] = batches(written(tmp_path, *(b"".join(record(*read) for read in file) for file in files)))
    names, bases, qualities = zip(*reads, strict=True)
    batch = batch_from_sequences([read.decode() for read in bases], qualities, names, paired)
    assert contents_of(batch) == contents_of(expected)
    assert batch.reads["name_hash"].tolist() == expected.reads["name_hash"].tolist()
    assert batch.paired == paired


def test_names_and_qualities_may_be_left_out():
    assert contents_of(batch_from_sequences(["AC", b"G"])) == [(b"0", b"AC", b"II"), (b"1", b"G", b"I")]
    assert [name for name, *_ in contents_of(batch_from_sequences(["A"] * 2, paired=True))] == [b"0", b"0"]
    assert len(batch_from_sequences([]).reads) == 0


@pytest.mark.parametrize(
    "arguments, error, cause",
    [
        (("ACGT",), UsageError, "one string"),
        ((["A"], []), UsageError, "1 reads but 0 qualities"),
        ((["A"], None, None, True), UsageError, "cannot all be pairs"),
        ((["A", "A\n+\nI\n@r\nA"],), DataError, "record 2 .* is not a base"),
        ((["AC"], ["I"]), DataError, "2 bases but 1 qualities"),
        ((["A" * 1001],), DataError, "limit is 1,000"),
        ((["A", "A"], None, ["a", "b"], True), DataError, "out of step"),
    ],
)
def test_refusals(arguments, error, cause):
    with pytest.raises(error, match=cause):
        batch_from_sequences(*arguments)
