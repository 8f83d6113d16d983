"""Aligning batches of reads on one device."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

import jax
import numpy as np

from jaxalign.alignments import ALIGNMENT
from jaxalign.devices import Device
from jaxalign.index.layout import Index
from jaxalign.options import Options
from jaxalign.placement import place_index
from jaxalign.programs import Programs, load_programs
from jaxalign.reads.batch import ReadBatch, pack_symbols
from jaxalign.stages.context import make_settings
from jaxalign.stages.flow import Inputs
from jaxalign.stages.reduce import Fragments
from jaxalign.timing import Clock

# Reads are padded to one of these widths. Those up to COMMON_WIDTH go together, at the width of the
# longest; longer ones go apart, so that they do not slow the rest.
WIDTHS = np.array([64, 128, 160, 256, 512, 1024])
COMMON_WIDTH = 160
# Batches on a GPU at once: one fills the gaps in which the other waits for the host.
GPU_BATCHES = 2


class Aligner:
    """Any number of threads may call `align` at once."""

    def __init__(
        self,
        index: Index,
        options: Options,
        paired: bool,
        device: Device,
        clock: Clock,
        notify: Callable[[str], None],
    ) -> None:
        self.device, self._paired, self._clock, self._notify = device, paired, clock, notify
        self._index = place_index(index, device.jax_device)
        self._settings = jax.device_put(make_settings(options, paired), device.jax_device)
        self._programs: dict[tuple[int, ...], Programs] = {}
        self._loading = threading.Lock()
        self._turn: AbstractContextManager = (
            threading.Semaphore(GPU_BATCHES) if device.is_gpu else nullcontext()
        )
        self._buffers = threading.local()

    def align(self, batch: ReadBatch, fragments: Fragments | None) -> tuple[np.ndarray, np.ndarray]:
        """The two arrays that `alignments` describes."""
        parts = [
            (rows, *self._align_rows(batch, rows, shape, fragments)) for rows, shape in self._groups(batch)
        ]
        if len(parts) == 1:
            return parts[0][1:]
        alignments = np.empty(len(batch.reads), ALIGNMENT)
        gaps = np.zeros((len(batch.reads), max((part[2].shape[1] for part in parts), default=1)), np.int32)
        for rows, own_alignments, own_gaps in parts:
            alignments[rows], gaps[rows, : own_gaps.shape[1]] = own_alignments, own_gaps
        return alignments, gaps

    def _groups(self, batch: ReadBatch) -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
        """Rows of the batch that go to the device together, and the shape that they are padded to."""
        lengths = batch.reads["length"]
        if self._paired:
            lengths = np.maximum(lengths[0::2], lengths[1::2]).repeat(2)
        narrower = -1
        for widest in WIDTHS[(WIDTHS >= COMMON_WIDTH)]:
            rows = np.flatnonzero((lengths > narrower) & (lengths <= widest)).astype(np.int32)
            narrower = widest
            if len(rows):
                width = int(WIDTHS[np.searchsorted(WIDTHS, lengths[rows].max())])
                capacity = self.device.batch_reads >> (width // COMMON_WIDTH).bit_length() * (
                    width > COMMON_WIDTH
                )
                yield from (
                    (rows[at : at + capacity], (capacity, width)) for at in range(0, len(rows), capacity)
                )

    def _align_rows(
        self, batch: ReadBatch, rows: np.ndarray, shape: tuple[int, int], fragments: Fragments | None
    ) -> tuple[np.ndarray, np.ndarray]:
        with self._clock("pack"):
            symbols = vars(self._buffers).setdefault(str(shape), np.empty(shape, np.uint8))
            pack_symbols(batch, rows, symbols)
            lengths, hashes = np.zeros(shape[0], np.int32), np.zeros(shape[0], np.uint32)
            lengths[: len(rows)], hashes[: len(rows)] = (
                batch.reads["length"][rows],
                batch.reads["name_hash"][rows],
            )
        with self._clock("to device"):
            placed = jax.device_put((fragments, symbols, lengths, hashes), self.device.jax_device)
            inputs = Inputs(self._index, self._settings, *jax.block_until_ready(placed))
        programs = self._programs_for(inputs)
        with self._turn:
            done: dict = {}
            for name, program in programs.items():
                with self._clock(name):
                    done = {**done, name: program(inputs, done)}
                    if self._clock.exact:
                        jax.block_until_ready(done[name])
            results = jax.block_until_ready(done.pop("report"))
            done.clear()
        with self._clock("from device"):
            alignments, gaps = (array[: len(rows)] for array in jax.device_get(results))
        return alignments.view(ALIGNMENT)[:, 0], gaps

    def _programs_for(self, inputs: Inputs) -> Programs:
        shape = inputs.symbols.shape
        with self._loading:
            if shape not in self._programs:
                with self._clock("load or compile"):
                    self._programs[shape] = self._load(inputs)
        return self._programs[shape]

    def _load(self, inputs: Inputs) -> Programs:
        try:
            return load_programs(self.device, inputs)
        except Exception as error:
            if self.device.kernels != "pallas":
                raise
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
        self.device = dataclasses.replace(self.device, kernels="xla")
        self._notify(f"The Pallas kernels cannot run here ({reason}); going on with {self.device}")
        return load_programs(self.device, inputs)
