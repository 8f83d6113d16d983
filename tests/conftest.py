"""Keeps the suite out of the user's cache, seeds Hypothesis, and lists the back ends that can run here."""

import os
import tempfile

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("command", "reference_letters", "sam")


def pytest_configure(config):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"
    # One test needs two devices. With the flag set for all, it shares the first one's programs.
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    if os.environ.get("JAXALIGN_CACHE"):
        return
    if hasattr(config, "cache"):
        os.environ["JAXALIGN_CACHE"] = str(config.cache.mkdir("jaxalign"))
    else:
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAXALIGN_CACHE"] = folder.name


def pytest_generate_tests(metafunc):
    """A test that takes `device` runs on each back end. XLA's serves only GPUs, unless it is asked for."""
    if "device" in metafunc.fixturenames:
        from harness import DEVICES

        marks = {"cpu-xla": [pytest.mark.slow]}
        cases = [pytest.param(device, id=name, marks=marks.get(name, ())) for name, device in DEVICES.items()]
        metafunc.parametrize("device", cases)


def _indexed(sequences, folder):
    from jaxalign.cli.main import main

    (folder / "genome.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in sequences.items()))
    assert main(["index", "--quiet", str(folder / "genome.fa"), str(folder / "genome")]) == 0
    return folder / "genome"


@pytest.fixture(scope="session")
def genome_index(tmp_path_factory):
    """The prefix of an index of `samples.GENOME`."""
    from samples import GENOME

    return _indexed(GENOME, tmp_path_factory.mktemp("genome"))


@pytest.fixture(scope="session")
def repeats_index(tmp_path_factory):
    from repeats import REPEATS

    return _indexed(REPEATS, tmp_path_factory.mktemp("repeats"))


@pytest.fixture
def command(genome_index, tmp_path, capfd):
    from command import Command

    return Command(genome_index, tmp_path, capfd)


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
