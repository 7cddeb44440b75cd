"""How the closed paths of one region lie to each other: crossings and nesting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import edges_of, following

_VOTES = 5  # edges that decide whether a path lies in another, which it may touch


class Crossing(NamedTuple):
    """Two edges that cross: the numbers of their paths, which may be one, and their (4, 2) ends."""

    paths: tuple[int, int]
    ends: Array


def find_crossing(paths: Sequence[Array]) -> Crossing | None:
    """The topmost place where closed paths cross each other or themselves, or None."""
    edges = edges_of(paths)
    order = np.minimum(edges[:, 0], edges[:, 2]).argsort()
    first, second = _crossing_edges(edges[order])
    if first < 0:
        return None
    pair = order[[first, second]]
    low, high = np.cumsum([len(path) for path in paths]).searchsorted(pair, "right").tolist()
    return Crossing((low, high), edges[pair].reshape(4, 2))


def contains(path: Array, points: Array) -> Array:
    """Which of the (n, 2) `points` lie inside a closed path."""
    return _contains(*(np.array(each, dtype=np.float64, order="C") for each in (path, points)))


def parents(paths: Sequence[Array]) -> list[int | None]:
    """For each of some paths that do not cross: the innermost path round it, or None."""
    low = np.array([path.min(axis=0) for path in paths])
    high = np.array([path.max(axis=0) for path in paths])
    by_size = (high - low).prod(axis=1).argsort()
    found: list[int | None] = []
    for index, path in enumerate(paths):
        boxed = ((low <= low[index]) & (high >= high[index])).all(axis=1)
        boxed[index] = False
        votes = ((path + following(path)) / 2)[:: max(len(path) // _VOTES, 1)]
        candidates = by_size[boxed[by_size]].tolist()
        found.append(next((i for i in candidates if contains(paths[i], votes).mean() > 0.5), None))
    return found


@kernel
def _straddles(edge: Array, other: Array) -> bool:
    """Whether the ends of `other` lie on opposite sides of the line through `edge`."""
    row, col = edge[2] - edge[0], edge[3] - edge[1]
    start = row * (other[1] - edge[1]) - col * (other[0] - edge[0])
    end = row * (other[3] - edge[1]) - col * (other[2] - edge[0])
    return start * end < 0 and min(abs(start), abs(end)) > 1e-9  # less is rounding


@kernel
def _crossing_edges(edges: Array) -> tuple[int, int]:
    """Sweep down (n, 4) edges that are sorted by their top row."""
    for i in range(len(edges)):
        bottom = max(edges[i, 0], edges[i, 2])
        for j in range(i + 1, len(edges)):
            if min(edges[j, 0], edges[j, 2]) > bottom:
                break
            if _straddles(edges[i], edges[j]) and _straddles(edges[j], edges[i]):
                return i, j
    return -1, -1


@kernel
def _contains(path: Array, points: Array) -> Array:
    inside = np.zeros(len(points), dtype=np.bool_)
    for p in range(len(points)):
        row, col = points[p, 0], points[p, 1]
        for i in range(len(path)):
            row0, col0, row1, col1 = path[i - 1, 0], path[i - 1, 1], path[i, 0], path[i, 1]
            if (row0 > row) != (row1 > row):
                inside[p] ^= col < col0 + (row - row0) * (col1 - col0) / (row1 - row0)
    return inside
