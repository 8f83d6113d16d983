"""Reads that a Python program holds give the batch that a file would."""

import numpy as np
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


def as_rows(texts):
    return np.array(texts, "S").view(np.uint8).reshape(len(texts), -1)


FORMS = {
    "tuple": tuple,
    "bytes": lambda texts: [text.encode() for text in texts],
    "mixed": lambda texts: [texts[0], texts[1].encode(), bytearray(texts[2].encode())],
    "S": lambda texts: np.array(texts, "S"),
    "S with gaps": lambda texts: np.array(texts, "S9").repeat(2)[::2],
    "U": np.array,
    "U swapped": lambda texts: np.array(texts, ">U7"),
    "StringDType": lambda texts: np.array(texts, np.dtypes.StringDType()),
    "objects": lambda texts: np.array(texts, object),
    "rows": as_rows,
    "rows by columns": lambda texts: np.asfortranarray(as_rows(texts)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_strings_gives_the_same_reads_and_is_left_as_it_was(form):
    columns = ["ACGUn", "", "GT"], ["!#5I~", "", "AB"], ["a x", "bb", ""]
    given = [FORMS[form](texts) for texts in columns]
    expected = [(b"a", b"ACGTn", b"!#5I~"), (b"bb", b"", b""), (b"2", b"GT", b"AB")]
    assert contents_of(batch_from_sequences(*given)) == expected
    if isinstance(given[0], np.ndarray):
        assert given[0].flags.writeable and given[0].tolist() == FORMS[form](columns[0]).tolist()


def test_names_and_qualities_may_be_left_out():
    assert contents_of(batch_from_sequences(["AC", b"G"])) == [(b"0", b"AC", b"II"), (b"1", b"G", b"I")]
    assert [name for name, *_ in contents_of(batch_from_sequences(["A"] * 2, paired=True))] == [b"0", b"0"]
    assert len(batch_from_sequences([]).reads) == 0


@pytest.mark.parametrize(
    "arguments, error, cause",
    [
        (("ACGT",), UsageError, "one string"),
        ((np.array("ACGT"),), UsageError, "one string"),
        ((np.zeros(4, np.uint8),), UsageError, r"array of uint8 with the shape \(4,\)"),
        ((np.zeros((1, 4), np.int64),), UsageError, "array of int64"),
        ((["A", None],), UsageError, "one of the bases is a NoneType"),
        ((np.array([b"A\0C"]),), DataError, "is not a base"),
        ((np.array(["A\u0141"]),), DataError, "is not a base"),  # its low byte is an A
        ((["A\u0141"],), DataError, "is not a base"),
        ((["A\ud800"],), DataError, "is not a base"),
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
