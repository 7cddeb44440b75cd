"""Outlines as corresponding points, so that point i marks the same anatomy in every label.

An outline is a complex array, row + 1j * column, in isotropic units and anticlockwise. Any leading
axes are a batch. A structure with a straight base, such as a ventricle, runs from a hinge up the
wall to the apex, down to the other hinge and back along the base. Any other structure is divided
equally, with the same index at its top.

A prior may have several borders: one for each structure, and more for holes and further pieces.
Their outlines on one image form an outline set, (..., borders, POINTS).
"""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.base_line import apex_weights, base_corners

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
_NEIGHBOUR_REACH = 0.5  # object sizes over which a local change fades in the other borders


def as_complex(points: Array) -> Array:
    """(..., 2) coordinates as complex numbers."""
    return points[..., 0] + 1j * points[..., 1]


def as_points(outline: Array) -> Array:
    """Complex numbers as (..., 2) coordinates."""
    return np.array(outline[..., None], complex, order="C").view(float)


def size_of(outlines: Array) -> Array:
    """The square root of the enclosed area: the unit of everything that is learned."""
    return np.sqrt(np.abs(np.vecdot(outlines, outlines.take(NEXT, -1)).imag) / 2)


def normals_of(outlines: Array) -> Array:
    """Outward unit normals."""
    tangent = outlines.take(NEXT, -1) - outlines.take(PREVIOUS, -1)
    return tangent * (-1j / (np.abs(tangent) + 1e-12))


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


def normalised_sets(sets: Array) -> Array:
    """Outline sets whose first border is centred and of unit size."""
    first = sets[..., :1, :]
    return (sets - first.mean(-1, keepdims=True)) / size_of(first)[..., None]


def with_border(sets: Array, border: int, outlines: Array) -> Array:
    """Outline sets with one border replaced. The others follow by the best affine map."""
    old = sets[..., border, :]
    centre = old.mean(-1, keepdims=True)
    u, v = old - centre, outlines - outlines.mean(-1, keepdims=True)
    # Least squares for v = a u + b conj(u).
    uu, norm = (u * u).sum(-1), (u * u.conj()).real.sum(-1)
    along, against = (v * u.conj()).sum(-1), (v * u).sum(-1)
    determinant = norm**2 - np.abs(uu) ** 2 + 1e-12
    a = ((along * norm - against * uu.conj()) / determinant)[..., None, None]
    b = ((against * norm - along * uu) / determinant)[..., None, None]
    offsets = sets - centre[..., None]
    moved = outlines.mean(-1)[..., None, None] + a * offsets + b * offsets.conj()
    moved[..., border, :] = outlines
    return moved


def with_edited_border(outlines: Array, border: int, edited: Array) -> Array:
    """One outline set with a border edited. Nearby points of the others move as it did."""
    distances = np.abs(outlines[..., None] - outlines[border]) / size_of(outlines[border])
    weights = (distances + 1e-6) ** -4
    fading = np.exp(-((distances.min(axis=-1) / _NEIGHBOUR_REACH) ** 4))
    moved = outlines + fading * (weights @ (edited - outlines[border])) / weights.sum(axis=-1)
    moved[border] = edited
    return moved


def mirrored(outlines: Array) -> Array:
    """With left and right exchanged about column 0, and still anticlockwise."""
    return outlines.conj().take(MIRROR_ORDER, -1)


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


def from_hinges(contour: Array, hinges: Array, pointed: bool = True) -> Array:
    """The outline of a contour whose base lies between the (2, 2) `hinges`.

    Unless it is `pointed`, its apex is halfway round the wall.
    """
    dense = contours.resample(contour, _DENSE)
    return _from_base(dense, contours.nearest_on(dense, hinges)[1], pointed)


def matched(contour: Array, template: Array, has_base_plane: bool) -> Array:
    """The points of any contour that correspond to those of an outline `template`."""
    dense = contours.resample(contour, _DENSE)
    if not has_base_plane:
        return _from_bottom(dense)
    if _has_base(dense, corners := base_corners(dense)):
        return _from_base(dense, corners)
    return aligned(contour, template)


def aligned(contour: Array, template: Array) -> Array:
    """The points of a contour, spaced as those of `template`, from the start that fits it best."""
    dense = contours.resample(contour, _DENSE)
    arc = np.cumsum(np.abs(template - template[PREVIOUS]))
    offsets = np.rint((arc - arc[0]) / arc[-1] * _DENSE).astype(int)
    candidates = as_complex(dense)[(np.arange(_DENSE)[:, None] + offsets) % _DENSE]
    fit = normalised(candidates) @ normalised(template).conj()
    # A rough contour is nearly symmetric, so the template's direction settles near ties.
    return candidates[np.argmax(np.abs(fit) + 0.1 * fit.real)]


def smooth_contour(outline: Array, has_base_plane: bool) -> Array:
    """Twice as many points, on a curve through the outline's points that keeps its hinges."""
    before, after = outline[..., PREVIOUS], outline[..., NEXT]
    beyond = after[..., NEXT]
    if has_base_plane:
        before[..., [0, SECOND_HINGE]] = (2 * outline - after)[..., [0, SECOND_HINGE]]
        beyond[..., [-1, SECOND_HINGE - 1]] = (2 * after - outline)[..., [-1, SECOND_HINGE - 1]]
    middles = (9 * (outline + after) - before - beyond) / 16
    return as_points(np.stack([outline, middles], axis=-1).reshape(*outline.shape[:-1], -1))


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


def _from_base(dense: Array, corners: Array, pointed: bool = True) -> Array:
    first, wall = _base_ends(corners)
    ring = dense[(first + np.arange(_DENSE + 1)) % _DENSE]
    apex = wall // 2
    if pointed:
        distances = np.hypot(*(ring[: wall + 1] - (ring[0] + ring[wall]) / 2).T)
        apex = round(float(apex_weights(distances) @ np.arange(wall + 1)))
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
