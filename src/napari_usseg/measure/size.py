"""Area, perimeter and diameters of any structure.

Every function takes an `outline`, which is an `Outline`, an (n, 2) contour or a 2D mask, and a
`spacing`: (row_mm, col_mm), one number, or None. Results are in millimetres, or else in pixels.
"""

import numpy as np

from napari_usseg.base.checks import check_choice, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry import contours
from napari_usseg.geometry.outline import Outline, OutlineLike
from napari_usseg.measure.outlines import (
    checked_outline,
    chords,
    real_contour,
    real_outline,
    real_region,
    widths,
)

VESSEL_VIEWS = ("auto", "transverse", "longitudinal")

_DIRECTIONS = 360
_MIDDLE = np.linspace(0.2, 0.8, 31)  # of a vessel's length: its ends are cut off at any angle
_LONGEST_CROSS_SECTION = 2.0  # length over width
_FULLEST_CROSS_SECTION = 0.9  # of its bounding rectangle; an ellipse fills 0.785


def area(outline: OutlineLike, spacing: SpacingLike = None) -> float:
    """The area of all pieces less the holes, in mm² or pixels. Of a mask, every set pixel."""
    checked = checked_outline(outline)
    pixels = checked.area() if isinstance(checked, Outline) else np.count_nonzero(checked)
    return float(pixels * pixel_size(spacing).prod())


def perimeter(outline: OutlineLike, spacing: SpacingLike = None) -> float:
    """The length round every piece and hole of a region. A mask's pixel stairs add nothing."""
    return sum(map(contours.perimeter, real_region(outline, spacing).paths))


def length(outline: Outline, spacing: SpacingLike = None) -> float:
    """The length of an open curve, or the distance between a pair of points."""
    if outline.closed:
        raise InputError("A region has a perimeter, not a length.")
    return float(contours.edge_lengths(real_outline(outline, spacing).contour)[:-1].sum())


def diameters(outline: OutlineLike, spacing: SpacingLike = None) -> tuple[float, float]:
    """The longest and the shortest diameter, as callipers round all pieces would read them."""
    angles = np.arange(_DIRECTIONS) * (np.pi / _DIRECTIONS)
    vertices = real_outline(outline, spacing).vertices
    spans = np.ptp(vertices @ [np.cos(angles), np.sin(angles)], axis=0)
    return float(spans.max()), float(spans.min())


def vessel_view(outline: OutlineLike, spacing: SpacingLike = None) -> str:
    """Whether the lumen is cut across ("transverse") or along its length ("longitudinal")."""
    contour = real_contour(outline, spacing)
    along, width = np.ptp(contour @ _principal_axes(contour).T, axis=0)
    is_long = along > _LONGEST_CROSS_SECTION * width
    is_square = contours.signed_area(contour) > _FULLEST_CROSS_SECTION * along * width
    return "longitudinal" if is_long or is_square else "transverse"


def lumen_diameter(outline: OutlineLike, spacing: SpacingLike = None, view: str = "auto") -> float:
    """A vessel's inner diameter.

    Across the vessel it is that of the circle of equal area. Along the vessel it is the mean
    distance from wall to wall over the middle 60% of the outline, square to the centre line.
    """
    check_choice(view, VESSEL_VIEWS, "view")
    if (vessel_view(outline, spacing) if view == "auto" else view) == "transverse":
        return float(2 * np.sqrt(area(outline, spacing) / np.pi))
    contour = real_contour(outline, spacing)
    direction = _principal_axes(contour)[0]
    for _ in range(4):  # slanted ends pull the principal axis off the centre line
        depth = contour @ direction
        ends = chords(contour, np.zeros(2), direction, depth.min() + _MIDDLE * np.ptp(depth))
        direction = _MIDDLE @ (ends - ends.mean(axis=0)).sum(axis=1)
        direction /= np.hypot(*direction)
    return float(widths(ends).mean())


def _principal_axes(contour: Array) -> Array:
    """Unit vectors along and across the outline, as rows."""
    return np.linalg.eigh(np.cov(contours.resample(contour, 256).T))[1].T[::-1]
