"""References in every accepted form, and each refusal."""

import bz2
import gzip
import lzma
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_letters import plain, sequences_of

from jaxalign.errors import DataError
from jaxalign.index import fasta, reference
from jaxalign.index.fasta import read_fasta
from jaxalign.index.reference import Reference

seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fasta") / "my génome.fa"


@seeded
@given(
    sequences=st.dictionaries(
        st.text("ab1|._", min_size=1),
        st.text("ACGTacgtNnRYUuX-.*", min_size=1, max_size=90),
        min_size=1,
        max_size=4,
    ),
    width=st.integers(1, 100),
    newline=st.sampled_from(["\n", "\r\n", "\n\n", " \n"]),
    description=st.sampled_from(["", "\tx", " a > b, é"]),
    start=st.sampled_from(["", "\ufeff", "\n"]),
    final_newline=st.booleans(),
    block_bytes=st.integers(1, 70),
)
def test_every_form_gives_the_same_reference(
    path, sequences, width, newline, description, start, final_newline, block_bytes
):
    lines = []
    for name, letters in sequences.items():
        lines += [f">{name}{description}", *(letters[i : i + width] for i in range(0, len(letters), width))]
    path.write_bytes((start + newline.join(lines) + newline * final_newline).encode())
    with patch.object(fasta, "BLOCK_BYTES", block_bytes), patch.object(reference, "BASES_PACKED_AT_ONCE", 40):
        parsed = read_fasta(path)
    assert list(sequences_of(parsed).items()) == [
        (name, plain(letters)) for name, letters in sequences.items()
    ]
    assert np.array_equal(parsed.text, Reference.from_sequences(sequences).text)


@seeded
@given(st.text(">>ACGTn\n\n\n\r @1", max_size=30), st.integers(1, 9))
def test_any_text_is_refused_or_keeps_every_base(path, text, block_bytes):
    path.write_bytes(f">s\nA{text}".encode())
    try:
        with patch.object(fasta, "BLOCK_BYTES", block_bytes):
            parsed = read_fasta(path)
    except DataError as error:
        assert str(error).startswith(f"{path}, line ")
    else:
        body = "".join(line for line in f"A{text}".split("\n") if not line.startswith(">"))
        assert "".join(sequences_of(parsed).values()) == plain("".join(body.split()))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed(path, compress):
    path.write_bytes(compress(b">a\nAC") + compress(b"GT\n>b\nNN\n"))
    assert sequences_of(read_fasta(path)) == {"a": "ACGT", "b": "NN"}


def test_empty_sequences_are_left_out_and_nameless_ones_numbered(path):
    path.write_text(">none\n>a\nAC\n>\nGT\n>last")
    messages = []
    assert sequences_of(read_fasta(path, messages.append)) == {"a": "AC", "1": "GT"}
    assert messages == [f"{path}: left out 2 sequence(s) with no bases, the first being none"]


@pytest.mark.parametrize("character", "()[]{}<>,\"'`\\")
def test_names_that_only_strict_readers_refuse_are_kept_with_one_warning(path, character):
    names = ["plain", f"a{character}b", f"{character}c"]
    path.write_text("".join(f">{name}\nAC\n" for name in names))
    messages = []
    assert read_fasta(path, messages.append).names == names
    assert len(messages) == 1
    assert "warning: 2 sequence name(s)" in messages[0] and names[1] in messages[0]


def test_ambiguous_bases_are_filled_evenly():
    text = Reference.from_sequences({"a": "N" * 100_000}).text
    low, high = text[:, 0], text[:, 1]
    for plane in (low & high, low & ~high, ~low & high):
        assert np.bitwise_count(plane).mean() == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize("block_bytes", [3, 1000])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no bases"),
        (b">a\n\n", "no bases"),
        (b"\nACGT\n", "line 2: FASTA starts with"),
        (b"@read\nACGT\n+\nIIII\n", "line 1: this looks like FASTQ"),
        (b">a\nAC\n\n>a copy\nGT\n", "line 4: a second sequence is named 'a'"),
        (b">a\nAC\n>=b\nGT\n", "line 3: SAM forbids"),
        (b">*a\nGT\n", "line 1: SAM forbids"),
        (b">caf\xe9\nGT\n", "line 1: SAM forbids"),
        (b">a\nAC\nG7T\n", "line 3: '7' is not a base"),
        (b">a\nAC\n\0\0\0", r"line 3: '\\x00' is not a base"),
        (b">a\nAC\nGT>b\nAC\n", "line 3: '>' is in the middle"),
        (b">a\rAC\r>b\rGT\r", "line 1: the header has a carriage return"),
        (b">p\nMEEPQSDPSVEPPLSQETFSDLWKLL*\n", "protein from sequence p on"),
        (gzip.compress(b">a\nACGT\n", mtime=0)[:-5], "cut off or damaged"),
    ],
)
def test_refusals(path, monkeypatch, content, cause, block_bytes):
    monkeypatch.setattr(fasta, "BLOCK_BYTES", block_bytes)
    path.write_bytes(content)
    with pytest.raises(DataError, match=cause) as refusal:
        read_fasta(path)
    message = str(refusal.value)
    assert message.count(str(path)) == 1 and "; " in message and "\n" not in message


@pytest.mark.parametrize(("start", "cause"), [(b">", "header is over"), (b"A", "FASTA starts with")])
def test_a_gigabyte_with_no_newline(tmp_path, start, cause):
    with (tmp_path / "sparse.fa").open("wb") as file:
        file.write(start)
        file.truncate(2**30)
    with pytest.raises(DataError, match=cause):
        read_fasta(tmp_path / "sparse.fa")


@pytest.mark.parametrize(
    ("limit", "most", "cause"),
    [("LONGEST_SEQUENCE", 6, "b is past SAM's"), ("MOST_BASES", 10, "leave some of it out")],
)
def test_size_limits(path, monkeypatch, limit, most, cause):
    path.write_text(">a\nACGT\n>b\nACGTAC\n")
    monkeypatch.setattr(reference, limit, most)
    assert read_fasta(path).names == ["a", "b"]
    monkeypatch.setattr(reference, limit, most - 1)
    with pytest.raises(DataError, match=f"line 4: .*{cause}"):
        read_fasta(path)
