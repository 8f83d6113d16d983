"""--debug-read tells a read's story and changes nothing."""

import pytest
from samples import DIVERGED, GENOME, PLAIN, pair_at, read_of, substituted


@pytest.mark.slow
def test_a_pair_is_followed_from_its_seeds_to_its_mapq(command):
    gapped = read_of(DIVERGED[:70] + DIVERGED[72:])
    rescued = read_of(substituted(GENOME["diverged"][250:400], range(5, 150, 10)), "#").flipped()
    pairs = [pair_at(0, 300), (gapped, rescued)]
    plain = command.lines(pairs)
    assert command.lines(pairs, "--debug-read", "r1") == plain
    first, second = command.err.split("== r1, mate ")[1:]
    for line in (
        "seed 1-22 on +: range of 2, 2 selected",
        "at diverged:1001+",
        "best: diverged:1+, score -11; second best: -23",
        "stopped: ",
        f"reference {DIVERGED[:20]}",
        "MAPQ 40: the pair's score -41 is 77% of the way from the minimum -179 to 0; no second",
    ):
        assert line in first
    assert "beside the mate at diverged:1+, score -11" in second
    assert "reported: diverged:251- 150M, score -30, MAPQ 40" in second


def test_a_name_that_is_not_there_is_said_so(command):
    command.lines([read_of(PLAIN[:150])], "--debug-read", "r00")
    assert command.err.endswith("--debug-read: no read is named r00\n")
