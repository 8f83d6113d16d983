"""The start of a command that aligns: JAX comes up on another thread while files are opened on this one."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jaxalign.index.alt import alt_notice
from jaxalign.index.cache import open_index
from jaxalign.options import Options, Running
from jaxalign.support.cuda import sleep_while_waiting
from jaxalign.support.timing import Clock

if TYPE_CHECKING:
    from jaxalign.aligner import Aligner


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

    for device in choose_devices(running.device, running.kernels):
        if device.card_number is not None:
            sleep_while_waiting(device.card_number)  # the cores have other batches to encode


def _use_the_wait(starting: Future[None]) -> None:
    """A GPU takes a second to start, without the GIL. Meanwhile this loads what the first batch will need."""
    from jaxalign.reads.memory import batch_from_sequences

    batch_from_sequences(["A"])  # Numba sets itself up when its first loop is loaded
    if not starting.done():
        with suppress(Exception):  # the runner reports it, if these kernels are wanted after all
            import jaxalign.backends.pallas  # noqa: F401
    starting.result()


class Start:
    """Making one sets JAX starting. Until `aligner` has returned, import nothing that imports JAX."""

    def __init__(self, running: Running) -> None:
        self.clock = Clock(exact=running.time)
        self._running = running
        starter = ThreadPoolExecutor(1)
        self._importing = starter.submit(_import_jax, running)
        self._starting = starter.submit(_start_devices, running)

    def aligner(self, prefix: Path, options: Options, notify: Callable[[str], None]) -> "Aligner":
        """Opens the index, waits for the devices, and sends the index on its way to them."""
        with self.clock("open index"):
            index = open_index(prefix, self._running.threads, notify)
        if options.alt_aware and (notice := alt_notice(index)):
            notify(notice)
        with self.clock("start"):
            self._importing.result()
            import jaxalign.cli.one_sample  # noqa: F401
            from jaxalign.aligner import Aligner

            _use_the_wait(self._starting)
        with self.clock("place index"):
            return Aligner(index, options, self._running, notify=notify, clock=self.clock)

    def print_times(self) -> None:
        if self._running.time:
            for stage, seconds in self.clock.seconds.items():
                print(f"time: {stage}: {seconds:.2f} s", file=sys.stderr)
