"""What the grey levels round a contour say about it, without any model."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame

# Where the outline is sampled. Set by hand.
_STRETCHES, _POINTS_PER_STRETCH = 16, 6
_DEPTHS = np.linspace(0.02, 0.16, 6)  # object sizes to each side of the outline
_CELLS_PER_SIZE = 40
_OFFSETS = np.outer((-1, 1), _DEPTHS)[..., None, None]

# Tuned by hand on the training images; `_CHANCE` on outlines found in pure speckle.
_WEAK_CONTRAST = 0.5  # the step across the border, in standard deviations of the speckle
_CHANCE = 10.0  # the contrast that an engine finds in pure speckle, times the size in pixels
_HALF_CONFIDENT = 0.65  # the mean contrast that gives a confidence of 0.5

# Set by hand. In noise, blocks differ as much as their cells imply: a ratio of 1, give or take 0.2.
_BLOCK_CELLS, _FEWEST_BLOCKS, _NOISE_RATIO = 6, 16, 2.0


@dataclass(frozen=True)
class Surroundings:
    """A window that holds a contour and a band to each side of it.

    Attributes
    ----------
    grey : (rows, cols) array
        NaN where there is no evidence.
    contour : (n, 2) array
        In the window's cells.
    size, cell : float
        The root of the contour's area, and the side of a cell, in units of `Frame.aspect`.
    """

    grey: Array
    contour: Array
    size: float
    cell: float

    @classmethod
    def of(cls, contour: Array, frame: Frame) -> "Surroundings":
        """Read the surroundings of a contour that is given in the frame's pixels."""
        isotropic = contour * frame.aspect
        size = contours.size_of(isotropic)
        cell = max(size, contours.extent_of(isotropic) / 4) / _CELLS_PER_SIZE
        window = Window.around(contour, frame.aspect, cell, _DEPTHS[-1] * size + cell)
        return cls(frame.pick(window).astype(float), window.to_cells(contour), size, cell)

    def contrast(self) -> tuple[float, Array]:
        """A confidence from the step in grey level across the border, and the doubtful vertices."""
        bands = self._bands()
        unseen = np.isnan(bands)
        counts = bands.shape[2] - unseen.sum(axis=2)
        bands[unseen] = 0
        means = bands.sum(axis=2) / np.maximum(counts, 1)
        bands -= means[..., None]
        bands[unseen] = 0
        squares = np.vecdot(bands, bands).sum(axis=0)
        deviation = np.sqrt(squares / np.maximum(counts.sum(axis=0), 1))
        step = (means[1] - means[0]) * (counts.min(axis=0) > len(_DEPTHS))
        contrast = step / (deviation + 0.1 * np.abs(step) + 1e-300)
        contrast = contrast * np.sign(contrast.sum()) - _CHANCE / self.size
        support = float(np.minimum(np.maximum(contrast, 0), 2).sum()) / _STRETCHES
        arc, perimeter = contours.arc_positions(self.contour)
        stretch = (arc / perimeter * _STRETCHES).astype(int) % _STRETCHES
        return support**4 / (support**4 + _HALF_CONFIDENT**4), contrast[stretch] < _WEAK_CONTRAST

    def is_only_noise(self) -> bool:
        """Whether an F test finds neither the grey level nor its spread to vary between blocks."""
        rows, cols = (length // _BLOCK_CELLS for length in self.grey.shape)
        whole = self.grey[: rows * _BLOCK_CELLS, : cols * _BLOCK_CELLS]
        tiles = whole.reshape(rows, _BLOCK_CELLS, cols, _BLOCK_CELLS).swapaxes(1, 2)
        blocks = tiles.reshape(-1, _BLOCK_CELLS**2)
        blocks = blocks[~np.isnan(blocks.sum(axis=1))]
        return (
            len(blocks) >= _FEWEST_BLOCKS
            and _are_alike(blocks)
            and _are_alike(np.abs(blocks - blocks.mean()))
        )

    def _bands(self) -> Array:
        """The (inside and outside, stretches, samples) grey levels beside the contour."""
        ring = contours.resample(self.contour, _STRETCHES * _POINTS_PER_STRETCH)
        at = np.rint(ring + _OFFSETS * (self.size / self.cell) * contours.normals(ring)).astype(int)
        bands = self.grey[at[..., 0], at[..., 1]].reshape(2, len(_DEPTHS), _STRETCHES, -1)
        return bands.swapaxes(1, 2).reshape(2, _STRETCHES, -1)


def _are_alike(blocks: Array) -> bool:
    """Whether the variance between blocks is about what that within them implies."""
    means = blocks.sum(axis=1) / blocks.shape[1]
    within, between = (blocks - means[:, None]).ravel(), means - means.sum() / len(means)
    return bool(blocks.shape[1] ** 2 * (between @ between) <= _NOISE_RATIO * (within @ within))
