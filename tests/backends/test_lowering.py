"""Every Pallas kernel lowers for CUDA, with no GPU present."""

from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import pytest

from jaxalign.index.build import build_index
from jaxalign.index.parts import FORCING_VARIABLE
from jaxalign.index.reference import Reference
from jaxalign.options import Options
from jaxalign.runtime.devices import Device
from jaxalign.runtime.programs import trace_stage, tracing
from jaxalign.runtime.transfer import flat_tables
from jaxalign.search.fragments.limit import apart
from jaxalign.stages import flow
from jaxalign.stages.context import make_plan, make_settings
from scripts.assemble_kernels import CAPABILITIES

READS = 1 << 14


def lowered(options, width, lists=False):
    index = flat_tables(build_index(Reference.from_sequences({"one": "ACGT" * 50, "two": "GGC"}), 1))
    shapes = ((READS, width), np.uint8), ((READS,), np.int32), ((READS,), np.uint32)
    settings = make_settings(options, True)
    inputs = flow.Inputs(index, settings, apart(options), *(jax.ShapeDtypeStruct(*s) for s in shapes))
    plan = make_plan(Device(None, "pallas", READS).backend(), options, settings, width).for_index(index)

    launches, done = {}, {}
    with tracing():
        for name, stage in (
            flow.best_flow(True, options.split)
            | (flow.MATCH_TILES | flow.LIST_FOUND | flow.LIST_HITS if lists else {})
        ).items():
            traced = trace_stage(
                plan, stage, inputs, done | {"tiles": done.get("match tiles"), "first": np.int64(0)}
            )
            launches[name] = (
                traced.lower(lowering_platforms=("cuda",)).as_text().count("custom_call @mosaic_gpu")
            )
            done[name] = traced.out_info
    return launches


# Each loop over chunks has one more than are named, which deals them.
LAUNCHES = {
    "prepare": 0,
    "seed": 7 + 2,  # seeds, whole reads, disjoint seeds, the two of locate, the screen, and collecting
    "extend": 5 + 1,  # homes, mates in reach, the band, and the best two before and after it
    "find mates": 6 + 3,  # merits, the best pairs, anchors, the scan, the window and its band
    "find rivals": 2 + 2,  # the scan and the rival's band
    "report": 7 + 1,  # the best two, merits, the best pairs, the second score, the recorded band, two walks
}


def test_every_stage_lowers_with_its_kernels():
    assert lowered(Options(), 160, lists=True) == LAUNCHES | {
        "match tiles": 2,
        "list found": 0,
        "list hits": 6 + 2,
    }


def test_so_do_the_longest_reads_and_the_widest_band_in_local_mode_with_mismatched_seeds():
    # One more for the seeds and one for their sequences; two for the copies that the best alignment hides.
    expected = LAUNCHES | {"seed": 9 + 2, "extend": 7 + 2}
    assert lowered(Options(local=True, seed_mismatches=1, dpad=63), 1024) == expected


def test_so_do_split_reads():
    # The wide band has a launch, and a traceback, of its own. A screen comes before the tracebacks.
    assert lowered(Options(split=True), 160) == LAUNCHES | {"seed": 8 + 2, "extend": 8 + 3, "report": 11 + 3}


@pytest.mark.slow
@pytest.mark.parametrize("options", [Options(), Options(split=True)], ids=["lists", "--split"])
def test_an_index_of_several_parts_takes_no_more_launches(options, monkeypatch):
    expected = lowered(options, 160, lists=not options.split)
    monkeypatch.setenv(FORCING_VARIABLE, "200")
    assert lowered(options, 160, lists=not options.split) == expected


@pytest.mark.slow
@pytest.mark.parametrize("capability", CAPABILITIES)
def test_every_kernel_lowers_for_each_generation_of_card(capability):
    jax.clear_caches()  # what was lowered for another card would be used again
    card = SimpleNamespace(compute_capability=capability)
    with mock.patch("jax.extend.backend.get_default_device", return_value=card) as asked:
        assert lowered(Options(), 160) == LAUNCHES
    assert asked.call_count >= sum(LAUNCHES.values())
