"""Fit one smooth motion of a whole path to the noisy matches at its sites."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import (
    along,
    apart,
    nearest_on,
    normals,
    path_length,
    radius_of,
    resample,
    signed_area,
)
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.tracking.matching import DetailBand, Matches, Texture

SITES = 48
_RADIUS_CELLS = 30

_MOST_CELLS = 200  # along a thin object
_AROUND_POINT = 4.0 * np.mgrid[-1:2, -1:2].reshape(2, -1).T  # the sites of one point, in cells

# Chosen on the cines of CAMUS patients 1 to 3 and on phantoms; see benchmarks/tracking.py.
_LOCAL_MOTION = 0.25  # beside affine motion of size 1
_LOCAL_WIDTH = 0.8  # radii
_SIDE_MOTION = 0.8  # of one side of a horseshoe against the other, beside affine motion
_SIDE_WIDTH = 6.0  # radii, which for a horseshoe are widths of its band
_HORSESHOE = (0.6, 0.8)  # share of its ellipse that an outline fills: a horseshoe's, a blob's
_PRECISION = 5.0  # of a perfect match, per square cell
_OUTLIER = 0.7  # cells from the fitted motion at which a match counts half
_PRIOR_WEIGHTS = (0.005, 0.02, 0.02)  # of the motion so far, in each round of the fit


@dataclass(frozen=True)
class Match:
    """An outline as found in a frame, and the mean correlation of its patches there."""

    outline: Array
    score: float


class Wall:
    """The sites at which a keyframe's outline is matched, and the motions that it can make.

    The motion is a Gaussian process over the outline: affine, plus a little smooth local motion.
    Matches that disagree with the rest, such as a valve's, lose their weight.
    """

    def __init__(
        self,
        frame: Frame,
        outline: Array,
        closed: bool = True,
        radius: float | None = None,
        local: tuple[float, float] = (_LOCAL_MOTION, _LOCAL_WIDTH),
    ) -> None:
        """`outline` is a contour, an open curve, or one point of a structure of `radius` pixels.

        `local` is the size of the local motion beside the affine one, and its width in radii.
        """
        shape = outline * frame.aspect
        if radius is None:
            radius = radius_of(shape) if closed else path_length(shape) / (2 * np.pi)
        cell = max(1.0, radius / _RADIUS_CELLS, np.ptp(shape, axis=0).max() / _MOST_CELLS)
        self.step: Array = cell / frame.aspect
        """A cell's size in image pixels."""
        self._offsets = np.zeros(2)
        if len(outline) == 1:
            self._offsets = _AROUND_POINT * self.step
            sites = np.repeat(shape, len(_AROUND_POINT), axis=0)
            self.to_sites = np.ones((len(sites), 1))
        else:
            sites = resample(shape, SITES) if closed else along(shape, np.linspace(0, 1, SITES))
            self.to_sites = weights_on(shape, sites, closed)
        # Whitening makes any outline about a unit circle, so a vessel's walls move apart freely.
        # A nearly straight curve has no width, so it is given one.
        spread = 2 * np.cov(sites.T) + np.eye(2) * (1 if closed else 1 + radius**2 / 4)
        centre, whiten = sites.mean(axis=0), np.linalg.cholesky(np.linalg.inv(spread))
        at_sites, at_vertices = (sites - centre) @ whiten, (shape - centre) @ whiten
        self._among_sites = _covariance(at_sites, at_sites, *local)
        self._with_vertices = _covariance(at_vertices, at_sites, *local)
        if closed:  # the two sides of a horseshoe lie close together, yet move differently
            filled = signed_area(shape) / (np.pi * np.sqrt(np.linalg.det(spread)))
            size = _SIDE_MOTION * np.interp(filled, _HORSESHOE, (1, 0))
            self._among_sites += size**2 * _same_side(sites, sites, radius)
            self._with_vertices += size**2 * _same_side(shape, sites, radius)

    def sites(self, outline: Array) -> Array:
        """The centres of the patches that are matched, when the vertices are at `outline`."""
        return self.to_sites @ outline + self._offsets

    def texture(self, frame: Frame, outline: Array, band: DetailBand) -> Texture:
        """The `band` of the frame around `outline`, with cells on one lattice for all frames."""
        step = self.step * band.scale
        margin = (band.half + band.reach) * step
        margin += np.abs(self._offsets).max()
        low = np.floor(np.clip(outline.min(axis=0) - margin, 0, frame.shape) / step)
        high = np.ceil(np.clip(outline.max(axis=0) + margin, 0, frame.shape) / step)
        rows, cols = (high - low + 1).astype(int).tolist()
        return Texture.of(frame, Window(low * step, step, (rows, cols)), band)

    def match(self, source: Texture, outline: Array, target: Texture, guess: Array) -> Match:
        """Find the `outline` of `source` in `target`, near the outline `guess`."""
        sites = self.sites(outline)
        shifts = expected = self.sites(guess) - sites
        step = source.window.step
        matches = Matches(source, sites, target, sites + expected)
        for turn, prior_weight in enumerate(_PRIOR_WEIGHTS):
            found, scores, sharpness = matches.best(shifts, prior_weight)
            weights = _PRECISION * scores
            if turn:
                weights /= 1 + (((found - shifts) / step) ** 2).sum(axis=1) / _OUTLIER**2
            precision = sharpness * weights[:, None, None]
            system = precision[:, :, None, :] * self._among_sites[:, None, :, None]
            forces = np.linalg.solve(
                system.reshape(sites.size, -1) + np.eye(sites.size),
                (precision @ ((found - expected) / step)[:, :, None]).ravel(),
            )
            forces = forces.reshape(-1, 2) * step
            shifts = expected + self._among_sites @ forces
        score = scores.sum() / max(matches.textured.sum(), 1)
        return Match(guess + self._with_vertices @ forces, float(score))


def weights_on(outline: Array, points: Array, closed: bool = True) -> Array:
    """The matrix that takes an outline's vertices to its points nearest to `points`."""
    count = len(outline)
    _, position = nearest_on(outline, points, closed)
    return np.maximum(1 - apart(position, np.arange(count), count), 0)


def _covariance(first: Array, second: Array, size: float, width: float) -> Array:
    squared = ((first[:, None] - second) ** 2).sum(axis=-1)
    return 1 + first @ second.T + size**2 * np.exp(-squared / (2 * width**2))


def _same_side(first: Array, second: Array, radius: float) -> Array:
    """A covariance between the vertices of two contours: near 1 if close and facing one way."""
    squared = ((first[:, None] - second) ** 2).sum(axis=-1) / (_SIDE_WIDTH * radius) ** 2
    return np.exp(-squared / 2) * (1 + normals(first) @ normals(second).T) / 2
