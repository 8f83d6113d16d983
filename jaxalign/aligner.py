"""Aligning batches of reads on one device."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import jax
import numpy as np

from jaxalign import gpu_memory
from jaxalign.alignments import ALIGNMENT, Alignments
from jaxalign.buffers import BufferPool
from jaxalign.devices import Device
from jaxalign.fragments import APART, outer_spans
from jaxalign.index.layout import Index
from jaxalign.options import Options
from jaxalign.placement import flat_tables, to_host
from jaxalign.programs import Programs, load_programs
from jaxalign.reads.batch import ReadBatch, pack_symbols
from jaxalign.stages.context import make_settings
from jaxalign.stages.flow import Inputs
from jaxalign.stages.reduce import Fragments
from jaxalign.timing import Clock

# Reads are padded to one of these widths. The short ones go together, at the width of the longest among
# them. Each long width goes apart, so that it does not slow the rest, and with fewer reads at a time.
SHORT_WIDTHS = 64, 128, 160
LONG_WIDTHS = 256, 512, 1024


def _by_width(lengths: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    narrower, longest = -1, lengths.max(initial=-1)
    for widest in SHORT_WIDTHS[-1], *LONG_WIDTHS:
        if longest > narrower and (rows := np.flatnonzero((lengths > narrower) & (lengths <= widest))).size:
            own_longest = longest if longest <= widest else lengths[rows].max()
            yield next(w for w in SHORT_WIDTHS + LONG_WIDTHS if w >= own_longest), rows.astype(np.int32)
        narrower = widest


def _out_of_memory(error: Exception) -> bool:
    return "RESOURCE_EXHAUSTED" in str(error) or "OUT_OF_MEMORY" in str(error)


class DeviceAligner:
    """Any number of threads may call `align` at once."""

    def __init__(
        self,
        index: Index,
        options: Options,
        device: Device,
        clock: Clock,
        notify: Callable[[str], None],
    ) -> None:
        tables = flat_tables(index)
        self._turn: AbstractContextManager = nullcontext()
        if device.is_gpu:
            index_bytes = sum(table.nbytes for table in jax.tree.leaves(tables))
            fitting = gpu_memory.batch_that_fits(index_bytes, gpu_memory.free_bytes(device.jax_device))
            device = replace(device, batch_reads=min(device.batch_reads, fitting))
            self._turn = threading.Semaphore(gpu_memory.BATCHES_AT_ONCE)
        self.device, self._clock, self._notify = device, clock, notify
        self._index, self._settings = jax.device_put(
            (tables, [make_settings(options, paired) for paired in (False, True)]), device.jax_device
        )
        self._programs: dict[tuple[Device, int], Programs] = {}
        self._lock = threading.Lock()
        self._symbols = BufferPool(device.batch_reads * SHORT_WIDTHS[-1])

    def align(self, batch: ReadBatch, fragments: Fragments) -> Iterator[Alignments]:
        yield Alignments(*self._best(batch, fragments if batch.paired else None))

    def outer_spans(self, batch: ReadBatch, pairs: int) -> np.ndarray:
        batch = replace(batch, reads=batch.reads[: 2 * pairs])
        return outer_spans(self._best(batch, APART)[0], batch.reads["length"])

    def _best(self, batch: ReadBatch, fragments: Fragments | None) -> tuple[np.ndarray, np.ndarray]:
        lengths = batch.reads["length"]
        lengths = np.maximum(lengths[0::2], lengths[1::2]).repeat(2) if batch.paired else lengths.copy()
        parts = [part for group in _by_width(lengths) for part in self._in_parts(batch, *group, fragments)]
        if len(parts) == 1:
            return parts[0][1:]
        alignments = np.empty(len(lengths), ALIGNMENT)
        gaps = np.zeros((len(lengths), max((part[2].shape[1] for part in parts), default=1)), np.int32)
        for rows, own_alignments, own_gaps in parts:
            alignments[rows], gaps[rows, : own_gaps.shape[1]] = own_alignments, own_gaps
        alignments["read"] = np.arange(len(lengths))
        return alignments, gaps

    def _in_parts(
        self, batch: ReadBatch, width: int, rows: np.ndarray, fragments: Fragments | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """As many rows at a time as the device takes, which is halved whenever its memory runs out."""
        while rows.size:
            device = self.device
            capacity = device.batch_reads * 128 // width if width in LONG_WIDTHS else device.batch_reads
            try:
                results = self._run(device, self._pack(batch, rows[:capacity], (capacity, width), fragments))
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                if not _out_of_memory(error) or device.batch_reads <= gpu_memory.SMALLEST_BATCH:
                    raise
                self._change(device, replace(device, batch_reads=device.batch_reads // 2), "Out of memory")
                continue
            alignments, gaps = (array[: rows.size] for array in results)
            yield rows[:capacity], alignments.view(ALIGNMENT)[:, 0], gaps
            rows = rows[capacity:]

    def _pack(
        self, batch: ReadBatch, rows: np.ndarray, shape: tuple[int, int], fragments: Fragments | None
    ) -> tuple:
        with self._clock("pack"):
            symbols = self._symbols.take()[: shape[0] * shape[1]].reshape(shape)
            pack_symbols(batch, rows, symbols)
            lengths, hashes = np.zeros(shape[0], np.int32), np.zeros(shape[0], np.uint32)
            lengths[: rows.size] = batch.reads["length"][rows]
            hashes[: rows.size] = batch.reads["name_hash"][rows]
        return fragments, symbols, lengths, hashes

    def _run(self, device: Device, packed: tuple) -> list[np.ndarray]:
        with self._clock("to device"):
            placed = jax.block_until_ready(jax.device_put(packed, device.jax_device))
        inputs = Inputs(self._index, self._settings[placed[0] is not None], *placed)
        programs = self._programs_for(device, inputs)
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
            return to_host(results, device.jax_device)

    def _programs_for(self, device: Device, inputs: Inputs) -> Programs:
        key = device, inputs.symbols.shape[1], inputs.fragments is None
        try:
            with self._lock:
                if key not in self._programs:
                    with self._clock("load or compile"):
                        self._programs[key] = load_programs(device, inputs)
            return self._programs[key]
        except Exception as error:
            if device.kernels != "pallas" or _out_of_memory(error):
                raise
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
        fallback = replace(device, kernels="xla")
        self._change(device, fallback, f"The Pallas kernels cannot run here ({cause})")
        return self._programs_for(fallback, inputs)

    def _change(self, old: Device, new: Device, why: str) -> None:
        """Several threads may meet one obstacle; the first makes the change."""
        with self._lock:
            if self.device == old:
                self.device = new
                self._notify(f"{why}; going on with {new.batch_reads:,} reads at a time on {new}")
