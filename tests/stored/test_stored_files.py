"""Indexes and metrics that an earlier release wrote still open, whole."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pysam
import pytest
import xxhash
from samples import read_of

import jaxalign
from jaxalign.cli.main import main
from jaxalign.index import cache
from jaxalign.index.build import build_index
from jaxalign.index.cache import open_index
from jaxalign.index.fasta import read_fasta
from jaxalign.index.reference import Reference

STORED = Path(__file__).parent


def sequences_of(name):
    with pysam.FastxFile(str(STORED / f"{name}.fa")) as fasta:
        return {one.name: one.sequence.upper() for one in fasta}


def inspected(capfd, *arguments):
    assert main(["inspect", *map(str, arguments)]) == 0
    return capfd.readouterr().out


def align_a_read(command, name, *options):
    """Aligns the first 150 bases of the DNA to a stored index, and gives the exit code."""
    command.index = STORED / name
    return command.run(*command.inputs([read_of(sequences_of("dna")["one"][:150])]), *options)


@pytest.mark.parametrize("name", ["dna", "from_bowtie2"])
def test_an_index_of_format_2_has_the_tables_of_a_new_one_and_no_warning(name):
    messages = []
    old = open_index(STORED / name, 1, messages.append)
    new = build_index(read_fasta(STORED / "dna.fa"), 1)
    assert (old.names, old.jump_length, old.sample_rates) == (new.names, new.jump_length, new.sample_rates)
    assert all(map(np.array_equal, old.tables, new.tables))
    assert messages == []


@pytest.mark.parametrize("name", ["dna", "rna"])
def test_an_index_of_format_2_gives_back_its_letters_and_checksums(name, capfd):
    sequences = sequences_of(name)
    records = inspected(capfd, "--fasta", STORED / name).split(">")[1:]
    assert {header: "".join(lines) for header, *lines in map(str.split, records)} == sequences
    rows = [line.split("\t") for line in inspected(capfd, STORED / name).splitlines()]
    assert rows[0] == ["version", "2"]
    checksums = [hashlib.md5(letters.encode()).hexdigest() for letters in sequences.values()]
    assert [row[3] for row in rows if row[0] == "sequence"] == checksums


@pytest.mark.parametrize(("name", "has_checksums"), [("dna", True), ("from_bowtie2", False)])
def test_reads_align_to_an_index_of_format_2(command, name, has_checksums):
    assert align_a_read(command, name) == 0
    assert command.out.splitlines()[-1].split("\t")[1:6] == ["0", "one", "1", "42", "150M"]
    assert ("\tM5:" in command.out) == has_checksums


def test_an_index_of_format_2_that_was_made_from_bowtie2s_writes_no_cram(command, tmp_path):
    assert align_a_read(command, "from_bowtie2", "-o", tmp_path / "out.cram") == 2
    assert "index the FASTA file" in command.err
    assert not (tmp_path / "out.cram").exists()


@pytest.mark.parametrize("given", ["rna.fa.jxi", "rna.fa"])
def test_an_index_of_format_2_that_holds_a_u_opens_with_a_warning(tmp_path, given):
    shutil.copy(STORED / "rna.fa", tmp_path)
    shutil.copy(STORED / "rna.jxi", tmp_path / "rna.fa.jxi")
    messages = []
    assert open_index(tmp_path / given, 1, messages.append).names == ["rna"]
    assert len(messages) == 1
    assert "treats the reference's U as N" in messages[0] and "`jaxalign index`" in messages[0]


def test_python_programs_get_that_warning_too():
    with pytest.warns(UserWarning, match="treats the reference's U as N"):
        jaxalign.open_index(STORED / "rna")


def test_one_that_holds_a_u_is_rebuilt_if_it_is_cached(tmp_path, monkeypatch):
    for name in "own_cache", "user_cache":
        monkeypatch.setattr(cache, name, lambda: tmp_path)
    fasta = STORED / "rna.fa"
    name_in_the_release = f"index-{xxhash.xxh3_64_hexdigest(bytes(fasta.resolve()))}.jxi"
    shutil.copy(STORED / "rna.jxi", tmp_path / name_in_the_release)
    as_dna = Reference.from_sequences({"rna": sequences_of("rna")["rna"].replace("U", "T")})
    for _ in "built", "cached":
        messages = []
        assert np.array_equal(open_index(fasta, 1, messages.append).tables.text, as_dna.text)
        assert "warning" not in "".join(messages)


def assert_holds(new, old):
    """A later format may add keys, but must keep every value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_holds(new_item, old_item)
    else:
        assert new == old


def test_metrics_of_format_1_keep_every_value_and_make_a_page(tmp_path, capfd):
    stored, copy, page = STORED / "metrics.json", tmp_path / "copy.json", tmp_path / "page.html"
    assert main(["report", str(stored), "--metrics", str(copy), "--report", str(page)]) == 0
    assert "90.91% overall alignment rate" in capfd.readouterr().err  # 20 of its 22 mates
    old = json.loads(stored.read_text())
    assert old.pop("format") == "jaxalign metrics 1"
    assert_holds(json.loads(copy.read_text()), old)
    assert "reads_1.fq" in page.read_text()


@pytest.mark.parametrize("order", [1, -1])
def test_the_first_metrics_add_up_with_todays(command, tmp_path, order):
    new, total, page = (tmp_path / name for name in ("new.json", "sum.json", "sum.html"))
    assert align_a_read(command, "dna", "--mark-duplicates", "--metrics", new) == 0
    parts = [str(STORED / "metrics.json"), str(new)][::order]
    assert main(["report", *parts, f"--metrics={total}", f"--report={page}", f"--multiqc={tmp_path}/s"]) == 0
    document = json.loads(total.read_text())
    assert (document["summary"]["reads"], document["summary"]["aligned"]) == (23, 21)
    assert document["clipping"] is document["depth"] is document["duplicates"] is None


def test_a_shards_and_a_merges_metrics_keep_every_value(tmp_path):
    shard, merge, total = STORED / "shard.json", STORED / "merge.json", tmp_path / "sum.json"
    assert main(["report", str(shard), str(merge), f"--metrics={total}", f"--report={tmp_path}/s.html"]) == 0
    old = json.loads(shard.read_text()) | json.loads(merge.read_text())
    assert old.pop("format") == "jaxalign merge metrics 1"
    assert_holds(json.loads(total.read_text()), old)
    assert "20.00%" in (tmp_path / "s.html").read_text()  # two of the ten pairs are duplicates
