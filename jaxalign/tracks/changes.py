"""A *change* is one int64: a position, above STEP_BITS for the step that the depth takes there.

Changes sort by position, and at one position the steps down come first.
"""

import numpy as np

from jaxalign.native import inlined, native

STEP_BITS = 24
LARGEST_STEP = 2 ** (STEP_BITS - 1) - 1  # up or down


@inlined
def pack_change(position: int, step: int) -> int:
    return (position << STEP_BITS) + LARGEST_STEP + step


@inlined
def position_of(change: int) -> int:
    return change >> STEP_BITS


@inlined
def step_of(change: int) -> int:
    return (change & ((1 << STEP_BITS) - 1)) - LARGEST_STEP


@native
def split_at(changes: np.ndarray, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the changes before a position, and the others. `changes` is overwritten."""
    before = np.empty(len(changes), np.int64)
    count = others = 0
    for change in changes:
        if position_of(change) < position:
            before[count] = change
            count += 1
        else:
            changes[others] = change
            others += 1
    return before[:count], changes[:others].copy()


@native
def added_up(changes: np.ndarray) -> tuple[np.ndarray, int]:
    """Joins those sorted changes that have one position, in place. Also returns the sum of all steps."""
    count = total = 0
    for change in changes:
        step = step_of(change)
        total += step
        is_same_place = count > 0 and position_of(changes[count - 1]) == position_of(change)
        if is_same_place and abs(step_of(changes[count - 1]) + step) <= LARGEST_STEP:
            changes[count - 1] += step
        else:
            changes[count] = change
            count += 1
    return changes[:count], total
