"""`jaxalign align`: connects the index, the devices, the reads and the outputs."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

from jaxalign.cli.arguments import gathered
from jaxalign.cli.progress import progress_bar
from jaxalign.index.alt import alt_notice
from jaxalign.index.cache import index_inputs, open_index
from jaxalign.index.store import release_pages
from jaxalign.options import Input, Options, Output, Running
from jaxalign.support.ordered import already_begun
from jaxalign.support.timing import Clock


def _start_devices(running: Running) -> None:
    """Imports JAX, having set what it reads only once."""
    # To leave room for other jobs, take GPU memory as it is needed, and not in regions that double.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async")
    if "XLA_PYTHON_CLIENT_MEM_FRACTION" not in os.environ:  # JAX refuses to have both
        os.environ.setdefault("XLA_CLIENT_MEM_FRACTION", "1")
    os.environ.setdefault("PJRT_NPROC", str(running.threads))  # the size of XLA's own thread pool
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if running.device.startswith("cpu"):
        jax.config.update("jax_platforms", "cpu")
    from jaxalign.runtime.devices import choose_devices

    choose_devices(running.device, running.kernels)


def align(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    """Runs the command. JAX starts on another thread while the outputs and the index are opened."""
    source = gathered(Input, given)
    output = gathered(Output, given)
    options = gathered(Options, given)
    output.check_mode(options.split)
    running = gathered(Running, given)
    threads = running.threads
    clock = Clock(exact=running.time)
    with ExitStack() as stack:
        starting = ThreadPoolExecutor(1).submit(_start_devices, running)
        with clock("start"):
            from jaxalign.cli.limit_log import LimitLog
            from jaxalign.cli.outputs import claims, open_sinks
            from jaxalign.reads.chunks import read_chunks
            from jaxalign.reads.lanes import checked_files
            from jaxalign.sink import Run

            inputs = [*index_inputs(given["index"]), *checked_files(source), *given.get("header_files", [])]
            sinks = open_sinks(source, output, claims(stack, inputs), stack, threads)
        with clock("open index"):
            index = open_index(given["index"], threads, notify)
        if options.alt_aware and (notice := alt_notice(index)):
            notify(notice)
        with clock("start"):
            starting.result()
            from jaxalign.aligner import Aligner
            from jaxalign.pipeline import align_chunks
            from jaxalign.search.fragments.lanes import LaneFragments

        with clock("place index"):
            aligner = Aligner(index, options, running, notify=notify, clock=clock)
        log = LimitLog(source, options, notify)
        lanes = LaneFragments(aligner.learn_fragments, log.announce)
        chunks = lanes.learning(
            stack.enter_context(closing(read_chunks(source, aligner.batch_reads, threads)))
        )
        # The header waits for the first chunk, and so for the first lane's limit.
        chunks = already_begun(chunks)
        if running.debug_read is not None:
            from jaxalign.explain.sink import ExplainRead

            sinks.append(ExplainRead(running.debug_read, lanes.fragments))
        if aligner.devices[0].is_gpu:
            release_pages(index)
        run = Run(
            index=index,
            source=source,
            options=options,
            command_line=command_line,
            devices=[str(device) for device in aligner.devices],
            fragment_limits=lanes.limits,
            comments=[*given.get("header_lines", []), *log.header_comments()],
            threads=threads,
            clock=clock,
            notify=notify,
            gpu=aligner.devices[0].jax_device if aligner.devices[0].is_gpu else None,
        )
        with progress_bar(not running.quiet) as progress, clock("all batches"):
            summary = align_chunks(run, aligner, chunks, lanes.fragments, sinks, progress)
        notify(summary.text(options).rstrip("\n"))
        with clock("finish"):
            for sink in sinks:
                sink.finish()
    if running.time:
        for stage, seconds in clock.seconds.items():
            print(f"time: {stage}: {seconds:.2f} s", file=sys.stderr)
