"""Reads that are in no file as such: those on the command line, and windows of a FASTA file's sequences."""

import math
import os
from collections.abc import Generator
from contextlib import AbstractContextManager
from io import BufferedIOBase, BufferedReader, BytesIO
from itertools import pairwise

from jaxalign.errors import DataError
from jaxalign.index.export import letters_between
from jaxalign.index.fasta import read_fasta
from jaxalign.index.reference import Reference
from jaxalign.io.decompress import Concatenated
from jaxalign.options import Input
from jaxalign.reads.layouts.fasta import Fasta
from jaxalign.reads.layouts.fastq import Fastq
from jaxalign.reads.records import quoted

WINDOW_BASES_AT_ONCE = 1 << 20


class Literal(Fastq):
    """Under -c, the reads are on the command line, as a comma list of BASES or BASES:QUALITIES."""

    def __init__(self, source: Input) -> None:
        letter = b"h" if source.qualities in ("phred64", "solexa") else b"I"
        self._q40 = b"40 " if source.integer_qualities else letter

    def name(self, given: str) -> str:
        return "the command line"

    def open(self, given: str, threads: int) -> AbstractContextManager[BufferedIOBase]:
        records = []
        for read in map(bytes.strip, os.fsencode(given).split(b",")):
            if b"\n" in read:
                raise DataError(f"-c: {quoted(read)} holds a newline; put commas between reads")
            bases, colon, qualities = read.partition(b":")
            records.append(b"@\n%s\n+\n%s\n" % (bases, qualities if colon else self._q40 * len(bases)))
        return BytesIO(b"".join(records))


class FastaWindows(Fasta):
    """Under -F, the reads are windows of one length, cut at regular steps from a FASTA file's sequences.

    The file is read as a reference is, since its sequences may be as long.
    """

    def __init__(self, length: int, interval: int) -> None:
        self._length = length
        self._interval = interval

    def open(self, given: str, threads: int) -> AbstractContextManager[BufferedIOBase]:
        return BufferedReader(Concatenated(self._records(read_fasta(given))))

    def _records(self, reference: Reference) -> Generator[memoryview, None, None]:
        length = self._length
        interval = self._interval
        at_once = math.ceil(WINDOW_BASES_AT_ONCE / max(length, interval))
        for name, (start, end) in zip(reference.names, pairwise(reference.starts.tolist()), strict=True):
            label = name.encode()
            offsets = range(0, end - start - length + 1, interval)
            for taken in range(0, len(offsets), at_once):
                part = offsets[taken : taken + at_once]
                first = part[0]
                letters = letters_between(reference, start + first, start + part[-1] + length).tobytes()
                records = (
                    b">%s_%d\n%s\n" % (label, n, letters[n - first : n - first + length]) for n in part
                )
                yield memoryview(b"".join(records))
