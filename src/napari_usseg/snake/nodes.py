"""The snake's nodes: spreading them along a contour, and joining them by a spline."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours

FEWEST_NODES = 10
_SAME_POINT = 1e-6
_OBLIQUE = np.array([0.8, 0.6])


@dataclass(frozen=True)
class Nodes:
    """A simple anticlockwise polygon, and which of its vertices may not move."""

    points: Array
    pinned: Array

    @classmethod
    def free(cls, points: Array) -> "Nodes":
        """Nodes of which none is pinned."""
        return cls(points, np.zeros(len(points), dtype=bool))

    @classmethod
    def through(cls, contour: Array, pins: Array) -> "Nodes":
        """The contour with each pin put in at the nearest place, unless it would then cross."""
        nodes = cls.free(contour)
        for pin in pins:
            before = int(contours.nearest_on(nodes.points, pin[None])[1][0]) % len(nodes.points)
            points = np.insert(nodes.points, before + 1, pin, axis=0)
            pinned = np.insert(nodes.pinned, before + 1, True)
            keep = np.hypot(*(points - pin).T) > _SAME_POINT
            keep[before + 1] = True
            if is_outline(points[keep]):
                nodes = cls(points[keep], pinned[keep])
        return nodes

    def transposed(self) -> "Nodes":
        """The nodes of the transposed image, still anticlockwise."""
        return Nodes(self.points[::-1, ::-1], self.pinned[::-1])

    def scaled(self, factor: float) -> "Nodes":
        """The same nodes on a grid that is `factor` times as fine."""
        return Nodes(self.points * factor, self.pinned)

    def respaced(self, spacing: float) -> "Nodes":
        """Nodes about `spacing` apart on the same contour, through the same pins.

        A contour too narrow for so few nodes, which would then cross itself, gets more.
        """
        closed = np.concatenate((self.points, self.points[:1]))
        arc = np.concatenate(([0.0], np.cumsum(contours.edge_lengths(self.points))))
        pins = np.flatnonzero(self.pinned)
        # The first node depends on the shape alone, not on where its list of vertices begins.
        knots = arc[pins] if len(pins) else arc[[(self.points @ _OBLIQUE).argmax()]]
        stretches = contours.following(knots) - knots
        stretches[-1] += arc[-1]
        spacing = min(spacing, arc[-1] / FEWEST_NODES)
        for _ in range(4):
            counts = np.maximum(np.rint(stretches / spacing).astype(int), 1)
            firsts = np.cumsum(counts) - counts
            steps = np.repeat(stretches / counts, counts)
            at = (knots[0] + np.cumsum(steps) - steps) % arc[-1]
            nodes = Nodes.free(np.stack([np.interp(at, arc, axis) for axis in closed.T], axis=1))
            if len(pins):
                nodes.points[firsts], nodes.pinned[firsts] = self.points[pins], True
            if is_outline(nodes.points):
                return nodes
            spacing /= 2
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
    return contours.first_crossing(points) is None and contours.signed_area(points) > 0
