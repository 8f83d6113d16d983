"""Gives back a reference's letters in upper case: as FASTA, and as the checksums of a SAM header."""

import functools
import hashlib
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from jaxalign.index.layout import Index
from jaxalign.index.reference import Reference
from jaxalign.index.store import release_array

LINE_WIDTH = 60
BASES_AT_ONCE = LINE_WIDTH * 2**14
BASES_PER_TASK = 2**23


def reference_of(index: Index) -> Reference:
    return Reference(index.names, index.tables.starts, index.tables.text, index.rare_letters)


def write_fasta(index: Index, stream: BinaryIO, width: int = LINE_WIDTH) -> None:
    """Writes the reference that an index holds as FASTA, with `width` letters to a line."""
    named = -1
    for number, letters in letters_in_pieces(reference_of(index), 0, len(index.names), width):
        if number != named:
            stream.write(f">{index.names[number]}\n".encode())
            named = number
        whole, rest = divmod(len(letters), width)
        lines = np.full((whole, width + 1), ord("\n"), np.uint8)
        lines[:, :width] = np.reshape(letters[: whole * width], (whole, width))
        stream.write(lines.ravel().data)
        if rest:
            stream.write(bytes(letters[-rest:]) + b"\n")


def sequence_checksums(reference: Reference, pool: Executor) -> list[str]:
    """Returns the MD5 of each sequence's letters in upper case, as SAM's M5 field has it."""

    def of_sequences(bounds: tuple[int, int]) -> list[str]:
        hashes = {number: hashlib.md5(usedforsecurity=False) for number in range(*bounds)}
        for number, letters in letters_in_pieces(reference, *bounds):
            hashes[number].update(letters)
        first, end = reference.starts[list(bounds)] // 32
        release_array(reference.text[first:end])
        return [md5.hexdigest() for md5 in hashes.values()]

    _, firsts = np.unique(reference.starts[:-1] // BASES_PER_TASK, return_index=True)
    tasks = pairwise([*firsts.tolist(), len(reference.names)])
    return [checksum for checksums in pool.map(of_sequences, tasks) for checksum in checksums]


def letters_in_pieces(
    reference: Reference, first: int, stop: int, unit: int = 1
) -> Iterator[tuple[int, memoryview]]:
    """Yields the letters of sequences `first` to `stop`, in pieces, each with its sequence's number.

    All but a sequence's last piece have whole `unit`s of letters. Short sequences are unpacked together.
    """
    at_once = max(BASES_AT_ONCE // unit, 1) * unit
    starts = reference.starts[first : stop + 1].tolist()
    window = memoryview(b"")
    offset = 0
    for number, (sequence_start, sequence_end) in enumerate(pairwise(starts), first):
        for start in range(sequence_start, sequence_end, at_once):
            end = min(start + at_once, sequence_end)
            if end > offset + len(window):
                window = letters_between(reference, start, min(start + at_once, starts[-1])).data
                offset = start
            yield number, window[start - offset : end - offset]


def letters_between(reference: Reference, start: int, end: int) -> np.ndarray:
    """Returns the reference's own letters, in upper case, between two positions in the text."""
    words = reference.text[start // 32 : (end + 31) // 32]
    low, high, ambiguous = np.ascontiguousarray(words.T, "<u4").view(np.uint8)
    letters = _eight_letters().take(low | (high.astype(np.uint16) << 8)).view(np.uint8)
    if ambiguous.any():
        letters[np.unpackbits(ambiguous, bitorder="little").view(bool)] = ord("N")
    letters = letters[start % 32 :][: end - start]

    # The text holds U and IUPAC's codes as T or N. Put back those whose runs overlap this stretch.
    starts, ends, _ = reference.rare_letters
    position = starts.dtype.type  # with any other type, NumPy would convert all the runs
    overlapping = slice(ends.searchsorted(position(start), "right"), starts.searchsorted(position(end)))
    runs = reference.rare_letters[:, overlapping].astype(np.int64)
    firsts, stops = runs[:2].clip(start, end) - start
    lengths = stops - firsts
    places = np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)
    stands_in = np.isin(letters[places], list(b"TN"))
    letters[places[stands_in]] = np.repeat(runs[2], lengths)[stands_in]
    return letters


@functools.cache
def _eight_letters() -> np.ndarray:
    """Returns a table of eight letters to a word, indexed by their low bits and then their high bits."""
    bits = np.unpackbits(np.arange(2**16, dtype="<u2").view(np.uint8), bitorder="little").reshape(-1, 2, 8)
    return np.frombuffer(b"ACGT", np.uint8)[bits[:, 0] + 2 * bits[:, 1]].view(np.uint64).ravel()
