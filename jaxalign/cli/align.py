"""`jaxalign align`: connects the index, the devices, the reads and the outputs."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxalign.cli.arguments import gathered
from jaxalign.cli.progress import progress_bar
from jaxalign.index.cache import index_inputs, open_index
from jaxalign.index.store import release_pages
from jaxalign.options import Input, Options, Output, Running
from jaxalign.timing import Clock

if TYPE_CHECKING:
    from jaxalign.devices import Device


def _start_devices(running: Running) -> list["Device"]:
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
    from jaxalign.devices import choose_devices

    return choose_devices(running.device, running.kernels)


def align(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    source, output = gathered(Input, given), gathered(Output, given)
    options, running = gathered(Options, given), gathered(Running, given)
    threads, clock = running.threads, Clock(exact=running.time)
    inputs = [*index_inputs(given["index"]), *(Path(n) for _, ns in source.lanes for n in ns)]
    with ExitStack() as stack:
        starting = ThreadPoolExecutor(1).submit(_start_devices, running)
        with clock("start"):
            from jaxalign.cli.outputs import claims, open_sinks
            from jaxalign.reads.chunks import read_chunks
            from jaxalign.sink import Run

            sinks = open_sinks(source, output, claims(stack, inputs), stack)
        with clock("open index"):
            index = open_index(given["index"], threads, notify)
        with clock("start"):
            devices = starting.result()
            from jaxalign.aligner import DeviceAligner
            from jaxalign.pipeline import align_chunks, learn_from_leading_pairs

        for device in devices:
            cannot = device.is_gpu and device.kernels == "xla" and not running.kernels
            notify(f"Aligning on {device}" + ", as the Pallas kernels cannot run on this card" * cannot)
        with clock("place index"):
            aligners = [DeviceAligner(index, options, device, clock, notify) for device in devices]
        batch_reads = running.batch_size or min(aligner.device.batch_reads for aligner in aligners)
        chunks: Iterator = stack.enter_context(closing(read_chunks(source, batch_reads, threads)))
        with clock("learn fragments"):
            fragments, pairs, chunks = learn_from_leading_pairs(aligners[0], chunks, options)
        comments = []
        if pairs is not None and options.max_fragment is None:
            comments.append(
                f"Longest concordant fragment (-X): {fragments.longest}, learnt from {pairs} pairs"
            )
            notify(comments[-1])
        if devices[0].is_gpu:
            release_pages(index)
        longest = None if pairs is None else int(fragments.longest)
        names = [str(device) for device in devices]
        run = Run(index, source, options, command_line, names, longest, comments, threads, clock, notify)
        with progress_bar(not running.quiet) as progress, clock("all batches"):
            summary = align_chunks(run, aligners, chunks, fragments, sinks, progress)
        notify(summary.text(options).rstrip("\n"))
        with clock("finish"):
            for sink in sinks:
                sink.finish()
    if running.time:
        for stage, seconds in clock.seconds.items():
            print(f"time: {stage}: {seconds:.2f} s", file=sys.stderr)
