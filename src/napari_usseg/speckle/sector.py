"""Find the part of a frame that the probe scanned."""

import numpy as np
from scipy.spatial import ConvexHull

from napari_usseg.base.types import Array


def find_sector(pixels: Array, valid: Array | None = None) -> Array:
    """The scan's extent, as an anticlockwise polygon in pixels."""
    stride = max(1, max(pixels.shape[:2]) // 96)
    coarse = pixels[::stride, ::stride]
    lit = np.argwhere((coarse if coarse.ndim == 2 else coarse[..., 1]) > np.nanmin(coarse))
    points = (lit[:, None] + np.array([[-0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])).reshape(-1, 2)
    return points[ConvexHull(points).vertices] * stride
