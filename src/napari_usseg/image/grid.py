"""Filters and measures on the coarse grid of samples from which the sector is found."""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import signed_area


def share(mask: Array) -> float:
    """The share of the samples that are set; 0 of none. Far quicker than `mean` on few."""
    return np.count_nonzero(mask) / max(mask.size, 1)


def from_each_side(grid: Array) -> tuple[Array, Array, Array, Array]:
    """Views whose first line is the top, bottom, left and right border."""
    return grid, grid[::-1], grid.T, grid.T[::-1]


def border_of(grid: Array) -> Array:
    """The samples along all four sides."""
    return np.concatenate((grid[0], grid[-1], grid[:, 0], grid[:, -1]))


def count_around(mask: Array, reach: int) -> Array:
    """How many samples are set in the square around each, with the border repeated outward."""
    counts = np.zeros(mask.shape, np.uint8)
    _count_around(mask, reach, np.empty(mask.shape[1] + 2 * reach, np.uint8), counts)
    return counts


def peak_around(levels: Array) -> Array:
    """The highest level among each sample and its eight neighbours, and at least 0."""
    peak = np.fmax(levels, 0)
    for axis in (peak, peak.T):
        pairs = np.maximum(axis[1:], axis[:-1])
        axis[0], axis[-1] = pairs[0], pairs[-1]
        np.maximum(pairs[1:], pairs[:-1], out=axis[1:-1])
    return peak


def unevenness(levels: Array) -> Array:
    """The most by which each sample differs from a neighbour. NaN on the border and beside NaN."""
    result = np.full(levels.shape, np.nan)
    _unevenness(levels, result)
    return result


def roughness(levels: Array) -> Array:
    """The size of the second difference, along the axis where it is smaller. NaN counts as 0."""
    known = np.where(np.isnan(levels), 0, levels)
    down, across = np.empty((2, *levels.shape))
    for values, bends in ((known, down), (known.T, across.T)):
        steps = values[1:] - values[:-1]
        bends[0], bends[-1] = steps[0], steps[-1]
        np.subtract(steps[1:], steps[:-1], out=bends[1:-1])
    return np.minimum(np.abs(down), np.abs(across))


def hull_of(mask: Array) -> Array:
    """The corners of the set samples' convex hull, anticlockwise.

    It takes 3 microseconds. SciPy's `ConvexHull` takes 0.6 ms, and 70 ms to import.
    """
    hull = np.empty((2 * len(mask) + 1, 2), dtype=np.int64)
    return hull[: _monotone_chain(mask, hull)]


def hull_area(mask: Array) -> float:
    """The area of `hull_of`."""
    return signed_area(hull_of(mask))


@kernel
def _count_around(mask: Array, reach: int, line: Array, counts: Array) -> None:
    rows, cols = mask.shape
    for row in range(rows):
        for col in range(len(line)):
            line[col] = 0
        for r in range(row - reach, row + reach + 1):
            source, middle = mask[min(max(r, 0), rows - 1)], line[reach:]
            for col in range(cols):
                middle[col] += source[col]
        for col in range(reach):
            line[col], line[cols + reach + col] = line[reach], line[cols + reach - 1]
        for shift in range(2 * reach + 1):
            shifted = line[shift:]
            for col in range(cols):
                counts[row, col] += shifted[col]


@kernel
def _unevenness(levels: Array, result: Array) -> None:
    for row in range(1, levels.shape[0] - 1):
        for col in range(levels.shape[1] - 2):
            most = total = 0.0
            for down in range(3):
                for across in range(3):
                    step = abs(levels[row + down - 1, col + across] - levels[row, col + 1])
                    most, total = step if step > most else most, total + step
            result[row, col + 1] = np.nan if np.isnan(total) else most


@kernel
def _monotone_chain(mask: Array, hull: Array) -> int:
    """Write the corners down the left of the mask and up its right, and return their number."""
    rows, cols = mask.shape
    count = 0
    for way in (1, -1):
        start = count
        for step in range(rows):
            row, col = (step, 0) if way > 0 else (rows - 1 - step, cols - 1)
            while 0 <= col < cols and not mask[row, col]:
                col += way
            if not 0 <= col < cols:
                continue
            while count > start + 1 and (hull[count - 1, 0] - hull[count - 2, 0]) * (
                col - hull[count - 2, 1]
            ) <= (hull[count - 1, 1] - hull[count - 2, 1]) * (row - hull[count - 2, 0]):
                count -= 1
            if count == 0 or hull[count - 1, 0] != row or hull[count - 1, 1] != col:
                hull[count, 0], hull[count, 1] = row, col
                count += 1
            else:  # the bottom row has one sample, which both chains share
                start = count - 1
    closed = hull[count - 1, 0] == hull[0, 0] and hull[count - 1, 1] == hull[0, 1]
    return count - closed
