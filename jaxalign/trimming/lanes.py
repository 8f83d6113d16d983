"""Each lane's adapters are recognised when it is reached, before any of its reads is aligned."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from jaxalign.options import Options
from jaxalign.reads.batch import ReadBatch
from jaxalign.reads.chunks import ReadChunk
from jaxalign.reads.parse import parse
from jaxalign.trimming.adapters import CAUSE_NAMES, Cause
from jaxalign.trimming.recognition import LEADING_READS, recognise
from jaxalign.trimming.trimmer import Trimmer


def with_trimmers(
    chunks: Iterable[ReadChunk], options: Options, notify: Callable[[str], None]
) -> Iterator[ReadChunk]:
    """Yields the same chunks, each with its lane's trimmer. A lane's leading ones are held back at first."""
    for lane, own in itertools.groupby(chunks, lambda chunk: chunk.lane):
        yield from _one_lane(lane, own, options, notify)


def _one_lane(
    lane: int, chunks: Iterator[ReadChunk], options: Options, notify: Callable[[str], None]
) -> Iterator[ReadChunk]:
    held, leading = _leading(chunks)
    source = held[0].source
    trimmer = recognise(leading, options.adapters, source.trim5)
    place = f" in lane {lane + 1}" if len(source.lanes) > 1 else ""
    notify(f"Adapters{place}: {_described(trimmer, any(batch.paired for batch in leading))}")
    del leading  # it would keep the first buffers in memory for the whole lane
    while held:
        yield replace(held.popleft(), trim=trimmer.trim)
    for chunk in chunks:
        yield replace(chunk, trim=trimmer.trim)


def _leading(chunks: Iterator[ReadChunk]) -> tuple[deque[ReadChunk], list[ReadBatch]]:
    """Takes the chunks that hold the first LEADING_READS. Returns them, and batches of just those reads."""
    held: deque[ReadChunk] = deque()
    batches: list[ReadBatch] = []
    wanted = LEADING_READS
    for chunk in chunks:
        held.append(chunk)
        fragments = np.cumsum(1 + chunk.in_pairs).searchsorted(wanted) + 1
        batches += map(parse, chunk[:fragments].kinds())
        wanted -= chunk.reads
        if wanted <= 0:
            break
    return held, batches


def _described(trimmer: Trimmer, has_pairs: bool) -> str:
    found: dict[Cause, set[str]] = {}
    for adapter in trimmer.adapters:
        if adapter.is_in_lane:
            found.setdefault(adapter.cause, set()).add(adapter.bases)
    if found:
        return ", ".join(f"{CAUSE_NAMES[cause]} ({', '.join(sorted(own))})" for cause, own in found.items())
    if has_pairs:
        return "none recognised; mates are still trimmed where they run past their fragment"
    return "none recognised; if the reads have one, name it with --adapter"
