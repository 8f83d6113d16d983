"""Each way of failing gives one line and its exit code, and leaves no output behind."""

import gzip
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from command import HANG_SECONDS
from samples import PLAIN, read_of

from jaxalign.aligner import Aligner
from jaxalign.cli.main import main
from jaxalign.io import bgzf

READ = read_of(PLAIN[:150])
RECORD = f"@r0\n{READ.bases}\n+\n{READ.qualities}\n".encode()
BAD_READS = {
    "missing": None,
    "cut off": RECORD + RECORD[:100],
    "unequal lengths": RECORD + b"@r1\nACGT\n+\nIII\n",
    "not reads": b"to be or not to be\n",
    "cut-off gzip": gzip.compress(RECORD * 50)[:-12],
    "damaged gzip": gzip.compress(RECORD * 50)[:-8] + bytes(8),
    "too long": b"@r0\n" + b"A" * 1001 + b"\n+\n" + b"I" * 1001 + b"\n",
    "no newline": b"@" * 100_000,
    "long name": RECORD.replace(b"r0", b"r" * 255),
    "bad quality": RECORD[:-2] + b"\x80\n",
    "Phred+64": RECORD.replace(b"I", b"h"),
    "the reference": b">a\nACGT\n",
}
BAD_REFERENCES = {
    "missing": None,
    "empty": b"",
    "reads": RECORD,
    "protein": b">p\nMEEPQSDPSVEPPLSQETFSDLWKLLPENNVLSPLPSQAMDDLMLSPDDIEQWFTEDPGP\n",
    "duplicate names": b">a\nACGT\n>a\nACGT\n",
    "forbidden name": b">*a\nACGT\n",
}
BAD_INDEXES = {
    "truncated": lambda index: index[:-1000],
    "damaged": lambda index: index[:9000] + bytes([index[9000] ^ 1]) + index[9001:],
    "another version": lambda index: index[:8] + b"\xff" + index[9:],
    "a pickle that would make a folder": lambda index: b"cos\nmkdir\n(S'ran'\ntR.",
}


def written(path, content):
    if content is not None:
        path.write_bytes(content)
    return path


def assert_refused(command, options, code, named):
    before = {path: path.read_bytes() for path in command.folder.iterdir()}
    assert command.run("--quiet", *options) == code
    [line] = command.err.splitlines()
    assert line.startswith("jaxalign: ") and str(named) in line and "--debug" not in line
    assert {path: path.read_bytes() for path in command.folder.iterdir()} == before


@pytest.mark.parametrize("content", BAD_READS.values(), ids=BAD_READS)
def test_bad_reads(command, tmp_path, content):
    path = written(tmp_path / "bad.fq", content)
    assert_refused(command, ["-x", command.index, "-U", path, "-o", tmp_path / "out.bam"], 1, path)


@pytest.mark.parametrize(
    "content",
    [None, b"", RECORD * 2, RECORD.replace(b"r0", b"other")],
    ids=["missing", "short", "long", "name"],
)
def test_bad_second_mates(command, tmp_path, content):
    path = written(tmp_path / "bad.fq", content)
    options = (
        "-x",
        command.index,
        "-1",
        written(tmp_path / "good.fq", RECORD),
        "-2",
        path,
        "-o",
        tmp_path / "out.bam",
    )
    assert_refused(command, options, 1, path)


@pytest.mark.parametrize("content", BAD_REFERENCES.values(), ids=BAD_REFERENCES)
def test_bad_references(command, tmp_path, capfd, content):
    path = written(tmp_path / "bad.fa", content)
    assert_refused(command, [*command.inputs([READ]), "-x", path, "-o", tmp_path / "out.bam"], 1, path)
    assert main(["index", "--quiet", str(path), str(tmp_path / "prefix")]) == 1
    [line] = capfd.readouterr().err.splitlines()
    assert str(path) in line
    assert not list(tmp_path.glob("*prefix*"))


@pytest.mark.parametrize("batch_size", [1000, 8000])
def test_a_mate_missing_near_the_end_is_named_where_it_is_missing(command, tmp_path, batch_size):
    files = ["-x", command.index]
    for mate, bases in (1, "A" * 150), (2, "C" * 150):
        numbers = (n for n in range(1, 4601) if (mate, n) != (2, 4590))
        (tmp_path / f"{mate}.fq").write_text("".join(f"@r{n}\n{bases}\n+\n{'I' * 150}\n" for n in numbers))
        files += [f"-{mate}", tmp_path / f"{mate}.fq"]
    assert command.run(*files, "--batch-size", batch_size, "-o", tmp_path / "out.bam") == 1
    assert "2.fq: record 4,590 ('@r4591')" in command.err.splitlines()[-1]


def test_the_same_file_as_both_mates(command, tmp_path):
    path = written(tmp_path / "reads.fq", RECORD)
    assert_refused(command, ["-x", command.index, "-1", path, "-2", path], 2, path)


@pytest.mark.parametrize("spoil", BAD_INDEXES.values(), ids=BAD_INDEXES)
def test_bad_indexes(command, tmp_path, monkeypatch, spoil):
    monkeypatch.chdir(tmp_path)
    path = written(tmp_path / "cut.jxi", spoil(command.index.with_suffix(".jxi").read_bytes()))
    options = *command.inputs([READ]), "-x", tmp_path / "cut", "-o", tmp_path / "out.bam"
    assert_refused(command, options, 1, path)


def test_a_stale_index(command, tmp_path):
    fasta = written(tmp_path / "own.fa", f">a\n{READ.bases}\n".encode())
    assert main(["index", "--quiet", str(fasta), str(tmp_path / "own")]) == 0
    written(fasta, f">a\nA{READ.bases}\n".encode())
    assert_refused(command, [*command.inputs([READ]), "-x", tmp_path / "own"], 1, fasta)


def test_a_late_fault_leaves_an_earlier_output_untouched(command, tmp_path):
    path, output = (
        written(tmp_path / "bad.fq", RECORD * 100 + b"@r"),
        written(tmp_path / "out.bam", b"earlier"),
    )
    assert_refused(command, ["-x", command.index, "-U", path, "--batch-size", 30, "-o", output], 1, path)


def test_a_bam_in_a_pipe_lacks_its_end_if_the_run_fails(command, tmp_path):
    os.mkfifo(pipe := tmp_path / "out.bam")
    path = written(tmp_path / "bad.fq", RECORD * 8000 + b"@r\nA\n+\n\n")
    with ThreadPoolExecutor(1) as reader:
        content = reader.submit(pipe.read_bytes)
        options = "-U", path, "--batch-size", 1000, "--compression-level", 0, "-o", pipe
        assert command.run("-x", command.index, *options) == 1
    assert content.result().startswith(bgzf.HEADER) and not content.result().endswith(bgzf.END_BLOCK)


def test_a_full_disk_under_one_output_leaves_none_of_the_others(command, tmp_path):
    options = *command.inputs([READ]), "-o", tmp_path / "out.bam", "--un", tmp_path / "un.fq"
    assert_refused(command, [*options, "--al", "/dev/full"], 1, "/dev/full: cannot be written")


def test_a_worker_that_fails_leaves_no_output(command, tmp_path, monkeypatch):
    def fail(self, batch, fragments):
        raise MemoryError("no room")

    options = *command.inputs([READ]), "--quiet", "-o", tmp_path / "out.bam"
    monkeypatch.setattr(Aligner, "align_batch", fail)
    assert command.run(*options) == 1
    assert command.err == "jaxalign: MemoryError: no room (--debug shows where)\n"
    assert [path.name for path in tmp_path.iterdir()] == ["reads-U.fq"]


def test_a_read_that_goes_missing_is_noticed(command, tmp_path, monkeypatch):
    align = Aligner.align_batch

    def lose_one(self, batch, fragments):
        return (part.split(len(part.records) - 1)[0] for part in align(self, batch, fragments))

    monkeypatch.setattr(Aligner, "align_batch", lose_one)
    options = *command.inputs([READ] * 3), "-o", tmp_path / "out.bam"
    assert_refused(command, options, 1, "3 reads came in but 2 were written")


def test_an_output_that_cannot_be_written(command, tmp_path):
    path = tmp_path / "absent" / "out.bam"
    assert_refused(command, [*command.inputs([READ]), "-o", path], 1, path)


@pytest.mark.parametrize("name", ["reads-U.fq", "link.fq", "own.fa", "prefix.jxi"])
def test_an_output_that_is_an_input(command, tmp_path, name):
    inputs = command.inputs([READ])
    (tmp_path / "link.fq").symlink_to("reads-U.fq")
    written(tmp_path / "own.fa", f">a\n{READ.bases}\n".encode())
    written(tmp_path / "prefix.jxi", command.index.with_suffix(".jxi").read_bytes())
    index = tmp_path / ("own.fa" if name == "own.fa" else "prefix")
    assert_refused(command, [*inputs, "-x", index, "-S", tmp_path / name], 2, name)


@pytest.mark.parametrize(
    "options",
    [
        ["--nonsense"],
        ["-1", "mates.fq"],
        ["-p", "0"],
        ["--batch-size", "many"],
        ["-I", "600", "-X", "500"],
        ["-X", "-1"],
        ["--rg", "SM:sample"],
        ["--rg-id", "two\tfields"],
        ["--rg", "SM:a\n@SQ", "--rg-id", "a"],
        ["--preserve-tags"],
        ["--device", "abacus"],
        ["--device", "cpu:99"],
        ["--kernels", "pallas"],
        ["-o", "out.txt"],
    ],
    ids=" ".join,
)
def test_bad_usage(command, monkeypatch, tmp_path, options):
    monkeypatch.chdir(tmp_path)
    assert_refused(command, [*command.inputs([READ]), "-o", "out.bam", *options], 2, options[0])


def test_debug_shows_the_traceback(command, tmp_path):
    assert command.run("-x", command.index, "-U", tmp_path / "absent.fq", "--debug") == 1
    assert "Traceback" in command.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_stops_a_run_that_waits_for_reads(command, tmp_path, request, number):
    # A suite that runs in the background ignores SIGINT, and its children would too.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    with command.spawn("-x", command.index, "-U", "-", "-o", "out.bam") as process:
        try:
            assert any(line.startswith("Aligning on") for line in process.stderr)
            process.send_signal(number)
            assert process.wait(HANG_SECONDS) == 130
        finally:
            process.kill()
        assert process.stderr.read() == "jaxalign: interrupted\n"
    assert not list(tmp_path.iterdir())


def test_a_kill_leaves_the_earlier_output_and_no_other_that_looks_finished(command, tmp_path):
    output = written(tmp_path / "out.bam", b"earlier")
    with command.spawn(
        "-x", command.index, "-U", "-", "-o", output, "--al", "al.fq", "--batch-size", 1000
    ) as process:
        try:
            process.stdin.write(RECORD.decode() * 34_000)
            process.stdin.flush()
            deadline = time.monotonic() + HANG_SECONDS
            while not any(path.stat().st_size for path in tmp_path.glob(".al.fq*")):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            process.kill()
    assert [(path, path.read_bytes()) for path in tmp_path.glob("[!.]*")] == [(output, b"earlier")]


def test_a_closed_pipe_ends_the_run_quietly(command):
    with command.spawn(*command.inputs([READ] * 5000), "--quiet") as process:
        try:
            assert process.stdout.readline().startswith("@HD")
            process.stdout.close()
            assert process.wait(HANG_SECONDS) == 141
        finally:
            process.kill()
        assert process.stderr.read() == ""
