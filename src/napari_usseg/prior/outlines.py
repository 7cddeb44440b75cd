"""Outlines as corresponding points, so that point i marks the same anatomy in every label.

An outline is a complex array, row + 1j * column, in isotropic units and anticlockwise. Any leading
axes are a batch. A structure with a straight base, such as a ventricle, runs from a hinge up the
wall to the apex, down to the other hinge and back along the base. Any other structure is divided
equally, with the same index at its top.
"""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.base_line import base_corners

POINTS = 32
APEX, SECOND_HINGE = 13, 26
LANDMARKS = [APEX, SECOND_HINGE, 0]
"""Indices of the apex and the hinges, in the order of a landmarks prompt."""
MIRROR_ORDER = (SECOND_HINGE - np.arange(POINTS)) % POINTS
NEXT, PREVIOUS = np.roll(np.arange(POINTS), -1), np.roll(np.arange(POINTS), 1)

_DENSE = 8 * POINTS
_CORNER_TURN = np.radians(52)  # a circle turns 22 degrees over the stretch that is tested
_LONGEST_BASE = 0.4  # of the perimeter
_MAJORITY, _AGREEMENT = 0.6, 0.8


def as_complex(points: Array) -> Array:
    """(..., 2) coordinates as complex numbers."""
    return points[..., 0] + 1j * points[..., 1]


def as_points(outline: Array) -> Array:
    """Complex numbers as (..., 2) coordinates."""
    return np.stack([outline.real, outline.imag], axis=-1)


def size_of(outlines: Array) -> Array:
    """The square root of the enclosed area: the unit of everything that is learned."""
    return np.sqrt(np.abs((outlines.conj() * outlines[..., NEXT]).imag.sum(axis=-1)) / 2)


def normals_of(outlines: Array) -> Array:
    """Outward unit normals."""
    tangent = outlines[..., NEXT] - outlines[..., PREVIOUS]
    return -1j * tangent / (np.abs(tangent) + 1e-12)


def across(outlines: Array, others: Array) -> Array:
    """How far outside each point of `outlines` its match in `others` lies, in object sizes."""
    return ((others - outlines) * normals_of(outlines).conj()).real / size_of(outlines)[..., None]


def corners_of(outlines: Array) -> tuple[Array, Array]:
    """The top-left and bottom-right corners of the bounding box."""
    rows, cols = outlines.real, outlines.imag
    return rows.min(-1) + 1j * cols.min(-1), rows.max(-1) + 1j * cols.max(-1)


def normalised(outlines: Array) -> Array:
    """Centred, and of unit size."""
    return (outlines - outlines.mean(-1, keepdims=True)) / size_of(outlines)[..., None]


def mirrored(outlines: Array) -> Array:
    """With left and right exchanged about column 0, and still anticlockwise."""
    return outlines.conj()[..., MIRROR_ORDER]


def stretch(points: Array, factors: Array) -> Array:
    """Scale rows by the real part of `factors` and columns by the imaginary part."""
    return points.real * factors.real + 1j * points.imag * factors.imag


def correspond(traced: list[Array]) -> tuple[Array, bool]:
    """Corresponding outlines of contours, and whether the structure has a straight base."""
    dense = [contours.resample(contour, _DENSE) for contour in traced]
    corners = [base_corners(contour) for contour in dense]
    pairs = list(zip(dense, corners, strict=True))
    if np.mean([_has_base(*pair) for pair in pairs]) > _MAJORITY:
        outlines = np.array([_from_base(*pair) for pair in pairs])
        axes = outlines[:, APEX] - outlines.mean(axis=1)
        # Either end of a rectangle passes for a base. It is one only if the labels agree on it.
        if abs(np.mean(axes / np.abs(axes))) > _AGREEMENT:
            return outlines, True
    return np.array([_from_bottom(contour) for contour in dense]), False


def matched(contour: Array, template: Array, has_base_plane: bool) -> Array:
    """The points of any contour that correspond to those of an outline `template`."""
    dense = contours.resample(contour, _DENSE)
    if not has_base_plane:
        return _from_bottom(dense)
    if _has_base(dense, corners := base_corners(dense)):
        return _from_base(dense, corners)
    arc = np.cumsum(np.abs(template - template[PREVIOUS]))
    offsets = np.rint((arc - arc[0]) / arc[-1] * _DENSE).astype(int)
    candidates = as_complex(dense)[(np.arange(_DENSE)[:, None] + offsets) % _DENSE]
    fit = normalised(candidates) @ normalised(template).conj()
    # A rough contour is nearly symmetric, so the template's direction settles near ties.
    return candidates[np.argmax(np.abs(fit) + 0.1 * fit.real)]


def smooth_contour(outline: Array, has_base_plane: bool) -> Array:
    """Twice as many points, on a curve through the outline's points that keeps its hinges."""
    before, after = outline[PREVIOUS], outline[NEXT]
    beyond = after[NEXT]
    if has_base_plane:
        before[[0, SECOND_HINGE]] = (2 * outline - after)[[0, SECOND_HINGE]]
        beyond[[-1, SECOND_HINGE - 1]] = (2 * after - outline)[[-1, SECOND_HINGE - 1]]
    middles = (9 * (outline + after) - before - beyond) / 16
    return as_points(np.stack([outline, middles], axis=1).ravel())


def _base_ends(corners: Array) -> tuple[int, int]:
    """Where the wall starts, and how many dense points it has."""
    first, second = (round(corner) % _DENSE for corner in corners)
    wall = (second - first) % _DENSE
    return (first, wall) if wall > _DENSE // 2 else (second, _DENSE - wall)


def _has_base(dense: Array, corners: Array) -> bool:
    first, wall = _base_ends(corners)
    points, reach = as_complex(dense), _DENSE // 16
    at = np.array([first, first + wall])
    before, here, after = (points[(at + shift) % _DENSE] for shift in (-reach, 0, reach))
    turns = np.angle((after - here) * (here - before).conj())
    base = (_DENSE - wall) / _DENSE
    straight = abs(here[1] - here[0]) > 0.96 * base * contours.perimeter(dense)
    return bool(turns.mean() > _CORNER_TURN and straight and 0.05 < base < _LONGEST_BASE)


def _from_base(dense: Array, corners: Array) -> Array:
    first, wall = _base_ends(corners)
    ring = dense[(first + np.arange(_DENSE + 1)) % _DENSE]
    reach = np.hypot(*(ring[: wall + 1] - (ring[0] + ring[wall]) / 2).T)
    # On a blunt apex the single farthest point jumps about; the middle of the cap does not.
    cap = np.maximum(reach - 0.96 * reach.max(), 0)
    apex = round(cap @ np.arange(wall + 1) / cap.sum())
    parts = ((0, apex, APEX), (apex, wall, APEX), (wall, _DENSE, POINTS - SECOND_HINGE))
    return as_complex(
        np.vstack([contours.along(ring[a : b + 1], np.arange(n) / n) for a, b, n in parts])
    )


def _from_bottom(dense: Array) -> Array:
    points = as_complex(dense)
    around = points - points.mean()
    # The start is the circular mean of the points' angles, which is stable for any compact shape.
    phase = np.angle(around @ np.exp(-2j * np.pi * np.arange(_DENSE) / _DENSE))
    first = round(-phase / (2 * np.pi) * _DENSE) + (POINTS // 2 - APEX) * _DENSE // POINTS
    return points[(first + np.arange(0, _DENSE, _DENSE // POINTS)) % _DENSE]
