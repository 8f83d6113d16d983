"""A read's record depends on nothing but the read: not on its batch, the threads or the device."""

import random

import pytest
from command import HANG_SECONDS, checked_records, record_lines
from harness import DEVICES
from samples import PLAIN, TRIPLE, Read, assorted_pairs, library, read_of

from jaxalign.search.fragments import sample

PAIRS = assorted_pairs(random.Random(1), 400)
READS = [read for pair in PAIRS for read in pair]
SHORT_READS = [Read(read.bases[: 20 + n % 45], read.qualities[: 20 + n % 45]) for n, read in enumerate(READS)]


@pytest.mark.parametrize("fragments", [READS, PAIRS], ids=["unpaired", "paired"])
def test_threads_and_batch_size_change_nothing(command, fragments):
    expected = command.lines(fragments, "-p", 1)
    checked_records(expected, fragments)
    for threads, batch_size in (4, 47), (2, 400), (1, 799):
        assert command.lines(fragments, "-p", threads, "--batch-size", batch_size) == expected


def test_the_smallest_batches_change_nothing(command):
    assert command.lines(PAIRS[:5], "--batch-size", 1) == command.lines(PAIRS[:5])


def test_the_learnt_limit_rests_on_the_leading_pairs_whatever_the_batch_size(command, monkeypatch):
    monkeypatch.setattr(sample, "LEADING_PAIRS", 1000)
    monkeypatch.setattr(sample, "SAMPLED_PAIRS", 200)
    rng = random.Random(2)
    pairs = library(rng, 1000, 600, 30) + library(rng, 500, 3000, 30)
    expected = command.lines(pairs)
    assert sum("YT:Z:CP" in line for line in expected) == 2 * 1000
    assert command.lines(pairs, "--batch-size", 1400) == expected


@pytest.mark.parametrize("length", [150, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_longer_read_in_the_batch_changes_nothing(command, length):
    assert command.lines([*SHORT_READS, read_of(PLAIN[:length])])[:-1] == command.lines(SHORT_READS)


def test_the_seed_changes_only_the_choice_among_ties(command):
    reads = [read_of(TRIPLE[:150])] * 30
    one, other = (command.align(reads, "--seed", seed) for seed in (1, 2))
    assert [record.place for record in one] != [record.place for record in other]
    assert {record.score for record in one + other} == {0}


@pytest.mark.slow
def test_two_devices_write_what_one_does(command):
    options = *command.inputs(SHORT_READS), "--device", "cpu:all", "--batch-size", 100
    with command.spawn(*options) as process:
        try:
            out, err = process.communicate(timeout=HANG_SECONDS)
        finally:
            process.kill()
    assert (process.returncode, err.count("Aligning on")) == (0, 2), err
    assert record_lines(out) == command.lines(SHORT_READS)


@pytest.mark.slow
def test_xla_writes_on_a_cpu_what_llvm_does(command):
    assert command.lines(PAIRS, "--device", "cpu", "--kernels", "xla") == command.lines(PAIRS)


@pytest.mark.parametrize("kernels", ["xla", "pallas"])
@pytest.mark.parametrize("fragments", [READS + SHORT_READS, PAIRS], ids=["unpaired", "paired"])
def test_a_gpu_writes_what_the_cpu_does(command, fragments, kernels):
    if f"gpu-{kernels}" not in DEVICES:
        pytest.skip("needs a GPU that runs these kernels")
    found = command.lines(fragments, "--device", "gpu", "--kernels", kernels)
    assert "cannot run" not in command.err
    assert found == command.lines(fragments)


@pytest.mark.parametrize(
    "options",
    [
        *("--local", "--very-sensitive-local", "--local -k 3", "--dpad 25 --score-min L,0,-1"),
        *("-N 1", "-N 1 --subseed-len 8", "--very-fast", "--very-sensitive", "--top 1 --no-rand -D 2"),
        *("-a", "-k 1", "-k 4", "--best-exact", "--ed"),
        *("--split", "--split --five-prime-primary --no-rescue --no-pairing"),
        *("--rf", "--dovetail --no-contain -X 3000", "--ungapped-mates -Q 5"),
    ],
)
@pytest.mark.parametrize("fragments", [READS, PAIRS], ids=["unpaired", "paired"])
def test_so_it_does_in_every_mode(command, fragments, options):
    if "gpu-xla" not in DEVICES:
        pytest.skip("needs a GPU")
    found = command.lines(fragments, "--device", "gpu", *options.split())
    assert "cannot run here" not in command.err
    assert found == command.lines(fragments, *options.split())
