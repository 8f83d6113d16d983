"""All genomes, and all devices of a kind, share their programs."""

import bisect
import random
from functools import partial

import jax
import numpy as np
import pytest
from harness import compiled, untouched_index
from samples import random_bases

from jaxalign import Aligner, Running
from jaxalign.backends.work import take
from jaxalign.index.build import build_index
from jaxalign.index.layout import LONGEST_TEXT, PADDING
from jaxalign.index.reference import Reference
from jaxalign.kernels.tables import sequence_at
from jaxalign.runtime import programs
from jaxalign.runtime.transfer import as_table, compiled_shapes, flat_tables, to_device

RNG = random.Random(1)
ONE = {"one": random_bases(RNG, 3000)}
MANY = {f"contig{number}": random_bases(RNG, 400) for number in range(300)}


def index_of(sequences, **parameters):
    return build_index(Reference.from_sequences(sequences), 1, **parameters)


def places_of_last_sequence(sequences, running, **parameters):
    *_, last = sequences.values()
    mate = last[240:390].translate(str.maketrans("ACGT", "TGCA"))[::-1]
    found = Aligner(index_of(sequences, **parameters), running=running).align([last[10:160]], [mate])
    return found.sequence.tolist(), found.position.tolist()


def forbid_compiling(monkeypatch):
    monkeypatch.setattr(programs, "_LOADED", {})
    monkeypatch.setattr(programs, "_compile", lambda *_: pytest.fail("a stage was compiled"))


def test_a_new_genome_compiles_nothing(device, monkeypatch):
    running = Running(device="gpu" if device.is_gpu else "cpu", kernels=device.kernels)
    assert places_of_last_sequence(ONE, running) == ([0, 0], [10, 240])
    forbid_compiling(monkeypatch)
    found = places_of_last_sequence(MANY, running, sample_rates=(4, 32), jump_length=9)
    assert found == ([299, 299], [10, 240])


def test_nor_does_another_device_of_the_kind(monkeypatch):
    places_of_last_sequence(ONE, Running(device="cpu:0"))
    forbid_compiling(monkeypatch)
    assert places_of_last_sequence(ONE, Running(device="cpu:1")) == ([0, 0], [10, 240])


def test_the_longest_text_has_the_shapes_of_the_shortest():
    small = index_of(ONE)
    longest = untouched_index(small, LONGEST_TEXT, sequences=10**8)
    cpu = jax.devices("cpu")[0]
    assert compiled_shapes(flat_tables(longest), cpu) == compiled_shapes(flat_tables(small), cpu)


def placed(tables, device):
    return to_device(tables, compiled_shapes(tables, device.jax_device), device.jax_device)


def test_a_stray_index_reads_the_nearest_real_word(device):
    tables = flat_tables(index_of(ONE))._replace(samples=as_table(np.uint32([5, 6, 7])))
    places = np.int32([-(2**31), -1, 1, 3, 2**30, 2**31 - 1])
    assert compiled(device, take)(placed(tables, device).samples, places).tolist() == [5, 5, 6, 7, 7, 7]


def test_each_position_finds_its_sequence_however_many_there_are(device):
    find = compiled(device, partial(device.backend().map, sequence_at))
    tables = flat_tables(index_of(ONE))
    for count in 1, 2, 3, 64, 65, 4097, 300_000:
        starts = PADDING + np.cumsum([0, *RNG.choices([0, 1, 2, 10_000], k=count)], dtype=np.uint32)
        near = [int(start) + RNG.randint(-1, 1) for start in RNG.choices(starts, k=510)]
        positions = [0, 2**32 - 1, *near]
        own = placed(tables._replace(starts=as_table(starts), sequences=np.int32(count)), device)
        expected = [max(bisect.bisect_right(starts, position, hi=count) - 1, 0) for position in positions]
        assert find(own, np.uint32(positions), np.int32(512)).tolist() == expected
