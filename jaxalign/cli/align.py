"""`jaxalign align`: checks the arguments, and connects the index, the devices and the files."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jaxalign.cli.progress import progress_bar
from jaxalign.errors import UsageError
from jaxalign.files import STANDARD_STREAM, atomic_output
from jaxalign.index.cache import open_index
from jaxalign.index.store import index_path, release_pages
from jaxalign.options import Options
from jaxalign.output.header import check_read_group, header_text
from jaxalign.timing import Clock

if TYPE_CHECKING:
    from jaxalign.devices import Device


def _read_paths(arguments: Namespace) -> list[Path]:
    mates = [path for path in (arguments.first, arguments.second) if path]
    if arguments.unpaired and not mates:
        return [arguments.unpaired]
    if len(mates) == 2 and not arguments.unpaired:
        return mates
    raise UsageError("give either -U READS, or both -1 R1 and -2 R2")


def _output(arguments: Namespace, inputs: list[Path]) -> tuple[Path, bool]:
    """Its path, and whether it is BAM."""
    path = arguments.output or arguments.sam or STANDARD_STREAM
    extension = path.suffix.lower()
    if arguments.output and extension not in (".bam", ".sam"):
        raise UsageError(f"-o {path}: the name must end in .bam or .sam; -S writes SAM under any name")
    for source in inputs:
        with suppress(OSError):
            if path.is_file() and path.samefile(source):
                raise UsageError(f"{path}: the output would overwrite an input; choose another name")
    return path, bool(arguments.output) and extension == ".bam"


def _start_devices(arguments: Namespace) -> list["Device"]:
    """Imports JAX, having set what it reads only once."""
    # To leave room for other jobs, take GPU memory as it is needed, and not in regions that double.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async")
    if "XLA_PYTHON_CLIENT_MEM_FRACTION" not in os.environ:  # JAX refuses to have both
        os.environ.setdefault("XLA_CLIENT_MEM_FRACTION", "1")
    os.environ.setdefault("PJRT_NPROC", str(arguments.threads))  # the size of XLA's own thread pool
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if arguments.device.startswith("cpu"):
        jax.config.update("jax_platforms", "cpu")
    from jaxalign.devices import choose_devices

    return choose_devices(arguments.device, arguments.kernels)


def align(arguments: Namespace, command_line: list[str], notify: Callable[[str], None]) -> None:
    paths, threads = _read_paths(arguments), arguments.threads
    path, bam = _output(arguments, [*paths, arguments.index, index_path(arguments.index)])
    check_read_group(arguments.rg_id, arguments.rg)
    options = Options(seed=arguments.seed, min_fragment=arguments.minins, max_fragment=arguments.maxins)
    clock = Clock(exact=arguments.time)
    with atomic_output(path) as output:
        starting = ThreadPoolExecutor(1).submit(_start_devices, arguments)
        with clock("open index"):
            index = open_index(arguments.index, threads, notify)
        with clock("start"):
            from jaxalign.output.compression import DEFAULT_COMPRESSION_LEVEL
            from jaxalign.output.encoder import Encoder
            from jaxalign.reads.chunks import read_chunks

            devices = starting.result()
            from jaxalign.aligner import Aligner
            from jaxalign.pipeline import align_chunks, learn_from_leading_pairs

        for device in devices:
            cannot = device.is_gpu and device.kernels == "xla" and not arguments.kernels
            notify(
                f"Aligning on {device}"
                + (", as the Pallas kernels cannot run on this card" if cannot else "")
            )
        with clock("place index"):
            aligners = [Aligner(index, options, len(paths) == 2, device, clock, notify) for device in devices]
        with closing(
            read_chunks(paths, arguments.batch_size or min(a.device.batch_reads for a in aligners), threads)
        ) as all_chunks:
            chunks: Iterator = all_chunks
            fragments, comments = None, []
            if len(paths) == 2:
                with clock("learn fragments"):
                    fragments, pairs, chunks = learn_from_leading_pairs(aligners[0], chunks, options)
                if options.max_fragment is None:
                    comments.append(
                        f"Longest concordant fragment (-X): {fragments.longest}, learnt from {pairs} pairs"
                    )
                    notify(comments[-1])
            if devices[0].is_gpu:
                release_pages(index)
            header = header_text(index, arguments.rg_id, arguments.rg, command_line, comments)
            level = (
                DEFAULT_COMPRESSION_LEVEL
                if arguments.compression_level is None
                else arguments.compression_level
            )
            encoder = Encoder(index, header, arguments.rg_id, bam, level)
            with progress_bar(not arguments.quiet) as progress, clock("all batches"):
                summary = align_chunks(aligners, chunks, fragments, encoder, output, threads, clock, progress)
    notify(summary.text().rstrip("\n"))
    if arguments.time:
        for stage, seconds in clock.seconds.items():
            print(f"time: {stage}: {seconds:.2f} s", file=sys.stderr)
