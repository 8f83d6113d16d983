"""Runs single kernels and stages on each back end, over a small text that plain Python can search."""

import dataclasses
import functools
import mmap
import random

import jax
import numpy as np
import oracles
import pytest
from samples import random_bases, substituted

from jaxalign.index.build import build_index
from jaxalign.index.layout import PADDING
from jaxalign.index.reference import Reference
from jaxalign.kernels.tables import Layout, Strands
from jaxalign.options import Options
from jaxalign.runtime.devices import choose_devices
from jaxalign.runtime.programs import tracing
from jaxalign.runtime.transfer import as_table, compiled_shapes, flat_tables, to_device
from jaxalign.stages.context import make_plan, make_settings

ITEMS = 128  # a Pallas launch needs a multiple of this
LAYOUT = Layout(words=3, planes=7)
OPTIONS = Options()
SETTINGS = make_settings(OPTIONS, paired=False)

DEVICES = {"cpu-llvm": choose_devices("cpu")[0], "cpu-xla": choose_devices("cpu", "xla")[0]}
if (_best := choose_devices()[0]).is_gpu:
    DEVICES |= {f"gpu-{kernels}": choose_devices("gpu", kernels)[0] for kernels in ("xla", _best.kernels)}


def plan_for(device, options=OPTIONS):
    """The device's own plan, with chunks so small that tests fill several."""
    backend = device.backend()
    changes = {"sizes": dataclasses.replace(backend.sizes, bands=ITEMS // 4, tracebacks=ITEMS // 4)}
    if device.kernels == "xla":
        changes["machines"] = 48
    return make_plan(
        dataclasses.replace(backend, **changes), options, make_settings(options, False), LAYOUT.width
    )


def compiled(device, function):
    """`function`, compiled on its first call, with its results on the host."""
    jitted = jax.jit(function)

    def call(*arguments):
        with tracing():
            return jax.device_get(jitted(*jax.device_put(arguments, device.jax_device)))

    return call


def columns(kind, rows, **types):
    """Rows of numbers as one `kind` of arrays, which are int32 unless a field is given another type."""
    fields = zip(kind._fields, zip(*rows, strict=True), strict=True)
    return kind(*(np.array(values, types.get(name, np.int32)) for name, values in fields))


def strands_of(strands, bonus=0):
    codes = np.zeros((len(strands), LAYOUT.width), np.uint8)
    for row, (bases, qualities) in zip(codes, strands, strict=True):
        row[: len(bases)] = [
            "ACGTN".index(base)
            + 8 * bonus
            + 8 * (oracles.N_PENALTY if base == "N" else oracles.mismatch_penalty(quality))
            for base, quality in zip(bases, qualities, strict=True)
        ]
    planes = [np.packbits(codes >> bit & 1, bitorder="little").view("<u4") for bit in range(LAYOUT.planes)]
    return Strands(codes.reshape(-1), np.stack(planes, axis=1).reshape(-1))


def _sequences():
    rng = random.Random(1)
    unit = random_bases(rng, 100)
    copies = [substituted(unit, rng.sample(range(100), n % 4)) + random_bases(rng, 20) for n in range(16)]
    simple = "A" * 90 + random_bases(rng, 50) + "CA" * 50 + "GAT" * 30
    gappy = "".join(random_bases(rng, 110) + "N" * run for run in (1, 1, 2, 5, 12, 40, 0))
    return {"copies": "".join(copies), "simple": simple, "gappy": gappy, "plain": random_bases(rng, 900)}


SEQUENCES = _sequences()
INSIDE = range(PADDING, PADDING + sum(map(len, SEQUENCES.values())))


@functools.cache
def _index(sample_rates):
    return build_index(Reference.from_sequences(SEQUENCES), 1, sample_rates)


@functools.cache
def searched_text():
    """The text as the FM-indexes hold it, with made-up bases for Ns and padding."""
    words = _index(None).tables.text.tolist()
    return "".join("ACGT"[(low >> i & 1) + 2 * (high >> i & 1)] for low, high, _ in words for i in range(32))


TEXT = "N" * PADDING + "".join(SEQUENCES.values()) + "N" * PADDING


@functools.cache
def suffix_array(direction):
    text = searched_text()[:: -1 if direction else 1]
    return sorted(range(len(text) + 1), key=lambda start: text[start : start + 200])


def _after_zeros(table, zeros):
    """Pages that are never written take no memory."""
    room = np.frombuffer(mmap.mmap(-1, 4 * (zeros + table.size), mmap.MAP_PRIVATE), np.uint32)
    room[zeros:] = table.reshape(-1)
    return as_table(room)


# Moved on by these, the text's rows and positions lie across 2**31, or just under 2**32.
SHIFTS = {"small": 0, "across 2**31": 2**31 - 6400, "under 2**32": 2**32 - 2**15}
every_shift = pytest.mark.parametrize("shift", SHIFTS.values(), ids=SHIFTS)


def index_on(device, shift=0, sample_rates=None):
    """The index, as if `shift` more bases and rows came before its own."""
    if device.is_gpu and shift > 2**31:
        pytest.skip("on a GPU the empty pages take real memory")
    index = _index(sample_rates)
    flat, tables, by = flat_tables(index), index.tables, np.uint32(shift)
    if shift:
        blocks, samples = tables.blocks.copy(), tables.samples.copy()
        blocks[:, :4] += by
        samples[: len(searched_text()) // index.sample_rates[0] + 1] += by
        flat = flat._replace(
            text=_after_zeros(tables.text, shift // 32 * 3),
            blocks=_after_zeros(blocks, shift // 64 * 16),
            marks=_after_zeros(tables.marks, shift // 32 * 4),
            jumps=as_table(tables.jumps + by),
            samples=as_table(samples),
            whole_text_rows=tuple(tables.whole_text_rows + by),
            text_length=flat.text_length + by,
        )
        flat.blocks.words[:16] = blocks[:2].reshape(-1)  # a search with no jump starts from row 0
    return to_device(flat, compiled_shapes(flat, device.jax_device), device.jax_device)


def untouched_index(small, bases, sequences):
    """An index with the shapes of a text this long, and no memory behind them."""

    def untouched(*shape):
        return np.broadcast_to(np.uint32(0), shape)

    tables = small.tables._replace(
        starts=untouched(sequences),
        text=untouched(bases // 32, 3),
        blocks=untouched(2 * (bases // 64 + 1), 8),
        jumps=untouched(2 * 4**12, 2),
        marks=untouched(2 * (bases // 32 + 1), 2),
        samples=untouched(bases // 4 + 1 + bases // 32 + 1),
    )
    return dataclasses.replace(small, tables=tables)
