"""A scan as read from a file: its pixels, calibration and panes."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import check_points, check_spacing, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import frame_time_of
from napari_usseg.base.types import Array, PixelAspect, Shape, Spacing
from napari_usseg.image.panes import PanedImage
from napari_usseg.io.calibration import pixel_aspect, plausible_frame_time
from napari_usseg.io.frames import Frames


@dataclass(frozen=True)
class ScreenRegion:
    """A rectangle of the screen, `bottom` and `right` included, with its scale if it has one.

    `covers` are the regions that are drawn over it, whose pixels are not its own.
    """

    top: int
    left: int
    bottom: int
    right: int
    spacing: Spacing | None = None
    covers: tuple["ScreenRegion", ...] = ()

    @property
    def slices(self) -> tuple[slice, slice]:
        """The region's rows and columns."""
        return slice(self.top, self.bottom + 1), slice(self.left, self.right + 1)

    @property
    def area(self) -> int:
        """The number of pixels."""
        return (self.bottom - self.top + 1) * (self.right - self.left + 1)

    @property
    def middle(self) -> tuple[float, float]:
        """The centre's row and column."""
        return (self.top + self.bottom) / 2, (self.left + self.right) / 2

    def holds(self, row: float, col: float) -> bool:
        """Whether the position lies on one of the region's pixels."""
        if any(cover.holds(row, col) for cover in self.covers):
            return False
        return self.top <= row + 0.5 < self.bottom + 1 and self.left <= col + 0.5 < self.right + 1


@dataclass(frozen=True)
class Grid:
    """Where a file places its pixels in space, in ITK's terms (x first)."""

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...]

    @property
    def affine(self) -> Array:
        """The 4 x 4 matrix from a pixel's first three indices to its place."""
        rank, matrix = min(len(self.size), 3), np.eye(4)
        steps = np.reshape(self.direction, (len(self.size), -1)) * self.spacing
        matrix[:rank, :rank], matrix[:rank, 3] = steps[:rank, :rank], self.origin[:rank]
        return matrix


@dataclass(frozen=True, eq=False)
class Scan:
    """A still or a cine. It holds nothing from the file's header but geometry and timing.

    Attributes
    ----------
    pixels : array or Frames
        As the scanner showed them: the shape of `data`, with a last axis of 3 if `rgb`.
    rgb : bool
    spacing : (row_mm, col_mm) or None
        None without a believable calibration, and where panes differ in scale: see `spacing_at`.
    frame_time : float or None
        Seconds from one frame to the next. Where the steps are uneven it is their median, as an
        `UnevenFrameTime`, from which tables take each frame's own time.
    panes : tuple of ScreenRegion
        The 2D tissue regions that the file declares.
    traces : tuple of ScreenRegion
        Its other regions: ECG, spectral Doppler, M-mode and grey bars.
    grid : Grid or None
        What an exported mask needs in order to overlay this file.
    path : Path or None
    frame_times : (frames,) array or None
        Seconds from the first frame to each.
    aspect : (height, width) or None
        The shape of a pixel, where the file says that it is not square but gives no spacing.
    """

    pixels: Array | Frames
    rgb: bool = False
    spacing: Spacing | None = None
    frame_time: float | None = None
    panes: tuple[ScreenRegion, ...] = ()
    traces: tuple[ScreenRegion, ...] = ()
    grid: Grid | None = None
    path: Path | None = None
    frame_times: Array | None = None
    aspect: PixelAspect | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, cols) or (frames, rows, cols)."""
        return tuple(self.pixels.shape[: self.pixels.ndim - self.rgb])

    @property
    def frame_shape(self) -> Shape:
        """(rows, cols)."""
        return self.shape[-2], self.shape[-1]

    @property
    def is_cine(self) -> bool:
        """Whether there is an axis of frames."""
        return len(self.shape) == 3

    @property
    def frame_count(self) -> int:
        """The number of frames; 1 for a still."""
        return self.shape[0] if self.is_cine else 1

    @cached_property
    def data(self) -> Array | Frames:
        """The grey echoes: (rows, cols), or a lazy (frames, rows, cols).

        Colour overlays, traces and all that lies outside the declared panes are masked, so
        `segment` leaves them out. A frame without any is a plain array.
        """
        if not self.rgb and not self._hidden.any() and len(self.panes) < 2:
            return self.pixels
        if not self.is_cine:
            return self._echoes(0)
        sample = np.empty(self.frame_shape, self.pixels.dtype)
        return Frames(self._echoes, self.frame_count, sample)

    def frame(self, index: int = 0) -> Array:
        """One frame of `pixels`. A still has only frame 0."""
        if not 0 <= index < self.frame_count:
            raise InputError(f"There is no frame {index}: the last is {self.frame_count - 1}.")
        return np.asarray(self.pixels[index] if self.is_cine else self.pixels)

    def with_times(self, seconds: ArrayLike) -> "Scan":
        """This scan with `frame_times` and `frame_time` from a timestamp for each frame.

        The clock may start anywhere. Timestamps that are too few or too many, that do not
        increase, or that no scanner gives leave the scan as it is.
        """
        times = np.array(seconds, dtype=np.float64)
        if not self.is_cine or times.shape != (self.frame_count,) or len(times) < 2:
            return self
        if not np.isfinite(times).all() or (np.diff(times) <= 0).any():
            return self
        times -= times[0]
        step = frame_time_of(times)
        if plausible_frame_time(step) is None:
            return self
        return replace(self, frame_time=step, frame_times=times)

    def pane_at(self, points: ArrayLike) -> ScreenRegion | None:
        """The innermost pane that holds the middle of a point, prompt or outline."""
        points = check_points(np.reshape(points, (-1, 2)), "points")
        if len(points) == 0:
            return self.panes[0] if len(self.panes) == 1 else None
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        holding = [pane for pane in self.panes if pane.holds(*middle)]
        return min(holding, key=lambda pane: pane.area, default=None)

    def spacing_at(self, points: ArrayLike) -> Spacing | None:
        """The scale at a point, prompt or outline: its pane's, and none outside every pane."""
        if not self.panes or np.size(points) == 0:
            return self.spacing
        pane = self.pane_at(points)
        return None if pane is None else pane.spacing

    def scale_at(self, points: ArrayLike = ()) -> Spacing | None:
        """The `spacing` argument for work at these points: `spacing_at`, or else `aspect`."""
        return self.spacing_at(points) or self.aspect

    def checked_spacing(self, spacing: ArrayLike | None) -> Spacing | None:
        """A spacing that the user gives for this scan. One number needs square pixels."""
        checked, shape = check_spacing(spacing), self.aspect or self.spacing
        if checked and shape and np.size(np.asarray(spacing)) == 1 and pixel_aspect(*shape):
            mm, ratio = checked[0], shape[0] / shape[1]
            raise InputError(
                f"The scan's pixels are {ratio:.4g} times as high as wide, so one size does not "
                f"describe them. Give row_mm and col_mm: {mm:.4g} and {mm / ratio:.4g} if "
                f"{mm:.4g} mm is their height, {mm * ratio:.4g} and {mm:.4g} if it is their width."
            )
        return checked

    def valid_at(self, points: ArrayLike = ()) -> Array | None:
        """The `valid` mask for work at these points: their pane, or else all panes.

        None where the file declares no panes.
        """
        if not self.panes:
            return None
        own = self.pane_at(points)
        return self.mask_of(*(self.panes if own is None else (own,)))

    def mask_of(self, *regions: ScreenRegion) -> Array:
        """The (rows, cols) mask of the pixels in any of `regions`."""
        mask = np.zeros(self.frame_shape, dtype=bool)
        for region in regions:
            own = np.zeros_like(mask)
            own[region.slices] = True
            mask |= own & ~self.mask_of(*region.covers) if region.covers else own
        return mask

    @cached_property
    def _hidden(self) -> Array:
        """The pixels that the file's regions declare to be no tissue."""
        return ~self.mask_of(*self.panes) if self.panes else self.mask_of(*self.traces)

    def _echoes(self, index: int) -> Array:
        from napari_usseg.image.colour import split_colour

        pixels = grey = self.frame(index)
        hidden = self._hidden.copy()
        if self.rgb:
            level, overlay = split_colour(pixels)
            if pixels.dtype.kind != "f":
                np.rint(level, out=level)
            grey = level.astype(pixels.dtype)
            hidden |= overlay
        if len(self.panes) > 1:
            image = PanedImage(grey, hidden, fill_value=0)
            image.panes = [pane.slices for pane in self.panes]
            return image
        return np.ma.MaskedArray(grey, hidden, fill_value=0) if hidden.any() else grey


def spacing_from_line(
    ends: ArrayLike, length_mm: float, aspect: ArrayLike | None = None
) -> Spacing:
    """The spacing at which the line between two (row, column) `ends` is `length_mm` long.

    `aspect` is a pixel's (height, width) in any unit, such as a scan's `aspect`.
    """
    points = check_points(ends, "line")
    if len(points) != 2 or np.hypot(*(points[1] - points[0])) < 1:
        raise InputError("Calibration needs a line with two ends, at least one pixel apart.")
    if not 0 < length_mm < np.inf:
        raise InputError(f"The line's length must be a positive number of mm, not {length_mm}.")
    size = pixel_size(aspect)
    row_mm, col_mm = size * length_mm / np.hypot(*((points[1] - points[0]) * size))
    return float(row_mm), float(col_mm)
