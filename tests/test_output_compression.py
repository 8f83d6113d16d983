import gzip
import random

import pytest

from jaxalign import bgzf
from jaxalign.errors import UsageError
from jaxalign.output.compression import Compressor


def compressed(data, level):
    return Compressor(level).blocks(memoryview(data))


@pytest.mark.parametrize("level", range(10))
def test_blocks_state_their_size_even_for_data_that_will_not_shrink(level):
    data = random.Random(level).randbytes(2 * bgzf.LARGEST_PAYLOAD) + b"ACGT" * 20_000
    blocks, payloads = compressed(data, level), []
    while blocks:
        size = bgzf.block_size(blocks)
        assert size
        payloads.append(gzip.decompress(blocks[:size]))
        blocks = blocks[size:]
    assert b"".join(payloads) == data
    assert max(map(len, payloads)) == bgzf.LARGEST_PAYLOAD


def test_higher_levels_are_smaller():
    qualities = bytes(random.Random(0).choices(b"FFFFFFFFFFFFFF:,", k=60_000))
    sizes = [len(compressed(qualities, level)) for level in (0, 1, 2, 6, 9)]
    assert sizes == sorted(set(sizes), reverse=True)


@pytest.mark.parametrize("level", [-1, 10])
def test_other_levels_are_refused(level):
    with pytest.raises(UsageError, match="from 0 to 9"):
        Compressor(level)
