"""A cache that is damaged, full or another user's fails no run, and stays within its limit."""

import errno
import fcntl
import logging
import os
import pickle
import resource
from collections import deque, namedtuple
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from jaxalign import symbols
from jaxalign.index.cache import open_index
from jaxalign.native import native
from jaxalign.runtime import programs
from jaxalign.runtime.devices import choose_devices
from jaxalign.support import caches, eviction

ANOTHER_USER = 54321


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    caches.source_digest()  # from the suite's cache, which spares parsing the package
    monkeypatch.setenv("JAXALIGN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("JAXALIGN_CACHE_SIZE", raising=False)
    monkeypatch.setattr(eviction, "_held_code", deque())
    yield tmp_path / "cache"
    end_the_run()


def end_the_run():
    eviction.release_code()


def halve(number):
    return number / 2


def first_field(pair):
    return pair.a


def halve_on_device(plan, inputs, done):
    return inputs / 2


# Only the package's own code is cached.
halve.__module__ = first_field.__module__ = halve_on_device.__module__ = symbols.__name__


def loop_is_loaded():
    """Runs a loop as a new process would, and says whether it came from the cache."""
    loop = native(halve)
    assert loop(3) == 1.5
    return bool(loop.stats.cache_hits)


def stage_is_loaded():
    """Does the same for a stage."""
    stage = SimpleNamespace(run=halve_on_device, own_part=lambda plan: None)
    compiled, compile_stage = [], programs._compile
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs, "_LOADED", {})
        patch.setattr(programs, "_compile", lambda *given: compiled.append(1) or compile_stage(*given))
        [device], three = choose_devices("cpu"), np.float32([3])
        loaded = programs.load_programs(device, SimpleNamespace(observer=None), {"halve": stage}, three, {})
    assert loaded["halve"](three, {}) == 1.5
    return not compiled


@pytest.fixture(params=[loop_is_loaded, stage_is_loaded])
def is_loaded(request):
    return request.param


def the_file(cache):
    [file] = cache.glob("code-*/*")
    return file


def replace_by(make):
    def damage(file):
        file.unlink()
        make(file)

    return damage


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(path, ANOTHER_USER, -1)


DAMAGE = {
    "empty": lambda file: file.write_bytes(b""),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:-1]),
    "overwritten": lambda file: file.write_bytes(file.read_bytes()[:-99] + bytes(99)),
    "sound but no program": lambda file: caches.write_code(file, b"no pickle"),
    "group may write": lambda file: file.chmod(0o664),
    "all may write": lambda file: file.chmod(0o646),
    "another user's": give_away,
    "a pipe": replace_by(os.mkfifo),
    "a link": lambda file: file.symlink_to(file.rename(file.parents[2] / "elsewhere")),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_or_untrusted_file_is_replaced(cache, is_loaded, damage):
    assert not is_loaded()
    damage(the_file(cache))
    assert not is_loaded()
    assert is_loaded()


def test_a_stage_that_xla_refuses_is_compiled_again(cache):
    stage_is_loaded()
    stored = pickle.loads(caches.read_code(the_file(cache)))
    caches.write_code(the_file(cache), pickle.dumps(stored._replace(program=(b"?", *stored.program[1:]))))
    assert not stage_is_loaded()
    assert stage_is_loaded()


OBSTACLES = {
    "group may write the folder": lambda cache: the_file(cache).parent.chmod(0o775),
    "all may write the folder": lambda cache: the_file(cache).parent.chmod(0o1777),
    "another user's folder": lambda cache: give_away(the_file(cache).parent),
    "a folder for the file": lambda cache: replace_by(os.mkdir)(the_file(cache)),
    "a file for the cache": lambda cache: (cache.rename(cache.with_name("gone")), cache.touch()),
}


@pytest.mark.parametrize("obstruct", OBSTACLES.values(), ids=OBSTACLES)
def test_an_unusable_cache_is_passed_by_with_one_line(cache, is_loaded, obstruct, caplog):
    is_loaded()
    obstruct(cache)
    with caplog.at_level(logging.INFO, "jaxalign"):
        assert not is_loaded()
    [line] = caplog.messages
    assert "cannot be kept" in line


def test_a_full_disk_is_no_obstacle(cache, is_loaded):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        assert not is_loaded()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(cache.glob("code-*/*"))


def test_code_is_kept_in_a_cache_that_a_group_shares_whatever_the_umask(cache, is_loaded):
    umask = os.umask(0)
    try:
        cache.mkdir()
        assert [is_loaded(), is_loaded()] == [False, True]
    finally:
        os.umask(umask)


def test_a_file_under_anothers_name_is_not_loaded():
    one, other = stored("one"), stored("other")
    one.replace(other)
    assert caches.read_code(other) is None


def test_each_kind_of_argument_has_its_own_code():
    assert [native(halve)(number) for number in (3, 1j, 3)] == [1.5, 0.5j, 1.5]
    assert [native(first_field)(namedtuple("Pair", order)(1, 2)) for order in ("a b", "b a")] == [1, 2]


def test_code_without_bounds_checks_is_not_loaded_for_a_run_that_wants_them(monkeypatch):
    loop_is_loaded()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    assert not loop_is_loaded()


def test_numbas_own_settings_are_left_alone():
    loop_is_loaded()
    assert os.environ.get("NUMBA_CACHE_DIR", "") == numba.config.CACHE_DIR


def stored(key, last_use=None):
    """Stores 1,000 bytes, checksum included."""
    path = caches.code_path("loop", [symbols.__name__], key)
    caches.write_code(path, bytes(1000 - caches.CHECKSUM_BYTES))
    if last_use:
        os.utime(path, (last_use, last_use))
    return path


def test_the_least_recently_used_files_go_first(cache, monkeypatch):
    oldest, old, newer = (stored(time, time) for time in (10, 20, 30))
    (released_index := cache / f"index-{'0' * 16}.jxi").write_bytes(bytes(1000))
    (abandoned := cache / f".index-{'0' * 32}.j.{'0' * 8}-{'0' * 12}.partial").write_bytes(bytes(1000))
    for path in released_index, abandoned:
        os.utime(path, (25, 25))
    caches.read_code(oldest)
    end_the_run()
    monkeypatch.setenv("JAXALIGN_CACHE_SIZE", "3000")
    newest = stored("newest")
    assert set(filter(os.path.isfile, cache.rglob("*"))) == {oldest, newer, newest}
    assert not old.exists()


def test_an_index_larger_than_the_cache_does_not_empty_it(cache, monkeypatch):
    code = stored("code", 10)
    end_the_run()
    (index := cache / f"index-{'1' * 32}.jxi").write_bytes(bytes(5000))
    monkeypatch.setenv("JAXALIGN_CACHE_SIZE", "3000")
    with eviction.hold(index):
        eviction.trim(cache)
    assert code.exists() and index.exists()
    eviction.trim(cache)
    assert code.exists() and not index.exists()


def test_neither_files_in_use_nor_files_of_others_are_removed(cache, monkeypatch):
    unused = stored("unused", 10)
    end_the_run()
    in_use = stored("in use", 5)
    names = (
        "notes.txt",
        "index-human.jxi",
        f"index-{'0' * 16}.jxi.copy",
        ".out.bam.00000000-000000000000.partial",
    )
    others = [folder / name for folder in (cache, in_use.parent) for name in names]
    for path in others:
        path.write_text("precious")
    (link := cache / f"index-{'1' * 32}.jxi").symlink_to("notes.txt")
    monkeypatch.setenv("JAXALIGN_CACHE_SIZE", "0")
    eviction.trim(cache)
    assert not unused.exists()
    assert all(path.exists() for path in (in_use, link, *others))


def test_without_locks_what_was_used_today_stays(cache, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    old, new = stored("old", 10), stored("new")
    monkeypatch.setenv("JAXALIGN_CACHE_SIZE", "0")
    eviction.trim(cache)
    assert [old.exists(), new.exists()] == [False, True]


def test_a_limit_that_is_not_understood_removes_nothing(cache, monkeypatch, caplog):
    path = stored("one", 10)
    end_the_run()
    monkeypatch.setenv("JAXALIGN_CACHE_SIZE", "plenty")
    eviction.trim(cache)
    assert path.exists() and "JAXALIGN_CACHE_SIZE=plenty" in caplog.text


@pytest.fixture
def become_another_user(cache, tmp_path, monkeypatch):
    """Only the user's number changes, and the answer to whether they may write the cache."""
    if os.geteuid() != 0:
        pytest.skip("only root can make root's cache")
    access = os.access

    def become():
        monkeypatch.setattr(os, "geteuid", lambda: ANOTHER_USER)
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK and access(path, mode))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))

    return become


def test_roots_cache_serves_another_user(is_loaded, become_another_user):
    assert not is_loaded()
    become_another_user()
    assert is_loaded()


def test_what_roots_cache_lacks_is_kept_in_the_users_own(cache, is_loaded, become_another_user, tmp_path):
    roots = stored("something else")
    become_another_user()
    assert [is_loaded(), is_loaded()] == [False, True]
    assert list(cache.glob("*/*")) == [roots]
    assert list(tmp_path.glob(f"home/jaxalign/code-{ANOTHER_USER}/*"))


def test_so_is_an_index(cache, become_another_user, tmp_path):
    stored("something")
    (tmp_path / "ref.fa").write_text(">one\n" + "GATTACA" * 20)
    become_another_user()
    told = []
    paths = {open_index(tmp_path / "ref.fa", 1, told.append).path for _ in range(2)}
    assert paths == set(tmp_path.glob("home/jaxalign/index-*.jxi"))
    assert len(told) == 1


def test_a_folder_that_only_has_roots_name_serves_nobody(cache, is_loaded, become_another_user):
    is_loaded()
    give_away(the_file(cache).parent)
    become_another_user()
    assert not is_loaded()
