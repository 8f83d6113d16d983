"""Each way of failing gives one line and its exit code, and leaves no output behind."""

import gzip
import signal

import pytest
from command import HANG_SECONDS
from samples import PLAIN, pair_at, read_of

from jaxalign.cli.main import main

READ = read_of(PLAIN[:150])
RECORD = f"@r0\n{READ.bases}\n+\n{READ.qualities}\n".encode()
BAD_READS = {
    "missing": None,
    "cut off": RECORD + RECORD[:100],
    "unequal lengths": RECORD + b"@r1\nACGT\n+\nIII\n",
    "not reads": b"to be or not to be\n",
    "cut-off gzip": gzip.compress(RECORD * 50)[:-12],
    "too long": b"@r0\n" + b"A" * 1001 + b"\n+\n" + b"I" * 1001 + b"\n",
}
BAD_REFERENCES = {
    "missing": None,
    "empty": b"",
    "reads": RECORD,
    "protein": b">p\nMEEPQSDPSVEPPLSQETFSDLWKLLPENNVLSPLPSQAMDDLMLSPDDIEQWFTEDPGP\n",
    "duplicate names": b">a\nACGT\n>a\nACGT\n",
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
    options = *command.inputs([pair_at(0, 300)]), "-2", path, "-o", tmp_path / "out.bam"
    assert_refused(command, options, 1, path)


@pytest.mark.parametrize("content", BAD_REFERENCES.values(), ids=BAD_REFERENCES)
def test_bad_references(command, tmp_path, capfd, content):
    path = written(tmp_path / "bad.fa", content)
    assert_refused(command, [*command.inputs([READ]), "-x", path, "-o", tmp_path / "out.bam"], 1, path)
    assert main(["index", "--quiet", str(path), str(tmp_path / "prefix")]) == 1
    [line] = capfd.readouterr().err.splitlines()
    assert str(path) in line
    assert not list(tmp_path.glob("*prefix*"))


def test_a_truncated_index(command, tmp_path):
    path = written(tmp_path / "cut.jxi", command.index.with_suffix(".jxi").read_bytes()[:-1000])
    options = *command.inputs([READ]), "-x", tmp_path / "cut", "-o", tmp_path / "out.bam"
    assert_refused(command, options, 1, path)


def test_a_late_fault_leaves_an_earlier_output_untouched(command, tmp_path):
    path, output = (
        written(tmp_path / "bad.fq", RECORD * 100 + b"@r"),
        written(tmp_path / "out.bam", b"earlier"),
    )
    assert_refused(command, ["-x", command.index, "-U", path, "--batch-size", 30, "-o", output], 1, path)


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
        ["--device", "abacus"],
        ["--device", "cpu:99"],
        ["--kernels", "pallas"],
        ["-o", "out.cram"],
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


def test_a_closed_pipe_ends_the_run_quietly(command):
    with command.spawn(*command.inputs([READ] * 5000), "--quiet") as process:
        try:
            assert process.stdout.readline().startswith("@HD")
            process.stdout.close()
            assert process.wait(HANG_SECONDS) == 141
        finally:
            process.kill()
        assert process.stderr.read() == ""
