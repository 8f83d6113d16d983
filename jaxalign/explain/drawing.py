"""An alignment drawn against the reference."""

import re
from collections.abc import Iterator

from jaxalign.index.export import letters_between, reference_of
from jaxalign.index.layout import Index

DRAWING_WIDTH = 80
COMPLEMENTS = str.maketrans("ACGT", "TGCA")


def drawing(
    index: Index, bases: str, sequence: int, position: int, reverse: bool, cigar: str
) -> Iterator[str]:
    """Yields lines that show the read above the reference, with clipped bases in lower case."""
    bases = re.sub("[^ACGT]", "N", bases.upper())
    bases = bases[::-1].translate(COMPLEMENTS) if reverse else bases
    ours = ""
    theirs = ""
    at = int(index.tables.starts[sequence]) + position
    for digits, operation in re.findall(r"(\d+)(\D)", cigar):
        size = int(digits)
        if operation == "D":
            ours += "-" * size
        else:
            ours += bases[:size].lower() if operation == "S" else bases[:size]
            bases = bases[size:]
        if operation in "SI":
            theirs += ("-" if operation == "I" else " ") * size
        else:
            theirs += letters_between(reference_of(index), at, at + size).tobytes().decode()
            at += size
    marks = "".join("|" if one == other != "N" else " " for one, other in zip(ours, theirs, strict=True))
    for start in range(0, len(ours), DRAWING_WIDTH):
        for label, row in ("read", ours), ("", marks), ("reference", theirs):
            yield f"  {label:9} {row[start : start + DRAWING_WIDTH]}".rstrip()
