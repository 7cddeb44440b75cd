"""Legendre moments of a shape, free of its position, size and rotation (Tenbrinck, eq. 4 to 7).

Moments are kept in the orthonormal basis, lambda_pq / sqrt(C_pq), so that the distance between two
vectors is the L2 distance between their shapes.
"""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import centroid, following, resample, second_moments, size_of

MAX_ORDER = 40

# Set by hand.
_POINTS_PER_ORDER = 12  # along the outline, for Green's integral
_ROUND = 0.02  # below this anisotropy a shape has no main axis


@dataclass(frozen=True)
class Pose:
    """Where a shape lies: its centroid, the root of its area, and its main axis in radians."""

    centre: Array
    size: float
    angle: float

    @classmethod
    def of(cls, contour: Array) -> "Pose":
        """The pose of a simple polygon in isotropic units."""
        second = second_moments(contour)
        stretch, shear = second[0, 0] - second[1, 1], 2 * second[0, 1]
        has_axis = np.hypot(stretch, shear) > _ROUND * second.trace()
        angle = np.arctan2(shear, stretch) / 2 if has_axis else 0.0
        return cls(centroid(contour), size_of(contour), float(angle))

    @property
    def matrix(self) -> Array:
        """`(points - centre) @ matrix` has area 1 and its main axis along the rows."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return np.array([[cos, -sin], [sin, cos]]) / self.size

    def normalise(self, points: Array) -> Array:
        """`points` with this pose taken out."""
        return (points - self.centre) @ self.matrix


def degrees(order: int) -> tuple[Array, Array]:
    """The (p, q) of each entry of a moment vector: all pairs with p + q <= `order`."""
    steps = np.arange(order + 1)
    p, q = np.nonzero(steps[:, None] + steps <= order)
    return p, q


def printed_scale(order: int) -> Array:
    """The root of C_pq, which turns a moment vector into the lambda of eq. 6."""
    p, q = degrees(order)
    return np.sqrt((p + 0.5) * (q + 0.5))


def moments(contour: Array, order: int) -> Array:
    """The moments of the part of a polygon that lies in the box [-1, 1] x [-1, 1].

    Green's theorem turns the integral over the area into one along the outline, so there is no
    pixel grid, and the polynomials come from their three-term recurrence.
    """
    points = np.clip(resample(contour, _POINTS_PER_ORDER * max(order, 20)), -1, 1)
    after = following(points)
    by_row, by_col = (_polynomials(x, order + 1) for x in (points + after).T / 2)
    n = np.arange(order + 1)
    # The integral of P_n is (P_n+1 - P_n-1) / (2n + 1); a constant vanishes on a closed path.
    integrals = by_row[1:].copy()
    integrals[1:] -= by_row[:-2]
    table = (integrals * (after - points)[:, 1]) @ by_col[:-1].T
    table *= np.outer(np.sqrt(n + 0.5) / (2 * n + 1), np.sqrt(n + 0.5))
    return table[degrees(order)] * np.sign(table[0, 0])


def basis(order: int, size: int) -> Array:
    """The orthonormal polynomials at `size` cell centres across the box: (size, order + 1)."""
    centres = (np.arange(size) + 0.5) * (2 / size) - 1
    return _polynomials(centres, order).T * np.sqrt(np.arange(order + 1) + 0.5)


def reconstruct(vectors: Array, polynomials: Array) -> Array:
    """Moment vectors (..., d) as pictures (..., size, size) of the box, from 0 outside to 1 inside.

    `polynomials` is a `basis` of the vectors' order.
    """
    count = polynomials.shape[1]
    table = np.zeros((*vectors.shape[:-1], count, count))
    table[(..., *degrees(count - 1))] = vectors
    return np.clip(polynomials @ table @ polynomials.T, 0, 1).astype(np.float32)


def _polynomials(x: Array, order: int) -> Array:
    """P_0 to P_order at each of `x`: (order + 1, n). NumPy's `legvander` is ten times slower."""
    values = np.ones((order + 1, len(x)))
    _recur(np.ascontiguousarray(x), values)
    return values


@kernel
def _recur(x: Array, values: Array) -> None:
    """Bonnet's recurrence. For P_1, the term in the row before P_0 has a factor of 0."""
    for n in range(1, len(values)):
        last, before = values[n - 1], values[n - 2]
        for i in range(len(x)):
            values[n, i] = ((2 * n - 1) * x[i] * last[i] - (n - 1) * before[i]) / n
