import gzip
import os
import random
import threading
import weakref

import numpy as np
import pytest
from compressors import FORMATS
from fastq_samples import (
    batches,
    contents_of,
    lane_chunks,
    messy_fastq,
    named_pipes,
    numbered,
    plain_parse,
    record,
    written,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxalign.errors import DataError, UsageError
from jaxalign.reads import lanes, readahead
from jaxalign.reads.batch import pack_symbols
from jaxalign.reads.parse import parse
from jaxalign.support.buffers import BufferPool, shared_pool
from jaxalign.symbols import N_SYMBOL

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def mate_files(*counts):
    """The contents of one file, or of two with the same names and other bases."""
    return [numbered(count, bases) for count, bases in zip(counts, (b"ACGT", b"GGCA"), strict=False)]


def reads_of(paths, batch_reads=1000):
    return [read for batch in batches(paths, batch_reads) for read in contents_of(batch)]


@seeded
@given(
    names=st.lists(st.text("ab:/.0!~", max_size=70).map(str.encode), max_size=30),
    seed=st.integers(0, 1 << 32),
    files=st.integers(1, 2),
    batch_reads=st.integers(1, 20),
    read_bytes=st.integers(1, 700),
    load=st.integers(1, 12),
    room=st.sampled_from([0, 100, 1024]),
)
def test_any_cut_gives_the_reads_of_a_plain_parser(
    tmp_path_factory, names, seed, files, batch_reads, read_bytes, load, room
):
    rng = random.Random(seed)
    contents = [messy_fastq(names, suffix, rng) for suffix in (b"/1", b"/2")[:files]]
    fragments = zip(*(plain_parse(content, files == 2) for content in contents), strict=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readahead, "FILE_READ_BYTES", read_bytes)
        patch.setattr(readahead, "BYTES_PER_RECORD", room)
        patch.setattr(readahead, "LONGEST_RECORD", 700)
        patch.setattr(lanes, "SMALLEST_LOAD", load)
        found = reads_of(written(tmp_path_factory.getbasetemp(), *contents), batch_reads)
    assert found == [read for fragment in fragments for read in fragment]
    assert len(found) == files * len(names)


@pytest.mark.parametrize("form", FORMATS)
def test_every_container_gives_the_same_reads(tmp_path, form):
    content = numbered(3000)
    assert reads_of(written(tmp_path, FORMATS[form](content))) == plain_parse(content)


@pytest.mark.parametrize(
    "files, count, batch_reads, expected",
    [
        (1, 0, 5, []),
        (2, 0, 5, []),
        (1, 10, 5, [5, 5]),
        (1, 11, 5, [5, 5, 1]),
        (2, 5, 5, [2, 2, 1]),
        (2, 2, 1, [1, 1]),
        (2, 3, 10**9, [3]),
        (2, 100_000, 60_000, [30_000, 30_000, 30_000, 10_000]),
    ],
)
def test_chunks_are_full_except_the_last(tmp_path, files, count, batch_reads, expected):
    found = list(lane_chunks(written(tmp_path, *mate_files(*[count] * files)), batch_reads, 1))
    assert [chunk.fragments for chunk in found] == expected
    for chunk in found:
        batch = parse(chunk)
        assert batch.paired == (files == 2)
        assert np.shares_memory(batch.text, chunk.mates[0].text)
        assert len(batch.text) >= (batch.reads["qualities"] + batch.reads["length"]).max() + 64


@pytest.mark.parametrize(
    "content, problem",
    [
        (b"@x\nACGT\n+\nIII", "4 bases but 3 qualities"),
        (b"@x\nACGT\n+", "ends before the record's fourth line"),
        (b"@x", "ends before the record's fourth line"),
        (b"@x\nAC\nGT\n+\nII\nII\n", "third line does not start with '\\+'"),
        (record().replace(b"\n", b"\r"), "carriage returns alone"),
        (b">x\nACGT\n", "looks like FASTA"),
        (b"BAM\1\0\0", "looks like BAM"),
        (b"\0" * 4096 + record(), "does not start with '@'"),
        (record(qualities=b"I II"), "' ' is not a quality"),
        (record(bases=b"A" * 100, qualities=b"I" * 99 + b"\x7f"), r"'\\x7f' is not a quality"),
        (record(bases=b"AC-T"), "'-' is not a base"),
        (record(bases=b"A" * 1001), "1,001 bases and the limit is 1,000"),
        (record(bases=b"A" * 100_000), "at most 1,000 bases"),
        (record(b"n" * 255), "longer than the 254"),
        (record(b"a@b"), "SAM forbids '@'"),
        (record("é".encode()), r"SAM forbids '\\xc3'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_the_record_the_cause_and_a_remedy(tmp_path, content, problem):
    with pytest.raises(DataError, match=rf"^\S+/1.fq: record 8 \(.*\): .*{problem}") as refusal:
        reads_of(written(tmp_path, numbered(7) + content), 3)
    assert "; " in str(refusal.value) and "\n" not in str(refusal.value)


def test_the_limits_themselves_are_accepted(tmp_path):
    name, bases = b"n" * 254, b"A" * 1000
    paths = written(tmp_path, record(name + b"/1", bases), record(name + b"/2", b"").removesuffix(b"\n"))
    assert reads_of(paths) == [(name, bases, b"I" * 1000), (name, b"", b"")]


@pytest.mark.parametrize("start", [b"", b"@", b"@r\n", b"@r\nA\n+\n"])
def test_a_gigabyte_with_no_newline_is_refused_early(tmp_path, start):
    [path] = written(tmp_path, start)
    os.truncate(path, 1 << 30)
    with pytest.raises(DataError, match=r"record 1 .*(runs past 65,536 bytes|does not start)"):
        reads_of([path])


@pytest.mark.parametrize(
    "first, second, qname",
    [
        (b"r/1", b"r/2", b"r"),
        (b"r/1 x", b"r/3 y", b"r"),
        (b"r/2", b"r/3", b"r"),
        (b"r", b"r/2", b"r"),
        (b"r#0/1", b"r#0/4", b"r#0"),
        (b"r/1/1", b"r/2/2", b"r/1"),
        (b"SRR1.7.1", b"SRR1.7.2", b"SRR1.7.1"),
        (b"SRR1.7.1", b"SRR1.7.3", b"SRR1.7.1"),
        (b"SRR1.7.2", b"SRR1.7.1", b"SRR1.7.2"),
        (b"r_1", b"r_2", b"r_1"),
        (b"r_R1_001", b"r_R2_001", b"r_R1_001"),
        (b"r/1:ACGTAC", b"r/2:ACGTAC", b"r/1:ACGTAC"),
        (b"x_1:N:0:ACGT/1/1", b"x_2:N:0:ACGT/2/2", b"x_1:N:0:ACGT/1"),
        (b"x_1:N:0:ACGT/1/1", b"x_3:N:0:ACGT/2/2", b"x_1:N:0:ACGT/1"),
        (b"x_1:N:0:ACGT/1/1", b"x_2:Y:0:ACNT/2/2", b"x_1:N:0:ACGT/1"),
        (b"S.7_7_length=100/1/1", b"S.7_7_length=98/2/2", b"S.7_7_length=100/1"),
        (b"/1", b" comment", b"0"),
    ],
)
def test_mates_in_step_share_the_first_one_s_name(tmp_path, first, second, qname):
    [batch] = batches(written(tmp_path, record(first), record(second)))
    assert [name for name, _, _ in contents_of(batch)] == [qname, qname]
    assert len(set(batch.reads["name_hash"])) == 1


@pytest.mark.parametrize(
    "first, second",
    [
        *[(b"r1", b"r2"), (b"r", b"rr"), (b"r", b""), (b"1", b"2"), (b"a.1", b"b.2"), (b"SRR1.7", b"SRR2.7")],
        *[(b"S.2", b"S.3"), (b"S.11", b"S.12"), (b"S.10", b"S.20"), (b"S.0", b"S.1"), (b"r/1:AC", b"r/2:AG")],
        *[(b"a/1/1", b"b/2"), (b"a/1", b"b/2/2"), (b"a/1/1", b"b/1/1"), (b"a.1/1", b"b.2/2")],
    ],
)
def test_mates_out_of_step(tmp_path, first, second):
    with pytest.raises(DataError, match=r"2.fq: record 6 .* its mate in \S+1.fq is .* out of step"):
        reads_of(written(tmp_path, numbered(5) + record(first), numbered(5) + record(second)), 4)


@pytest.mark.parametrize("batch_reads", [2, 1000])
@pytest.mark.parametrize("starts", [(1, 2), (2, 1), (1, 3)])
@pytest.mark.parametrize("forms", [(b"S.%d", b"S.%d"), (b"S.%d.1", b"S.%d.2"), (b"S_%d/1", b"S_%d/2")])
def test_files_that_have_slipped_are_refused_at_their_second_record(tmp_path, forms, starts, batch_reads):
    files = (record(form % n) + record(form % (n + 1)) for form, n in zip(forms, starts, strict=True))
    with pytest.raises(DataError, match=r"2.fq: record 2 .* out of step"):
        reads_of(written(tmp_path, *files), batch_reads)


@pytest.mark.parametrize("count", [1, 9000])
@pytest.mark.parametrize("copy", [bytes, gzip.compress, lambda text: text.replace(b"\n", b"\r\n")])
def test_mate_files_that_are_copies_are_refused(tmp_path, copy, count):
    with pytest.raises(DataError, match=r"2.fq: records 1 to .* are the same as in \S+1.fq, .* a copy"):
        reads_of(written(tmp_path, numbered(count), copy(numbered(count))), 2)


def test_mate_files_may_be_alike_if_they_are_empty_unknown_or_differ_later(tmp_path):
    assert reads_of(written(tmp_path, b"", b"")) == reads_of([tmp_path / "1.fq"] * 2) == []
    assert reads_of([os.devnull] * 2) == []
    assert len(reads_of(written(tmp_path, *[numbered(3, b"NNNN") + record(bases=b"")] * 2))) == 8
    alike = numbered(500)
    assert len(reads_of(written(tmp_path, alike + record(), alike + record(bases=b"TT")), 2)) == 1002


@pytest.mark.parametrize("counts", [(4, 5), (5, 4), (0, 1), (9, 3)])
def test_mate_files_of_unequal_length(tmp_path, counts):
    fewer, shorter = min(counts), counts.index(min(counts)) + 1
    with pytest.raises(
        DataError, match=f"{3 - shorter}.fq: record {fewer + 1} .*{shorter}.fq ends after {fewer}"
    ):
        reads_of(written(tmp_path, *mate_files(*counts)), 4)


def test_the_same_file_twice(tmp_path):
    [path] = written(tmp_path, record())
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(UsageError, match="same file is given as both mates"):
        reads_of([path, tmp_path / "link"])
    with pytest.raises(UsageError, match="standard input can be read only once"):
        reads_of(["-", "-"])


@pytest.mark.parametrize("batch_reads", [1, 1000])
def test_phred64_is_refused_and_good_phred33_is_not(tmp_path, batch_reads):
    def count(*qualities):
        content = b"".join(record(qualities=line) for line in qualities)
        return len(reads_of(written(tmp_path, content.replace(b"\n", b"\r\n")), batch_reads))

    for suspect in ([b"hhhh"], [b"BBBB", b"fgaB"], [b";@Zh"]):
        with pytest.raises(DataError, match=r"1.fq: records 1 to .* Phred\+64"):
            count(*suspect)
    for good in ([b"IIII"], [b"FFFF"], [b"SSX]"], [b"~~hI"], [b"hhhh", b"hhh#"]):
        assert count(*good) == len(good)


def test_u_becomes_t_in_the_read_and_stays_in_the_file_s_own_record(tmp_path):
    content = record(b"U", b"ACGT", b"UUU!") + record(b"u", b"A" * 70 + b"UuGU")
    [batch] = batches(written(tmp_path, content))
    assert contents_of(batch) == [(b"U", b"ACGT", b"UUU!"), (b"u", b"A" * 70 + b"TTGT", b"I" * 74)]
    assert batch.as_read[0].layout.copied(batch.as_read[0]).tobytes() == content


def test_name_hashes_depend_on_the_qname_alone_and_are_well_mixed(tmp_path):
    names = [b"A00123:45:HXXXX:1:%d" % number for number in range(20_000)]
    mates = (b"".join(record(name + suffix) for name in names) for suffix in (b"/1", b" 2:N"))
    [batch] = batches(written(tmp_path, *mates), 40_000)
    first, second = batch.reads["name_hash"].reshape(-1, 2).T
    assert (first == second).all()
    assert len(set(first)) >= len(names) - 2
    flipped = ((first[1:] ^ first[:-1])[:, None] >> np.arange(32)) & 1
    assert np.abs(flipped.mean(axis=0) - 0.5).max() < 0.02


@pytest.mark.parametrize("width", [150, 160, 256])
def test_symbols(tmp_path, width):
    rng = random.Random(width)
    letters = b"ACGTacgt" * 9 + bytes(range(65, 91)) + bytes(range(97, 123)) + b"."
    reads = [(rng.choices(letters, k=size), rng.choices(range(33, 127), k=size)) for size in range(151)]
    [batch] = batches(written(tmp_path, b"".join(record(b"r", *map(bytes, read)) for read in reads)))
    rows = np.array([*rng.sample(range(150), 150), 150], np.int32)
    out = np.full((len(rows) + 1, width), 255, np.uint8)
    pack_symbols(batch, rows, out)
    for symbols, row in zip(out, rows, strict=False):
        codes = ["ACGT".find(chr(letter).upper().replace("U", "T")) for letter in reads[row][0]]
        pairs = zip(codes, reads[row][1], strict=True)
        expected = [N_SYMBOL if code < 0 else code + 4 * min(quality - 33, 62) for code, quality in pairs]
        assert symbols[: len(expected)].tolist() == expected
    assert (out[-1] == 255).all()


def test_a_buffer_is_reused_only_when_no_view_of_it_is_left():
    pool = BufferPool(100)
    view = pool.take()[:50][:10]
    address, other = view.ctypes.data, pool.take()
    assert other.ctypes.data != address
    del view
    assert pool.take().ctypes.data == address


def test_a_shared_pool_lasts_just_as_long_as_one_of_its_buffers_is_lent():
    lent, pool = shared_pool(101).take(), weakref.ref(shared_pool(101))
    address = shared_pool(101).take().ctypes.data
    assert shared_pool(101).take().ctypes.data == address != lent.ctypes.data
    del lent
    assert pool() is None


@pytest.mark.parametrize("form", ["plain", "gzip", "bgzf"])
def test_two_pipes_that_one_writer_fills_in_turn(tmp_path, form):
    paths = named_pipes(tmp_path)
    turns = [FORMATS[form](numbered(2000, bases)) for bases in (b"ACGT" * 30, b"AC")]

    def write():
        with paths[1].open("wb") as second, paths[0].open("wb") as first:
            for _ in range(80):
                first.write(turns[0])
                second.write(turns[1])

    threading.Thread(target=write, daemon=True).start()
    assert sum(len(parse(chunk).reads) for chunk in lane_chunks(paths, 1000, 8)) == 320_000


def test_a_failure_is_reported_while_the_other_pipe_is_silent(tmp_path):
    silent = named_pipes(tmp_path)[0]
    with pytest.raises(DataError, match="Is a directory"):
        reads_of([silent, tmp_path])
    silent.open("wb").close()


def test_a_cut_off_mate_file_is_blamed_on_its_compression(tmp_path):
    first, second = map(gzip.compress, mate_files(1000, 1000))
    with pytest.raises(DataError, match=r"2\.fq: the compressed data are cut off"):
        reads_of(written(tmp_path, first, second[:-100]))


@pytest.mark.parametrize("form", ["plain", "gzip", "bgzf"])
def test_closing_early_stops_the_threads(tmp_path, monkeypatch, form):
    monkeypatch.setattr(lanes, "SMALLEST_LOAD", 10)
    monkeypatch.setattr(readahead, "PATIENCE_SECONDS", 10)
    before = set(threading.enumerate())
    unread = lane_chunks(written(tmp_path, *map(FORMATS[form], mate_files(5000, 5000))), 10, 4)
    next(unread)
    assert set(threading.enumerate()) - before
    unread.close()
    assert not set(threading.enumerate()) - before
