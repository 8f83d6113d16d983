"""An index gives back the letters that it was built from, and their checksums."""

import hashlib
import io
import textwrap
from unittest.mock import patch

import pysam
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxalign.index import export
from jaxalign.index.build import build_index
from jaxalign.index.cache import index_fasta
from jaxalign.index.export import write_fasta
from jaxalign.index.reference import Reference
from jaxalign.index.store import load_index

RUNS = st.lists(
    st.tuples(st.sampled_from("ACGTacgtNnRrYUuX-.*"), st.sampled_from([1, 1, 1, 2, 60, 130])), min_size=1
)


def fasta_of(index):
    write_fasta(index, stream := io.BytesIO())
    return stream.getvalue().decode()


@settings(max_examples=60)
@given(st.lists(RUNS, min_size=1, max_size=5))
def test_letters_and_checksums_come_back(runs):
    sequences = {f"s{n}": "".join(letter * count for letter, count in own) for n, own in enumerate(runs)}
    with patch.object(export, "BASES_AT_ONCE", 120), patch.object(export, "BASES_PER_TASK", 100):
        index = build_index(Reference.from_sequences(sequences), 2)
        fasta = fasta_of(index)
    upper = {name: letters.upper() for name, letters in sequences.items()}
    lines = {name: textwrap.fill(letters, 60, break_on_hyphens=False) for name, letters in upper.items()}
    assert fasta == "".join(f">{name}\n{text}\n" for name, text in lines.items())
    assert index.checksums == [hashlib.md5(letters.encode()).hexdigest() for letters in upper.values()]


def test_an_rna_takes_one_run_of_rare_letters():
    assert Reference.from_sequences({"rna": "ACGUUGCAU" * 1000}).rare_letters.shape == (3, 1)


def test_a_stored_index_has_the_checksums_of_samtools(tmp_path):
    fasta = tmp_path / "ref.fa"
    fasta.write_text(">a one\nACGTrrRn\nRRNNacgt\n>b\nMK\n>c\nuAUT-.*\n")
    index_fasta(fasta, tmp_path / "ref", 1, print)
    index = load_index(tmp_path / "ref", 1)
    pysam.dict("-o", str(tmp_path / "ref.dict"), str(fasta), catch_stdout=False)
    assert index.checksums == [
        word[3:] for word in (tmp_path / "ref.dict").read_text().split() if word[:3] == "M5:"
    ]
    assert fasta_of(index) == ">a\nACGTRRRNRRNNACGT\n>b\nMK\n>c\nUAUT-.*\n"
