"""A GPU's share of the compression: for real where there is one, and with zlib standing in for nvCOMP."""

import gzip
import itertools
import random
import subprocess
import zlib
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import numpy as np
import pysam
import pytest
from fastq_samples import numbered
from format_samples import parsed
from harness import DEVICES
from sorting_samples import SortingSample, lines_of, take_small_steps

from jaxalign.alignments import ALIGNMENT, Alignments
from jaxalign.bam import gpu_compression
from jaxalign.bam.compression import room_for
from jaxalign.bam.gpu_compression import (
    BESIDE_THE_SEARCH,
    WHILE_SORTING,
    GpuCompressor,
    Share,
    gpu_compressor,
)
from jaxalign.cli.arguments import gathered, parse_arguments
from jaxalign.cli.outputs import claims
from jaxalign.io import bgzf
from jaxalign.io.overwriting import Inputs
from jaxalign.native.nvcomp import installed_library
from jaxalign.options import Output
from jaxalign.output import formats
from jaxalign.output.read_files import ReadFiles
from jaxalign.support.cuda import CudaError

PAYLOAD = bgzf.LARGEST_PAYLOAD
needs_gpu = pytest.mark.skipif(
    "gpu-xla" not in DEVICES or not installed_library(), reason="needs a GPU and nvCOMP"
)


class StandIn:
    """Makes members, declines and fails, by turns."""

    turns = itertools.count()

    def __init__(self, card, layout):
        pass

    def members(self, data, thorough):
        turn = next(self.turns)
        if turn == 4:
            raise CudaError("memory ran out")
        if turn % 3 == 2:
            return None
        members = [
            zlib.compress(data[at : at + PAYLOAD], 6 if thorough else 1, wbits=31)
            for at in range(0, len(data), PAYLOAD)
        ]
        rows = np.frombuffer(b"".join(member.ljust(PAYLOAD) for member in members), np.uint8)
        return rows.reshape(-1, PAYLOAD).copy(), np.array([len(member) for member in members])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return SortingSample(tmp_path_factory.mktemp("compression"), 1, 3000)


def card_with(free):
    return SimpleNamespace(current=nullcontext, free_bytes=lambda: free)


@pytest.fixture(params=["stand-in", pytest.param("gpu", marks=needs_gpu)])
def card_number(request, monkeypatch):
    monkeypatch.setattr(Share, "least_load", 1)
    monkeypatch.setattr(StandIn, "turns", itertools.count())
    take_small_steps(monkeypatch)  # so that there are many loads
    if request.param == "stand-in":
        monkeypatch.setattr(gpu_compression, "GpuDeflater", StandIn)
        compressor = GpuCompressor(card_with(2**40), SimpleNamespace(card_bytes=2**28), WHILE_SORTING)
        monkeypatch.setattr(formats, "gpu_compressor", lambda number, share: compressor)
    return 0


@pytest.mark.parametrize("options", [{}, {"mark_duplicates": True, "sort_memory": 300_000}])
def test_records_and_index_do_not_depend_on_who_compressed_them(sample, tmp_path, card_number, options):
    shared = sample.write(tmp_path / "shared.bam", gpu=card_number, **options)
    host = sample.write(tmp_path / "host.bam", **options)
    assert shared.read_bytes() != host.read_bytes()
    assert gzip.decompress(shared.read_bytes()) == gzip.decompress(host.read_bytes())
    assert lines_of(shared) == lines_of(host)
    if options:
        with pysam.AlignmentFile(host) as file:
            regions = [f"{name}:{start}-{start + 300}" for name in file.references for start in (1, 700)]
        assert lines_of(shared, *regions) == lines_of(host, *regions) != []


@pytest.mark.usefixtures("in_scratch_folder")
def test_unaligned_reads_are_copied_whoever_compressed_them(card_number):
    reads = numbered(20_000)
    output = gathered(Output, parse_arguments(["align", "-x", "index", "--un-gz", "un.gz"]))
    with ExitStack() as stack:
        sink = ReadFiles(output, claims(stack, Inputs([])), stack)
        sink.begin(SimpleNamespace(threads=1, gpu=card_number))
        for batch in parsed("-U a", 4000, a=reads):
            records = np.zeros(len(batch.reads), ALIGNMENT)
            records["read"], records["sequence"] = np.arange(len(records)), -1
            sink.take(batch, Alignments(records, np.zeros((len(records), 1), np.int32)))()
        sink.finish()
    assert subprocess.check_output(["gzip", "-dc", "un.gz"]) == reads


@pytest.fixture(scope="module")
def deep_records():
    """Reads at 30x with binned qualities, in order, which fast codecs leave far larger than samtools does."""
    rng = np.random.default_rng(0)
    text = rng.choice(np.array([0x11, 0x12, 0x14, 0x18, 0x21, 0x42, 0x84, 0x88], np.uint8), 100_000)
    bases = text[np.sort(rng.integers(0, len(text) - 75, 40_000))[:, None] + np.arange(75)]
    qualities = rng.choice(np.array([37] * 14 + [25, 11], np.uint8), (len(bases), 150))
    return np.hstack([bases, qualities]).ravel()


@pytest.mark.parametrize("gpu", [None, 0])
def test_a_sorted_file_stays_near_the_size_that_samtools_makes(deep_records, card_number, tmp_path, gpu):
    def size(blocks):
        return sum(map(len, blocks.pieces(np.array_split(deep_records, 23))))

    with pysam.BGZFile(str(path := tmp_path / "theirs.gz"), "wb") as theirs:
        theirs.write(deep_records.tobytes())
    limit = 1.15 * path.stat().st_size
    assert size(formats.Blocks(None, 1, gpu, is_sorted=True)) <= limit < size(formats.Blocks(1, 1, gpu))


@pytest.mark.parametrize(("free", "takes_part"), [(2**30, True), (2**30 - 1, False)])
def test_a_deflater_leaves_most_of_the_card_to_the_search(monkeypatch, free, takes_part):
    monkeypatch.setattr(gpu_compression, "GpuDeflater", StandIn)
    monkeypatch.setattr(StandIn, "turns", itertools.count())
    compressor = GpuCompressor(card_with(free), SimpleNamespace(card_bytes=2**28), Share(1, 1))
    end = compressor.put_blocks(np.empty(room_for(PAYLOAD), np.uint8), 0, np.zeros(PAYLOAD, np.uint8))
    assert (end is not None) == takes_part


def test_an_nvcomp_that_will_not_load_leaves_the_work_to_the_host(monkeypatch):
    def broken():
        raise OSError("libnvcomp.so.6: invalid ELF header")

    monkeypatch.setattr(gpu_compression, "installed_library", broken)
    assert gpu_compressor.__wrapped__(0, WHILE_SORTING) is None


@needs_gpu
@pytest.mark.parametrize(
    ("share", "size", "thorough"),
    [
        (WHILE_SORTING, WHILE_SORTING.least_load + 1, True),
        (WHILE_SORTING, WHILE_SORTING.load - 1, False),
        (WHILE_SORTING, WHILE_SORTING.load, True),
        (BESIDE_THE_SEARCH, BESIDE_THE_SEARCH.load, False),
    ],
)
@pytest.mark.parametrize("letters", [b"\0", b"ACGT", bytes(range(150))], ids=["zeros", "bases", "noise"])
def test_gzip_takes_what_a_gpu_makes(share, size, thorough, letters):
    data = np.random.default_rng(size).choice(np.frombuffer(letters, np.uint8), size)
    out = np.empty(room_for(size), np.uint8)
    end = gpu_compressor(0, share).put_blocks(out, 0, data, thorough)
    assert end
    assert subprocess.check_output(["gzip", "-dc"], input=out[:end].tobytes()) == data.tobytes()


@needs_gpu
def test_a_gpu_leaves_to_the_host_what_will_not_shrink():
    data = np.frombuffer(random.Random(0).randbytes(WHILE_SORTING.load), np.uint8)
    out = np.empty(room_for(len(data)), np.uint8)
    assert gpu_compressor(0, WHILE_SORTING).put_blocks(out, 0, data) is None
    assert gzip.decompress(b"".join(formats.Blocks(1, 1, 0, is_sorted=True).pieces([data]))) == data.tobytes()
