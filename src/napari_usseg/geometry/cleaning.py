"""Check the points, polygons and curves that a caller gives, and put them in standard form."""

import numpy as np

from napari_usseg.base.checks import check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PointsLike
from napari_usseg.geometry import contours

MAX_VERTICES = 20_000
_LARGEST_COORDINATE = 1e9


def clean_polygon(vertices: PointsLike, name: str = "contour") -> Array:
    """A simple anticlockwise polygon without repeated vertices, or an error that says why not."""
    points = _vertices(vertices, name)
    _, first_visits = np.unique(points[:, 0] + 1j * points[:, 1], return_index=True)
    points = points[np.sort(first_visits)]
    if len(points) < 3:
        raise InputError(f"The {name} needs at least three different vertices.")
    if contours.first_crossing(points) is not None:
        raise InputError(f"The {name} crosses itself.")
    if is_flat(points):
        raise InputError(f"The {name} encloses no area: its vertices lie on a line.")
    return contours.anticlockwise(points)


def clean_curve(vertices: PointsLike, name: str = "curve") -> Array:
    """An open path in which no vertex repeats the one before, or an error that says why not."""
    points = _vertices(vertices, name)
    points = points[np.diff(points, axis=0, prepend=np.nan).any(axis=1)]
    if len(points) < 2:
        raise InputError(f"The {name} needs two different points.")
    return points


def pixel_positions(values: PointsLike, name: str) -> Array:
    """Finite (n, 2) coordinates of a size that an image could have."""
    points = check_points(values, name)
    if (np.abs(points) > _LARGEST_COORDINATE).any():
        raise InputError(f"The {name} reaches far outside any image.")
    return points


def _vertices(values: PointsLike, name: str) -> Array:
    points = pixel_positions(values, name)
    if len(points) > MAX_VERTICES:
        raise InputError(f"The {name} has {len(points)} vertices; the limit is {MAX_VERTICES}.")
    return points


def is_flat(points: Array) -> bool:
    """Whether a polygon is on average under a quarter of a pixel wide."""
    return abs(contours.signed_area(points)) < 0.25 * np.hypot(*np.ptp(points, axis=0))
