"""Which sequences are ALT contigs."""

import gzip

import pytest

import jaxalign
from jaxalign.errors import DataError
from jaxalign.index import cache
from jaxalign.index.alt import alt_notice
from jaxalign.index.cache import index_fasta, open_index

FASTA = ">chr6\nACGTACGGT\n>chr6_x_alt\nACGTTCGGT\n>HLA-A*01:01 a gene\nACGGT\n"
ALT_FILE = "@SQ\tSN:chr6\tLN:9\nHLA-A*01:01\t0\tchr6\t5\t60\t5M\t*\t0\t0\t*\t*\r\n\nabsent\t4\t*\n"
BY_NAME, BY_FILE = [False, True, False], [False, False, True]


@pytest.fixture(autouse=True)
def fasta(tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    for name in "own_cache", "user_cache":
        monkeypatch.setattr(cache, name, lambda: tmp_path / "cache")
    (tmp_path / "ref.fa").write_text(FASTA)
    (tmp_path / "ref.fa.gz").write_bytes(gzip.compress(FASTA.encode()))
    return tmp_path / "ref.fa"


def alt_of(path):
    return open_index(path, 1, print).alt.tolist()


def test_an_index_in_memory_goes_by_names():
    index = jaxalign.build_index({"a": "ACGT", "a_alt": "ACGT", "a_alt_b": "ACGT"})
    assert index.alt.dtype == bool and index.alt.tolist() == BY_NAME
    assert "1 of 3 sequences, known by their ending _alt" in alt_notice(index)


def test_if_every_sequence_is_alt_none_is():
    index = jaxalign.build_index({"a_alt": "ACGT", "b_alt": "ACGT"})
    assert not index.alt.any() and alt_notice(index) is None


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("ref.fa", "ref.fa.alt"),
        ("ref.fa", "ref.fa.64.alt"),
        ("ref.fa.gz", "ref.fa.gz.alt"),
        ("ref.fa.gz", "ref.fa.64.alt"),
        ("ours", "ours.alt"),
        ("ours.jxi", "ours.64.alt"),
        ("ours", "ref.fa.alt"),
    ],
)
def test_the_file_is_followed_as_it_comes_changes_and_goes(fasta, tmp_path, given, name):
    index_fasta(fasta, tmp_path / "ours", 1, print)
    assert alt_of(tmp_path / given) == BY_NAME
    (tmp_path / name).write_text(ALT_FILE)
    assert alt_of(tmp_path / given) == BY_FILE
    (tmp_path / name).write_text("")
    assert alt_of(tmp_path / given) == [False] * 3
    (tmp_path / name).unlink()
    assert alt_of(tmp_path / given) == BY_NAME


def test_the_cache_does_not_keep_what_the_file_said(fasta, tmp_path):
    (tmp_path / "ref.fa.alt").write_text(ALT_FILE)
    assert alt_of(fasta) == BY_FILE
    (tmp_path / "ref.fa.alt").unlink()
    assert alt_of(fasta) == BY_NAME


def test_a_built_index_keeps_what_the_file_said(fasta, tmp_path):
    (tmp_path / "ref.fa.alt").write_text(ALT_FILE)
    index_fasta(fasta, tmp_path / "ours", 1, print)
    (tmp_path / "ref.fa.alt").unlink()
    fasta.unlink()
    assert alt_of(tmp_path / "ours") == BY_FILE


def test_a_file_of_another_reference_is_warned_of(fasta, tmp_path):
    (tmp_path / "ref.fa.alt").write_text("absent\n")
    messages = []
    assert not open_index(fasta, 1, messages.append).alt.any()
    assert "names no sequence of this reference" in messages[-1]


def test_a_broken_link_is_refused(fasta, tmp_path):
    (tmp_path / "ref.fa.alt").symlink_to("gone")
    with pytest.raises(DataError, match=r"ref\.fa\.alt: No such file"):
        alt_of(fasta)
