"""Where a scene's structure and probe lie, and the fields from which its anatomy is drawn."""

from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import rasterise

_TRACED_OUTSIDE = 0.013  # without it, a model that saw no real label drew all three organs small


class Layout:
    """A structure's `contour` in an image of this `shape`. A linear probe has no `apex`."""

    def __init__(
        self, contour: Array, shape: Shape, apex: complex | None, rng: np.random.Generator
    ) -> None:
        self.contour, self.shape, self.apex, self.rng = contour, shape, apex, rng
        self.size = float(contours.size_of(contour))
        self.mask = rasterise(contour, shape)
        rows, cols = np.ogrid[: shape[0], : shape[1]]
        self.pixels = (rows + 1j * cols).astype(np.complex64)

    @cached_property
    def distance(self) -> Array:
        """To the structure's border, negative inside. People trace a little outside the echo."""
        edge = self.mask & ~ndimage.binary_erosion(self.mask, border_value=1)
        distance = ndimage.distance_transform_edt(~edge).astype(np.float32)
        return (np.where(self.mask, -distance, distance) - 0.5) / self.size + _TRACED_OUTSIDE

    @cached_property
    def facing(self) -> Array:
        """From 0 where the border runs along the beam to 1 where it faces the probe."""
        down, right = np.gradient(ndimage.uniform_filter(self.distance, 5) * self.size)
        if self.apex is not None:
            beam = self.pixels - self.apex
            down = (down * beam.real + right * beam.imag) / np.abs(beam)
        return np.abs(down).clip(0, 1)

    def noise(self, lengths: Array | float) -> Array:
        """`smooth_noise` over the image, with its lengths in object sizes."""
        return smooth_noise(self.shape, lengths * self.size, self.rng)


def smooth_noise(shape: Shape, lengths: Array | float, rng: np.random.Generator) -> Array:
    """A random field of about unit variance that varies over (row, column) `lengths` in pixels."""
    rows, cols = (np.divide(shape, np.maximum(lengths, 1)) + 2).astype(int)
    coarse = Image.fromarray(rng.standard_normal((rows, cols), np.float32))
    return 1.2 * np.asarray(coarse.resize(shape[::-1], Image.Resampling.BICUBIC))


def step(values: Array) -> Array:
    """A smooth step from 0 to 1 at 0."""
    return 0.5 + 0.5 * np.tanh(values)


def ridge(values: Array) -> Array:
    """A smooth peak of height 1 at 0."""
    return np.exp(-np.minimum(values * values, 30))
