"""Reads the reference out of a BWA index, which is known here by its file PREFIX.pac.

PREFIX.ann lists the sequences, and PREFIX.pac holds their bases. It has a random base in place of any other
letter, and PREFIX.amb lists those letters. So the three give back the FASTA file's own, but for their case.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxalign.errors import DataError
from jaxalign.index.fasta import sequence_name
from jaxalign.index.reference import BASES_PACKED_AT_ONCE, BLANKS, Reference, ReferencePacker
from jaxalign.index.store import map_file

# The four letters that each byte of PREFIX.pac stands for. The first base is in the high bits.
FOUR_LETTERS = np.frombuffer(b"ACGT", np.uint8)[(np.arange(256)[:, None] >> [6, 4, 2, 0]) & 3]

# Each text file opens with the number of bases, the number of sequences, and one more number.
OPENING = re.compile(rb"(\d{1,18}) (\d{1,18}) (\d{1,18})\n")
# A number and the FASTA header; then the sequence's start, its length and its number of runs.
SEQUENCE = re.compile(rb"\d+ (.*?)(?: \(null\))?\n(\d{1,18}) (\d{1,18}) (\d{1,18})\n")
# The start, length and letter of a run of one letter that is not A, C, G or T.
RUN = re.compile(rb"(\d{1,18}) (\d{1,18}) (.)\n")


class _Sequence(NamedTuple):
    name: str
    start: int
    end: int
    runs: int


class _Runs(NamedTuple):
    starts: np.ndarray
    ends: np.ndarray
    letters: bytes


def read_bwa(pac: Path, notify: Callable[[str], None], folder: Path | None = None) -> Reference:
    """Returns the reference that a BWA index holds."""
    sequences = _read_sequences(pac.with_suffix(".ann"))
    runs = _read_runs(pac.with_suffix(".amb"), sequences)
    packed = np.frombuffer(map_file(pac), np.uint8)
    whole_bytes, rest = divmod(sequences[-1].end, 4)
    # A byte for the remaining bases follows the whole ones, and then a byte that counts those bases.
    if len(packed) != whole_bytes + 2 or packed[-1] != rest:
        raise _damaged(pac)
    if any(blank in runs.letters for blank in BLANKS):
        notify(f"{pac}: warning: BWA counted blanks in the FASTA file as bases; here they are left out")
    packer = ReferencePacker(folder)
    try:
        for name, first, end, _ in sequences:
            packer.begin_sequence(name)
            for start in range(first, end, BASES_PACKED_AT_ONCE):
                packer.add_bases(_letters(packed, runs, start, min(start + BASES_PACKED_AT_ONCE, end)))
        return packer.finish(lambda message: notify(f"{pac}: {message}"))
    except DataError as error:
        raise DataError(f"{pac}: {error}") from None


def _damaged(path: Path) -> DataError:
    return DataError(
        f"{path}: this BWA index file is truncated, damaged or from another build than the rest; "
        "copy the index again, or give the FASTA file instead"
    )


def _read_entries(path: Path, entry: re.Pattern[bytes]) -> tuple[list[int], list[tuple[bytes, ...]]]:
    """Returns the three numbers that open a text file of the index, and the fields of each entry."""
    content = bytes(map_file(path))
    if not (opening := OPENING.match(content)):
        raise _damaged(path)
    entries = []
    at = opening.end()
    while found := entry.match(content, at):
        entries.append(found.groups())
        at = found.end()
    if at != len(content):
        raise _damaged(path)
    return [int(number) for number in opening.groups()], entries


def _read_sequences(ann: Path) -> list[_Sequence]:
    (bases, count, _), entries = _read_entries(ann, SEQUENCE)
    sequences = [
        _Sequence(sequence_name(header), int(start), int(start) + int(length), int(runs))
        for header, start, length, runs in entries
    ]
    starts = [sequence.start for sequence in sequences]
    ends = [sequence.end for sequence in sequences]
    if not sequences or len(sequences) != count or [0, *ends] != [*starts, bases]:
        raise _damaged(ann)
    return sequences


def _read_runs(amb: Path, sequences: list[_Sequence]) -> _Runs:
    totals, entries = _read_entries(amb, RUN)
    starts = np.array([int(start) for start, _, _ in entries], np.int64)
    ends = starts + np.array([int(length) for _, length, _ in entries], np.int64)
    bases = sequences[-1].end
    if (
        totals != [bases, len(sequences), len(entries)]
        or len(entries) != sum(sequence.runs for sequence in sequences)
        or (ends > np.append(starts[1:], bases)).any()
    ):
        raise _damaged(amb)
    return _Runs(starts, ends, b"".join(letter for _, _, letter in entries))


def _letters(packed: np.ndarray, runs: _Runs, start: int, end: int) -> bytes:
    """Returns the letters between two positions in the joined sequences."""
    letters = FOUR_LETTERS.take(packed[start // 4 : (end + 3) // 4], axis=0).ravel()
    letters = letters[start % 4 :][: end - start]
    for run in range(runs.ends.searchsorted(start, "right"), runs.starts.searchsorted(end)):
        letters[max(runs.starts[run] - start, 0) : runs.ends[run] - start] = runs.letters[run]
    return letters.tobytes()
