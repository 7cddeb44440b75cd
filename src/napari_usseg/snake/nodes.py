"""The snake's nodes: spreading them along a contour, and joining them by a spline."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours

_FEWEST_NODES = 10


@dataclass(frozen=True)
class Nodes:
    """A simple anticlockwise polygon, and which of its vertices may not move."""

    points: Array
    pinned: Array

    @classmethod
    def free(cls, points: Array) -> "Nodes":
        """Nodes of which none is pinned."""
        return cls(points, np.zeros(len(points), dtype=bool))

    def scaled(self, factor: float) -> "Nodes":
        """The same nodes on a grid that is `factor` times as fine."""
        return Nodes(self.points * factor, self.pinned)

    def respaced(self, spacing: float) -> "Nodes":
        """Nodes about `spacing` apart on the same contour, through the same pins.

        A contour too narrow for so few nodes, which would then cross itself, gets more.
        """
        points, pinned = np.ascontiguousarray(self.points), np.ascontiguousarray(self.pinned)
        for finer in (1, 2, 4, 8):
            nodes = Nodes(*_respaced(points, pinned, spacing / finer, _FEWEST_NODES * finer))
            if is_outline(nodes.points):
                return nodes
        return self

    def spline(self, samples_per_span: int = 2) -> "Nodes":
        """Points of the cubic B-spline through the nodes, or the nodes where it would cross."""
        count = len(self.points)
        smoothing = (2 + np.cos(np.arange(count // 2 + 1) * (2 * np.pi / count))) / 3
        control = np.fft.irfft(np.fft.rfft(self.points, axis=0) / smoothing[:, None], count, axis=0)
        curve = Nodes.free(contours.bspline(control, samples_per_span))
        curve.points[::samples_per_span] = self.points
        curve.pinned[::samples_per_span] = self.pinned
        return curve if is_outline(curve.points) else self


def is_outline(points: Array) -> bool:
    """Whether a polygon is simple and anticlockwise."""
    return contours.signed_area(points) > 0 and contours.first_crossing(points) is None


@kernel
def _respaced(points: Array, pinned: Array, spacing: float, fewest: int) -> tuple[Array, Array]:
    count = len(points)
    lengths = np.empty(count)
    # The first node is a pin, or else depends on the shape and not on the vertices' order.
    first, highest, perimeter = 0, -np.inf, 0.0
    for i in range(count):
        row, col = points[i + 1 - count, 0] - points[i, 0], points[i + 1 - count, 1] - points[i, 1]
        lengths[i] = np.sqrt(row * row + col * col)
        perimeter += lengths[i]
        rank = np.inf if pinned[i] else 0.8 * points[i, 0] + 0.6 * points[i, 1]
        if rank > highest:
            first, highest = i, rank
    spacing = min(spacing, perimeter / fewest)
    nodes = np.empty((int(perimeter / spacing) + count + 1, 2))
    fixed = np.empty(len(nodes), dtype=np.bool_)
    size, begin = 0, first - count  # negative indices wrap round the contour
    while begin < first:
        end, stretch = begin + 1, lengths[begin]
        while end < first and not pinned[end]:
            end, stretch = end + 1, stretch + lengths[end]
        parts = max(int(stretch / spacing + 0.5), 1)
        edge, along = begin, 0.0
        for part in range(parts):
            while along > lengths[edge] and edge + 1 < end:
                edge, along = edge + 1, along - lengths[edge]
            share = along / (lengths[edge] + 1e-300)
            for axis in range(2):
                here, there = points[edge, axis], points[edge + 1, axis]
                nodes[size, axis] = (1 - share) * here + share * there
            fixed[size] = part == 0 and pinned[begin]
            size, along = size + 1, along + stretch / parts
        begin = end
    return nodes[:size], fixed[:size]
