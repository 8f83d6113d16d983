"""Stored indexes, and finding the right one for what `-x` is given."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from jaxalign.errors import DataError
from jaxalign.index import cache, store
from jaxalign.index.build import build_index
from jaxalign.index.cache import index_fasta, open_index
from jaxalign.index.reference import Reference
from jaxalign.index.store import load_index, save_index


@pytest.fixture(scope="module")
def index():
    return build_index(Reference.from_sequences({"one": "ACGTTGCA" * 20, "two": "GGNNC"}), 1)


@pytest.fixture
def stored(index, tmp_path):
    save_index(index, tmp_path / "ref.v1")
    return tmp_path / "ref.v1.jxi"


@pytest.fixture
def fasta(tmp_path):
    (tmp_path / "ref.fa").write_text(">old\nACGTACGGT\n")
    return tmp_path / "ref.fa"


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    for name in "own_cache", "user_cache":
        monkeypatch.setattr(cache, name, lambda: tmp_path / "cache")
    return tmp_path / "cache"


def opened(path):
    """The names in the index, and all that the user was told."""
    messages = []
    return open_index(path, 2, messages.append).names, "\n".join(messages)


def test_round_trip(index, stored):
    loaded = load_index(stored.with_suffix(""), 2)
    assert (loaded.names, loaded.jump_length, loaded.sample_rates) == (
        ["one", "two"],
        index.jump_length,
        (1, 8),
    )
    for table, expected in zip(loaded.tables, index.tables, strict=True):
        assert np.array_equal(table, expected)
        assert table.dtype == np.uint32 and table.ctypes.data % 4096 == 0


def test_damage_anywhere_is_refused(stored):
    content = stored.read_bytes()
    for place in [*range(64), *range(64, len(content), 499), len(content) - 1]:
        stored.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        with pytest.raises(DataError, match="build it again"):
            load_index(stored, 2)
    stored.write_bytes(content + b"\0")
    with pytest.raises(DataError, match="damaged"):
        load_index(stored, 2)


@pytest.mark.parametrize("size", [0, 5, 20, 50, 4096, -1])
def test_truncation_is_refused(stored, size):
    stored.write_bytes(stored.read_bytes()[:size])
    with pytest.raises(DataError, match="truncated"):
        load_index(stored, 1)


def test_another_version_is_refused(stored, monkeypatch):
    monkeypatch.setattr(store, "FORMAT_VERSION", 5)
    with pytest.raises(DataError, match="format version 3, and this jaxalign reads versions 2, 5 and 4"):
        load_index(stored, 1)


def test_opening_imports_neither_numba_nor_jax(stored):
    program = (
        "import sys; from jaxalign.index.cache import open_index;"
        "print(open_index(sys.argv[1], 1, print).names, {'numba', 'jax'} & set(sys.modules))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, stored], cwd=Path(__file__).parents[2], text=True
    )
    assert output == "['one', 'two'] set()\n"


def test_missing_index(tmp_path):
    with pytest.raises(DataError, match="absent: there is no such FASTA file or index;"):
        opened(tmp_path / "absent")


def test_fasta_is_indexed_again_only_when_its_content_changes(fasta, cache_folder):
    assert "Indexing" in opened(fasta)[1]
    fasta.touch()
    assert opened(fasta) == (["old"], "")
    before = fasta.stat()
    fasta.write_text(">new\nACGTACGGT\n")
    os.utime(fasta, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert opened(fasta)[0] == ["new"]
    assert len(list(cache_folder.iterdir())) == 2


def test_copies_of_a_fasta_share_one_cached_index(fasta, tmp_path):
    opened(fasta)
    assert opened(fasta.rename(tmp_path / "moved.fa")) == (["old"], "")


def test_the_least_recently_used_index_leaves_the_cache_unless_it_is_in_use(fasta, cache_folder, monkeypatch):
    def open_new(name):
        fasta.write_text(f">{name}\nACGTACGGT\n")
        return open_index(fasta, 1, print)

    in_use = open_new("a")
    used_again, unused = open_new("b").path, open_new("c").path
    for age, path in enumerate([unused, used_again, in_use.path], start=1):
        os.utime(path, (1000 - age, 1000 - age))
    open_new("b")
    monkeypatch.setenv("JAXALIGN_CACHE_SIZE", str(3 * unused.stat().st_size))
    newest = open_new("d").path
    assert set(cache_folder.iterdir()) == {in_use.path, used_again, newest}


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("../precious")])
def test_something_else_under_a_cached_indexs_name_is_no_obstacle(fasta, cache_folder, tmp_path, make):
    (tmp_path / "precious").write_text("kept")
    cached = open_index(fasta, 1, print).path
    cached.unlink()
    make(cached)
    assert opened(fasta)[0] == ["old"]
    assert (tmp_path / "precious").read_text() == "kept"


def test_damaged_cache_is_rebuilt(fasta, cache_folder):
    opened(fasta)
    (cached,) = cache_folder.iterdir()
    cached.write_bytes(cached.read_bytes()[:-4])
    assert "Indexing" in opened(fasta)[1]
    assert opened(fasta) == (["old"], "")


def test_unwritable_cache_is_no_obstacle(fasta, cache_folder):
    cache_folder.rmdir()
    names, messages = opened(fasta)
    assert names == ["old"] and "this run only" in messages


def test_nothing_is_written_beside_the_fasta(fasta, cache_folder):
    """So its folder may be read-only, which permissions cannot show to a test run by root."""
    before = fasta.parent.stat().st_mtime_ns
    assert opened(fasta)[0] == ["old"]
    assert fasta.parent.stat().st_mtime_ns == before
    assert set(fasta.parent.iterdir()) == {fasta, cache_folder}


def test_runs_that_write_one_index_at_once_all_succeed(fasta, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: index_fasta(fasta, tmp_path / "prefix", 1, print), range(3)))
    assert opened(tmp_path / "prefix") == (["old"], "")


def test_cache_of_another_version_is_rebuilt(fasta, monkeypatch):
    opened(fasta)
    monkeypatch.setattr(store, "FORMAT_VERSION", store.FORMAT_VERSION + 1)
    assert "Indexing" in opened(fasta)[1]


def test_runs_at_once_all_succeed(fasta, cache_folder):
    with ThreadPoolExecutor(3) as pool:
        assert [names for names, _ in pool.map(opened, [fasta] * 3)] == [["old"]] * 3
    assert len(list(cache_folder.iterdir())) == 1


def test_pipe_is_indexed_for_one_run(cache_folder):
    reader, writer = os.pipe()
    os.write(writer, b">piped\nACGT\n")
    os.close(writer)
    assert opened(f"/dev/fd/{reader}")[0] == ["piped"]
    os.close(reader)
    assert not list(cache_folder.iterdir())


def test_index_beside_the_fasta_is_used_until_stale(fasta):
    index_fasta(fasta, fasta, 1, print)
    assert opened(fasta) == (["old"], "")
    fasta.write_text(">new\nACGT\n")
    assert opened(fasta)[0] == ["new"]


def test_named_index_is_refused_when_stale(fasta, tmp_path):
    index_fasta(fasta, tmp_path / "prefix", 1, print)
    fasta.touch()
    assert opened(tmp_path / "prefix") == (["old"], "")
    fasta.write_text(">new\nACGT\n")
    for name in "prefix", "prefix.jxi":
        with pytest.raises(
            DataError, match=r"prefix.jxi: .* stale, as .*ref.fa has changed.*; build it again"
        ):
            opened(tmp_path / name)
    fasta.unlink()
    assert opened(tmp_path / "prefix") == (["old"], "")


def test_fasta_that_changes_while_it_is_read_is_refused(fasta):
    fasta.write_text(">empty\n>a\nACGT\n")  # the notice of the empty sequence comes just after the reading
    with pytest.raises(DataError, match="changed while"):
        index_fasta(fasta, fasta, 1, lambda message: fasta.write_text(">b\nACGT\n"))


def test_failed_build_keeps_the_earlier_index(fasta, stored):
    fasta.write_text("not FASTA")
    with pytest.raises(DataError, match="FASTA starts with"):
        index_fasta(fasta, stored, 1, print)
    assert opened(stored) == (["one", "two"], "")
    with pytest.raises(DataError, match="cannot be written"):
        index_fasta(fasta, stored.parent / "absent" / "prefix", 1, print)
