"""The entry point: runs a command, and turns each way of failing into one line and an exit code."""

import importlib
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.cli.bwa_arguments import parse_bwa_arguments
from jaxalign.errors import DataError, JaxalignError
from jaxalign.options import Common
from jaxalign.support.collector import pause_collector
from jaxalign.support.cuda import wake_card
from jaxalign.support.descriptors import guard_standard_streams
from jaxalign.support.interrupts import INTERRUPTED, stop_on_signals

CLOSED_PIPE = 141
ALIGNING_COMMANDS = "align", "bowtie2", "mem", "compile"
# Any other command is run by the module of its own name. A module's function has the module's name.
MODULES = {
    "link-bowtie2": "bowtie2.link",
    "bowtie2-build": "bowtie2.build",
    "bowtie2-inspect": "bowtie2.inspect",
}

_log = logging.getLogger("jaxalign")


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, since the progress bar puts its own in its place.
        print(record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def _messages(quiet: bool) -> Iterator[None]:
    """Prints the package's log on standard error. Under --quiet, only its warnings are left."""
    printer = _Printer()
    level = _log.level
    propagate = _log.propagate
    _log.setLevel(logging.WARNING if quiet else logging.INFO)
    _log.propagate = False  # a library may have given the root logger a handler
    _log.addHandler(printer)
    try:
        yield
    finally:
        _log.removeHandler(printer)
        _log.setLevel(level)
        _log.propagate = propagate


def main(argv: list[str]) -> int:
    """Runs one command in this process, and returns its exit code."""
    try:
        given = parse_bwa_arguments(argv[1:]) if argv[:1] == ["mem"] else parse_arguments(argv)
        with _messages(gathered(Common, given).quiet):
            if given["command"] in ALIGNING_COMMANDS:
                wake_card(given.get("device", "auto"))
            # Each command imports its own libraries, since they take a while to load.
            command = "samples" if "sample_sheet" in given else given["command"]
            module = importlib.import_module(f"jaxalign.cli.{MODULES.get(command, command)}")
            getattr(module, module.__name__.rpartition(".")[2])(given, ["jaxalign", *argv], _log.info)
        _raise_deferred_error()
    except BrokenPipeError:
        return CLOSED_PIPE
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED, argv)
    except JaxalignError as error:
        return _fail(str(error), error.exit_code, argv)
    except Exception as error:
        return _fail(f"{type(error).__name__}: {error} (--debug shows where)", 1, argv)
    return 0


def _raise_deferred_error() -> None:
    from jaxalign.io.files import deferred_errors  # slow to import, and --help has no use for it

    if deferred_errors:
        cause = deferred_errors.pop().strerror
        raise DataError(f"standard error: cannot be written ({cause}); the other outputs are complete")


def _fail(message: str, exit_code: int, argv: list[str]) -> int:
    if "--debug" in argv:
        traceback.print_exc()
    print("jaxalign:", " ".join(message.splitlines()), file=sys.stderr)
    return exit_code


def run(command: Sequence[str] = ()) -> NoReturn:
    """Runs the installed command, with its own handling of signals and streams, and ends the process."""
    guard_standard_streams()
    stop_on_signals()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts a spinning thread for each core
    if set(ALIGNING_COMMANDS) & {*command, *sys.argv[1:2]}:
        pause_collector()
    exit_code = main([*command, *sys.argv[1:]])
    sys.stderr.flush()
    # Outputs are closed by now. A normal exit would wait for threads that are still compiling or aligning.
    os._exit(exit_code)


def run_as_bowtie2() -> NoReturn:
    run(["bowtie2"])
