"""Fit a blind outline, a prior's or the ellipse in a box, to the image's edges.

The engines move each stretch of an outline on local evidence. Here the outline moves as a whole,
so a clear wall also places the walls that cannot be seen. The result is the posterior mean over
smooth warps, which unlike the best single warp does not jump to one bright echo.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.image.filters import blur_known
from napari_usseg.prior.outlines import APEX, POINTS, SECOND_HINGE

# Set by hand, for speed.
_DRAWS = 300
_ROUNDS = 2

# Tuned by hand on the training ventricles, carotids and heads, as are the two `_Border`s.
_SHARPNESS = 35.0  # the log-likelihood of an outline that lies on perfect edges throughout
_SHIFT, _STRETCH, _BEND = 0.9, 1.3, 1.0  # deviations of the warps, in spreads
_APEX_WIDTH = 4.0  # of the outline's POINTS
# Papillary muscles, leaflets and near-field clutter count as cavity, so a ventricle's dark region
# ends this far short of its outline, in object sizes.
_WALL_INSET, _BASE_INSET, _APEX_INSET = 0.03, 0.12, 0.06


@dataclass(frozen=True)
class _Border:
    """The settings of the edge search for one kind of structure."""

    blur: float  # in object sizes
    gamma: float  # below 1, faint walls count nearly as much as bright ones
    penalties: tuple[float, float]  # of a dark and of a bright structure, where polarity is open


_VENTRICLE = _Border(0.08, 0.5, (0.0, 0.2))
# A thin bright rim, such as a skull, has an edge of each sign, and belongs to the structure.
_OTHER = _Border(0.035, 1.0, (0.2, 0.0))


def base_and_apex(count: int) -> tuple[Array, Array]:
    """How much each of a ventricle's `count` points belongs to the base and to the apex."""
    index = np.arange(count) * (POINTS / count)
    corners = [0, 1, SECOND_HINGE - 1, SECOND_HINGE + 1, POINTS - 1, POINTS]
    base = np.interp(index, corners, [0.5, 0, 0, 1, 1, 0.5])
    return base, np.exp(-(((index - APEX) / _APEX_WIDTH) ** 2))


class Aligner:
    """Fits outlines of about `size` cells (the root of their area) to one image.

    `has_base_plane` says that they are ventricles, whose points run as `prior.outlines` describes.
    """

    def __init__(self, amplitudes: Array, size: float, has_base_plane: bool, polarity: str) -> None:
        border = _VENTRICLE if has_base_plane else _OTHER
        self._size, self._has_base_plane = size, has_base_plane
        self._edges = _edges((amplitudes + 0.05) ** border.gamma, border.blur * size)
        self._penalties = {"dark": (0, np.inf), "bright": (np.inf, 0)}.get(
            polarity, border.penalties
        )

    def fit(self, contour: Array, spread: Array | float) -> tuple[Array, float]:
        """The warped contour, and the log evidence for it. `spread` is its expected error."""
        points = contour[::2]
        normals = contours.normals(points)
        if self._has_base_plane:
            base, apex = base_and_apex(len(points))
            inset = _WALL_INSET + _BASE_INSET * base + _APEX_INSET * apex
            points = points - self._size * inset[:, None] * normals
            normals *= 1 - apex[:, None]
        points = np.ascontiguousarray(points)
        warps = _warps(contour, spread)
        at_points = warps[:, ::2].reshape(len(warps), -1)
        draws = _normal_draws(len(warps))
        dark, bright = self._penalties
        mean = np.zeros(len(warps), dtype=np.float32)
        for _ in range(_ROUNDS):  # importance sampling, each round around the last mean
            flux = _flux(self._edges, points, normals, (mean + draws) @ at_points)
            log_weight = _SHARPNESS * np.maximum(flux - dark, -flux - bright)
            log_weight -= (draws + mean / 2) @ mean
            weights = np.exp(log_weight - log_weight.max())
            mean += weights @ draws / weights.sum()
        warped = contour + (mean @ warps.reshape(len(warps), -1)).reshape(contour.shape)
        return warped, float(log_weight.max() + np.log(weights.mean()))


@cache
def _normal_draws(dimensions: int) -> Array:
    """Fixed standard normal samples, in opposite pairs so that a blank image moves nothing."""
    draws = np.random.default_rng(0).standard_normal((_DRAWS, dimensions), dtype=np.float32)
    return np.concatenate((draws, -draws))


def _edges(image: Array, deviation: float) -> Array:
    """The gradient (2, rows, cols), of length 1/2 at an average edge and never above 1."""
    known = ~np.isnan(image)
    gradient = np.array(np.gradient(blur_known(image, deviation)[0])) * known
    strength = np.hypot(*gradient)
    return gradient / (strength + strength.sum() / max(int(known.sum()), 1) + 1e-4)


def _warps(contour: Array, spread: Array | float) -> Array:
    """The twelve displacement fields (12, n, 2) that are polynomials of degree two at most."""
    offsets = contour - contours.centroid(contour)
    x, y = offsets.T / np.sqrt((offsets**2).sum(axis=1).mean())
    bends = _BEND * np.array([x * x, np.sqrt(2) * x * y, y * y])
    bends -= bends.mean(axis=1, keepdims=True)
    fields = np.array([np.full_like(x, _SHIFT), _STRETCH * x, _STRETCH * y, *bends]) * spread
    warps = np.zeros((2 * len(fields), len(contour), 2), np.float32)
    warps[::2, :, 0] = warps[1::2, :, 1] = fields
    return warps


@kernel
def _flux(edges: Array, points: Array, normals: Array, moves: Array) -> Array:
    """For each row of `moves`, the mean outward edge strength at the moved points."""
    flux = np.empty(len(moves))
    for draw in range(len(moves)):
        total = 0.0
        for i in range(len(points)):
            row = int(points[i, 0] + moves[draw, 2 * i] + 0.5)
            col = int(points[i, 1] + moves[draw, 2 * i + 1] + 0.5)
            if 0 <= row < edges.shape[1] and 0 <= col < edges.shape[2]:
                total += edges[0, row, col] * normals[i, 0] + edges[1, row, col] * normals[i, 1]
        flux[draw] = total / len(points)
    return flux
