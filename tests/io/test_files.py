import gzip
import os
import random
import resource
import stat
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import pytest
from compressors import CODECS, FORMATS, bgzip

from jaxalign.errors import DataError
from jaxalign.io import bgzf, decompress, raw
from jaxalign.io.files import atomic_output, open_input

CONTENT = bytes(random.Random(1).choices(b"ACGT\n", k=200_000))


def content_of(path, threads=2):
    with open_input(path, threads) as stream:
        return stream.read()


def run_python(code, **options):
    prelude = "from jaxalign.io.files import *\n"
    return subprocess.run([sys.executable, "-c", prelude + code], cwd=Path(__file__).parents[2], **options)


@pytest.mark.parametrize("name", ["no extension é", "misnamed.gz"])
@pytest.mark.parametrize("form", FORMATS)
def test_compression_is_known_by_content_and_members_are_joined(tmp_path, form, name):
    (tmp_path / name).write_bytes(FORMATS[form](CONTENT[:999]) + FORMATS[form](CONTENT[999:]))
    assert content_of(tmp_path / name) == CONTENT


@pytest.mark.parametrize("form", FORMATS)
def test_a_pipe_may_deliver_its_first_bytes_one_by_one(tmp_path, form):
    os.mkfifo(tmp_path / "pipe")
    data = FORMATS[form](CONTENT)

    def dribble():
        with (tmp_path / "pipe").open("wb") as pipe:
            for start in range(20):
                pipe.write(data[start : start + 1])
                pipe.flush()
                threading.Event().wait(0.001)
            pipe.write(data[20:])

    threading.Thread(target=dribble, daemon=True).start()
    assert content_of(tmp_path / "pipe") == CONTENT


@pytest.mark.parametrize("run_bytes", [7, 1000, 1 << 19])
def test_bgzf_is_cut_anywhere_and_may_be_followed_by_gzip(tmp_path, monkeypatch, run_bytes):
    monkeypatch.setattr(decompress, "RUN_BYTES", run_bytes)
    (tmp_path / "in").write_bytes(bgzip(CONTENT[:9000], 500) + gzip.compress(CONTENT[9000:20_000]))
    assert content_of(tmp_path / "in") == CONTENT[:20_000]


@pytest.mark.parametrize("form", CODECS)
def test_cut_off_or_damaged_data_are_refused(tmp_path, form):
    data = CODECS[form](CONTENT)
    middle = len(data) // 2
    flipped = data[:middle] + bytes([data[middle] ^ 0x55]) + data[middle + 1 :]
    for broken in (data[:8], data[:17], data[:middle], data[:-1], flipped):
        (tmp_path / "in").write_bytes(broken)
        with pytest.raises(DataError, match=r"^\S+/in: the compressed data are cut off or damaged .*again$"):
            content_of(tmp_path / "in")


@pytest.mark.parametrize("form", CODECS)
def test_a_damaged_later_member_is_not_taken_for_the_end(tmp_path, form):
    member = CODECS[form](CONTENT[:500])
    (tmp_path / "in").write_bytes(member + b"?" + member[1:])
    with pytest.raises(DataError, match="cut off or damaged"):
        content_of(tmp_path / "in")


@pytest.mark.parametrize("form", ["gzip", "bgzf"])
def test_content_may_fill_many_buffers(tmp_path, monkeypatch, form):
    monkeypatch.setattr(decompress, "RUN_CONTENT_BYTES", bgzf.LARGEST_BLOCK)
    monkeypatch.setattr(decompress, "GZIP_PART_BYTES", 10_000)
    (tmp_path / "in").write_bytes(CODECS[form](CONTENT * 3))
    assert content_of(tmp_path / "in") == CONTENT * 3


@pytest.mark.parametrize("share_bytes", [999, 1000, 150_000])
def test_threads_share_the_reading_of_a_plain_file_from_where_it_stands(tmp_path, monkeypatch, share_bytes):
    monkeypatch.setattr(raw, "SHARE_BYTES", share_bytes)
    (tmp_path / "in").write_bytes(CONTENT)
    buffer = bytearray(160_001)
    with raw.RawInput(tmp_path / "in", 3) as file:
        parts = [file.read(1000), *(buffer[: file.readinto(buffer)] for _ in range(3))]
    assert list(map(len, parts)) == [1000, 160_001, 38_999, 0]
    assert b"".join(parts) == CONTENT


@pytest.mark.parametrize("place", [16, 17, -8, -4, -2, -1])
def test_the_size_checksum_and_payload_size_of_a_block_are_checked(tmp_path, place):
    block = bytearray(bgzip(CONTENT[:500]).removesuffix(bgzf.END_BLOCK))
    block[place] ^= 1
    (tmp_path / "in").write_bytes(block + bgzip(CONTENT))
    with pytest.raises(DataError, match="cut off or damaged"):
        content_of(tmp_path / "in")


def test_bgzf_cut_off_between_blocks_is_refused(tmp_path):
    (tmp_path / "in").write_bytes(bgzip(CONTENT) + bgzip(CONTENT).removesuffix(bgzf.END_BLOCK))
    with pytest.raises(DataError, match="block that ends a BGZF file is missing"):
        content_of(tmp_path / "in")


def test_the_end_block_is_an_empty_gzip_member():
    assert zlib.decompress(bgzf.END_BLOCK, 31) == b""
    assert bgzf.block_size(bgzf.END_BLOCK) == len(bgzf.END_BLOCK) == 28


@pytest.mark.parametrize("name, cause", [("missing", "No such file"), ("", "Is a directory")])
def test_an_unreadable_input_is_named(tmp_path, name, cause):
    with pytest.raises(DataError, match=f"{tmp_path / name}: cannot be read .{cause}"):
        content_of(tmp_path / name)


def test_errors_of_the_caller_are_not_blamed_on_the_files(tmp_path):
    with pytest.raises(FileNotFoundError), open_input(os.devnull), atomic_output(tmp_path / "out"):
        (tmp_path / "missing").read_bytes()


def test_a_dash_is_standard_input_or_output():
    code = "with open_input('-') as source, atomic_output('-') as out: out.write(source.read())"
    assert run_python(code, input=gzip.compress(CONTENT), capture_output=True).stdout == CONTENT


def test_dev_stdout_appends_to_a_redirected_file(tmp_path):
    (tmp_path / "log").write_bytes(b"old ")
    with (tmp_path / "log").open("ab") as log:
        run_python("with atomic_output('/dev/stdout') as out: out.write(b'new')", stdout=log)
    assert (tmp_path / "log").read_bytes() == b"old new"


def test_output_appears_only_when_complete_and_follows_the_umask(tmp_path):
    path = tmp_path / ("x" * 255)
    umask = os.umask(0o027)
    try:
        with atomic_output(path) as out:
            out.write(CONTENT)
            assert not path.exists()
    finally:
        os.umask(umask)
    assert list(tmp_path.iterdir()) == [path]
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (CONTENT, 0o640)


def test_failure_leaves_the_earlier_output_and_nothing_else(tmp_path):
    (tmp_path / "out").write_bytes(b"earlier")
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "out") as out:
        out.write(CONTENT)
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_the_next_write_removes_what_a_killed_run_left_of_that_name(tmp_path):
    path, other = (tmp_path / ("[x]" * 20 + end) for end in "12")
    code = f"""with atomic_output({str(path)!r}) as one, atomic_output({str(other)!r}) as two:
        one.write(b"1" * 100_000), two.write(b"2" * 100_000), os.kill(os.getpid(), 9)"""
    assert run_python(code).returncode == -9
    assert len(list(tmp_path.iterdir())) == 2
    with atomic_output(path) as out:
        out.write(b"new")
    assert sorted(file.read_bytes()[:3] for file in tmp_path.iterdir()) == [b"222", b"new"]


def test_an_empty_leftover_is_removed_once_it_is_old(tmp_path):
    path = tmp_path / "out"
    assert run_python(f"with atomic_output({str(path)!r}): os.kill(os.getpid(), 9)").returncode == -9
    [leftover] = tmp_path.iterdir()
    for is_new in True, False:
        with atomic_output(path):
            assert leftover.exists() == is_new
            if is_new:
                os.utime(leftover, (0, 0))


DROPPED_INTERRUPTS = {
    "swallowed": "with contextlib.suppress(KeyboardInterrupt): interrupt()",
    "finalizer": "weakref.finalize(set(), interrupt)",
    "collector": "gc.callbacks.append(interrupt); gc.collect()",
    "callback-from-C": "ctypes.CFUNCTYPE(None)(interrupt)()",
    "second-signal": "try: interrupt()\n    except KeyboardInterrupt: interrupt()",
}


@pytest.mark.parametrize("dropping", DROPPED_INTERRUPTS.values(), ids=list(DROPPED_INTERRUPTS))
def test_an_interrupt_that_python_drops_still_ends_the_run_and_leaves_nothing(tmp_path, dropping):
    code = f"""import contextlib, ctypes, gc, signal, threading, weakref, jaxalign.support.interrupts
interrupt = lambda *_: signal.raise_signal(signal.SIGTERM)
jaxalign.support.interrupts.stop_on_signals()
with atomic_output({str(tmp_path / "out")!r}):
    {dropping}
    threading.Event().wait(600)"""
    run = run_python(code, stderr=subprocess.PIPE)
    assert (run.returncode, run.stderr) == (130, b"jaxalign: interrupted\n")
    assert not list(tmp_path.iterdir())


def test_a_live_write_of_the_same_name_is_left_alone(tmp_path):
    with atomic_output(tmp_path / "out") as slow:
        slow.write(CONTENT)
        with atomic_output(tmp_path / "out") as quick:
            quick.write(b"quick")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [CONTENT]


def test_a_link_stays_and_its_target_keeps_its_permissions(tmp_path):
    (tmp_path / "target").touch(mode=0o600)
    (tmp_path / "link").symlink_to("target")
    with atomic_output(tmp_path / "link") as out:
        out.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "target").stat().st_mode) == 0o600


@pytest.mark.parametrize("name, cause", [("missing/out", "No such file"), ("", "Is a directory")])
def test_an_unwritable_output_is_refused_at_once(tmp_path, name, cause):
    with pytest.raises(DataError, match=f"{tmp_path / name}: cannot be written .{cause}"):
        atomic_output(tmp_path / name).__enter__()


@pytest.mark.parametrize("size", [2000, len(CONTENT)])
def test_running_out_of_room_is_named_and_leaves_nothing(tmp_path, size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(DataError, match="out: cannot be written"), atomic_output(tmp_path / "out") as out:
            out.write(CONTENT[:size])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_named_pipe_is_written_in_place_until_its_reader_leaves(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(BrokenPipeError), atomic_output(tmp_path / "pipe") as out:
        out.write(b"first")
        out.flush()
        assert os.read(reader, 10) == b"first"
        os.close(reader)
        out.write(b"second")
    assert (tmp_path / "pipe").is_fifo()
