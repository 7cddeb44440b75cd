"""How closely an outline agrees with a reference."""

import numpy as np
from scipy.spatial import KDTree

from napari_usseg.base.checks import check_spacing, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry.contours import along, edge_lengths
from napari_usseg.geometry.masks import bounds, dice
from napari_usseg.geometry.outline import Outline, OutlineLike
from napari_usseg.geometry.window import Window
from napari_usseg.measure.outlines import checked_outline

_POINTS_PER_PIXEL = 8
_MOST_POINTS = 50_000
_OVERLAP_CELLS = 1024


def compare(
    outline: OutlineLike, reference: OutlineLike, spacing: SpacingLike = None
) -> dict[str, float]:
    """Dice overlap, and the mean and Hausdorff distance between two borders.

    Parameters
    ----------
    outline, reference : `Outline`, 2D mask or (n, 2) contour
        Every piece and hole counts. Distances to an empty mask are NaN.
    spacing : (row_mm, col_mm), one number, or None

    Returns
    -------
    dict
        `dice`, `mean_distance_mm` and `hausdorff_mm`; without a spacing, `px` in place of `mm`.
        The mean is that of the two directions' means. Curves and pairs have no area, so they have
        no `dice`; a pair's distances are those of its two points.
    """
    pair = checked_outline(outline), checked_outline(reference)
    closed = [not isinstance(each, Outline) or each.closed for each in pair]
    if closed[0] != closed[1]:
        raise InputError("A region cannot be compared with a curve or a pair of points.")
    scores = {"dice": _overlap(*pair)} if closed[0] else {}
    mean = worst = np.nan
    if all(isinstance(each, Outline) or each.any() for each in pair):
        first, second = (_border(each) * pixel_size(spacing) for each in pair)
        there, back = KDTree(second).query(first)[0], KDTree(first).query(second)[0]
        mean, worst = float(there.mean() + back.mean()) / 2, float(max(there.max(), back.max()))
    unit = "px" if check_spacing(spacing) is None else "mm"
    return scores | {f"mean_distance_{unit}": mean, f"hausdorff_{unit}": worst}


def _overlap(*pair: Outline | Array) -> float:
    outlines = [each for each in pair if isinstance(each, Outline)]
    if masks := [each for each in pair if not isinstance(each, Outline)]:
        return dice(*masks, *(each.to_mask(masks[0].shape) for each in outlines))
    points = np.vstack([each.vertices for each in outlines])
    grid = Window.around(points, np.ones(2), np.ptp(points, axis=0).max() / _OVERLAP_CELLS)
    cells = (each.with_vertices(grid.to_cells(each.vertices)) for each in outlines)
    return dice(*(each.to_mask(grid.shape) for each in cells))


def _points_along(outline: Outline) -> Array:
    """Points at even distances along every path, or the two points of a pair."""
    if outline.kind == "pair":
        return outline.contour
    paths = [np.vstack([path, path[:1]]) if outline.closed else path for path in outline.paths]
    lengths = np.array([edge_lengths(path)[:-1].sum() for path in paths])
    counts = (lengths * min(_POINTS_PER_PIXEL, _MOST_POINTS / lengths.sum())).astype(int) + 2
    shares = (np.linspace(0, 1, count, endpoint=not outline.closed) for count in counts)
    return np.vstack(list(map(along, paths, shares)))


def _border(outline: Outline | Array) -> Array:
    """Points along an outline, or the middles of the pixel edges that bound a mask."""
    if isinstance(outline, Outline):
        return _points_along(outline)
    rows, cols = bounds(outline)
    padded = np.pad(outline[rows, cols], 1)
    edges = [np.argwhere(np.diff(padded, axis=axis)) + np.eye(2)[axis] / 2 for axis in (0, 1)]
    return np.vstack(edges) + np.array([rows.start - 1, cols.start - 1])
