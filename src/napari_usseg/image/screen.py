"""A scanner's screen on a coarse grid: which samples are surround, paint or lit.

Paint is what the scanner or an anonymiser filled with one value: banners, frames and boxes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import bounds, components
from napari_usseg.image.grid import (
    border_of,
    count_around,
    from_each_side,
    peak_around,
    share,
    unevenness,
)

_SAMPLES = 96  # along each axis; even, so that the grid can be symmetric
_FEWEST_SAMPLES = 16
_FEWEST_LEVELS = 8  # a picture with fewer is a drawing

# Set by hand, on generated screens and scanners' sample files. Levels are shares of the grey range.
FAINT = 0.025
_NEAR_BLACK = 0.1
_PAINT_NOISE = 0.012  # by which compression varies a painted area
_LEAST_SURROUND = 0.004  # of the image
_PLAIN_BORDER = 0.6  # the share of a plain border that has the surround's level
_NOISY_BORDER = 0.2  # the share of a noisy dark border above the darkest flat level
_BAND_SPAN = 0.7  # of one side of the image
_BOX_LENGTH, _BOX_FILL = 8, 0.85  # samples, and the share of its bounding box
_RINGING = 0.12  # of the brightest neighbour
_STILL = 0.15  # of a sample's level: the most by which it changes in a cine


@dataclass(frozen=True)
class Screen:
    """The samples of a frame or a cine.

    Attributes
    ----------
    rows, cols : arrays
        The pixels that are sampled.
    levels : array
        From 0, at the surround's grey level, to 1. NaN where there is no evidence.
    floor : float
        The level up to which a sample is surround; negative when there is none.
    is_black : bool
        Whether the surround is at the dark end of the grey scale, as echo-free tissue is.
    bands : bool array
        Banners and frames along the sides, with the text on them.
    blank : bool array
        Surround, paint, and large areas without evidence.
    still : bool array or None
        The samples that stay the same through a cine.
    """

    rows: Array
    cols: Array
    levels: Array
    floor: float
    is_black: bool
    bands: Array
    blank: Array
    still: Array | None

    @classmethod
    def of(cls, frames: Sequence[Array], valid: Array | None) -> "Screen | None":
        """The screen that grey `frames` share. None for a tiny image or a drawing."""
        if min(frames[0].shape) < _FEWEST_SAMPLES:
            return None
        rows, cols = map(_sample_positions, frames[0].shape)
        with np.errstate(over="ignore"):
            samples = np.array([grey[rows][:, cols] for grey in frames], np.float64, order="C")
        known = np.isfinite(samples)
        if valid is not None:
            known &= valid[rows][:, cols]
        ordered = samples[known]
        ordered.sort()
        if np.count_nonzero(ordered[1:] != ordered[:-1]) < _FEWEST_LEVELS:
            return None
        low, high = ordered[0] / 2, ordered[-1] / 2  # halves cannot overflow
        samples[~known] = np.nan
        stack = (samples * 0.5 - low) / (high - low)
        if ground := _ground(stack):
            stack = np.abs(stack - ground) / max(ground, 1 - ground)
        levels, still = (stack[0], None) if len(stack) == 1 else _over_time(stack)
        steps = unevenness(levels)
        floor = _surround_level(levels, steps == 0)
        bands = _bands(levels, floor)
        blank = (levels <= floor) | bands | _boxes(levels, steps <= _PAINT_NOISE, floor)
        if (unknown := np.isnan(levels)).any():
            blank |= unknown & (count_around(unknown, 2) >= 10)
        return cls(rows, cols, levels, floor, ground == 0, bands, blank, still)

    @cached_property
    def peak(self) -> Array:
        """The brightest level next to each sample."""
        return peak_around(self.levels)

    @cached_property
    def lit(self) -> Array:
        """The samples that show something, apart from the halo that blur leaves around text."""
        return ~self.blank & (self.levels > _RINGING * self.peak)

    def to_pixels(self, samples: Array) -> Array:
        """Grid positions as pixels. The outermost samples stand for the whole of their pixel."""
        pixels = np.stack([self.rows[samples[:, 0]], self.cols[samples[:, 1]]], axis=1)
        return pixels + 0.5 * (pixels == (self.rows[-1], self.cols[-1])) - 0.5 * (pixels == 0)

    def to_grid(self, points: Array) -> Array:
        """Pixels as positions on the grid, clipped to it."""
        axes = zip(points.T, (self.rows, self.cols), strict=True)
        return np.stack([np.interp(at, to, np.arange(len(to))) for at, to in axes], axis=1)


def _sample_positions(size: int) -> Array:
    """Indices from the first to the last, the same seen from either end."""
    if size <= _SAMPLES:
        return np.arange(size)
    half = (np.arange(_SAMPLES // 2) * ((size - 1) / (_SAMPLES - 1)) + 0.5).astype(int)
    return np.concatenate((half, size - 1 - half[::-1]))


def _ground(stack: Array) -> float:
    """The surround's level: a plain border's, or else the end of the scale that it is nearer to."""
    levels = min(stack, key=lambda frame: np.count_nonzero(np.isnan(frame)))
    border = np.sort(border_of(levels[bounds(~np.isnan(levels))]))
    border = border[~np.isnan(border)]
    middle = float(border[len(border) // 2])
    is_plain = share(np.abs(border - middle) < FAINT) > _PLAIN_BORDER
    # Noise and ringing reach a little beyond a surround that is black or white.
    if is_plain and share(levels < middle - 2 * FAINT) > 5 * _LEAST_SURROUND:
        return middle
    border = border_of(levels)
    return float(np.count_nonzero(border > 0.5) > np.count_nonzero(border < 0.5))


def _over_time(stack: Array) -> tuple[Array, Array]:
    """The level that each sample reaches in a quarter of the frames, and whether it is still.

    The maximum would smear a scrolling ECG into a solid band.
    """
    ordered = np.sort(np.nan_to_num(stack, nan=-1), axis=0)
    high, low = ordered[-1 - len(stack) // 4], ordered[len(stack) // 4]
    return np.where(high < 0, np.nan, high), high - low < _STILL * high


def _surround_level(levels: Array, is_flat: Array) -> float:
    """The level up to which a sample is surround; negative when there is none."""
    least = int(_LEAST_SURROUND * levels.size)
    flat = np.sort(levels[is_flat])
    if len(flat) > least and flat[least] < _NEAR_BLACK:
        floor = flat[least]
    else:
        # Digitised video has a noisy surround, which shows in the corners.
        corners = [levels[::down, ::right][:4, :4].max() for down in (1, -1) for right in (1, -1)]
        second_darkest = np.sort(corners)[1]
        floor = 1.25 * second_darkest if second_darkest < 2 * FAINT else -1.0
    # Compression can flatten part of a noisy surround, and text can fill its corners.
    border = border_of(levels)
    border = border[~np.isnan(border)]
    dark = np.sort(border[border < 2 * FAINT])
    if len(dark) > _PLAIN_BORDER * len(border) and share(dark > floor) > _NOISY_BORDER:
        is_paint = share(dark == dark[len(dark) // 2]) > _PLAIN_BORDER
        return floor if is_paint else 1.25 * dark[len(dark) * 19 // 20]
    return floor


def _bands(levels: Array, floor: float) -> Array:
    """Banners and frames: areas of one value that run along a side, with the text on them."""
    bands = np.zeros(levels.shape, dtype=bool)
    for lines, marks in zip(from_each_side(levels), from_each_side(bands), strict=True):
        paint = np.sort(lines[0])[lines.shape[1] // 2]
        if not paint > floor:
            continue
        # Dim tissue, and one line of the near field, can be as even as noisy paint.
        is_deep = share(np.abs(lines[:3] - paint) <= _PAINT_NOISE) > _BAND_SPAN
        noise = _PAINT_NOISE if is_deep and paint > _NEAR_BLACK else 0
        painted = np.abs(lines[0] - paint) <= noise
        if np.count_nonzero(painted) < _BAND_SPAN * len(painted):
            continue
        same = np.abs(lines - paint) <= noise
        if not marks[0, painted].all():
            labels, sizes = components(same)
            on_side = np.bincount(labels[0, painted], minlength=len(sizes)) > 0
            marks |= on_side.take(labels)
        shares = same[: len(lines) // 8].mean(axis=1)
        marks[: np.flatnonzero(shares > 0.4)[-1] + 1] = True
    return bands


def _boxes(levels: Array, is_even: Array, floor: float) -> Array:
    """Filled rectangles, such as an anonymiser draws over a name."""
    boxes = np.zeros(levels.shape, dtype=bool)
    even = is_even & (levels > max(floor, 0) + FAINT)
    if np.count_nonzero(even) < 2 * _BOX_LENGTH:
        return boxes
    labels, sizes = components(even)
    for label in np.flatnonzero(sizes >= 2 * _BOX_LENGTH):
        rows, cols = box = bounds(labels == label)
        filled = sizes[label] >= _BOX_FILL * labels[box].size
        # A pane is as even where its tissue is black and the surround is not.
        if filled and min(labels[box].shape) < min(levels.shape) // 6:
            wider = np.s_[
                max(rows.start - 1, 0) : rows.stop + 1, max(cols.start - 1, 0) : cols.stop + 1
            ]
            paint = levels[box][even[box]][0]
            # So is a lumen, which has echoes along both long sides.
            near = levels[
                max(rows.start - 3, 0) : rows.stop + 3, max(cols.start - 3, 0) : cols.stop + 3
            ]
            walls = [share(lines[0] > floor + FAINT) for lines in from_each_side(near)]
            is_level = labels[box].shape[0] < labels[box].shape[1]
            if min(walls[:2] if is_level else walls[2:]) < 0.5:
                boxes[wider] |= np.abs(levels[wider] - paint) < 4 * _PAINT_NOISE
    return boxes
