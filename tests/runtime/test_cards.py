"""What each kind of card is given. The cards are stand-ins, with the properties that JAX reports."""

import ctypes
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from harness import untouched_index

from jaxalign.index.build import build_index
from jaxalign.index.reference import Reference
from jaxalign.runtime import gpu_memory
from jaxalign.runtime.devices import choose_devices, why_not_pallas
from jaxalign.runtime.transfer import compiled_shapes, flat_tables
from jaxalign.support import cuda

GIB = 2**30


def card(capability, multiprocessors=132, memory=80 * GIB):
    return SimpleNamespace(
        platform="gpu",
        compute_capability=capability,
        core_count=multiprocessors,
        local_hardware_id=0,
        memory_stats=lambda: {"bytes_limit": memory} if memory else None,
    )


def chosen(monkeypatch, card):
    monkeypatch.setattr(jax, "devices", lambda platform: [card])
    return choose_devices()[0]


@pytest.mark.parametrize(
    ("capability", "version", "obstacle"),
    [
        *((capability, (0, 11, 0), None) for capability in ("8.0", "8.6", "8.9", "9.0", "10.0", "12.0")),
        *((capability, (0, 10, 2), None) for capability in ("9.0", "10.0")),
        *((capability, (0, 10, 2), "install JAX 0.11 or later") for capability in ("8.0", "8.9", "12.0")),
        ("7.5", (0, 12, 0), "need compute capability 8.0, and it has 7.5"),
        ("gfx90a", (0, 12, 0), "only for NVIDIA's"),
    ],
)
def test_pallas_is_used_where_this_jax_can_run_it(monkeypatch, capability, version, obstacle):
    monkeypatch.setattr(jax, "__version_info__", version)
    assert chosen(monkeypatch, card(capability)).kernels == ("xla" if obstacle else "pallas")
    assert not obstacle or obstacle in why_not_pallas(card(capability))


@pytest.mark.parametrize(("multiprocessors", "reads"), [(148, 2**18), (108, 2**18), (58, 2**17), (28, 2**16)])
def test_the_batch_follows_from_the_size_of_the_card(monkeypatch, multiprocessors, reads):
    assert chosen(monkeypatch, card("8.6", multiprocessors)).batch_reads == reads


@pytest.mark.parametrize("memory", [4, 8, 12, 16, 24, 80])
@pytest.mark.parametrize("allocator_has_limit", [True, False])
def test_the_tables_never_claim_more_than_xla_thinks_the_card_has(monkeypatch, memory, allocator_has_limit):
    monkeypatch.setattr("jaxalign.runtime.gpu_memory.total_bytes", lambda number: memory * GIB)
    stand_in = card("8.6")
    stand_in.memory_stats = lambda: {"bytes_limit": memory * GIB * allocator_has_limit}
    tables = flat_tables(build_index(Reference.from_sequences({"one": "ACGT" * 50}), 1))
    shapes = jax.tree.leaves(compiled_shapes(tables, stand_in))
    assert min(memory / 2, 13) * GIB < 4 * sum(np.prod(leaf.shape) for leaf in shapes) < 0.8 * memory * GIB


@pytest.mark.parametrize("memory", [12.4e9, 12.8e9, 16.7e9, 23.6e9, 42.4e9, 85e9])  # as drivers report them
@pytest.mark.parametrize("lists", [False, True])
def test_a_human_genome_has_the_programs_of_a_tiny_one(memory, lists):
    stand_in = card("8.6", memory=int(memory))
    tiny = build_index(Reference.from_sequences({"one": "ACGT" * 50}), 1)
    found = []
    for tables in flat_tables(tiny), flat_tables(untouched_index(tiny, 3_100_000_000, sequences=10**6)):
        index_bytes = sum(table.nbytes for table in jax.tree.leaves(tables))
        fitting = gpu_memory.batch_that_fits(index_bytes, int(memory - 0.5e9), lists)
        reads = min(fitting, gpu_memory.usual_batch(gpu_memory.card_bytes(stand_in), lists))
        found.append((compiled_shapes(tables, stand_in), reads))
    assert found[0] == found[1]
    assert reads >= (2**15 if lists else 2**16)


def test_without_nvidias_driver_jaxs_own_count_of_memory_serves(monkeypatch):
    def missing(name):
        raise OSError(f"{name}: cannot open shared object file")

    monkeypatch.setattr(ctypes, "CDLL", missing)
    cuda._driver.cache_clear()
    assert gpu_memory.free_bytes(card("9.0", memory=12 * GIB), is_cuda=True) == 12 * GIB
    unknown = gpu_memory.free_bytes(card("gfx90a", memory=None), is_cuda=False)
    assert gpu_memory.batch_that_fits(10**10, unknown) == gpu_memory.LARGEST_BATCH
