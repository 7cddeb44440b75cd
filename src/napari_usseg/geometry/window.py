"""A grid of square physical cells over part of an image: where the engines work."""

import math
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.contours import corners_of

_MOST_PIXELS_PER_CELL = 4  # along each axis; more adds cost and no accuracy to a cell's mean


@dataclass(frozen=True)
class Window:
    """Cell (i, j) is centred on the image position `origin + (i, j) * step`."""

    origin: Array
    step: Array
    shape: Shape

    @classmethod
    def around(cls, points: Array, aspect: Array, cell: float, margin: float = 0.0) -> "Window":
        """Cover `points` (image pixels) and a `margin` on every side with cells of size `cell`.

        `aspect` is a pixel's (height, width); `cell` and `margin` are in the same unit.
        """
        low, high = corners_of(points)
        step = cell / aspect
        counts = np.ceil(((high - low) * aspect + 2 * margin) / cell).astype(int) + 1
        origin = (low + high - (counts - 1) * step) / 2
        return cls(origin, step, (int(counts[0]), int(counts[1])))

    def to_cells(self, points: Array) -> Array:
        """Image positions as window positions."""
        return (points - self.origin) / self.step

    def to_image(self, points: Array) -> Array:
        """Window positions as image positions."""
        return points * self.step + self.origin

    def pick(self, image: Array, fill: float = np.nan, dtype: type = np.float32) -> Array:
        """The pixel nearest to each cell's centre, and `fill` beyond the image.

        Unlike a mean, this keeps the speckle's statistics.
        """
        rows, cols = self._nearest_pixels(0), self._nearest_pixels(1)
        cells: Array = np.empty(self.shape + image.shape[2:], dtype)
        if abs(image.strides[0]) < abs(image.strides[1]):  # read along the memory's order
            _gather(image.swapaxes(0, 1), cols, rows, fill, cells.swapaxes(0, 1))
        else:
            _gather(image, rows, cols, fill, cells)
        return cells

    def share_of(self, mask: Array) -> Array:
        """The share of each cell that an image's `mask` covers."""
        return self.mean_of(self.subdivided().pick(mask, fill=0))

    def beyond(self, box: Array) -> Array:
        """How far each cell lies outside the box with these two corners, in sizes of the box."""
        rows, cols = (
            np.maximum(np.abs(np.arange(count) - (low + high) / 2) / (high - low) - 0.5, 0)
            for count, low, high in zip(self.shape, *self.to_cells(box), strict=True)
        )
        return np.maximum(rows[:, None], cols, dtype=np.float32)

    def subdivided(self, stride: float = 1.0) -> "Window":
        """The same area with each cell split into parts about `stride` pixels in size."""
        down, across = (
            min(max(math.ceil(size / stride - 0.1), 1), _MOST_PIXELS_PER_CELL)
            for size in self.step.tolist()
        )
        step, shape = self.step / (down, across), (self.shape[0] * down, self.shape[1] * across)
        return Window(self.origin - (self.step - step) / 2, step, shape)

    def mean_of(self, parts: Array) -> Array:
        """Each cell's mean of `parts`, values on the subdivided window, leaving out NaN."""
        if parts.shape == self.shape:
            return parts
        cells = np.empty(self.shape, np.float32)
        totals, counts = np.empty((2, parts.shape[1]), np.float32)
        _block_means(parts, totals, counts, cells)
        return cells

    def _nearest_pixels(self, axis: int) -> Array:
        centres = self.origin[axis] + np.arange(self.shape[axis], dtype=float) * self.step[axis]
        return np.floor(centres + 0.5).astype(np.intp)


def _gather(image: Array, rows: Array, cols: Array, fill: float, cells: Array) -> None:
    """Copy the pixels at these ascending indices into `cells`, and `fill` beyond the image."""
    top, bottom = rows.searchsorted((0, image.shape[0])).tolist()
    left, right = cols.searchsorted((0, image.shape[1])).tolist()
    if (bottom - top, right - left) != cells.shape[:2]:
        cells.fill(fill)
    if top < bottom and left < right:
        strip = image[rows[top:bottom], cols[left] : cols[right - 1] + 1]
        at, part = cols[left:right] - cols[left], cells[top:bottom, left:right]
        if image.ndim == 3:  # `take` copies single values much faster than triples
            at = (at[:, None] * image.shape[2] + np.arange(image.shape[2])).ravel()
        part[:] = strip.reshape(len(strip), -1).take(at, axis=1).reshape(part.shape)


@kernel
def _block_means(parts: Array, totals: Array, counts: Array, cells: Array) -> None:
    """Each row of blocks is first summed down into `totals` and `counts`, which is vectorised."""
    height, width = parts.shape[0] // cells.shape[0], parts.shape[1] // cells.shape[1]
    zero, one = np.float32(0), np.float32(1)
    for row in range(cells.shape[0]):
        for col in range(len(totals)):
            totals[col] = counts[col] = zero
        for down in range(height):
            line = parts[row * height + down]
            for col in range(len(totals)):
                is_known = not np.isnan(line[col])
                totals[col] += line[col] if is_known else zero
                counts[col] += one if is_known else zero
        for col in range(cells.shape[1]):
            total = count = zero
            for at in range(np.uint64(col * width), np.uint64((col + 1) * width)):
                total, count = total + totals[at], count + counts[at]
            cells[row, col] = total / count
