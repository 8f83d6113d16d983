"""Which read groups a run has: those of --rg-id, or else those that its unaligned BAM files declare."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from jaxalign.errors import DataError
from jaxalign.io.files import input_name
from jaxalign.options import Input, ReadGroup
from jaxalign.reads.bam_header import header_text_of

HEADER_REMEDY = "mend the header, or give an --rg-id for each lane"


def in_order_of_lanes(groups: Sequence[ReadGroup], source: Input) -> tuple[ReadGroup, ...]:
    """Puts the groups, which are given in the order that lanes were typed, in the order of reading."""
    if len(groups) <= 1:
        return tuple(groups)
    return tuple(groups[place] for place in source.typed_places)


def preserved_groups(source: Input, threads: int, stack: ExitStack) -> tuple[ReadGroup, ...]:
    """Returns the read groups that the RG tags kept by --preserve-tags refer to.

    Several files may declare one group, if they agree on its fields.
    """
    if not source.preserve_tags:
        return ()
    found: dict[str, tuple[ReadGroup, str]] = {}
    for given in dict.fromkeys(source.bam):
        name = input_name(Path(given))
        for group in groups_in_header(header_text_of(given, threads, stack), name):
            earlier, earlier_name = found.setdefault(group.id, (group, name))
            if set(earlier.fields) != set(group.fields):
                raise DataError(
                    f"{name}: its read group {group.id} differs from the one of that ID in {earlier_name}; "
                    + HEADER_REMEDY
                )
    return tuple(group for group, _ in found.values())


def groups_in_header(text: str, file_name: str) -> Iterator[ReadGroup]:
    """Yields the read group of each @RG line in a header's text."""
    for line in text.split("\n"):
        kind, *fields = line.rstrip("\r\t").split("\t")
        if kind != "@RG":
            continue
        ids = [field.removeprefix("ID:") for field in fields if field.startswith("ID:")]
        if len(ids) != 1 or not ids[0]:
            raise DataError(f"{file_name}: the header's line {line!r} must have one ID; {HEADER_REMEDY}")
        yield ReadGroup(ids[0], tuple(field for field in fields if not field.startswith("ID:")))
