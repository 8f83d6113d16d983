"""What a job asks a scheduler for: memory in MB and time in minutes, with more at each attempt."""

from collections.abc import Iterable

from jaxalign.support.sizes import size_mb, unpacked_mb

PYTHON_MB = 1000
BATCHES_MB = {"cpu": 2000, "gpu": 6000}
HELD_PAIRS_MB = 200  # a lane's first pairs, while its fragment limit is learnt
SORT_MB = 4096
# Each thread works on a batch, a stretch of sorted records or a piece of the index of its own.
BATCH_MB_PER_THREAD = {"cpu": 100, "gpu": 250}
SORT_MB_PER_THREAD = 150
BUILD_MB_PER_THREAD = 20
# The index samples densely up to this size; docs/index.md has the bytes for each base.
DENSE_MEGABASES = 268
BUILD_BYTES_PER_BASE = 7
DENSE_BUILD_BYTES_PER_BASE = 14
MOST_BUILT_MEGABASES = 4295  # at once; a longer reference is indexed in parts
LEAST_MINUTES = 20
# Of plain FASTA or FASTQ, in a minute. They are far under what is usual, since a job that overruns is lost.
INDEXED_MB_PER_THREAD = 30
ALIGNED_MB_PER_THREAD = 30
ALIGNED_MB_PER_GPU = 1000
MERGED_MB = 1000


def _for_attempt(amount: float, attempt: int) -> int:
    """Returns the amount for a first attempt, and half as much more for each further one."""
    return round(amount * (1 + attempt) / 2)


def index_memory(reference: str, threads: int, attempt: int) -> int:
    megabases = min(unpacked_mb([reference]), MOST_BUILT_MEGABASES)
    dense = min(megabases, DENSE_MEGABASES) * DENSE_BUILD_BYTES_PER_BASE
    building = max(dense, megabases * BUILD_BYTES_PER_BASE) + threads * BUILD_MB_PER_THREAD
    return _for_attempt(PYTHON_MB + building, attempt)


def index_minutes(reference: str, threads: int, attempt: int) -> int:
    return _for_attempt(LEAST_MINUTES + unpacked_mb([reference]) / INDEXED_MB_PER_THREAD / threads, attempt)


def _sorting_mb(threads: int) -> int:
    return SORT_MB + threads * SORT_MB_PER_THREAD


def align_memory(index: str, device: str, sorts: bool, threads: int, attempt: int) -> int:
    aligning = BATCHES_MB[device] + HELD_PAIRS_MB + threads * BATCH_MB_PER_THREAD[device]
    sorting = _sorting_mb(threads) if sorts else 0
    return _for_attempt(PYTHON_MB + size_mb(index) + aligning + sorting, attempt)


def align_minutes(reads: Iterable[str], device: str, threads: int, shards: int, attempt: int) -> int:
    """Returns the time limit of one shard, which aligns its share of the reads but must read them all."""
    size = unpacked_mb(reads)
    rate = ALIGNED_MB_PER_GPU if device == "gpu" else ALIGNED_MB_PER_THREAD * threads
    return _for_attempt(LEAST_MINUTES + size / rate / shards + size / MERGED_MB, attempt)


def merge_memory(index: str, threads: int, attempt: int) -> int:
    return _for_attempt(PYTHON_MB + size_mb(index) + BATCHES_MB["cpu"] + _sorting_mb(threads), attempt)


def merge_minutes(shards: Iterable[str], attempt: int) -> int:
    return _for_attempt(LEAST_MINUTES + 2 * unpacked_mb(shards) / MERGED_MB, attempt)
