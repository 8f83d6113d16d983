"""Reads a reference from FASTA, a block at a time, so that a line may be of any length."""

import codecs
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from jaxalign.errors import DataError
from jaxalign.index.reference import BLANKS, ForbiddenLetterError, Reference, ReferencePacker
from jaxalign.io.files import input_name, open_input

BLOCK_BYTES = 2**19
LONGEST_HEADER = 2**20
SHORT_BYTES = 2**12


def read_fasta(path: str | Path, notify: Callable[[str], None] = lambda message: None) -> Reference:
    """Reads and packs a FASTA reference. `notify` is told of sequences left out for having no bases."""
    return read_fastas([path], notify)


def read_fastas(
    paths: Sequence[str | Path], notify: Callable[[str], None], folder: Path | None = None
) -> Reference:
    """Reads the sequences of several files into one reference. `folder` is for the packer."""
    packer = ReferencePacker(folder)
    names = [input_name(Path(path)) for path in paths]
    for path, name in zip(paths, names, strict=True):
        with open_input(path) as stream:
            _FastaParser(packer).parse(stream, name)
    name = ",".join(names)
    try:
        return packer.finish(lambda message: notify(f"{name}: {message}"))
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


def sequence_name(header: bytes) -> str:
    """Returns the first word of a header line."""
    words = header.split(maxsplit=1)
    return words[0].decode(errors="replace") if words else ""


class _FastaParser:
    """Feeds headers and bases to a packer as blocks arrive, and counts lines for the messages."""

    def __init__(self, packer: ReferencePacker) -> None:
        self.packer = packer
        self.has_sequence = False
        self.line = 1
        self.at_line_start = True
        self.header: bytes | None = None  # the part read so far, while inside a header line

    def parse(self, stream: BinaryIO, file_name: str) -> None:
        block = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while more := stream.read(BLOCK_BYTES):
            self._take_block(block, file_name)
            block = more
        self._take_block(block + b"\n", file_name)

    def _take_block(self, block: bytes, file_name: str) -> None:
        start = 0
        try:
            while start < len(block):
                if self.header is None:
                    start = self._take_bases(block, start)
                else:
                    start = self._take_header(self.header, block, start)
        except DataError as error:
            raise DataError(f"{file_name}, line {self.line}: {error}") from None

    def _take_header(self, earlier: bytes, block: bytes, start: int) -> int:
        end = _find(block, b"\n", start)
        self.header = earlier + block[start:end]
        if len(self.header) > LONGEST_HEADER:
            raise DataError(f"the header is over {LONGEST_HEADER:,} bytes long; end it with a newline")
        if end < len(block):
            if b"\r" in self.header.rstrip():
                raise DataError("the header has a carriage return inside it; end lines with LF or CRLF")
            self.packer.begin_sequence(sequence_name(self.header))
            self.has_sequence = True
            self.header = None
            self.line += 1
        return end + 1

    def _take_bases(self, block: bytes, start: int) -> int:
        end = _find(block, b">", start)
        lines = block[start:end]
        if lines and not lines.isspace():
            self._add_bases(lines)
        if lines:
            self.line += _count_lines(lines)
            self.at_line_start = lines.endswith(b"\n")
        if end < len(block):
            if not self.at_line_start:
                raise DataError("'>' is in the middle of a line; start each header on a line of its own")
            self.header = b""
        return end + 1

    def _add_bases(self, lines: bytes) -> None:
        if not self.has_sequence:
            self.line += lines.count(b"\n", 0, len(lines) - len(lines.lstrip(BLANKS)))
            if lines.lstrip(BLANKS).startswith(b"@"):
                raise DataError("this looks like FASTQ, not FASTA; give the genome as the reference")
            raise DataError("FASTA starts with a '>' header and this does not; give a FASTA reference")
        try:
            self.packer.add_bases(lines)
        except ForbiddenLetterError as error:
            self.line += lines.count(b"\n", 0, error.place)
            raise


def _find(block: bytes, character: bytes, start: int) -> int:
    place = block.find(character, start)
    return place if place >= 0 else len(block)


def _count_lines(content: bytes) -> int:
    """Counts newlines. On long content NumPy is several times as fast as `bytes.count`."""
    if len(content) < SHORT_BYTES:
        return content.count(b"\n")
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
