"""The entry point: runs a command, and turns each way of failing into one line and an exit code."""

import importlib
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from jaxalign.caches import discard_temporary_cache
from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.errors import JaxalignError
from jaxalign.interrupts import INTERRUPTED, stop_on_signals
from jaxalign.options import Common

CLOSED_PIPE = 141


def main(argv: list[str]) -> int:
    try:
        given = parse_arguments(argv)
        common = gathered(Common, given)

        def notify(line: str) -> None:
            if not common.quiet:
                print(line, file=sys.stderr, flush=True)

        # Each command imports its own libraries, since they take a while to load.
        command = given["command"]
        module = importlib.import_module(f"jaxalign.cli.{command}")
        getattr(module, command)(given, ["jaxalign", *argv], notify)
    except BrokenPipeError:
        return CLOSED_PIPE
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED, argv)
    except JaxalignError as error:
        return _fail(str(error), error.exit_code, argv)
    except Exception as error:
        return _fail(f"{type(error).__name__}: {error} (--debug shows where)", 1, argv)
    return 0


def _fail(message: str, exit_code: int, argv: list[str]) -> int:
    if "--debug" in argv:
        traceback.print_exc()
    print("jaxalign:", " ".join(message.splitlines()), file=sys.stderr)
    return exit_code


def run(command: Sequence[str] = ()) -> NoReturn:
    stop_on_signals()
    exit_code = main([*command, *sys.argv[1:]])
    discard_temporary_cache()
    sys.stderr.flush()
    # Outputs are closed by now. A normal exit would wait for threads that are still compiling or aligning.
    os._exit(exit_code)


def run_as_bowtie2() -> NoReturn:
    run(["align"])
