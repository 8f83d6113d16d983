"""Finds the pairs among single reads in one file: neighbours with the same name, but for /1, /2 or /3."""

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed
from jaxalign.reads.names import length_without_suffix, name_end
from jaxalign.reads.records import HEADER, Records


def paired_by_name(load: Records) -> np.ndarray:
    """Returns whether each record belongs to a pair. The first must not be a second mate."""
    paired = np.zeros(len(load), bool)
    _mark_pairs(load.text, load.lines, paired)
    return paired


@inlined
def _name_length(text: np.ndarray, header: int) -> int:
    name = header + 1
    return length_without_suffix(text, name, name_end(text, name) - name)


@native
def _are_namesakes(text: np.ndarray, header: int, other_header: int) -> bool:
    length = _name_length(text, header)
    if length != _name_length(text, other_header):
        return False
    # Names differ mostly at their ends, so they are compared from there.
    while length and text[header + length] == text[other_header + length]:
        length -= 1
    return length == 0


@native
def _mark_pairs(text: np.ndarray, lines: np.ndarray, paired: np.ndarray) -> None:
    """Pairs each record that has no mate yet with the next, if they are namesakes."""
    text = borrowed(text)
    for record in range(len(lines) - 1):
        if not paired[record] and _are_namesakes(text, lines[record, HEADER], lines[record + 1, HEADER]):
            paired[record] = paired[record + 1] = True
