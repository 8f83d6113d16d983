"""The header's text, and its binary form at the start of a BAM file."""

import re
import shlex
import struct
from collections.abc import Sequence

import numpy as np

from jaxalign.errors import UsageError
from jaxalign.index.layout import Index
from jaxalign.options import ReadGroup
from jaxalign.output.given_lines import FIELD, GivenLine, with_given_lines
from jaxalign.version import __version__

LONGEST_GROUP_ID = 1000
LONGEST_HEADER = 2**31 - 1  # of BAM and CRAM, in bytes


def check_read_groups(groups: Sequence[ReadGroup], lanes: int) -> None:
    """Refuses values of --rg-id and --rg that would not give each lane one valid @RG line."""
    if len(groups) not in (0, 1, lanes):
        raise UsageError(
            f"--rg-id is given {len(groups)} times for {lanes} {'lane' if lanes == 1 else 'lanes'} of reads;"
            " give one for all, or one for each"
        )
    named: dict[str, ReadGroup] = {}
    for group in groups:
        _check_read_group(*group)
        if named.setdefault(group.id, group) != group:
            raise UsageError(f"--rg-id {group.id} names two different read groups; give each its own ID")


def _check_read_group(read_group_id: str, fields: Sequence[str]) -> None:
    if len(read_group_id) > LONGEST_GROUP_ID:
        raise UsageError(f"--rg-id has over {LONGEST_GROUP_ID:,} characters; give a shorter one")
    if not re.fullmatch("[ -~]+", read_group_id):
        raise UsageError(f"--rg-id {read_group_id!r} must be printable ASCII, with no tab or newline")
    tags = {"ID"}
    for field in fields:
        if not field.isprintable():
            raise UsageError(
                f"--rg {field!r} holds a tab, a newline or another unprintable character;"
                " give each field an --rg of its own"
            )
        if not FIELD.fullmatch(field):
            raise UsageError(f"--rg {field!r} must be a two-letter tag, a colon and a value, as in SM:sample")
        if field[:2] in tags:
            raise UsageError(f"--rg {field!r} sets the read group's {field[:2]} a second time")
        tags.add(field[:2])


def header_text(
    index: Index,
    groups: Sequence[ReadGroup],
    command_line: Sequence[str],
    comments: Sequence[str],
    is_sorted: bool = False,
    with_sequences: bool = True,
) -> str:
    """Returns the header. Each comment becomes an @CO line, unless it is a `GivenLine`."""
    lines = ["@HD\tVN:1.5\t" + ("SO:coordinate" if is_sorted else "SO:unsorted\tGO:query")]
    if with_sequences:
        lines += sequence_lines(index)
    lines += ["\t".join(["@RG", f"ID:{group.id}", *group.fields]) for group in dict.fromkeys(groups)]
    command = escaped(shlex.join(command_line))
    lines.append(f'@PG\tID:jaxalign\tPN:jaxalign\tVN:{__version__}\tCL:"{command}"')
    lines += [f"@CO\t{escaped(comment)}" for comment in comments if not isinstance(comment, GivenLine)]
    if given := [comment for comment in comments if isinstance(comment, GivenLine)]:
        lines = with_given_lines(lines, given)
    return "\n".join(lines) + "\n"


def sequence_lines(index: Index) -> list[str]:
    checksums = [f"\tM5:{checksum}" for checksum in index.checksums] or [""] * len(index.names)
    return [
        f"@SQ\tSN:{name}\tLN:{length}{checksum}"
        for (name, length), checksum in zip(sequences_of(index), checksums, strict=True)
    ]


def bam_header(index: Index, text: str) -> bytes:
    """Returns what a BAM file holds before its first record, uncompressed."""
    if len(text) > LONGEST_HEADER:
        raise UsageError(
            f"the header of {len(index.names):,} sequences is past the {LONGEST_HEADER:,} bytes that "
            "BAM and CRAM hold; shorten the sequences' names, or write SAM"
        )
    parts = [b"BAM\1", _counted(as_bytes(text)), struct.pack("<I", len(index.names))]
    for name, length in sequences_of(index):
        parts += [_counted(as_bytes(name) + b"\0"), struct.pack("<I", length)]
    return b"".join(parts)


def as_bytes(text: str) -> bytes:
    """Encodes text as UTF-8, and gives back unchanged any bytes of a name that were not valid UTF-8."""
    return text.encode(errors="surrogateescape")


def sequences_of(index: Index) -> list[tuple[str, int]]:
    """Returns the name and the length of each reference sequence."""
    return list(zip(index.names, np.diff(np.asarray(index.tables.starts)).tolist(), strict=True))


def _counted(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def escaped(text: str) -> str:
    """Spells out what could end a field or a line, and the bytes of a file name that are not UTF-8."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
