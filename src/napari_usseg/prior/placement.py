"""Where a prior expects the outline."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import closed_path, nearest_on
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.window import Window

_COARSE_CELLS = 32


@dataclass(frozen=True)
class Placement:
    """An expected outline and how far from it the true border may lie.

    Attributes
    ----------
    contour : (n, 2) array
        Anticlockwise, in image pixels. Vertex i marks the same anatomy in every image.
    spread : (n,) array
        The expected distance to the true border at each vertex, in units of `Frame.aspect`.
    confidence : float or None
        From 0 to 1 where learned appearance placed the outline. None where the image was ignored.
    outlines : (borders, POINTS) complex array or None
        All of the prior's borders, in image pixels.
    alternatives : tuple of Placement
        Other outlines that the prompt may mean, likeliest first.
    """

    contour: Array
    spread: Array
    confidence: float | None = None
    outlines: Array | None = None
    alternatives: tuple["Placement", ...] = ()

    @property
    def learned(self) -> bool:
        """Whether the image's appearance placed the outline."""
        return self.confidence is not None

    def spread_at(self, positions: Array) -> Array:
        """The spread at positions on the contour, between its vertices too."""
        count = len(self.spread)
        return np.interp(positions % count, np.arange(count + 1), closed_path(self.spread))

    def log_odds(self, window: Window, aspect: Array) -> Array:
        """For each cell, the log odds that it lies inside: the prior's term in both engines."""
        # Distance varies slowly, so it is measured on a coarse grid and interpolated.
        axes = [np.linspace(0, n - 1, min(n, _COARSE_CELLS)) for n in window.shape]
        nodes = np.empty((len(axes[0]), len(axes[1]), 2))
        nodes[..., 0], nodes[..., 1] = axes[0][:, None], axes[1]
        contour = window.to_cells(self.contour)
        distance, position = nearest_on(contour, nodes.reshape(-1, 2))
        spread = self.spread_at(position)
        strides = np.array([axis[-1] / max(len(axis) - 1, 1) or 1.0 for axis in axes])
        inside = rasterise(contour / strides, nodes.shape[:2])
        odds = (distance * window.step[0] * aspect[0] / spread).reshape(inside.shape)
        rows, cols = (
            np.maximum(1 - np.abs(np.arange(n)[:, None] - axis) / stride, 0)
            for n, axis, stride in zip(window.shape, axes, strides, strict=True)
        )
        return (rows @ np.where(inside, odds, -odds) @ cols.T).astype(np.float32)
