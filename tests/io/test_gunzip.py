"""Random files, whole and broken, are in `fuzz_parsers.gunzip`, which tests/reads/test_fuzzed.py runs."""

import gc
import gzip
import itertools
import os
import random
import shutil
import subprocess
import threading
import tracemalloc
import zlib
from collections import Counter

import numpy as np
import pytest
from gzip_samples import fastq_text, member, random_gzip, use_small_pieces, zlib_text

from jaxalign.errors import DataError
from jaxalign.io import decompress
from jaxalign.io.files import open_input
from jaxalign.io.gunzip import cutting, framing, headers, schedule, streaming

TEXT = fastq_text()
PROGRAMS = [
    *(f"gzip -{level}" for level in range(1, 10)),
    *("gzip --rsyncable", "pigz -p 2", "pigz -p 2 --independent", "igzip -1", "igzip -2", "igzip -3"),
    *(f"libdeflate-gzip -{level}" for level in (1, 6, 9)),
]


@pytest.fixture
def calls(monkeypatch):
    """Counts the pieces that the front and the helpers inflated, and the times that libdeflate could not."""
    counts = Counter()

    def count(name, function):
        def counted(*arguments):
            result = function(*arguments)
            counts.update([name] * bool(result))
            return result

        monkeypatch.setattr(schedule, name, counted)

    for name in "inflate", "inflate_early", "Stream":
        count(name, getattr(schedule, name))
    return counts


def text_of(folder, content, threads=6):
    (folder / "in").write_bytes(content)
    with open_input(folder / "in", threads) as stream:
        return stream.read()


def packed(text, level=6, memory=4, strategy=zlib.Z_DEFAULT_STRATEGY, ending=zlib.Z_FINISH, before=b""):
    packer = zlib.compressobj(level, zlib.DEFLATED, -15, memory, strategy, before)
    return packer.compress(text) + packer.flush(ending)


@pytest.fixture
def eager_helpers(monkeypatch):
    """Gives helpers every other piece, however the threads are timed."""
    monkeypatch.setattr(schedule, "OWN_PIECES", 1)
    monkeypatch.setattr(schedule, "helpers_next", lambda *_: 1)
    monkeypatch.setattr(schedule.Ahead, "ready", lambda ahead, most: list(itertools.islice(ahead, most)))


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_files_of_common_programs_are_cut_at_true_places(
    tmp_path, monkeypatch, calls, eager_helpers, program
):
    if not shutil.which(program.split()[0]):
        pytest.skip(f"{program} is not installed")
    text = TEXT * (1 if program.startswith(("gzip", "pigz")) else 4)  # the others make long blocks
    content = subprocess.run([*program.split(), "-c"], input=text, capture_output=True, check=True).stdout
    use_small_pieces(monkeypatch, len(text) // 3)
    assert text_of(tmp_path, content) == text
    assert calls["inflate_early"] and not calls["Stream"]


@pytest.mark.parametrize("bit", range(8))
def test_a_lead_and_a_seal_fit_at_every_bit(bit):
    first_byte, *rest = framing.seal(0xFF, bit)
    stream = framing.lead(b"window", first_byte, bit) + bytes(rest)
    assert zlib.decompress(stream, -15) == b"window" + framing.SEAL_TEXT
    assert first_byte >> bit | rest[0] << (8 - bit) & 0xFF == framing.seal(0, 0)[0]
    assert framing.seal(0, 0)[0] & 7 == 0b101  # the last block, with codes of its own


def test_a_piece_that_is_only_a_header_does_not_make_the_next_huge(tmp_path):
    (tmp_path / "in").write_bytes(member(packed(TEXT), TEXT) * 30)
    with (tmp_path / "in").open("rb", 0) as file:
        cutter = cutting.Cutter(b"", file)
        pieces = cutter.pieces(lambda: False)
        first = next(pieces)
        cutter.learn(first._replace(size=10), 0)
        assert next(pieces).size < 3 * first.size


def test_no_block_is_seen_in_noise():
    assert headers.last_block_start(np.frombuffer(random.Random(0).randbytes(1 << 22), np.uint8), 0) == -1


@pytest.mark.parametrize("member_bytes", [50, 3000, 70_000])
def test_many_members_never_take_the_slow_way(tmp_path, monkeypatch, calls, eager_helpers, member_bytes):
    use_small_pieces(monkeypatch, 30_000)
    text = TEXT[: 2000 * member_bytes]
    texts = (text[start : start + member_bytes] for start in range(0, len(text), member_bytes))
    assert text_of(tmp_path, b"".join(member(packed(part), part, 30) for part in texts)) == text
    assert calls["inflate_early"] and not calls["Stream"]


@pytest.mark.parametrize("blocks", [{"level": 0}, {"strategy": zlib.Z_FIXED}], ids=["stored", "fixed"])
def test_a_member_with_no_place_to_cut_is_read_in_order(tmp_path, monkeypatch, calls, eager_helpers, blocks):
    use_small_pieces(monkeypatch, 30_000)
    monkeypatch.setattr(cutting, "LARGEST_PIECE", 20_000)
    assert text_of(tmp_path, member(packed(TEXT, **blocks), TEXT) + member(packed(TEXT), TEXT)) == TEXT * 2
    assert calls["Stream"] == 1 and calls["inflate"] > 3


@pytest.mark.parametrize("inner_bytes", [5000, len(TEXT)], ids=["members", "blocks"])
def test_gzip_data_inside_stored_blocks_mislead_only_for_a_while(
    tmp_path, monkeypatch, calls, eager_helpers, inner_bytes
):
    use_small_pieces(monkeypatch, 30_000)
    inner = member(packed(TEXT[:inner_bytes]), TEXT[:inner_bytes]) * (len(TEXT) // inner_bytes)
    blocks = packed(inner, level=0, ending=zlib.Z_SYNC_FLUSH) + packed(TEXT)
    assert text_of(tmp_path, member(blocks, inner + TEXT)) == inner + TEXT
    order = list(calls)  # of first calls: the front fails at once, and later goes back to libdeflate
    assert order.index("Stream") < order.index("inflate")


def test_a_copy_from_before_a_member_is_refused_even_if_the_checksum_fits(
    tmp_path, monkeypatch, eager_helpers
):
    use_small_pieces(monkeypatch, 3000)
    first = member(packed(TEXT[:40_000]), TEXT[:40_000])
    for size in range(2000, 20_000, 1000):
        own, copied = TEXT[-size:], TEXT[39_000:40_000]
        blocks = packed(own, memory=2, ending=zlib.Z_SYNC_FLUSH) + packed(copied, before=copied + own)
        content = first + member(blocks, own + copied)
        assert zlib_text(content) is None
        with pytest.raises(DataError, match="cut off or damaged"):
            text_of(tmp_path, content)


def test_every_cut_and_a_flip_in_every_byte_are_judged_as_zlib_does(tmp_path, monkeypatch, eager_helpers):
    use_small_pieces(monkeypatch, 1000)
    texts = TEXT[:2500], b"", TEXT[:20]
    content = b"".join(member(packed(text, memory=1), text, 14) for text in texts)
    for place in range(2, len(content)):
        flipped = bytearray(content)
        flipped[place] ^= 1 << place % 8
        for damaged in content[:place], bytes(flipped):
            if (expected := zlib_text(damaged)) is None:
                with pytest.raises(DataError, match="cut off or damaged"):
                    text_of(tmp_path, damaged, 3)
            else:
                assert text_of(tmp_path, damaged, 3) == expected


@pytest.mark.parametrize("strategy", [zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED])
def test_a_thousandfold_expansion_takes_bounded_memory(tmp_path, monkeypatch, strategy):
    use_small_pieces(monkeypatch, 50_000)
    monkeypatch.setattr(cutting, "LARGEST_PIECE", 1 << 16)
    monkeypatch.setattr(streaming, "PART_BYTES", 1 << 16)
    million = b"N" * 1_000_000
    blocks = packed(million, memory=8, strategy=strategy, ending=zlib.Z_SYNC_FLUSH) * 60 + packed(b"")
    content = member(blocks, million * 60)
    assert strategy == zlib.Z_FIXED or 1000 * len(content) < 61_000_000
    text_of(tmp_path, content)  # loads the compiled loops
    size = 0
    tracemalloc.start()
    try:
        with open_input(tmp_path / "in", 6) as stream:
            while part := stream.read1(1 << 16):
                size += part.count(b"N")
        assert size == 60_000_000 and tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_file_s_buffers_are_freed_without_the_garbage_collector(tmp_path, monkeypatch):
    monkeypatch.setattr(decompress, "SMALL_GZIP_BYTES", 0)
    content = member(packed(TEXT), TEXT)
    text_of(tmp_path, content)  # loads the compiled loops
    gc.disable()
    tracemalloc.start()
    try:
        text_of(tmp_path, content)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < cutting.LARGEST_PIECE < peak


@pytest.mark.parametrize("seed", range(12))
def test_a_pipe_yields_all_that_it_was_given_before_each_pause(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    use_small_pieces(monkeypatch, 20_000)
    monkeypatch.setattr(cutting, "IDLE_MILLISECONDS", 1)
    content = member(packed(TEXT[:200_000]), TEXT[:200_000])
    pauses = sorted(rng.sample(range(20, len(content)), 8))
    due = [len(zlib.decompressobj(31).decompress(content[:pause])) for pause in pauses]
    content += random_gzip(rng)
    os.mkfifo(tmp_path / "pipe")
    caught_up = threading.Semaphore(0)

    def write():
        with (tmp_path / "pipe").open("wb") as pipe:
            for start, end in itertools.pairwise([0, *pauses, len(content)]):
                pipe.write(content[start:end])
                pipe.flush()
                caught_up.acquire()

    threading.Thread(target=write, daemon=True).start()
    text = b""
    with open_input(tmp_path / "pipe", 6) as stream:
        for size in due:
            text += stream.read(size - len(text))
            caught_up.release()
        caught_up.release()
        assert text + stream.read() == zlib_text(content)


def test_closing_stops_every_thread_though_the_pipe_is_silent(tmp_path):
    before = set(threading.enumerate())
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(TEXT[:9000]))
    with open_input(f"/dev/fd/{reading}", 6) as stream:
        assert stream.read(9000) == TEXT[:9000]
    assert set(threading.enumerate()) <= before
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize("threads", [1, 2])
def test_with_few_threads_nothing_is_inflated_twice(tmp_path, monkeypatch, calls, threads):
    use_small_pieces(monkeypatch, 30_000)
    assert text_of(tmp_path, member(packed(TEXT), TEXT), threads) == TEXT
    assert set(calls) == {"inflate"}


def test_helpers_come_only_as_the_finished_pieces_run_out():
    assert [schedule.helpers_next(room, 6) for room in (0, 4, 5, 9, 15, 18)] == [0, 0, 1, 3, 6, 6]


def test_the_text_before_a_cut_is_read_before_the_cut_is_refused(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch, 10_000)
    content = member(packed(TEXT), TEXT)[:-5000]
    (tmp_path / "in").write_bytes(content)
    with open_input(tmp_path / "in", 6) as stream:
        text = stream.read1(2 * len(TEXT))
        assert TEXT.startswith(text)
        assert len(text) > len(zlib.decompressobj(31).decompress(content)) - 30_000
        with pytest.raises(DataError, match="cut off or damaged"):
            stream.read()
