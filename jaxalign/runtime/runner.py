"""Running stages on one device, and going on when it runs out of memory or cannot run the kernels."""

import logging
import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxalign.errors import JaxalignError
from jaxalign.index.layout import Index
from jaxalign.index.store import release_pages
from jaxalign.options import Options
from jaxalign.runtime import gpu_memory
from jaxalign.runtime.devices import Device, is_cuda
from jaxalign.runtime.programs import Programs, load_programs
from jaxalign.runtime.transfer import compiled_shapes, flat_tables, to_device, to_host
from jaxalign.stages.context import Observer, make_plan
from jaxalign.stages.flow import Flow, Inputs
from jaxalign.stages.packing import Packed
from jaxalign.support.timing import Clock

_log = logging.getLogger("jaxalign")


def _out_of_memory(error: Exception) -> bool:
    return "RESOURCE_EXHAUSTED" in str(error) or "OUT_OF_MEMORY" in str(error)


def cannot_run(error: Exception) -> str:
    """Puts the failure of a kernel into the words that `Runner.give_up_pallas` takes."""
    return f"cannot run here ({type(error).__name__}: {str(error).partition(os.linesep)[0]})"


class Runner:
    """Holds the index on one device, and runs stages there.

    Any number of threads may use one at once. Each passes the `device` that it saw when it began. JAX's
    64-bit mode is on meanwhile, since counts of hits would otherwise be cut off.
    """

    def __init__(
        self,
        index: Index,
        options: Options,
        device: Device,
        clock: Clock,
        notify: Callable[[str], None],
        observer: Observer | None = None,
        may_fall_back: bool = True,
    ) -> None:
        tables = flat_tables(index, options.alt_aware)
        self._turn: AbstractContextManager = nullcontext()
        if device.is_gpu:
            index_bytes = sum(table.nbytes for table in jax.tree.leaves(tables))
            free = gpu_memory.free_bytes(device.jax_device, is_cuda(device.jax_device))
            fitting = gpu_memory.batch_that_fits(index_bytes, free, options.lists)
            if is_cuda(device.jax_device):
                card_size = gpu_memory.card_bytes(device.jax_device)
                fitting = min(fitting, gpu_memory.usual_batch(card_size, options.lists))
            device = replace(device, batch_reads=min(device.batch_reads, fitting))
            self._turn = threading.Semaphore(gpu_memory.BATCHES_AT_ONCE)
        self.index = index
        self.options = options
        self.device = device
        self.clock = clock
        self._notify = notify
        self._observer = observer
        self._may_fall_back = may_fall_back
        self.table_shapes = compiled_shapes(tables, device.jax_device)
        self._host_tables = tables
        self._programs: dict[tuple, Programs] = {}
        self._announced: set[int] = set()  # widths
        self._lock = threading.Lock()

    def send_index(self) -> None:
        """Sets the tables on their way, before the first `run`. Later copies to the device queue behind them.

        Meanwhile the first reads are parsed and the programs loaded, which need only shapes.
        """
        mover = ThreadPoolExecutor(1)
        self._tables = mover.submit(to_device, self._host_tables, self.table_shapes, self.device.jax_device)
        if self.device.is_gpu:
            mover.submit(release_pages, self.index)
        mover.shutdown(wait=False)

    def place(self, arrays: Any) -> Any:
        """Starts copying arrays to the device. They must not be changed until the copies are ready."""
        with self.clock("to device"), jax.enable_x64():
            return jax.device_put(arrays, self.device.jax_device)

    def fetch(self, arrays: Any) -> Any:
        """Returns the device's arrays as NumPy's."""
        with self.clock("from device"), jax.enable_x64():
            return to_host(arrays, self.device.jax_device)

    def fetch_rows(self, packed: Packed) -> np.ndarray:
        """Returns a copy of the filled rows, since pinned memory is scarce. Empty blocks are not fetched."""
        count, size = int(packed.rows), len(packed.blocks[0])
        blocks = self.fetch(packed.blocks[: count // size + 1])
        return np.concatenate([block[: count - number * size] for number, block in enumerate(blocks)])

    def run(self, device: Device, flow: Flow, inputs: Inputs, done: dict, keep: Collection[str]) -> dict:
        """Runs the flow's stages in order, and returns the results of those named in `keep`.

        The rest are freed before another batch's turn. stages/flow.py says what `done` holds. The inputs'
        reference is `table_shapes`.
        """
        programs = self.load(device, flow, inputs, done)
        with self.clock("wait for index"):
            inputs = inputs._replace(reference=self._tables.result())
        with self.clock("to device"):  # or else the batches that have their turn would wait too
            jax.block_until_ready(inputs.symbols)
        with self._turn, jax.enable_x64():
            for name, program in programs.items():
                with self.clock(name):
                    done = {**done, name: program(inputs, done)}
                    if self.clock.exact:
                        jax.block_until_ready(done[name])
            done = jax.block_until_ready({name: done[name] for name in keep})
        return done

    def halve_batch(self, device: Device, error: Exception) -> None:
        """Halves the device's batch size if the error is a lack of memory, and else raises it."""
        if not _out_of_memory(error) or device.batch_reads <= gpu_memory.SMALLEST_BATCH:
            raise error
        self._change(
            device, replace(device, batch_reads=device.batch_reads // 2), "Out of memory", self._notify
        )

    def load(self, device: Device, flow: Flow, inputs: Inputs, done: dict) -> Programs:
        """Returns the flow's programs. Of the reads in `inputs`, only the shapes are used."""
        if self.device.kernels == "xla":  # Pallas's may have been given up since the caller began
            device = replace(device, kernels="xla")
        width = inputs.symbols.shape[1]
        key = device, width, inputs.fragments is None, *flow

        def announce() -> None:
            if width in self._announced:
                return
            self._announced.add(width)
            self._notify(
                f"Compiling the search for reads of up to {width} bases on {device}; "
                f"it is kept for later runs{'' if self.index.parts else ', with any genome'}"
            )

        try:
            with self._lock:
                if key not in self._programs:
                    with self.clock("load or compile"):
                        # Even stored kernels need their back end imported, for XLA to find their runtime.
                        plan = make_plan(
                            device.backend(), self.options, jax.device_get(inputs.settings), width
                        )
                        plan = replace(plan.for_index(inputs.reference), observer=self._observer)
                        self._programs[key] = load_programs(device, plan, flow, inputs, done, announce)
            return self._programs[key]
        except Exception as error:
            if device.kernels != "pallas" or not self._may_fall_back or _out_of_memory(error):
                raise
            fallback = self.give_up_pallas(device, cannot_run(error))
        return self.load(fallback, flow, inputs, done)

    def give_up_pallas(self, device: Device, fault: str) -> Device:
        """Goes on with XLA's kernels, and says why. It fails instead if Pallas's were asked for."""
        if device.kernels_asked_for:
            raise JaxalignError(
                f"--kernels pallas: the kernels {fault}; leave the option out, or pass --kernels xla"
            )
        fallback = replace(device, kernels="xla")
        self._change(device, fallback, f"The Pallas kernels {fault}", _log.warning)
        return fallback

    def _change(self, old: Device, new: Device, why: str, tell: Callable[[str], None]) -> None:
        """Several threads may meet one obstacle; the first makes the change."""
        with self._lock:
            if self.device == old:
                self.device = new
                tell(f"{why}; going on with {new.batch_reads:,} reads at a time on {new}")
