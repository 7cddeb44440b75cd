"""The flat end of an outline: a ventricle's mitral plane, and the apex across from it.

Contours here are isotropic and anticlockwise.
"""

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
_APEX_SOFTNESS = 0.02  # of the long axis


def base_corners(contour: Array) -> Array:
    """The positions of the base's two corners; the base runs from the first to the second.

    The base is the stretch that is straightest, turns most sharply into both walls, and lies
    square across the far end of the shape. An outline without corners gets one of its ends.
    """
    ring = resample(contour, _SAMPLES)
    scores = _base_scores(ring)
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
    lengths = np.hypot(*rays.T) ** 0.75 * heights**0.25
    return _unit(np.exp((lengths / lengths.max() - 1) / _APEX_SOFTNESS) @ rays)


def _unit(vector: Array) -> Array:
    return vector / max(np.hypot(*vector), 1e-300)


def _base_scores(ring: Array) -> Array:
    """How much each chord, by first sample and span, looks like the base."""
    points = (ring - centroid(ring)) @ np.array([1, 1j]) / size_of(ring)
    first = np.arange(_SAMPLES)[:, None]
    second = (first + _SPANS) % _SAMPLES
    chord = points[second] - points[first] + 1e-12
    length = np.abs(chord)
    into = np.angle(chord * np.conj(points[first] - points[first - _WALL]))
    out = np.angle((points[(second + _WALL) % _SAMPLES] - points[second]) * np.conj(chord))
    swept = np.cumsum(np.concatenate(([0], np.tile((np.conj(points) * following(points)).imag, 2))))
    bulge = swept[first + _SPANS] - swept[first] - (np.conj(points[first]) * points[second]).imag
    sag = np.abs(bulge) / 2 / length**2
    middle = (points[first] + points[second]) / 2 * np.conj(chord) / length
    reach, skew = np.abs(middle.imag), middle.real**2 / (np.abs(middle) ** 2 + 1e-12)
    turns = (np.maximum(into, 0) + 0.1) * (np.maximum(out, 0) + 0.1)
    fullness = 6 * np.log(reach + 0.01) + 2.2 * np.log(length)
    return fullness + 0.6 * np.log(turns) - 12 * sag - 4 * skew
