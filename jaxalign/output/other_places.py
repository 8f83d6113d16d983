"""Writes the tags that list a read's other alignments: SA for its other parts, and XA for a part's rivals.

Their CIGARs have soft clips and M, whatever the records have, and so they stay true in CRAM.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxalign.alignments import Role
from jaxalign.bam.fields import as_number, put_bytes, put_cigar_text, put_decimal
from jaxalign.bam.tags import TAG_HEAD_BYTES
from jaxalign.errors import DataError
from jaxalign.native import inlined, native
from jaxalign.native.instructions import signed, store8
from jaxalign.output.edits import LONGEST_CIGAR, find_edits
from jaxalign.output.records import LONGEST_PLACES

SA_HEAD = as_number("SAZ")
XA_HEAD = as_number("XAZ")
COMMA, SEMICOLON, PLUS, MINUS = b",;+-"
# Ample for one item of either tag, apart from the sequence's name.
LONGEST_ITEM = LONGEST_CIGAR + 64
PLACES_TOO_LONG = f"a record's SA and XA tags near {LONGEST_PLACES:,} bytes; shorten the sequences' names"
# A read's alignments are numbered by their rows among its extras. The primary comes before them.
PRIMARY_ROW = -1


class Texts(NamedTuple):
    """Holds the arrays in which reads, the reference and its names are looked up."""

    reads: np.ndarray  # the batch's text
    starts: np.ndarray
    reference: np.ndarray
    names: np.ndarray  # this and the next are from `name_table`
    name_starts: np.ndarray


class Placements(NamedTuple):
    """Holds one READ and all of its alignments."""

    read: Any
    primary: Any
    primary_gaps: np.ndarray
    extras: np.ndarray
    extra_gaps: np.ndarray


@native
def fill_edits(edits: Any, texts: Texts, read: Any, alignment: Any, gaps: np.ndarray) -> None:
    """Does what `find_edits` does, but is compiled once for all of its callers."""
    find_edits(edits, texts.reads, read, alignment, gaps, texts.starts, texts.reference)


@inlined
def alignment_in(placements: Placements, row: int) -> tuple[Any, np.ndarray]:
    """Returns one of a read's alignments, and its gaps."""
    if row == PRIMARY_ROW:
        return placements.primary, placements.primary_gaps
    return placements.extras[row], placements.extra_gaps[row]


@inlined
def _put_letter(out: np.ndarray, at: int, letter: int) -> int:
    store8(out, at, letter)
    return at + 1


@native
def _put_item(
    out: np.ndarray, at: int, limit: int, texts: Texts, placements: Placements, row: int, edits: Any
) -> int:
    """Writes `name,position,strand,CIGAR,MAPQ,NM;` for a part, or `name,±position,CIGAR,NM;` for a rival."""
    alignment, gaps = alignment_in(placements, row)
    fill_edits(edits, texts, placements.read, alignment, gaps)
    name = texts.name_starts[alignment.sequence + 1]
    name_length = texts.name_starts[alignment.sequence + 2] - name
    if at + name_length + LONGEST_ITEM > limit:
        raise DataError(PLACES_TOO_LONG)
    is_rival = alignment.role == Role.ALTERNATIVE
    strand = MINUS if alignment.reverse else PLUS

    at = _put_letter(out, put_bytes(out, at, texts.names, name, name_length), COMMA)
    if is_rival:
        at = _put_letter(out, at, strand)
    at = _put_letter(out, put_decimal(out, at, signed(alignment.position) + 1), COMMA)
    if not is_rival:
        at = _put_letter(out, _put_letter(out, at, strand), COMMA)
    at = _put_letter(out, put_cigar_text(out, at, edits.cigar, 0, 4 * edits.operations), COMMA)
    if not is_rival:
        at = _put_letter(out, put_decimal(out, at, signed(alignment.mapq)), COMMA)
    return _put_letter(out, put_decimal(out, at, edits.mismatch_count + edits.gap_bases), SEMICOLON)


@inlined
def _close_tag(out: np.ndarray, tag: int, end: int, head: int) -> int:
    """Makes a tag of the items that were written after room for its head. If there are none it is dropped."""
    if end == tag + TAG_HEAD_BYTES:
        return tag
    for place in range(TAG_HEAD_BYTES):
        store8(out, tag + place, head >> (8 * place))
    return _put_letter(out, end, 0)


@native
def put_other_places(
    out: np.ndarray, at: int, texts: Texts, placements: Placements, own_row: int, edits: Any
) -> int:
    """Writes the SA and XA tags of the part in `own_row`, if it has any. `edits` is room for one EDITS."""
    limit = at + LONGEST_PLACES
    extras = placements.extras

    end = at + TAG_HEAD_BYTES
    for row in range(PRIMARY_ROW, len(extras)):
        if row != own_row and (row == PRIMARY_ROW or extras[row].role == Role.SUPPLEMENTARY):
            end = _put_item(out, end, limit, texts, placements, row, edits)
    at = _close_tag(out, at, end, SA_HEAD)

    end = at + TAG_HEAD_BYTES
    for row in range(own_row + 1, len(extras)):
        if extras[row].role != Role.ALTERNATIVE:
            break
        end = _put_item(out, end, limit, texts, placements, row, edits)
    return _close_tag(out, at, end, XA_HEAD)
