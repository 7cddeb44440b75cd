"""The flat end of an outline: a ventricle's mitral plane, and the apex across from it.

Contours here are isotropic and anticlockwise.
"""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import (
    arc_positions,
    centroid,
    following,
    points_at,
    resample,
    size_of,
)

_SAMPLES = 64
_SPANS = np.arange(4, 28)  # samples from one corner to the other
_WALL = 4  # samples over which a wall's direction is taken
_FINE = 16  # subdivisions of a sample in placing a corner
_APEX_CAP = 0.96  # of the long axis. Stored priors depend on it
_APEX_HEIGHT = 0.25  # the exponent of the height above the base, beside the distance from it


@dataclass(frozen=True)
class BaseWeights:
    """The weight of each term in a chord's score. The chord that scores highest is the base.

    Lengths are in units of the root of the outline's area, and angles in radians. No fit of these
    values is on record, so take them as set by hand. `benchmarks/hinges.py` checks them against
    the hinges of the CAMUS labels, and shows what each term is worth. On the training labels the
    hinges are 2.1 mm from references whose own noise is 1.9 mm. `distance`, `length` and `sag`
    decide that; `corners` and `skew` add nothing there.
    """

    distance: float = 6.0
    """Times the log of the chord's distance from the centroid: the base is an end, not a side."""
    length: float = 2.2
    """Times the log of the chord's length: the base is the broad end, the apex the narrow one."""
    corners: float = 0.6
    """Times the log of the product of the turns into both walls: each hinge is a corner."""
    sag: float = 12.0
    """Against the area between chord and outline, over the squared length: the base is straight."""
    skew: float = 4.0
    """Against the squared sine of the chord's tilt from square, as seen from the centroid."""


_WEIGHTS = BaseWeights()
_LEAST_DISTANCE, _LEAST_TURN = 0.01, 0.1  # added to keep the logarithms finite


def base_corners(contour: Array, weights: BaseWeights = _WEIGHTS) -> Array:
    """The positions of the base's two corners; the base runs from the first to the second.

    The base is the stretch that is straightest, turns most sharply into both walls, and lies
    square across the far end of the shape. An outline without corners gets one of its ends.
    """
    ring = resample(contour, _SAMPLES)
    scores = _base_scores(ring, weights)
    first, span = np.unravel_index(scores.argmax(), scores.shape)
    ends = np.array([first, first + _SPANS[span]])
    arc = np.append(*arc_positions(contour))
    base = _unit(ring[ends[1] % _SAMPLES] - ring[ends[0]])
    corners = np.empty(2)
    for index, (end, way) in enumerate(zip(ends, (-1, 1), strict=True)):
        wall = _unit(ring[(end + way * _WALL) % _SAMPLES] - ring[end % _SAMPLES])
        near = (end + np.linspace(-1.5, 1.5, 3 * _FINE + 1)) / _SAMPLES % 1 * arc[-1]
        positions = np.interp(near, arc, np.arange(len(arc)))
        # The corner is the point that reaches farthest between the wall and the base.
        corners[index] = positions[(points_at(contour, positions) @ (way * base - wall)).argmax()]
    return corners % len(contour)


def apex_direction(contour: Array, hinges: Array) -> Array:
    """The unit vector from the middle of the (2, 2) `hinges` to the farthest part of the outline.

    Points that are nearly the farthest count too, so a blunt or flat apex gives its middle.
    """
    rays = resample(contour, 4 * _SAMPLES) - hinges.mean(axis=0)
    base = _unit(hinges[1] - hinges[0])
    heights = np.abs(rays @ (base[1], -base[0]))
    # A little of the height above the base decides where all are equally far, as in a half disc.
    lengths = np.hypot(*rays.T) ** (1 - _APEX_HEIGHT) * heights**_APEX_HEIGHT
    return _unit(apex_weights(lengths) @ rays)


def apex_weights(distances: Array) -> Array:
    """How much each point of a wall counts towards its apex, by its distance from the base.

    On a blunt apex the single farthest point jumps about; the middle of the cap does not.
    """
    cap = np.maximum(distances - _APEX_CAP * distances.max(), 0)
    return cap / cap.sum()


def _unit(vector: Array) -> Array:
    return vector / max(np.hypot(*vector), 1e-300)


def _base_scores(ring: Array, weights: BaseWeights) -> Array:
    """The score of each chord, by first sample and span. Points are complex numbers here."""
    points = (ring - centroid(ring)) @ np.array([1, 1j]) / size_of(ring)
    first = np.arange(_SAMPLES)[:, None]
    second = (first + _SPANS) % _SAMPLES
    chord = points[second] - points[first] + 1e-12
    length = np.abs(chord)

    turn_in = np.angle(chord * np.conj(points[first] - points[first - _WALL]))
    turn_out = np.angle((points[(second + _WALL) % _SAMPLES] - points[second]) * np.conj(chord))
    corners = (np.maximum(turn_in, 0) + _LEAST_TURN) * (np.maximum(turn_out, 0) + _LEAST_TURN)

    # The shoelace sum along the outline, less the chord's own term, is twice the area between them.
    swept = np.cumsum(np.concatenate(([0], np.tile((np.conj(points) * following(points)).imag, 2))))
    bulge = swept[first + _SPANS] - swept[first] - (np.conj(points[first]) * points[second]).imag
    sag = np.abs(bulge) / 2 / length**2

    # The chord's midpoint from the centroid: the real part along the chord, the imaginary across.
    middle = (points[first] + points[second]) / 2 * np.conj(chord) / length
    distance, skew = np.abs(middle.imag), middle.real**2 / (np.abs(middle) ** 2 + 1e-12)
    return (
        weights.distance * np.log(distance + _LEAST_DISTANCE)
        + weights.length * np.log(length)
        + weights.corners * np.log(corners)
        - weights.sag * sag
        - weights.skew * skew
    )
