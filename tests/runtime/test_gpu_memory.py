"""Fitting batches into a GPU's memory, and going on when it runs out. The GPU is played by the CPU."""

import random
from dataclasses import replace

import jax
import pytest
from samples import assorted_pairs

from jaxalign.errors import JaxalignError
from jaxalign.runtime import gpu_memory
from jaxalign.runtime.devices import choose_devices
from jaxalign.runtime.runner import Runner

GB = 10**9
READS = [read for pair in assorted_pairs(random.Random(1), 2500) for read in pair]


@pytest.mark.parametrize(
    ("free", "reads"), [(80 * GB, 2**18), (15 * GB, 2**18), (11.5 * GB, 2**16), (9.65 * GB, 2**12)]
)
def test_the_batch_follows_from_what_a_human_index_leaves_free(free, reads):
    assert gpu_memory.batch_that_fits(int(9.53 * GB), int(free)) == reads


def test_an_index_that_cannot_fit_is_refused_with_both_sizes():
    with pytest.raises(JaxalignError, match=r"takes 9\.53 GB, and the GPU has 8\.00 GB free"):
        gpu_memory.batch_that_fits(int(9.53 * GB), 8 * GB)


def with_room_for(monkeypatch, reads):
    run = Runner.run

    def run_if_it_fits(self, device, *arguments, **keywords):
        if device.batch_reads > reads:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return run(self, device, *arguments, **keywords)

    monkeypatch.setattr(Runner, "run", run_if_it_fits)


@pytest.mark.slow
def test_running_out_of_memory_halves_the_batch_and_changes_no_record(command, monkeypatch):
    expected = command.lines(READS)
    with_room_for(monkeypatch, 4000)
    assert command.lines(READS) == expected
    assert command.err.count("Out of memory; going on with 4,000 reads at a time") == 1


def test_with_no_room_for_the_smallest_batch_the_run_fails(command, monkeypatch, tmp_path):
    with_room_for(monkeypatch, 0)
    assert command.run(*command.inputs(READS), "-o", tmp_path / "out.bam") == 1
    assert "Out of memory" in command.err.splitlines()[-1]
    assert not (tmp_path / "out.bam").exists()


def test_a_full_card_gives_way_to_the_cpu_unless_it_was_asked_for(command, monkeypatch):
    [cpu] = choose_devices("cpu")
    card = replace(cpu, kernels="pallas")
    monkeypatch.setattr("jaxalign.aligner.choose_devices", lambda name, *_: [cpu if name == "cpu" else card])
    monkeypatch.setattr("jaxalign.runtime.devices.choose_devices", lambda *_: [cpu])
    monkeypatch.setattr(gpu_memory, "free_bytes", lambda *_: 0)
    assert command.lines(READS[:4], "--quiet") == command.lines(READS[:4], "--quiet", "--device", "auto")
    assert command.err.startswith("Leaving the GPU alone, as the index takes")
    assert command.run(*command.inputs(READS[:4]), "--device", "gpu") == 1
    assert "0.00 GB free" in command.err
