"""References that are read out of BWA's index."""

import hashlib
import io
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from jaxalign.errors import DataError
from jaxalign.index import bwa, cache
from jaxalign.index.cache import index_fasta, index_inputs, open_index
from jaxalign.index.export import write_fasta

SEQUENCES = {"a one (null) two": "NNACgtnnNRYYKacgU-TN", "b": "NACGTAC", "HLA-A*01:01\tx": "ggcatN"}
needs_bwa = pytest.mark.skipif(not shutil.which("bwa"), reason="bwa is not installed")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cache").mkdir()
    for name in "own_cache", "user_cache":
        monkeypatch.setattr(cache, name, lambda: tmp_path / "cache")


def write_plainly(prefix, sequences):
    """Writes what `bwa index` would, but with G for each base that it draws at random."""
    letters = "".join(sequences.values())
    ann, amb, start = [], [], 0
    for header, bases in sequences.items():
        name, description, *_ = *header.split(maxsplit=1), "(null)"
        runs = [f"{start + m.start()} {len(m[0])} {m[1]}\n" for m in re.finditer(r"([^ACGTacgt])\1*", bases)]
        ann.append(f"0 {name} {description}\n{start} {len(bases)} {len(runs)}\n")
        amb += runs
        start += len(bases)
    Path(f"{prefix}.ann").write_text(f"{start} {len(ann)} 11\n" + "".join(ann))
    Path(f"{prefix}.amb").write_text(f"{start} {len(ann)} {len(amb)}\n" + "".join(amb))
    digits = re.sub("[^ACGT]", "G", letters.upper()).translate(str.maketrans("ACGT", "0123"))
    packed = [int(digits[at : at + 4].ljust(4, "0"), 4) for at in range(0, start + 1, 4)]
    Path(f"{prefix}.pac").write_bytes(bytes([*packed, start % 4]))


def write_with_bwa(prefix, sequences):
    Path("gone.fa").write_text("".join(f">{header}\n{bases}\n" for header, bases in sequences.items()))
    subprocess.run(["bwa", "index", "-p", prefix, "gone.fa"], check=True, capture_output=True)
    Path("gone.fa").unlink()


def check_holds(index, sequences):
    expected = {header.split()[0]: bases.upper() for header, bases in sequences.items() if bases}
    stream = io.BytesIO()
    write_fasta(index, stream)
    entries = [entry.split() for entry in stream.getvalue().decode().split(">")[1:]]
    assert [(name, "".join(lines)) for name, *lines in entries] == list(expected.items())
    assert index.checksums == [hashlib.md5(bases.encode()).hexdigest() for bases in expected.values()]


@pytest.mark.parametrize("write", [write_plainly, pytest.param(write_with_bwa, marks=needs_bwa)])
@pytest.mark.parametrize("rest", range(4))
def test_every_name_and_letter_comes_back(write, rest, monkeypatch):
    monkeypatch.setattr(bwa, "BASES_PACKED_AT_ONCE", 7)
    letters = "".join(random.Random(rest).choices("ACGTacgtNNNnRY", k=200 + rest))
    sequences = SEQUENCES | {"empty": "", "long": letters}
    write("ref", sequences)
    check_holds(open_index("ref", 1, print), sequences)


@pytest.mark.parametrize(
    ("prefix", "given"),
    [("r.fa", "r.fa"), ("r.fa.64", "r.fa"), ("r.fa.64", "r.fa.64"), ("r", "r.pac"), ("r.64", "r.64.ann")],
)
def test_the_index_and_its_alt_file_are_found(prefix, given):
    write_plainly(prefix, SEQUENCES)
    Path(f"{prefix}.alt").write_text("b\t0\ta\n")
    assert open_index(given, 1, print).alt.tolist() == [False, True, False]
    files = list(Path().glob("r.*"))
    assert set(files) <= set(index_inputs(Path(given)))
    index_fasta(given, "ours", 1, print)
    for file in files:
        file.unlink()
    check_holds(open_index("ours", 1, print), SEQUENCES)
    assert open_index("ours", 1, print).alt.tolist() == [False, True, False]


def test_a_change_to_the_ambiguous_letters_alone_is_noticed():
    write_plainly("ref", {"a": "ACNGT"})
    open_index("ref", 1, print)
    index_fasta("ref", "ours", 1, print)
    write_plainly("ref", {"a": "ACRGT"})
    check_holds(open_index("ref", 1, print), {"a": "ACRGT"})
    with pytest.raises(DataError, match="stale"):
        open_index("ours", 1, print)


def test_blanks_are_left_out_as_from_the_fasta():
    write_plainly("ref", {"a": "AC GT\r"})
    messages = []
    check_holds(open_index("ref", 1, messages.append), {"a": "ACGT"})
    assert "counted blanks" in messages[-1]


@pytest.mark.parametrize("name", ["ref.ann", "ref.amb", "ref.pac"])
def test_a_truncated_foreign_or_missing_file_is_refused(name):
    write_plainly("ref", SEQUENCES)
    write_plainly("other", {"a": "ACGTN"})
    whole = Path(name).read_bytes()
    for content in [*(whole[:size] for size in range(len(whole))), Path(f"other{name[3:]}").read_bytes()]:
        Path(name).write_bytes(content)
        with pytest.raises(DataError, match="truncated, damaged or from another build"):
            bwa.read_bwa(Path("ref.pac"), print)
    Path(name).unlink()
    with pytest.raises(DataError, match=f"{name}: No such file"):
        open_index("ref", 1, print)
