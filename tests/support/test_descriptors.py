"""Outputs that name an open descriptor, and a standard error or terminal that fails."""

import os
import pty
import shlex
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from command import HANG_SECONDS

from jaxalign.errors import DataError
from jaxalign.io.files import atomic_output

# The real entry point, with a quick command in place of `jaxalign index`. It does all that a run does with
# its streams: it writes messages, shows progress, waits for input, and writes two outputs.
PROGRAM = """
import os, sys
from contextlib import suppress
from jaxalign.cli import index
from jaxalign.cli import main
from jaxalign.cli import progress
from jaxalign.io.files import atomic_output

def command(given, command_line, notify):
    with atomic_output(given["reference"]) as first, atomic_output(given["prefix"]) as second:
        with progress.progress_bar(True) as show:
            notify("begun")
            print("waiting", flush=True)
            sys.stdin.read()
            show(1)
        with suppress(OSError):
            os.write(2, b"from a library\\n")
        notify("done")
        first.write(b"records\\n")
        second.write(b"metrics\\n")

index.index = command
main.run(["index"])
"""
COMMAND = [sys.executable, "-c", PROGRAM]
VARIABLES = {"PYTHONPATH": str(Path(__file__).parents[2])}


def in_shell(folder, words):
    line = f"{shlex.join(COMMAND)} {words} </dev/null"
    return subprocess.run(
        line, shell=True, cwd=folder, env=os.environ | VARIABLES, capture_output=True, timeout=HANG_SECONDS
    )


def waiting_run(folder, *launcher, stderr=subprocess.PIPE):
    process = subprocess.Popen(
        [*launcher, *COMMAND, "out", "metrics"],
        cwd=folder,
        env=os.environ | VARIABLES,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
    )
    assert process.stdout.readline() == b"waiting\n"
    return process


@pytest.mark.parametrize("append", ["ab", "wb"])
@pytest.mark.parametrize(
    "name",
    [
        "/dev/fd/{}",
        "/dev/../dev//fd/{}",
        "/proc/self/fd/{}",
        "/proc/thread-self/fd/{}",
        "/proc/{process}/fd/{}",
        "link",
        "link to link",
        "folder/{}",
    ],
)
def test_every_name_of_a_descriptor_writes_at_its_position(tmp_path, name, append):
    with (tmp_path / "log").open(append, buffering=0) as log:
        (tmp_path / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        (tmp_path / "link to link").symlink_to("link")
        (tmp_path / "folder").symlink_to("/proc/self/fd")
        log.write(b"before ")
        with atomic_output(tmp_path / name.format(log.fileno(), process=os.getpid())) as out:
            out.write(b"output")
        log.write(b" after")
    assert (tmp_path / "log").read_bytes() == b"before output after"


def test_a_descriptor_may_be_a_socket_as_under_systemd():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        with atomic_output(f"/dev/fd/{ours.fileno()}") as out:
            out.write(b"output")
        assert theirs.recv(10) == b"output"


def test_a_pipe_that_does_not_block_gets_everything():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def write():
        with os.fdopen(writer, "wb"), atomic_output(f"/dev/fd/{writer}") as out:
            out.write(bytes(1_000_000))

    threading.Thread(target=write).start()
    with os.fdopen(reader, "rb") as pipe:
        assert len(pipe.read()) == 1_000_000


def test_a_descriptor_that_is_open_for_reading_is_refused_at_once(tmp_path):
    (tmp_path / "reads").write_text("kept")
    with (tmp_path / "reads").open() as reads, pytest.raises(DataError, match="cannot be written"):
        atomic_output(f"/dev/fd/{reads.fileno()}").__enter__()
    assert (tmp_path / "reads").read_text() == "kept"


@pytest.mark.parametrize("name", ["/dev/stderr", "/proc/$$/fd/2"])
def test_an_output_to_standard_error_is_added_to_the_log(tmp_path, name):
    (tmp_path / "log").write_text("earlier\n")
    line = f"exec 2>>log; {shlex.join(COMMAND)} out {name} </dev/null && true"
    subprocess.run(line, shell=True, cwd=tmp_path, env=os.environ | VARIABLES, check=True)
    assert (tmp_path / "log").read_text() == "earlier\nbegun\nfrom a library\ndone\nmetrics\n"


def test_a_descriptor_that_the_command_was_not_given_is_refused(tmp_path):
    run = in_shell(tmp_path, "out /dev/fd/4")
    assert run.returncode == 1 and b"/dev/fd/4: cannot be written" in run.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", "2</dev/null"])
def test_a_failing_standard_error_costs_no_output(tmp_path, redirection):
    run = in_shell(tmp_path, f"out metrics {redirection}")
    assert (run.returncode, run.stdout) == (0, b"waiting\n")
    assert (tmp_path / "out").read_text() == "records\n"


def test_an_output_lost_on_standard_error_fails_the_run_but_keeps_the_others(tmp_path):
    assert in_shell(tmp_path, "out /dev/stderr 2>/dev/full").returncode == 1
    assert (tmp_path / "out").read_text() == "records\n"


@pytest.mark.parametrize("connect", [pty.openpty, os.pipe])
def test_a_terminal_or_pipe_that_closes_during_the_run_costs_no_output(tmp_path, connect):
    far_end, near_end = connect()
    with waiting_run(tmp_path, stderr=near_end) as process:
        os.close(near_end)
        os.close(far_end)
    assert process.returncode == 0
    assert (tmp_path / "out").read_text() == "records\n"


def test_a_hang_up_cleans_up(tmp_path, request):
    # A suite that runs under nohup ignores SIGHUP, and its children would too.
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, inherited))
    with waiting_run(tmp_path) as process:
        process.send_signal(signal.SIGHUP)
        assert process.wait(HANG_SECONDS) == 130
    assert not list(tmp_path.iterdir())


def test_under_nohup_a_hang_up_changes_nothing(tmp_path):
    with waiting_run(tmp_path, "nohup") as process:
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 0
    assert (tmp_path / "out").read_text() == "records\n"
