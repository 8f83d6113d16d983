"""`jaxalign align`: connects the index, the devices, the reads and the outputs."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import Any

from jaxalign.cli.arguments import gathered
from jaxalign.cli.progress import progress_bar
from jaxalign.index.alt import alt_notice
from jaxalign.index.cache import index_inputs, open_index
from jaxalign.index.store import release_pages
from jaxalign.options import Input, Options, Output, Running
from jaxalign.support.collector import resume_collector
from jaxalign.support.ordered import already_begun
from jaxalign.support.timing import Clock


def _import_jax(running: Running) -> None:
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
    # All of it here, so that the two threads never import one module at the same time.
    import jaxalign.runtime.devices  # noqa: F401


def _start_devices(running: Running) -> None:
    from jaxalign.runtime.devices import choose_devices

    choose_devices(running.device, running.kernels)


def _use_the_wait(starting: Future[None]) -> None:
    """A GPU takes a second to start, without the GIL. Meanwhile this loads what the first batch will need."""
    from jaxalign.reads.memory import batch_from_sequences

    batch_from_sequences(["A"])  # Numba sets itself up when its first loop is loaded
    if not starting.done():
        with suppress(Exception):  # the runner reports it, if these kernels are wanted after all
            import jaxalign.backends.pallas  # noqa: F401
    starting.result()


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
        starter = ThreadPoolExecutor(1)
        importing = starter.submit(_import_jax, running)
        starting = starter.submit(_start_devices, running)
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
            importing.result()
            from jaxalign.aligner import Aligner
            from jaxalign.pipeline import align_chunks
            from jaxalign.search.fragments.lanes import LaneFragments

            _use_the_wait(starting)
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
            gpu=aligner.devices[0].jax_device.local_hardware_id if aligner.devices[0].is_gpu else None,
        )
        resume_collector()
        with progress_bar(not running.quiet) as progress, clock("all batches"):
            summary = align_chunks(run, aligner, chunks, lanes.fragments, sinks, progress)
        notify(summary.text(options).rstrip("\n"))
        with clock("finish"):
            for sink in sinks:
                sink.finish()
    if running.time:
        for stage, seconds in clock.seconds.items():
            print(f"time: {stage}: {seconds:.2f} s", file=sys.stderr)
