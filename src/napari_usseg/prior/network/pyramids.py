"""Upright, grey-normalised pyramids of the surroundings of outlines, packed for fast sampling."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import corners_of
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
        size = float(np.median(ol.size_of(outlines)))
        points = field.pixels(outlines.ravel())
        extent = np.ptp(points * field.aspect, axis=0).max() + 2 * margin * size
        cell = max(size / (CELLS_PER_SIZE * detail), extent / _MOST_CELLS)
        if cropped:
            cell = max(cell, _FINEST_CELL)
            reach = np.outer((-1, 1), margin * size / field.aspect)
            points, margin = np.clip(corners_of(points) + reach, -1, frame.shape), 0
        window = Window.around(points, field.aspect, cell, margin * size)
        shapes = [[max(-(-n // 2**level), 2) for n in window.shape] for level in range(LEVELS)]
        starts = np.cumsum([0] + [rows * cols for rows, cols in shapes])
        levels = np.column_stack([starts[:-1], shapes])
        cells = np.zeros(starts[-1], dtype=np.uint8)
        grey = frame.average(window, _STRIDE)
        # The ceiling is far above any echo, so that a burned-in mark cannot flatten the levels.
        scale = GreyScale.of(grey[::8, ::8], strays=(0, 0.02))
        _fill_pyramid(grey, scale.black + _HEADROOM * scale.span, levels, cells)
        origin = ol.as_complex(window.to_cells(field.pixels(np.zeros(1, complex))))[0]
        return cls(cells, levels[None], np.array([[origin, 1 / (field.turn * cell)]]))

    @classmethod
    def joined(cls, parts: list["ImagePyramids"]) -> "ImagePyramids":
        """Several pyramids as one set."""
        levels = np.concatenate([part.levels for part in parts])
        levels[:, :, 0] += np.cumsum([0] + [len(part.cells) for part in parts[:-1]])[:, None]
        cells = np.concatenate([part.cells for part in parts])
        return cls(cells, levels, np.concatenate([part.maps for part in parts]))


@kernel
def _fill_pyramid(grey: Array, ceiling: float, levels: Array, cells: Array) -> None:
    low, high = np.inf, -np.inf
    for value in grey.flat:
        if not np.isnan(value):
            low, high = min(low, value), max(high, value)
    high = min(high, ceiling)
    gain = 254 / (high - low) if high > low else 0.0
    for row in range(grey.shape[0]):
        for col in range(grey.shape[1]):
            if not np.isnan(grey[row, col]):
                cells[row * levels[0, 2] + col] = int(
                    1.5 + (min(grey[row, col], high) - low) * gain
                )
    for level in range(1, len(levels)):
        source, rows, cols = levels[level - 1, 0], levels[level - 1, 1], levels[level - 1, 2]
        for row in range(levels[level, 1]):
            for col in range(levels[level, 2]):
                total, count = 0, 0
                for r in range(2 * row, min(2 * row + 2, rows)):
                    for c in range(2 * col, min(2 * col + 2, cols)):
                        total += cells[source + r * cols + c]
                        count += cells[source + r * cols + c] > 0
                if count:
                    cells[levels[level, 0] + row * levels[level, 2] + col] = int(
                        total / count + 0.5
                    )
