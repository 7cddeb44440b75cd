"""One ultrasound frame, and which of its pixels are evidence."""

from functools import cached_property

import numpy as np

from napari_usseg.base.checks import check_image, check_mask, check_spacing, pixel_size
from napari_usseg.base.types import (
    Array,
    ImageLike,
    MaskLike,
    PixelAspect,
    Shape,
    Spacing,
    SpacingLike,
)
from napari_usseg.geometry.contours import beyond, ellipse_in, resample, transposed, whole_image
from napari_usseg.geometry.masks import bounds, rasterise, some_pixels
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.geometry.window import Window
from napari_usseg.image.colour import split_colour
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.image.panes import pane_mask
from napari_usseg.image.sector import extend_sector, find_layout

_SAMPLES = 32  # along each side, from which the grey scale is estimated
_ORDINARY_SPANS = 1e-4, 1e6
_ORDINARY_OFFSET = 100  # spans between 0 and black
_MARK_POINTS = 128
_WHITE = 255
_BRIGHTEST = 1e12  # float32 still holds sums of its square


class Frame:
    """A checked image with its calibration. Only the pixels that a window asks for are read.

    Parameters
    ----------
    image : (rows, cols) or (rows, cols, 3 or 4) array
        The masked pixels of a masked array are no evidence.
    spacing : (row_mm, col_mm), one number, or None
    valid : (rows, cols) mask, optional
        False where the image is no evidence, such as another pane.
    sector : (n, 2) polygon, optional
        The scan's extent, where it is known already; frames of a cine share one.
    hollows : tuple of (n, 2) polygons
        The parts of that sector which lie under a curved probe.
    """

    def __init__(
        self,
        image: ImageLike,
        spacing: SpacingLike | None = None,
        valid: MaskLike | None = None,
        sector: Array | None = None,
        hollows: tuple[Array, ...] = (),
    ) -> None:
        self._image = image
        self.pixels = check_image(image)
        self.shape: Shape = (self.pixels.shape[0], self.pixels.shape[1])
        self.spacing = check_spacing(spacing)
        self.valid = None if valid is None else check_mask(valid, self.shape, "valid mask")
        if (hidden := np.asarray(np.ma.getmask(image))).ndim == 2:
            self.valid = ~hidden if self.valid is None else self.valid & ~hidden
        size = pixel_size(spacing)
        self.aspect: Array = size / size.min()
        """A pixel's (height, width), the smaller being 1. `points * aspect` is isotropic."""
        self.pane: Array | None = None
        """The polygon round the declared pane that `include` chose, if any."""
        self.fans: tuple[Array, ...] = ()
        """The polygon round each fan, once the sector has been found to hold several."""
        self.hollows = hollows
        """Likewise, the polygon round the hollow under each curved probe."""
        if sector is not None:
            self.sector = sector

    @property
    def scale(self) -> Spacing:
        """The `spacing` argument for another frame with such pixels, calibrated or not."""
        return self.spacing or PixelAspect(self.aspect.tolist())

    @cached_property
    def sector(self) -> Array:
        """The scan's extent: a polygon in image pixels."""
        sector, self.fans, self.hollows = find_layout([self.pixels], self.valid)
        return sector

    def include(self, *marks: Prompt | Array | None) -> None:
        """Take in what the user marked, before the frame is read.

        The frame keeps to the pane or fan of the first mark, and its sector grows over marked
        echoes. A mark is a prompt, (n, 2) points or a bool mask; None and empty ones do not count.
        """
        groups = [points for points in map(_points_of, marks) if len(points)]
        if groups and (pane := pane_mask(self._image, groups[0])) is not None:
            self.valid = pane if self.valid is None else self.valid & pane
            rows, cols = bounds(pane)
            self.pane = whole_image(pane[rows, cols].shape) + np.array([rows.start, cols.start])
        if groups:
            self.sector = self._fan_at(groups[0])
        for points in groups:
            self.sector = extend_sector(self.sector, points, self.pixels, self.valid)

    @cached_property
    def rescaling(self) -> GreyScale | None:
        """The image's level that `pick` gives as 0, and the step that it gives as 1.

        None where it gives the image's own levels, as it does unless float32 would fail on them.
        """
        if self.pixels.itemsize <= 2:
            return None
        with np.errstate(over="ignore"):
            halves = GreyScale.of(self.sample().astype(np.float64) / 2)  # these cannot overflow
        least, most = _ORDINARY_SPANS
        if least < halves.span < most and abs(halves.black) < _ORDINARY_OFFSET * halves.span:
            return None
        return GreyScale(2 * halves.black, halves.span / (_WHITE / 2) or halves.span)

    def sample(self) -> Array:
        """A coarse grid of the pixels."""
        return self.pixels[:: self.shape[0] // _SAMPLES + 1, :: self.shape[1] // _SAMPLES + 1]

    def transposed(self) -> "Frame":
        """The frame with rows and columns swapped, on the same pixels."""
        return Frame(
            self.pixels.swapaxes(0, 1),
            self.spacing[::-1] if self.spacing else PixelAspect(self.scale[::-1]),
            None if self.valid is None else self.valid.T,
            transposed(self.sector) if "sector" in vars(self) else None,
            tuple(map(transposed, self.hollows)),
        )

    def scanned(self, window: Window) -> Array:
        """The mask of the cells that lie in the sector, and not under a curved probe."""
        inside = rasterise(window.to_cells(self.sector), window.shape)
        for hollow in self.hollows:
            inside &= ~rasterise(window.to_cells(hollow), window.shape)
        return inside

    def pick(self, window: Window) -> Array:
        """The grey level at each cell's centre, as float32; NaN where there is no evidence."""
        cells, usable = self._levels(window), self.scanned(window)
        if cells.ndim == 3:
            cells, overlay = split_colour(cells)
            usable &= ~overlay
        if self.valid is not None:
            usable &= window.pick(self.valid, fill=0, dtype=bool)
        cells[~usable] = np.nan
        return cells

    def average(self, window: Window, stride: float = 1.0) -> Array:
        """The mean grey level of each cell, as float32; NaN where there is no evidence.

        It reads about every `stride`th pixel.
        """
        return window.mean_of(self.pick(window.subdivided(stride)))

    def _fan_at(self, points: Array) -> Array:
        """The separate fan that holds the middle of `points`, or else the whole sector."""
        sector = self.sector
        return next((fan for fan in self.fans if not beyond(fan, points.mean(axis=0))), sector)

    def _levels(self, window: Window) -> Array:
        """The window's pixels, on a scale that float32 can do sums of squares on."""
        pixels = self.pixels
        if pixels.ndim == 3 and pixels.dtype == np.uint8:  # the sector masks the fill
            return window.pick(pixels, fill=0, dtype=np.uint8)
        if pixels.itemsize <= 2 and pixels.dtype.kind != "f":
            return window.pick(pixels)
        fits = pixels.itemsize <= 4 and self.rescaling is None
        with np.errstate(over="ignore"):
            cells = window.pick(pixels, dtype=np.float32 if fits else np.float64)
            cells[np.isinf(cells)] = np.nan
            if self.rescaling is not None:
                cells = (cells / 2 - self.rescaling.black / 2) / self.rescaling.span * 2
        return cells.clip(-_BRIGHTEST, _BRIGHTEST, out=cells).astype(np.float32, copy=False)


def _points_of(mark: Prompt | Array | None) -> Array:
    """Points spread over a mark. A box stands for the ellipse in it."""
    if isinstance(mark, Prompt):
        if mark.kind == "box":
            return ellipse_in(mark.points, _MARK_POINTS)
        return resample(mark.points, _MARK_POINTS) if mark.kind == "contour" else mark.points
    if mark is None or mark.dtype == bool:
        return some_pixels(mark, 4 * _MARK_POINTS)
    return mark
