"""Slots packed as rows for the host, against a plain loop over them."""

import numpy as np
import pytest
from harness import compiled

from jaxalign.alignments import NO_SCORE
from jaxalign.stages.packing import pack
from jaxalign.stages.score import Slots


@pytest.mark.parametrize("clips", [0, 2])
def test_filled_slots_come_out_once_in_the_order_of_their_reads(device, clips):
    rng, run = np.random.default_rng(1), compiled(device, pack)
    for share in 0, 0.02, 0.5, 1:
        fields = rng.integers(-300, 300, (8 + clips, 3, 101), np.int32)
        fields[0][rng.random((3, 101)) >= share] = NO_SCORE
        read = np.sort(rng.integers(0, 40, 101, np.int32))
        expected = [
            [read[column], *fields[:, slot, column]]
            for column in range(101)
            for slot in range(3)
            if fields[0, slot, column] != NO_SCORE
        ]
        packed = run(read, Slots(*fields[:8], tuple(fields[8:])))
        assert np.concatenate(packed.blocks)[: packed.rows].tolist() == expected
