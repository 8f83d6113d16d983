"""What happens when the Pallas kernels do not compile. The GPU is played by the CPU."""

from dataclasses import replace

import jax
import pytest
from samples import PLAIN, read_of

from jaxalign.runtime import devices, gpu_memory, runner

READS = [read_of(PLAIN[:150])]


@pytest.fixture(autouse=True)
def gpu_whose_kernels_fail(monkeypatch):
    load_programs, backend, choose = runner.load_programs, devices.Device.backend, devices.choose_devices

    def choose_pallas(choice, kernels):
        return [replace(choose("cpu")[0], kernels="pallas", kernels_asked_for=bool(kernels))]

    def load_all_but_pallas(device, *arguments):
        if device.kernels == "pallas":
            raise jax.errors.JaxRuntimeError("ptxas is too old")
        return load_programs(device, *arguments)

    monkeypatch.setattr("jaxalign.aligner.choose_devices", choose_pallas)
    monkeypatch.setattr(devices, "choose_devices", choose_pallas)
    monkeypatch.setattr(devices.Device, "backend", lambda device: backend(replace(device, kernels="xla")))
    monkeypatch.setattr(gpu_memory, "free_bytes", lambda jax_device: 10**11)
    monkeypatch.setattr(runner, "load_programs", load_all_but_pallas)


def test_kernels_that_were_asked_for_never_give_way(command, tmp_path):
    assert (
        command.run(*command.inputs(READS), "--quiet", "--kernels", "pallas", "-o", tmp_path / "out.bam") == 1
    )
    [line] = command.err.splitlines()
    assert line.startswith("jaxalign: --kernels pallas:") and "ptxas is too old" in line
    assert not (tmp_path / "out.bam").exists()


def test_a_fallback_is_shown_under_quiet(command, tmp_path):
    assert command.run(*command.inputs(READS), "--quiet", "-o", tmp_path / "out.bam") == 0
    [line] = command.err.splitlines()
    assert "ptxas is too old" in line and line.endswith("with XLA kernels")
