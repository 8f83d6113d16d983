"""The values of BWA's -R and -H, which are header lines with their tabs written as \\t."""

import re
from pathlib import Path

from jaxalign.errors import UsageError
from jaxalign.io.files import open_input
from jaxalign.options import ReadGroup
from jaxalign.output.given_lines import GivenLine, checked_line, tags_of
from jaxalign.output.header import check_read_groups

ESCAPES = {r"\t": "\t", r"\n": "\n", r"\r": "\r", r"\\": "\\"}


def read_group(text: str) -> ReadGroup:
    """Returns the read group of -R."""
    lines = _lines(text)
    if len(lines) != 1 or not lines[0].startswith("@RG"):
        raise UsageError(r"give one @RG line, as in '@RG\tID:lane1\tSM:sample'")
    tags = tags_of(lines[0])
    group = ReadGroup(tags.pop("ID"), tuple(f"{tag}:{value}" for tag, value in tags.items()))
    check_read_groups([group], lanes=1)
    return group


def header_lines(text_or_file: str) -> list[GivenLine]:
    """Returns the lines of one -H. As with BWA, a file's lines that do not start with @ are passed over."""
    if text_or_file.startswith("@"):
        return _lines(text_or_file)
    with open_input(Path(text_or_file)) as file:
        texts = [line.decode(errors="surrogateescape") for line in file if line.startswith(b"@")]
    return [line for text in texts for line in _lines(text)]


def _lines(text: str) -> list[GivenLine]:
    plain = re.sub(r"\\.", lambda escape: ESCAPES.get(escape[0], escape[0]), text)
    lines = [line.rstrip("\r") for line in plain.split("\n")]
    # A tab at the end of a line would begin an empty field, which only a comment may have.
    return [checked_line(line if line.startswith("@CO") else line.rstrip("\t")) for line in lines if line]
