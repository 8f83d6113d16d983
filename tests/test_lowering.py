"""Every Pallas kernel lowers for CUDA, with no GPU present."""

import jax
import numpy as np
import pytest

from jaxalign.devices import Device
from jaxalign.fragments import APART
from jaxalign.index.build import build_index
from jaxalign.index.reference import Reference
from jaxalign.options import Options
from jaxalign.placement import flat_tables
from jaxalign.programs import trace_stages, tracing
from jaxalign.stages.context import make_plan, make_settings
from jaxalign.stages.flow import Inputs


@pytest.mark.parametrize("width", [160, 1024])
def test_every_stage_lowers_with_its_kernels(width):
    index = flat_tables(build_index(Reference.from_sequences({"one": "ACGT" * 50}), 1))
    shapes = ((1 << 14, width), np.uint8), ((1 << 14,), np.int32), ((1 << 14,), np.uint32)
    inputs = Inputs(index, make_settings(Options(), True), APART, *(jax.ShapeDtypeStruct(*s) for s in shapes))
    plan = make_plan(Device(None, "pallas", 1 << 14).backend(), inputs.settings, width)
    with tracing():
        launches = {
            name: traced.lower(lowering_platforms=("cuda",)).as_text().count("custom_call @mosaic_gpu")
            for name, traced in trace_stages(plan, inputs)
        }
    # Seeds, whole reads, locate and the screen; the band; the window and its band; the recorded band.
    assert launches == {"prepare": 0, "seed": 4, "extend": 1, "find mates": 2, "report": 1}
