"""What happens when the Pallas kernels do not compile, or are wrong. The GPU is played by the CPU."""

from dataclasses import replace

import jax
import pytest
from samples import PLAIN, read_of

from jaxalign.runtime import devices, gpu_memory, runner
from jaxalign.search import self_check
from jaxalign.search.batches import BatchSearch

READS = [read_of(PLAIN[:150])]


@pytest.fixture(autouse=True)
def unseen_gpu(monkeypatch, tmp_path):
    backend, choose = devices.Device.backend, devices.choose_devices

    def choose_pallas(choice, kernels):
        return [replace(choose("cpu")[0], kernels="pallas", kernels_asked_for=bool(kernels))]

    monkeypatch.setattr("jaxalign.aligner.choose_devices", choose_pallas)
    monkeypatch.setattr(devices, "choose_devices", choose_pallas)
    monkeypatch.setattr(devices.Device, "backend", lambda device: backend(choose("cpu")[0]))
    monkeypatch.setattr(gpu_memory, "free_bytes", lambda *_: 10**11)
    monkeypatch.setattr(self_check, "code_path", lambda *_: tmp_path / "code" / "check")
    (tmp_path / "code").mkdir()


@pytest.fixture(params=["in the check", "in the run"])
def kernels_that_fail(monkeypatch, request):
    load_programs = runner.load_programs

    def load_all_but_pallas(device, *arguments):
        if device.kernels == "pallas":
            raise jax.errors.JaxRuntimeError("ptxas is too old")
        return load_programs(device, *arguments)

    monkeypatch.setattr(runner, "load_programs", load_all_but_pallas)
    if request.param == "in the run":
        monkeypatch.setattr(self_check, "TESTED", {(None, jax.__version__)})


def test_kernels_that_were_asked_for_never_give_way(kernels_that_fail, command, tmp_path):
    assert (
        command.run(*command.inputs(READS), "--quiet", "--kernels", "pallas", "-o", tmp_path / "out.bam") == 1
    )
    [line] = command.err.splitlines()
    assert line.startswith("jaxalign: --kernels pallas:") and "ptxas is too old" in line
    assert not (tmp_path / "out.bam").exists()


def test_a_fallback_is_shown_under_quiet(kernels_that_fail, command, tmp_path):
    assert command.run(*command.inputs(READS), "--quiet", "-o", tmp_path / "out.bam") == 0
    [line] = command.err.splitlines()
    assert "ptxas is too old" in line and line.endswith("with XLA kernels")


def test_sound_kernels_are_checked_once_and_kept(command):
    for checks in 1, 0:
        command.lines(READS)
        assert command.err.count("Checking the Pallas kernels") == checks
        assert "XLA" not in command.err


def test_kernels_that_give_one_wrong_record_give_way(command, monkeypatch):
    expected, align = command.lines(READS), BatchSearch.align

    def align_wrongly(search, batch, fragments):
        for part in align(search, batch, fragments):
            records = part.records.copy()
            records["position"][0] += search.runner.device.kernels == "pallas"
            yield part._replace(records=records)

    monkeypatch.setattr(BatchSearch, "align", align_wrongly)
    monkeypatch.setattr(self_check, "code_path", lambda *_: None)
    assert command.lines(READS) == expected
    assert "give 1 wrong records of 400" in command.err and "with XLA kernels" in command.err
