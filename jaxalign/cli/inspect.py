"""`jaxalign inspect`."""

from collections.abc import Callable, Iterator
from typing import Any

from jaxalign.cli.arguments import gathered
from jaxalign.index.cache import open_index
from jaxalign.index.export import write_fasta
from jaxalign.index.layout import Index
from jaxalign.index.store import FORMAT_VERSION, source_of, version_of
from jaxalign.io.files import atomic_output
from jaxalign.options import Common
from jaxalign.support.descriptors import STANDARD_STREAM


def inspect(given: dict[str, Any], command_line: list[str], notify: Callable[[str], None]) -> None:
    index = open_index(given["index"], gathered(Common, given).threads, notify)
    with atomic_output(STANDARD_STREAM) as stream:
        if given["fasta"]:
            write_fasta(index, stream)
        else:
            for row in _rows(index):
                stream.write("\t".join(map(str, row)).encode(errors="surrogateescape") + b"\n")


def _rows(index: Index) -> Iterator[tuple]:
    yield "version", version_of(index.path) if index.path else FORMAT_VERSION
    if index.path:
        yield "file", index.path
        yield "bytes", index.path.stat().st_size
        if source := source_of(index.path):
            yield "source", source.path
    if index.parts:
        yield "parts", len(list(index.parts))
    yield "sequences", len(index.names)
    yield "bases", index.lengths.sum()
    checksums = index.checksums or ["*"] * len(index.names)
    for sequence in zip(index.names, index.lengths.tolist(), checksums, strict=True):
        yield "sequence", *sequence
