"""Reads the reference out of a Bowtie2 index, which is known here by its first file, PREFIX.1.bt2."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxalign.errors import DataError
from jaxalign.index.fasta import sequence_name
from jaxalign.index.reference import BASES_PACKED_AT_ONCE, Reference, ReferencePacker
from jaxalign.index.store import map_file

WORD_BYTES = {".bt2": 4, ".bt2l": 8}
PARTS = "1", "2", "3", "4", "rev.1", "rev.2"
# The four letters that each byte of PREFIX.4.bt2 stands for, as one word.
_FOUR_BASES = (np.arange(256)[:, None] >> [0, 2, 4, 6]) & 3
FOUR_LETTERS = np.frombuffer(b"ACGT", np.uint8)[_FOUR_BASES].view(np.uint32)


class _Catalogue(NamedTuple):
    """Holds what the first file says of the sequences.

    A fragment here is a run of unambiguous bases. All between fragments is N.
    """

    headers: list[bytes]
    lengths: list[int]
    bases: int  # in all fragments
    fragments: list[list[int]]  # each one's sequence, offset in it, and start and end among the bases
    base_counts: list[int] | None  # of A, C, G and T


def first_file(prefix: Path) -> Path | None:
    """Returns PREFIX.1.bt2 or PREFIX.1.bt2l, whichever exists, or None."""
    for ending in WORD_BYTES:
        path = Path(f"{prefix}.1{ending}")
        if path.exists():
            return path
    return None


def is_first_file(path: Path) -> bool:
    return bool(re.search(r"\.1\.bt2l?$", path.name))


def part_of(first: Path, part: str) -> Path:
    """Returns the path of another file of the same index, such as "4" or "rev.1"."""
    return first.with_name(f"{first.stem[:-1]}{part}{first.suffix}")


def read_bowtie2(first: Path, notify: Callable[[str], None], folder: Path | None = None) -> Reference:
    """Returns the reference that a Bowtie2 index holds, from its first and fourth files."""
    catalogue = _read_catalogue(first)
    fourth = part_of(first, "4")
    packed = np.frombuffer(map_file(fourth), np.uint8)
    if len(packed) != (catalogue.bases + 3) // 4 or not _counts_agree(packed, catalogue):
        raise _damaged(fourth, f"is truncated, damaged or from another build than {first.name}")
    try:
        reference = _pack(catalogue, packed, folder).finish(lambda message: notify(f"{first}: {message}"))
    except DataError as error:
        raise DataError(f"{first}: {error}") from None
    # bowtie2-build turns IUPAC's codes into N, and leaves out other letters, such as U, without a trace.
    return replace(reference, has_original_letters=False)


def _damaged(path: Path, how: str = "is truncated or damaged") -> DataError:
    return DataError(f"{path}: this Bowtie2 index file {how}; copy it again, or give the FASTA file instead")


def _read_catalogue(first: Path) -> _Catalogue:
    content = map_file(first)
    word = WORD_BYTES[first.suffix]
    at = 0

    def take(count: int, size: int = word) -> np.ndarray:
        nonlocal at
        start = at
        at = at + count * size
        if at > len(content):
            raise _damaged(first)
        return np.frombuffer(content[start:at], f"<u{size}")

    marker = take(1, 4).item()
    bases = take(1).item()
    side_bits, _, _, table_length, _ = take(5, 4).tolist()
    if marker != 1 or not (4 * word).bit_length() <= side_bits < 32 or table_length > 16:
        raise _damaged(first)
    lengths = take(take(1).item()).astype(np.int64)
    starts, sequences, offsets = take(3 * take(1).item()).astype(np.int64).reshape(-1, 3).T
    # The BWT is passed over. It is stored in "sides", each of which spends four words on counts.
    side_bytes = 1 << side_bits
    bwt_bytes = bases // 4 + 1
    sides, rest = divmod(bwt_bytes, side_bytes - 4 * word)
    if rest:
        sides += 1
    take(sides * side_bytes, 1)
    # One row number, five running totals of the bases, and two look-up tables follow.
    smaller_bases = take(7 + 4**table_length + 2 * table_length)[1:6].astype(np.int64)
    *headers, ending = bytes(content[at:]).split(b"\n")

    bounds = np.append(starts, bases)
    offsets_after = offsets + np.diff(bounds)
    if not (
        ending == b"\0"
        and len(headers) == len(lengths)
        and bounds[0] == 0
        and (np.diff(bounds) >= 0).all()
        and (np.diff(sequences, prepend=0, append=len(lengths) - 1) >= 0).all()
        and ((offsets >= 0) & (offsets <= offsets_after) & (offsets_after <= lengths[sequences])).all()
        and ((offsets_after[:-1] <= offsets[1:]) | (sequences[:-1] != sequences[1:])).all()
    ):
        raise _damaged(first)
    fragments = np.stack([sequences, offsets, starts, bounds[1:]], axis=1).tolist()
    # The BWT's tally of smaller bases stands in for a checksum of the fourth file, which has none.
    base_counts = np.diff(smaller_bases).tolist() if smaller_bases[-1] == bases else None
    return _Catalogue(headers, lengths.tolist(), bases, fragments, base_counts)


def _counts_agree(packed: np.ndarray, catalogue: _Catalogue) -> bool:
    """Says whether the fourth file has as many of each base as the first file states."""
    if catalogue.base_counts is None:
        return True
    counts = np.zeros(3, np.int64)  # of C, G and T, since the last byte is filled up with A
    for start in range(0, len(packed), BASES_PACKED_AT_ONCE):
        some = packed[start : start + BASES_PACKED_AT_ONCE]
        low, high = some & 0x55, (some >> 1) & 0x55
        counts += [
            np.bitwise_count(bits).sum(dtype=np.int64) for bits in (low & ~high, high & ~low, low & high)
        ]
    return counts.tolist() == catalogue.base_counts[1:]


def _pack(catalogue: _Catalogue, packed: np.ndarray, folder: Path | None) -> ReferencePacker:
    """Lays the fragments' bases out in their sequences, with Ns between them."""
    packer = ReferencePacker(folder)

    def add_ns_up_to(end: int) -> None:
        while packer.bases < end:
            packer.add_bases(b"N" * min(end - packer.bases, BASES_PACKED_AT_ONCE))

    fragments = catalogue.fragments[::-1]
    for number, (header, length) in enumerate(zip(catalogue.headers, catalogue.lengths, strict=True)):
        packer.begin_sequence(sequence_name(header))
        origin = packer.bases
        while fragments and fragments[-1][0] == number:
            _, offset, first, end = fragments.pop()
            add_ns_up_to(origin + offset)
            for start in range(first, end, BASES_PACKED_AT_ONCE):
                stop = min(start + BASES_PACKED_AT_ONCE, end)
                letters = FOUR_LETTERS.take(packed[start // 4 : (stop + 3) // 4]).tobytes()
                packer.add_bases(letters[start % 4 :][: stop - start])
        add_ns_up_to(origin + length)
    return packer
