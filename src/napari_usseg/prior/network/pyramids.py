"""Upright, grey-normalised pyramids of the surroundings of outlines, packed for fast sampling."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.contours import corners_of, extent_of
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field

LEVELS = 4
TRAINING_MARGIN = 1.4  # object sizes: room for poor starts and their samples
CELLS_PER_SIZE = 64
_STRIDE = 1.6  # pixels; a speckle grain is wider, so reading every pixel would add little
_HEADROOM = 6  # times the range up to the 98th percentile
_FINEST_CELL = 0.7  # pixels
_MOST_CELLS = 512  # along a side
_OUTWARD = np.array([[-1], [1]])  # of the two corners of a box


@dataclass(frozen=True)
class ImagePyramids:
    """One pyramid per image.

    Attributes
    ----------
    cells : 1D uint8 array
        Every level of every pyramid. 0 is no evidence; 1 to 255 span the grey levels.
    levels : (images, LEVELS, 3) int array
        Each level's start in `cells`, rows and columns.
    maps : (images, 2) complex array
        Upright position z lies at cell `maps[0] + maps[1] * z` of level 0.
    """

    cells: Array
    levels: Array
    maps: Array

    @classmethod
    def around(
        cls,
        frame: Frame,
        field: Field,
        outlines: Array,
        margin: float,
        detail: float = 1.0,
        cropped: bool = False,
    ) -> "ImagePyramids":
        """The pyramid that covers upright `outlines` and `margin` object sizes round them.

        If `cropped`, it spends no cells beyond the image, nor any much finer than a pixel.
        """
        sizes = sorted(ol.size_of(outlines).ravel().tolist())
        size = (sizes[len(sizes) // 2] + sizes[(len(sizes) - 1) // 2]) / 2  # the median
        corners = corners_of(field.pixels(outlines.ravel()))
        extent = extent_of(corners * field.aspect) + 2 * margin * size
        cell = max(size / (CELLS_PER_SIZE * detail), extent / _MOST_CELLS)
        if cropped:
            cell = max(cell, _FINEST_CELL)
            corners += _OUTWARD * (margin * size / field.aspect)
            corners, margin = np.minimum(np.maximum(corners, -1), frame.shape), 0
        window = Window.around(corners, field.aspect, cell, margin * size)
        levels, count = _layout(window.shape)
        cells = np.zeros(count, dtype=np.uint8)
        grey = frame.average(window, _STRIDE)
        # The ceiling is far above any echo, so that a burned-in mark cannot flatten the levels.
        scale = GreyScale.of(grey[::8, ::8], strays=(0, 0.02))
        low, high = float(np.fmin.reduce(grey, None)), float(np.fmax.reduce(grey, None))
        _fill_pyramid(grey, low, min(high, scale.black + _HEADROOM * scale.span), levels, cells)
        origin = complex(*window.to_cells(field.pixels(np.zeros((), complex))))
        return cls(cells, levels[None], np.array([[origin, 1 / (field.turn * cell)]]))

    @classmethod
    def joined(cls, parts: list["ImagePyramids"]) -> "ImagePyramids":
        """Several pyramids as one set."""
        if len(parts) == 1:
            return parts[0]
        levels = np.concatenate([part.levels for part in parts])
        levels[:, :, 0] += np.cumsum([0] + [len(part.cells) for part in parts[:-1]])[:, None]
        cells = np.concatenate([part.cells for part in parts])
        return cls(cells, levels, np.concatenate([part.maps for part in parts]))


def _layout(shape: Shape) -> tuple[Array, int]:
    """Each level's start, rows and columns, and the number of cells in all."""
    levels, start = [], 0
    for level in range(LEVELS):
        rows, cols = (max(-(-length // 2**level), 2) for length in shape)
        levels.append((start, rows, cols))
        start += rows * cols
    return np.array(levels), start


@kernel
def _fill_pyramid(grey: Array, low: float, high: float, levels: Array, cells: Array) -> None:
    """Map grey levels from `low` to `high` onto 1 to 255; then halve, leaving out zeros."""
    gain = 254 / (high - low) if high > low else 0.0
    for row in range(grey.shape[0]):
        line = cells[row * levels[0, 2] :]
        for col in range(grey.shape[1]):
            value = 1.5 + (min(grey[row, col], high) - low) * gain
            line[col] = np.int32(0.0 if np.isnan(grey[row, col]) else value)
    for level in range(1, len(levels)):
        source, rows, cols = levels[level - 1, 0], levels[level - 1, 1], levels[level - 1, 2]
        for row in range((rows + 1) // 2):
            # An odd last row or column counts twice, which leaves the mean as it is.
            upper = cells[source + 2 * row * cols :]
            lower = cells[source + min(2 * row + 1, rows - 1) * cols :]
            line = cells[levels[level, 0] + row * levels[level, 2] :]
            for col in range(cols // 2):
                line[col] = _known_mean(
                    upper[2 * col], upper[2 * col + 1], lower[2 * col], lower[2 * col + 1]
                )
            if cols % 2:
                a, b = upper[cols - 1], lower[cols - 1]
                line[cols // 2] = _known_mean(a, a, b, b)


@kernel
def _known_mean(a: int, b: int, c: int, d: int) -> np.int32:
    """The rounded mean of those that are not 0."""
    count = np.float32(max((a > 0) + (b > 0) + (c > 0) + (d > 0), 1))
    return np.int32(np.float32(np.int32(a + b + c + d)) / count + np.float32(0.51))
