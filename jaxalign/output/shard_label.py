"""What a shard's header says of it, so that `jaxalign merge` can tell whether shards belong together.

A shard's records need no numbers: it keeps input order and a record of every read, so its k-th read or pair
is the run's (k N + I)-th. That is why --no-unal is only noted here, and left for the merge to carry out.
"""

import dataclasses
import os
import re
from pathlib import Path
from typing import NamedTuple

import xxhash

from jaxalign.options import Input, Output
from jaxalign.output.records import Style
from jaxalign.sink import Run
from jaxalign.version import __version__

DIGESTED_BYTES = 2**20


class ShardLabel(NamedTuple):
    number: int
    shards: int
    reads: str  # a digest of the read files
    settings: str  # a digest of the version and of the options that shape records
    unaligned: str  # "kept" or "dropped"
    umis: bool

    @classmethod
    def of(cls, run: Run, output: Output) -> "ShardLabel":
        source = run.source
        assert source.shard
        files = [(kind, [_identity(name, source) for name in names]) for kind, names in source.lanes]
        left_out = {"first", "second", "shard", "typed_order", *(kind for kind, _ in files)}
        reading = [item for item in dataclasses.asdict(source).items() if item[0] not in left_out]
        writing = [getattr(output, name) for name in (*Style._fields, "read_groups")]
        settings = __version__, reading, run.options, run.comments, writing
        number, shards = source.shard
        unaligned = "kept" if output.unaligned_records else "dropped"
        return cls(number, shards, _digest(files), _digest(settings), unaligned, bool(source.umi))

    def __str__(self) -> str:
        text = "Shard {}/{}: reads {}, settings {}, unaligned records to be {}".format(*self)
        return f"{text}, with UMIs" if self.umis else text

    @classmethod
    def parse(cls, comment: str) -> "ShardLabel | None":
        parts = re.fullmatch(
            r"Shard (\d+)/(\d+): reads (\w+), settings (\w+), unaligned records to be (\w+)(, with UMIs)?",
            comment,
        )
        return (
            cls(int(parts[1]), int(parts[2]), parts[3], parts[4], parts[5], bool(parts[6])) if parts else None
        )


def _digest(value: object) -> str:
    return xxhash.xxh64_hexdigest(ascii(value).encode())


def _identity(name: str, source: Input) -> object:
    """Returns what tells one input from another: a digest of its start, and its size.

    Its path will not do, since that may differ from node to node. A pipe cannot be read beforehand, and gives
    None.
    """
    if source.format == "literal":
        return name
    if name == "-" or not os.path.isfile(name):  # noqa: PTH113
        return None
    with Path(name).open("rb") as file:
        return xxhash.xxh64_hexdigest(file.read(DIGESTED_BYTES)), file.seek(0, os.SEEK_END)
