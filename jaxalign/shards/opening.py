"""Opens the outputs of `align --shard`, and refuses any set that is not the whole of one run."""

import io
import struct
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from jaxalign.errors import DataError
from jaxalign.index.layout import Index
from jaxalign.io.files import open_input
from jaxalign.options import ReadGroup
from jaxalign.output.header import bam_header, sequence_lines
from jaxalign.output.read_groups import groups_in_header
from jaxalign.output.shard_label import ShardLabel


class Shard(NamedTuple):
    """One shard's open file, positioned at its first record, and what its header says."""

    path: Path
    records: io.BufferedReader
    label: ShardLabel
    read_groups: list[ReadGroup]
    comments: list[str]  # all but the label
    command: str


def open_shards(paths: Sequence[Path], index: Index, threads: int, stack: ExitStack) -> list[Shard]:
    """Opens the shards and checks that they make one whole run. Returns them in order of their numbers."""
    sequences = sequence_lines(index)
    # A BAM header lists the sequences again in binary, after its text and the 8 bytes that precede that.
    binary_size = len(bam_header(index, "")) - 8
    threads_each = -(-threads // len(paths))
    shards = []
    for path in paths:
        stream = stack.enter_context(open_input(path, threads_each))
        shards.append(_read_header(path, stream, sequences, binary_size))
    shards.sort(key=lambda shard: shard.label.number)
    first = shards[0]
    found: dict[int, Path] = {}
    causes = {"shards": "number of shards", "reads": "read files", "settings": "options or versions"}
    for shard in shards:
        for field, cause in causes.items():
            if getattr(shard.label, field) != getattr(first.label, field):
                raise DataError(
                    f"{first.path} and {shard.path} differ in their {cause}; give the shards of one run"
                )
        number = shard.label.number
        if number in found:
            raise DataError(f"{found[number]} and {shard.path} are both shard {number}; give each once")
        found[number] = shard.path
    if len(found) < first.label.shards:
        missing = next(number for number in range(1, len(found) + 2) if number not in found)
        raise DataError(f"shard {missing}/{first.label.shards} is missing; give all the shards of the run")
    return shards


def _read_header(path: Path, stream: io.BufferedReader, sequences: list[str], binary_size: int) -> Shard:
    opening = stream.read(8)
    is_bam = len(opening) == 8 and opening.startswith(b"BAM\1")
    text = stream.read(struct.unpack("<4xI", opening)[0]) if is_bam else b""
    header = text.decode(errors="surrogateescape")
    lines = header.split("\n")

    def of_kind(kind: str) -> list[str]:
        return [line.removeprefix(f"{kind}\t") for line in lines if line.startswith(f"{kind}\t")]

    *comments, last = of_kind("@CO") or [""]
    label = ShardLabel.parse(last)
    if not label:
        raise DataError(f"{path}: not a shard; give the BAM files that `jaxalign align --shard` wrote")
    if len(of_kind("@PG")) != 1 or "SO:unsorted" not in lines[0]:
        raise DataError(f"{path}: another program has rewritten this shard; give it as jaxalign wrote it")
    if [f"@SQ\t{line}" for line in of_kind("@SQ")] != sequences:
        raise DataError(
            f"{path}: aligned to another reference; give -x the index that the shards were made with"
        )
    stream.read(binary_size)
    groups = list(groups_in_header(header, str(path)))
    return Shard(path, stream, label, groups, comments, of_kind("@PG")[0].partition("\tCL:")[2])
