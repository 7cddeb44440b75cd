"""A scan as read from a file: its pixels, calibration and panes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_points, check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, Shape, Spacing
from napari_usseg.io.frames import Frames


@dataclass(frozen=True)
class ScreenRegion:
    """A rectangle of the screen, `bottom` and `right` included, with its scale if it has one."""

    top: int
    left: int
    bottom: int
    right: int
    spacing: Spacing | None = None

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
        Seconds from one frame to the next.
    panes : tuple of ScreenRegion
        The 2D tissue regions that the file declares.
    traces : tuple of ScreenRegion
        Its other regions: ECG, spectral Doppler, M-mode and grey bars.
    grid : Grid or None
        What an exported mask needs in order to overlay this file.
    path : Path or None
    frame_times : (frames,) array or None
        Seconds from the first frame to each, where the file gives a time for every frame.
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

        A frame with colour overlays or traces is a masked array in which they are masked, so
        `segment` leaves them out.
        """
        if not self.rgb and not self.traces:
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

    def pane_at(self, points: Any) -> ScreenRegion | None:
        """The innermost pane that holds the middle of a point, prompt or outline."""
        points = check_points(np.reshape(points, (-1, 2)), "points")
        if len(points) == 0:
            return self.panes[0] if len(self.panes) == 1 else None
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        holding = [pane for pane in self.panes if pane.holds(*middle)]
        return min(holding, key=lambda pane: pane.area, default=None)

    def spacing_at(self, points: Any) -> Spacing | None:
        """The scale at a point, prompt or outline: its pane's, and none outside every pane."""
        if not self.panes or np.size(points) == 0:
            return self.spacing
        pane = self.pane_at(points)
        return None if pane is None else pane.spacing

    def valid_at(self, points: Any = ()) -> Array | None:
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
            mask[region.slices] = True
        return mask

    def _echoes(self, index: int) -> Array:
        from napari_usseg.image.colour import split_colour

        pixels = grey = self.frame(index)
        hidden = self.mask_of(*self.traces) & ~self.mask_of(*self.panes)
        if self.rgb:
            level, overlay = split_colour(pixels)
            grey = (level if pixels.dtype.kind == "f" else np.rint(level)).astype(pixels.dtype)
            # Flow is painted over blood, so its brightness must not pass for tissue's.
            grey[overlay] = pixels[overlay].min(axis=-1)
            hidden |= overlay
        return np.ma.MaskedArray(grey, hidden, fill_value=0) if hidden.any() else grey


def spacing_from_line(ends: Any, length_mm: float, aspect: Any = (1.0, 1.0)) -> Spacing:
    """The spacing at which the line between two (row, column) `ends` is `length_mm` long.

    `aspect` is a pixel's (height, width) in any unit.
    """
    points = check_points(ends, "line")
    if len(points) != 2 or np.hypot(*(points[1] - points[0])) < 1:
        raise InputError("Calibration needs a line with two ends, at least one pixel apart.")
    if not 0 < length_mm < np.inf:
        raise InputError(f"The line's length must be a positive number of mm, not {length_mm}.")
    size = np.array(check_spacing(aspect))
    row_mm, col_mm = size * length_mm / np.hypot(*((points[1] - points[0]) * size))
    return float(row_mm), float(col_mm)
