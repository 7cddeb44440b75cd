"""How closely an outline agrees with a reference."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import perimeter, resample
from napari_usseg.geometry.masks import bounds, dice, rasterise
from napari_usseg.geometry.window import Window
from napari_usseg.measure.outlines import checked_outline, pixel_size

_POINTS_PER_PIXEL = 8
_MOST_POINTS = 50_000
_OVERLAP_CELLS = 1024


def compare(outline: Any, reference: Any, spacing: Any = None) -> dict[str, float]:
    """Dice overlap, and the mean and Hausdorff distance between two borders.

    Parameters
    ----------
    outline, reference : 2D mask or (n, 2) contour
        Every piece and hole of a mask counts. Distances to an empty mask are NaN.
    spacing : (row_mm, col_mm), one number, or None

    Returns
    -------
    dict
        `dice`, `mean_distance_mm` and `hausdorff_mm`; without a spacing, `px` in place of `mm`.
        The mean is that of the two directions' means.
    """
    pair = checked_outline(outline), checked_outline(reference)
    overlap = _overlap(*pair)
    mean = worst = np.nan
    if all(each.any() for each in pair):
        first, second = (_border(each) * pixel_size(spacing) for each in pair)
        there, back = KDTree(second).query(first)[0], KDTree(first).query(second)[0]
        mean, worst = float(there.mean() + back.mean()) / 2, float(max(there.max(), back.max()))
    unit = "px" if check_spacing(spacing) is None else "mm"
    return {"dice": overlap, f"mean_distance_{unit}": mean, f"hausdorff_{unit}": worst}


def _overlap(*pair: Array) -> float:
    if masks := [each for each in pair if each.dtype == bool]:
        return dice(
            *(each if each.dtype == bool else rasterise(each, masks[0].shape) for each in pair)
        )
    points = np.vstack(pair)
    grid = Window.around(points, np.ones(2), np.ptp(points, axis=0).max() / _OVERLAP_CELLS)
    return dice(*(rasterise(grid.to_cells(each), grid.shape) for each in pair))


def _border(outline: Array) -> Array:
    """Points along a contour, or the middles of the pixel edges that bound a mask."""
    if outline.dtype != bool:
        count = int(_POINTS_PER_PIXEL * perimeter(outline))
        return resample(outline, min(count, _MOST_POINTS))
    rows, cols = bounds(outline)
    padded = np.pad(outline[rows, cols], 1)
    edges = [np.argwhere(np.diff(padded, axis=axis)) + np.eye(2)[axis] / 2 for axis in (0, 1)]
    return np.vstack(edges) + np.array([rows.start - 1, cols.start - 1])
