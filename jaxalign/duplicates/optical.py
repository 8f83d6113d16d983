"""Counts optical duplicates by Picard's rule.

Spots that have the same ends are duplicates of each other on one tile. Two of them are neighbours if they
lie within the distance in both x and y. Of each cluster that neighbours link, all spots but one are optical.
"""

import numpy as np

from jaxalign.duplicates.entries import group_of_spot, unpack_point
from jaxalign.duplicates.heaps import sets_with_same_ends
from jaxalign.native import inlined, native
from jaxalign.native.instructions import borrowed


@native
def count_optical(spots: np.ndarray, heap_sizes: np.ndarray, distance: int, groups: int) -> np.ndarray:
    """Returns the number of optical duplicates in each read group, among the spots of some heaps."""
    spots = borrowed(spots)
    counts = np.zeros(groups, np.int64)
    points = np.empty(len(spots), np.int64)
    start = 0
    for size in heap_sizes:
        heap = spots[start : start + size]
        start += size
        members, bounds = sets_with_same_ends(heap)
        for number in range(len(bounds) - 1):
            first = bounds[number]
            length = bounds[number + 1] - first
            for member in range(length):
                points[member] = heap[members[first + member]].rank
            counts[group_of_spot(heap[members[first]].end)] += length - _clusters(points[:length], distance)
    return counts


@native
def _clusters(points: np.ndarray, distance: int) -> int:
    """Counts the clusters that the points form. It sorts them by x, so each need only look a little back."""
    points.sort()
    parents = np.arange(len(points))
    clusters = len(points)
    for point in range(len(points)):
        x, y = unpack_point(points[point])
        for other in range(point - 1, -1, -1):
            other_x, other_y = unpack_point(points[other])
            if x - other_x > distance:
                break
            if abs(y - other_y) <= distance:
                root = _root(parents, point)
                other_root = _root(parents, other)
                if root != other_root:
                    parents[root] = other_root
                    clusters -= 1
                if points[other] == points[point]:  # its neighbours have been linked already
                    break
    return clusters


@inlined
def _root(parents: np.ndarray, point: int) -> int:
    """Returns the point that stands for this one's cluster, and halves the way to it for the next time."""
    while parents[point] != point:
        parents[point] = parents[parents[point]]
        point = parents[point]
    return point
