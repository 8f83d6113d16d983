"""The entry point: runs a command, and turns each way of failing into one line and an exit code."""

import os
import signal
import sys
import traceback
from typing import NoReturn

from jaxalign.caches import discard_temporary_cache
from jaxalign.cli.arguments import parse_arguments
from jaxalign.errors import JaxalignError

INTERRUPTED, CLOSED_PIPE = 130, 141


def main(argv: list[str]) -> int:
    try:
        arguments = parse_arguments(argv)

        def notify(line: str) -> None:
            if not arguments.quiet:
                print(line, file=sys.stderr, flush=True)

        # Each command imports its own libraries, since they take a while to load.
        if arguments.command == "index":
            from jaxalign.index.cache import index_fasta

            index_fasta(arguments.reference, arguments.prefix, arguments.threads, notify)
        else:
            from jaxalign.cli.align import align

            align(arguments, ["jaxalign", *argv], notify)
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


def run() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    exit_code = main(sys.argv[1:])
    discard_temporary_cache()
    sys.stderr.flush()
    # Outputs are closed by now. A normal exit would wait for threads that are still compiling or aligning.
    os._exit(exit_code)
