"""Trying the Pallas kernels once on a card and a JAX that they have not been tested with."""

import logging

import jax
import jaxlib
import numpy as np

from jaxalign.alignments import GAP_SHIFT, Alignments
from jaxalign.index.build import SPARSE_RATES, build_index
from jaxalign.index.reference import Reference
from jaxalign.options import Options
from jaxalign.reads.memory import batch_from_sequences
from jaxalign.runtime.devices import Device
from jaxalign.runtime.runner import Runner, cannot_run
from jaxalign.search.batches import BatchSearch
from jaxalign.search.fragments.limit import learn_fragments
from jaxalign.search.planted import planted_genome, planted_pairs
from jaxalign.support.caches import code_path, read_code, write_code
from jaxalign.support.timing import Clock

# The compute capabilities, each with a version of JAX, on which the developers have run the tests.
TESTED = {("9.0", "0.11.2")}
READ_LENGTH = 150  # the commonest, so that the run is likely to need the same programs

_log = logging.getLogger("jaxalign")


def check_kernels(runner: Runner) -> None:
    """Makes the runner give up Pallas kernels that misplace the planted reads. A pass is remembered."""
    device = runner.device
    card = device.jax_device
    if device.kernels != "pallas" or (getattr(card, "compute_capability", None), jax.__version__) in TESTED:
        return
    versions = jax.__version__, jaxlib.__version__, card.client.platform_version
    passed = code_path("check", [__name__], (card.device_kind, versions))
    if passed and read_code(passed):
        return
    _log.info(f"Checking the Pallas kernels on {card.device_kind} with JAX {jax.__version__}, once")
    if fault := fault_of(device):
        runner.give_up_pallas(device, fault)
    elif passed:
        write_code(passed, b"passed")


def fault_of(device: Device) -> str | None:
    """Aligns the planted pairs with the device's own kernels, and says what went wrong, if anything did."""
    reads = planted_pairs(READ_LENGTH)
    index = build_index(Reference.from_sequences(planted_genome()), 1, SPARSE_RATES)
    runner = Runner(index, Options(), device, Clock(), _log.info, may_fall_back=False)
    batch = batch_from_sequences([read.bases for read in reads], paired=True)
    fragments = learn_fragments(np.zeros(0), Options()).fragments
    try:
        records, gaps, _ = Alignments.concatenate(list(BatchSearch(runner).align(batch, fragments)))
    except Exception as error:
        return cannot_run(error)
    places = (records[name] for name in ("sequence", "position", "reverse", "score"))
    found = np.column_stack([*places, np.where(records["gap_count"], gaps[:, 0] >> GAP_SHIFT, 0)])
    wrong = (found != [read[1:] for read in reads]).any(axis=1).sum()
    return f"give {wrong} wrong records of {len(reads)} in a check on this card" if wrong else None
