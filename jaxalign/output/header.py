"""The header's text, and its binary form at the start of a BAM file."""

import re
import shlex
import struct
from collections.abc import Sequence

import numpy as np

from jaxalign import __version__
from jaxalign.errors import UsageError
from jaxalign.index.layout import Index


def check_read_group(read_group_id: str | None, fields: Sequence[str]) -> None:
    """Refuses values of --rg-id and --rg that would not make one valid @RG line."""
    if read_group_id is None:
        if fields:
            raise UsageError("--rg needs --rg-id to name the read group")
        return
    if not re.fullmatch("[ -~]+", read_group_id):
        raise UsageError(f"--rg-id {read_group_id!r} must be printable ASCII, with no tab or newline")
    tags = {"ID"}
    for field in fields:
        if not field.isprintable():
            raise UsageError(
                f"--rg {field!r} holds a tab, a newline or another unprintable character;"
                " give each field an --rg of its own"
            )
        if not re.fullmatch("[A-Za-z][A-Za-z0-9]:.+", field):
            raise UsageError(f"--rg {field!r} must be a two-letter tag, a colon and a value, as in SM:sample")
        if field[:2] in tags:
            raise UsageError(f"--rg {field!r} sets the read group's {field[:2]} a second time")
        tags.add(field[:2])


def header_text(
    index: Index,
    read_group_id: str | None,
    read_group_fields: Sequence[str],
    command_line: Sequence[str],
    comments: Sequence[str],
) -> str:
    check_read_group(read_group_id, read_group_fields)
    lines = ["@HD\tVN:1.5\tSO:unsorted\tGO:query"]
    lines += [f"@SQ\tSN:{name}\tLN:{length}" for name, length in _sequences(index)]
    if read_group_id is not None:
        lines.append("\t".join(["@RG", f"ID:{read_group_id}", *read_group_fields]))
    command = _escaped(shlex.join(command_line))
    lines.append(f'@PG\tID:jaxalign\tPN:jaxalign\tVN:{__version__}\tCL:"{command}"')
    lines += [f"@CO\t{_escaped(comment)}" for comment in comments]
    return "\n".join(lines) + "\n"


def bam_header(index: Index, text: str) -> bytes:
    parts = [b"BAM\1", _counted(as_bytes(text)), struct.pack("<I", len(index.names))]
    for name, length in _sequences(index):
        parts += [_counted(as_bytes(name) + b"\0"), struct.pack("<I", length)]
    return b"".join(parts)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _sequences(index: Index) -> list[tuple[str, int]]:
    return list(zip(index.names, np.diff(np.asarray(index.tables.starts)).tolist(), strict=True))


def _counted(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def _escaped(text: str) -> str:
    """Spells out what could end a field or a line, and the bytes of a file name that are not UTF-8."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
