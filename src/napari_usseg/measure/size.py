"""Area, perimeter and diameters of any structure.

Every function takes an `outline`, which is an (n, 2) contour or a 2D mask, and a `spacing`, which
is (row_mm, col_mm), one number, or None. Results are in millimetres, or in pixels with None.
"""

from typing import Any

import numpy as np

from napari_usseg.base.checks import check_choice
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.measure.outlines import checked_outline, chords, pixel_size, real_contour, widths

VESSEL_VIEWS = ("auto", "transverse", "longitudinal")

_DIRECTIONS = 360
_MIDDLE = np.linspace(0.2, 0.8, 31)  # of a vessel's length: its ends are cut off at any angle
_LONGEST_CROSS_SECTION = 2.0  # length over width
_FULLEST_CROSS_SECTION = 0.9  # of its bounding rectangle; an ellipse fills 0.785


def area(outline: Any, spacing: Any = None) -> float:
    """The enclosed area in mm² or pixels. Of a mask, every set pixel counts."""
    outline = checked_outline(outline)
    pixels = np.count_nonzero(outline) if outline.dtype == bool else contours.signed_area(outline)
    return float(pixels * pixel_size(spacing).prod())


def perimeter(outline: Any, spacing: Any = None) -> float:
    """The length of the outline. A mask's pixel stairs add nothing to it."""
    return contours.perimeter(real_contour(outline, spacing))


def diameters(outline: Any, spacing: Any = None) -> tuple[float, float]:
    """The longest and the shortest diameter, as callipers would read them."""
    angles = np.arange(_DIRECTIONS) * (np.pi / _DIRECTIONS)
    spans = np.ptp(real_contour(outline, spacing) @ [np.cos(angles), np.sin(angles)], axis=0)
    return float(spans.max()), float(spans.min())


def vessel_view(outline: Any, spacing: Any = None) -> str:
    """Whether the lumen is cut across ("transverse") or along its length ("longitudinal")."""
    contour = real_contour(outline, spacing)
    length, width = np.ptp(contour @ _principal_axes(contour).T, axis=0)
    is_long = length > _LONGEST_CROSS_SECTION * width
    is_square = contours.signed_area(contour) > _FULLEST_CROSS_SECTION * length * width
    return "longitudinal" if is_long or is_square else "transverse"


def lumen_diameter(outline: Any, spacing: Any = None, view: str = "auto") -> float:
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
