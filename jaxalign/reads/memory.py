"""A batch from sequences that a Python program holds."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from jaxalign.errors import UsageError
from jaxalign.native.vectors import SPAN
from jaxalign.options import Input
from jaxalign.reads.batch import READ, ReadBatch
from jaxalign.reads.chunks import ReadChunk
from jaxalign.reads.layouts.fastq import FASTQ
from jaxalign.reads.parse import parse
from jaxalign.reads.records import END, HEADER, Records

MOST_BYTES = 2**30  # of one batch, whose positions have 32 bits
Texts = Sequence[str | bytes]


def batch_from_sequences(
    bases: Texts, qualities: Texts | None = None, names: Texts | None = None, paired: bool = False
) -> ReadBatch:
    """Makes a batch from lists that have an entry for each read, with mates side by side.

    All is checked as in a FASTQ file. Qualities are Phred+33, or Q40 if there are none. Nameless reads, or
    pairs, are numbered from 0.
    """
    for what, texts in ("bases", bases), ("qualities", qualities), ("names", names):
        if isinstance(texts, str | bytes):
            raise UsageError(f"the {what} are one string; give a list with a string for each read")
        if texts is not None and len(texts) != len(bases):
            raise UsageError(f"there are {len(bases):,} reads but {len(texts):,} {what}; give one for each")
    if paired and len(bases) % 2:
        raise UsageError(
            f"{len(bases):,} reads cannot all be pairs; give each first mate and then its second"
        )
    if not len(bases):
        return ReadBatch(np.zeros(SPAN, np.uint8), np.zeros(0, READ), paired)
    letters = _encoded(bases)
    headers = [b"@"] * len(bases) if names is None else [b"@" + name for name in _encoded(names)]
    scores = [b"I" * len(read) for read in letters] if qualities is None else _encoded(qualities)
    text, lines = _laid_out(zip(headers, letters, itertools.repeat(b"+"), scores))
    sources = ("first mates", "second mates") if paired else ("reads",)
    mates = (
        Records(FASTQ, source, 0, text, lines[mate :: len(sources)].copy())
        for mate, source in enumerate(sources)
    )
    return parse(ReadChunk(tuple(mates), Input(unpaired=("-",))))


def _encoded(texts: Texts) -> list[bytes]:
    return [text.encode(errors="replace") if isinstance(text, str) else text for text in texts]


def _laid_out(records: Iterable[tuple[bytes, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """Joins records of four lines into a text, and returns it with its table of lines.

    The table comes from the lengths, so that a newline inside a string cannot start a record.
    """
    parts = list(itertools.chain.from_iterable(records))
    ends = np.cumsum(np.fromiter(map(len, parts), np.int64, len(parts)) + 1)
    if ends[-1] > MOST_BYTES:
        raise UsageError(f"the reads take more than {MOST_BYTES:,} bytes; give them in several parts")
    lines = np.zeros((len(parts) // END, END + 1), np.int32)
    lines[:, HEADER + 1 : END + 1] = ends.reshape(-1, END)
    lines[1:, HEADER] = lines[:-1, END]
    return np.frombuffer(bytearray(b"\n").join([*parts, bytes(SPAN)]), np.uint8), lines
