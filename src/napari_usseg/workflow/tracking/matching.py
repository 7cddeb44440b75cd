"""Block matching: where each patch of one frame's speckle went in another frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame

_FLAT = 1e-5  # contrast below this fraction of the grey level is rounding
_BLUR_RADIUS = 2.5  # standard deviations


@dataclass(frozen=True)
class DetailBand:
    """Which detail is matched, and how, in cells that are `scale` times the wall's own.

    The detail is the image blurred by `blur`, less its mean over squares of side `background`.
    Patches extend `half` to each side, and are sought up to `reach` away.
    """

    scale: float
    blur: float
    background: int
    half: int
    reach: int

    @cached_property
    def taps(self) -> tuple[Array, Array]:
        """The weights of the blur and of the background along one axis."""
        radius = int(_BLUR_RADIUS * self.blur + 0.5)
        gaussian = np.exp(-((np.arange(-radius, radius + 1) / self.blur) ** 2) / 2)
        box = np.full(self.background, 1 / self.background, np.float32)
        return (gaussian / gaussian.sum()).astype(np.float32), box


SPECKLE = DetailBand(scale=1, blur=0.7, background=11, half=6, reach=6)
"""Fine detail, which is precise but decorrelates within a few frames."""
ANATOMY = DetailBand(scale=2, blur=0.7, background=11, half=5, reach=5)
"""Walls and bright structures, which look alike in every beat."""


@dataclass(frozen=True)
class Texture:
    """One band of one frame; 0 where there is no evidence."""

    window: Window
    band: DetailBand
    cells: Array

    @classmethod
    def of(cls, frame: Frame, window: Window, band: DetailBand) -> "Texture":
        """Filter the frame's cells, leaving those without evidence out of every mean."""
        grey = frame.average(window)
        known = np.isfinite(grey)
        grey = np.where(known, grey, 0)
        both = np.stack([grey / (np.abs(grey).max() or 1), known], dtype=np.float32)
        fine, wide = (_filtered(both, taps) for taps in band.taps)
        cells = fine[0] / np.maximum(fine[1], _FLAT) - wide[0] / np.maximum(wide[1], _FLAT)
        return cls(window, band, cells * (known & (np.abs(cells) > _FLAT)))


class Matches:
    """The normalised correlation of the patches at `sites` with those around `guesses`.

    Positions and shifts are in image pixels. `textured` says which patches are not flat.
    """

    def __init__(self, source: Texture, sites: Array, target: Texture, guesses: Array) -> None:
        self._step = source.window.step
        here = np.rint(source.window.to_cells(sites)).astype(int, order="C")
        centres = source.window.to_image(here)
        there = np.rint(target.window.to_cells(centres + guesses - sites)).astype(int, order="C")
        self._centre_shifts = target.window.to_image(there) - centres
        shifts = 2 * source.band.reach + 1
        self._scores = np.zeros((len(sites), shifts, shifts))
        self.textured = np.zeros(len(sites), dtype=bool)
        _correlate(
            source.cells, here, target.cells, there, source.band.half, self._scores, self.textured
        )

    def best(self, expected: Array, prior_weight: float) -> tuple[Array, Array, Array]:
        """Each site's best shift, at a cost of `prior_weight` per square cell from `expected`.

        Returns the (n, 2) shifts, their correlations, and (n, 2, 2) matrices of trace 1 that say in
        which directions each is sharp: a patch on a plain edge cannot tell how far it slid along.
        """
        count = len(expected)
        peaks, scores, sharpness = np.zeros((count, 2)), np.zeros(count), np.zeros((count, 2, 2))
        expected = (expected - self._centre_shifts) / self._step
        _find_peaks(self._scores, expected, prior_weight, peaks, scores, sharpness)
        return self._centre_shifts + peaks * self._step, scores, sharpness

    def common(self) -> Array:
        """The one shift that suits all sites best."""
        total = self._scores.sum(axis=0)
        peak = np.array(divmod(total.argmax(), len(total))) - len(total) // 2
        return self._centre_shifts.mean(axis=0) + peak * self._step


def _filtered(images: Array, taps: Array) -> Array:
    """(n, rows, cols) images filtered with `taps` along both axes, and mirrored at their edges."""
    for _ in range(2):
        result = np.zeros(images.shape, np.float32)
        _filter_columns(images, taps, result)
        images = np.ascontiguousarray(result.swapaxes(1, 2))
    return images


@kernel
def _filter_columns(images: Array, taps: Array, result: Array) -> None:
    # Whole rows are added, so the loop vectorises. SciPy's filters take twice as long.
    rows = images.shape[1]
    for image in range(len(images)):
        for row in range(rows):
            for k in range(len(taps)):
                other = (row + k - len(taps) // 2) % (2 * rows)
                other, weight = min(other, 2 * rows - 1 - other), taps[k]
                for col in range(images.shape[2]):
                    result[image, row, col] += weight * images[image, other, col]


@kernel
def _copy_square(cells: Array, row: int, col: int, half: int, width: int, flat: Array) -> None:
    """Write the square around (row, col) into `flat`, whose rows are `width` long."""
    for i in range(2 * half + 1):
        for j in range(2 * half + 1):
            r, c = row - half + i, col - half + j
            inside = 0 <= r < cells.shape[0] and 0 <= c < cells.shape[1]
            flat[i * width + j] = cells[r, c] if inside else 0


@kernel
def _correlate(
    source: Array,
    here: Array,
    target: Array,
    there: Array,
    half: int,
    scores: Array,
    textured: Array,
) -> None:
    # The patch gets the search area's row length, so that each shift is one long vector loop.
    side, shifts = 2 * half + 1, scores.shape[1]
    width = side + shifts - 1
    patch = np.zeros((side - 1) * width + side, dtype=np.float32)
    inside = np.zeros(len(patch), dtype=np.float32)
    area = np.zeros(width * width, dtype=np.float32)
    for k in range(len(patch)):
        inside[k] = k % width < side
    for site in range(len(here)):
        _copy_square(source, here[site, 0], here[site, 1], half, width, patch)
        _copy_square(target, there[site, 0], there[site, 1], width // 2, width, area)
        mean, power = 0.0, 0.0
        for k in range(len(patch)):
            mean += patch[k] / side**2
            power += patch[k] * patch[k]
        power -= (mean * side) ** 2
        textured[site] = power > 0
        for i in range(shifts):
            for j in range(shifts):
                shifted = area[i * width + j :]
                product = total = squares = np.float32(0)
                for k in range(len(patch)):
                    value = shifted[k] * inside[k]
                    product += value * patch[k]
                    total += value
                    squares += value * value
                norm = power * (squares - total**2 / side**2)
                if norm > 1e-20:
                    scores[site, i, j] = (product - mean * total) / np.sqrt(norm)


@kernel
def _find_peaks(
    scores: Array,
    expected: Array,
    prior_weight: float,
    peaks: Array,
    heights: Array,
    sharpness: Array,
) -> None:
    reach = scores.shape[1] // 2
    for site in range(len(scores)):
        score = scores[site]
        best, r, c = -np.inf, reach, reach
        for i in range(1, 2 * reach):
            for j in range(1, 2 * reach):
                away = (i - reach - expected[site, 0]) ** 2 + (j - reach - expected[site, 1]) ** 2
                if score[i, j] - prior_weight * away > best:
                    best, r, c = score[i, j] - prior_weight * away, i, j
        # The quadratic through the peak's neighbours, kept a little curved in every direction.
        down = (score[r + 1, c] - score[r - 1, c]) / 2
        right = (score[r, c + 1] - score[r, c - 1]) / 2
        rows = max(2 * score[r, c] - score[r + 1, c] - score[r - 1, c], 0.0) + 1e-3
        cols = max(2 * score[r, c] - score[r, c + 1] - score[r, c - 1], 0.0) + 1e-3
        mixed = (
            score[r + 1, c - 1] + score[r - 1, c + 1] - score[r + 1, c + 1] - score[r - 1, c - 1]
        ) / 4
        limit = 0.98 * np.sqrt(rows * cols)
        mixed = min(max(mixed, -limit), limit)
        determinant = rows * cols - mixed**2
        peaks[site, 0] = r - reach + min(max((cols * down - mixed * right) / determinant, -1), 1)
        peaks[site, 1] = c - reach + min(max((rows * right - mixed * down) / determinant, -1), 1)
        heights[site] = max(score[r, c], 0.0)
        sharpness[site, 0, 0], sharpness[site, 1, 1] = rows / (rows + cols), cols / (rows + cols)
        sharpness[site, 0, 1] = sharpness[site, 1, 0] = mixed / (rows + cols)
