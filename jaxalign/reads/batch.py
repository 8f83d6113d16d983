"""A batch of parsed reads, as a few flat arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import CACHE_LINE, prefetch_ahead, signed
from jaxalign.reads.records import Records
from jaxalign.symbols import N_SYMBOL

# Where the parts of a read lie in `ReadBatch.text`. The name is the QNAME.
READ = np.dtype(
    [
        ("name", "<u4"),
        ("name_length", "<u2"),
        ("failed_qc", "u1"),
        ("umi_length", "u1"),  # 0 without --umi
        ("umi", "<u4"),
        ("bases", "<u4"),
        ("qualities", "<u4"),
        ("length", "<i4"),  # of the part that is aligned
        ("name_hash", "<u4"),
        ("trimmed", "<u2"),  # further bases, which --trim-adapters has taken off the 3' end
        ("trim_cause", "<u2"),  # a `trimming.adapters.Cause`
        ("tags", "<u4"),  # in BAM's binary form, to end each of the read's records
        ("tags_length", "<u4"),
    ]
)
TEXT_POSITIONS = "name", "umi", "bases", "qualities", "tags"


@dataclass(frozen=True)
class ReadBatch:
    """Holds checked reads as one array of text, and a table of where each read's parts lie in it."""

    text: np.ndarray  # uint8: letters as in the file but T for U, qualities as Phred+33; 64 spare bytes
    reads: np.ndarray  # READ; mates lie side by side, so pair i is reads 2 i and 2 i + 1
    paired: bool
    lane: int = 0  # its place in `Input.lanes`
    first: int = 0  # see `numbers`
    offsets: np.ndarray | None = None  # from `first`, unless its reads or pairs follow each other
    as_read: tuple[Records, ...] = ()  # the input's own records, untrimmed: single ones, or each mate's

    @property
    def mates(self) -> int:
        return 2 if self.paired else 1

    @property
    def numbers(self) -> np.ndarray:
        """The place of each read or pair among all that the run takes in, counting from 0."""
        offsets = np.arange(len(self.reads) // self.mates) if self.offsets is None else self.offsets
        return self.first + offsets

    def shard(self, number: int, count: int) -> "ReadBatch":
        """Returns this batch's share of every `count`th read or pair, starting at the run's `number`th.

        `number` counts from 1, as it does in --shard.
        """
        numbers = self.numbers
        own = np.flatnonzero(numbers % count == number - 1)
        reads = self.reads.reshape(-1, self.mates).take(own, axis=0).reshape(-1)
        as_read = tuple(records[own] for records in self.as_read)
        return replace(self, reads=reads, offsets=numbers[own] - self.first, as_read=as_read)


@inlined
def whole_length(read: Any) -> int:
    """Returns the length of a READ as its record has it, with the bases that were trimmed."""
    return signed(read.length) + signed(read.trimmed)


@inlined
def prefetch_following(text: np.ndarray, read: Any) -> None:
    """Asks for as much text as this READ and its name take, some records further on."""
    prefetch_ahead(text, signed(read.bases) - CACHE_LINE, signed(read.qualities) + signed(read.length))


def pack_symbols(batch: ReadBatch, rows: np.ndarray, out: np.ndarray) -> None:
    """Writes the symbols of read rows[i] to out[i], as far as they fit. The rest of that row is arbitrary."""
    _pack_symbols(batch.text, batch.reads, rows, out[: len(rows)])


@inlined
def _symbol(letter: int, quality: int) -> np.uint8:
    """Packs a base and its quality into a byte: the base in the low two bits, and the quality above."""
    # Every step is cut back to a byte, so that the loop around it is compiled to byte vectors.
    upper = np.uint8(letter & 0xDF)
    is_base = (upper == ord("A")) | (upper == ord("C")) | (upper == ord("G")) | (upper == ord("T"))
    base = np.uint8(((upper >> 1) ^ (upper >> 2)) & 3)  # the ASCII codes of A, C, G and T give 0 to 3
    phred = min(np.uint8(quality - 33), np.uint8(62))
    return np.uint8(base + 4 * phred) if is_base else np.uint8(N_SYMBOL)


@native
def _pack_symbols(text: np.ndarray, reads: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        read = reads[rows[row]]
        bases, qualities = np.uint64(read["bases"]), np.uint64(read["qualities"])
        prefetch_following(text, read)
        # Whole vectors are quicker than a tail of single bytes, and the text has bytes to spare.
        rounded_length = (read["length"] + 31) & ~31  # up to a multiple of 32
        for column in range(np.uint64(min(rounded_length, out.shape[1]))):
            out[row, column] = _symbol(text[bases + column], text[qualities + column])
