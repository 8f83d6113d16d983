"""Finds the read group of a record, and so its library."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxalign.bam.layout import record_end, record_parts
from jaxalign.bam.tags import RG, find_tag, group_tag
from jaxalign.native import inlined
from jaxalign.native.instructions import load8
from jaxalign.options import ReadGroup
from jaxalign.output.header import as_bytes

UNKNOWN_LIBRARY = "Unknown Library"  # Picard's name for it


class Groups(NamedTuple):
    """The header's read groups, and after them one for the records that belong to none of those."""

    tags: np.ndarray  # the RG tag of each, as a record holds it, one after the other
    tag_starts: np.ndarray
    libraries: np.ndarray  # the number of each one's library


def library_of(group: ReadGroup) -> str:
    return next((field[3:] for field in group.fields if field.startswith("LB:")), UNKNOWN_LIBRARY)


def libraries_of(read_groups: Sequence[ReadGroup]) -> tuple[list[str], Groups]:
    """Returns the libraries' names in order, and the table that leads from a record to its library."""
    named = [*map(library_of, read_groups), UNKNOWN_LIBRARY]
    names = sorted(set(named))
    tags = [group_tag(as_bytes(group.id)) for group in read_groups]
    return names, Groups(
        np.frombuffer(b"".join(tags), np.uint8),
        np.cumsum([0, *map(len, tags)]),
        np.array([names.index(name) for name in named]),
    )


@inlined
def _ends_with_tag(records: np.ndarray, start: int, stop: int, groups: Groups, group: int) -> bool:
    """Tells whether records[start:stop] ends with the RG tag of that group."""
    tag = groups.tag_starts[group]
    size = groups.tag_starts[group + 1] - tag
    if size > stop - start:
        return False
    matched = 0
    while matched < size and load8(records, stop - size + matched) == load8(groups.tags, tag + matched):
        matched += 1
    return matched == size


@inlined
def group_of(records: np.ndarray, record: int, groups: Groups, likely: int) -> int:
    """Returns the number of the record's read group. The group `likely` is tried first."""
    undeclared = len(groups.libraries) - 1
    if undeclared == 0:
        return undeclared
    _, _, _, tags = record_parts(records, record)
    end = record_end(records, record)
    # RG is mostly the last tag, and the same as in the record before, which spares the walk through all tags.
    if likely != undeclared and _ends_with_tag(records, tags, end, groups, likely):
        return likely
    tag, stop = find_tag(records, tags, end, RG)
    group = 0
    while group < undeclared and not _ends_with_tag(records, tag, stop, groups, group):
        group += 1
    return group
