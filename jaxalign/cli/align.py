"""`jaxalign align`: connects the index, the devices, the reads and the outputs."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from jaxalign.cli.arguments import gathered
from jaxalign.cli.progress import progress_bar
from jaxalign.cli.start import Start
from jaxalign.index.cache import index_inputs
from jaxalign.io.overwriting import Inputs
from jaxalign.options import Input, Options, Output, Running


def align(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    """Runs the command. The slow imports come late, so that they overlap JAX's."""
    source = gathered(Input, given)
    output = gathered(Output, given)
    options = gathered(Options, given)
    output.check_mode(options.split)
    running = gathered(Running, given)
    start = Start(running)
    with ExitStack() as stack:
        with start.clock("start"):
            from jaxalign.cli.outputs import claims, open_sinks
            from jaxalign.reads.lanes import checked_files

            inputs = [*index_inputs(given["index"]), *checked_files(source), *given.get("header_files", [])]
            sinks = open_sinks(source, output, claims(stack, Inputs(inputs)), stack, running.threads)
        aligner = start.aligner(given["index"], options, notify)
        from jaxalign.cli.one_sample import Reporter, align_sample

        reporter = Reporter(notify, start.clock, progress_bar(not running.quiet))
        align_sample(aligner, source, sinks, running, command_line, reporter, given.get("header_lines", []))
    start.print_times()
