import gzip
import itertools
import random

import pytest

from jaxalign.bam.compression import Compressor
from jaxalign.errors import UsageError
from jaxalign.io import bgzf


def compressed(data, level):
    return Compressor(level).blocks(memoryview(data))


@pytest.mark.parametrize("level", range(10))
def test_blocks_state_their_size_even_for_data_that_will_not_shrink(level):
    data = random.Random(level).randbytes(2 * bgzf.LARGEST_PAYLOAD) + b"ACGT" * 20_000
    blocks = compressed(data, level)
    payloads = []
    while blocks:
        size = bgzf.block_size(blocks)
        assert size
        payloads.append(gzip.decompress(blocks[:size]))
        blocks = blocks[size:]
    assert b"".join(payloads) == data
    assert max(map(len, payloads)) == bgzf.LARGEST_PAYLOAD


def test_shared_codes_fit_the_data():
    qualities = bytes(random.Random(0).choices(b"FFFFFFFFFFFFFF:,", k=5 * bgzf.LARGEST_PAYLOAD))
    assert len(compressed(qualities, 1)) <= 1.15 * len(gzip.compress(qualities, 1))


def test_shared_codes_serve_blocks_unlike_the_first_and_leave_no_trace():
    chance = random.Random(0)
    size = bgzf.LARGEST_PAYLOAD
    skewed = bytes(min(int(chance.expovariate(0.5)), 255) for _ in range(size))  # gives the longest codes
    blocks = [bytes(size), skewed, chance.randbytes(size), chance.randbytes(300) * 218]
    compressor = Compressor(1)
    for data in map(b"".join, itertools.permutations(blocks, 2)):
        packed = compressor.blocks(memoryview(data))
        assert gzip.decompress(packed) == data
        assert packed == compressed(data, 1)


def test_higher_levels_are_smaller():
    qualities = bytes(random.Random(0).choices(b"FFFFFFFFFFFFFF:,", k=60_000))
    sizes = [len(compressed(qualities, level)) for level in (0, 1, 2, 6, 9)]
    assert sizes == sorted(set(sizes), reverse=True)


@pytest.mark.parametrize("level", [-1, 10])
def test_other_levels_are_refused(level):
    with pytest.raises(UsageError, match="from 0 to 9"):
        Compressor(level)
