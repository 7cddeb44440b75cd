"""A contour that is finer than the cells on which Algorithm 1 ran."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.variational.alternation import Iterate

_ROUNDING = 2.0  # traced points over which the contour is smoothed; set by hand


def subcell_contour(iterate: Iterate) -> Array:
    """The border as a smooth, simple polygon that passes between cells where g changes sign."""
    # Each traced point lies midway between a cell inside and a cell outside.
    first, second = np.floor(iterate.border).astype(int), np.ceil(iterate.border).astype(int)
    firmness = np.maximum(np.where(iterate.region, -iterate.cost, iterate.cost), 1e-3)
    first_cells, second_cells = (
        np.maximum(first, 0),
        np.minimum(second, np.array(firmness.shape) - 1),
    )
    near, far = firmness[*first_cells.T], firmness[*second_cells.T]
    points = first + np.clip(near / (near + far), 0.05, 0.95)[:, None] * (second - first)
    damping = 1 + (2 * np.pi * _ROUNDING * np.fft.rfftfreq(len(points))) ** 4
    damping[1] = 1  # a small region must not shrink
    smooth = np.fft.irfft(np.fft.rfft(points, axis=0) / damping[:, None], len(points), axis=0)
    return contours.anticlockwise(contours.untangle(smooth))
