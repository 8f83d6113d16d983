"""Finds the pairs among single reads in one file: neighbours with the same name, but for /1, /2 or /3."""

from collections.abc import Iterator

import numpy as np

from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed
from jaxalign.reads.names import length_without_suffix, name_end
from jaxalign.reads.records import HEADER, Records


def paired_by_name(loads: Iterator[Records]) -> Iterator[tuple[Records, np.ndarray]]:
    """Yields all of a file's records in stretches, each with whether its records belong to pairs."""
    held = None  # the last record of a load, whose mate may begin the next
    for load in loads:
        paired = np.zeros(len(load), bool)
        if held:
            paired[0] = _are_namesakes(held.text, held.lines[0, HEADER], load.text, load.lines[0, HEADER])
            yield held, paired[:1]
        _mark_pairs(load.text, load.lines, paired)
        settled = len(load) if paired[-1] else len(load) - 1
        if settled:
            yield load[:settled], paired[:settled]
        held = load[settled:]
    if held:
        yield held, np.zeros(1, bool)


@inlined
def _name_length(text: np.ndarray, header: int) -> int:
    name = header + 1
    return length_without_suffix(text, name, name_end(text, name) - name)


@native
def _are_namesakes(text: np.ndarray, header: int, other_text: np.ndarray, other_header: int) -> bool:
    length = _name_length(text, header)
    if length != _name_length(other_text, other_header):
        return False
    # Names differ mostly at their ends, so they are compared from there.
    while length and text[header + length] == other_text[other_header + length]:
        length -= 1
    return length == 0


@native
def _mark_pairs(text: np.ndarray, lines: np.ndarray, paired: np.ndarray) -> None:
    """Pairs each record that has no mate yet with the next, if they are namesakes."""
    text = borrowed(text)
    for record in range(len(lines) - 1):
        if not paired[record] and _are_namesakes(
            text, lines[record, HEADER], text, lines[record + 1, HEADER]
        ):
            paired[record] = paired[record + 1] = True
