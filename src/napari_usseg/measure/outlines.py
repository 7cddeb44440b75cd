"""What is measured: a contour or a mask, brought into real units."""

from typing import Any

import numpy as np

from napari_usseg.base.checks import as_numbers, check_mask
from napari_usseg.base.checks import pixel_size as pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import following
from napari_usseg.geometry.masks import trace
from napari_usseg.geometry.prompt import clean_polygon

_STAIR_LENGTH = 3.0  # vertices of a traced contour: the width of the Gaussian that smooths them


def checked_outline(outline: Any) -> Array:
    """A boolean mask, or a clean float polygon if `outline` is (n, 2) numbers."""
    array = as_numbers(outline, "outline")
    if array.ndim == 2 and array.shape[1] == 2 and array.dtype != bool:
        return clean_polygon(array, "outline")
    mask = check_mask(array)
    if array.dtype != bool and mask.any() and np.ptp(array[mask].astype(float)) > 0:
        raise InputError("The mask holds several labels; choose one, as in `labels == 1`.")
    return mask


def is_absent(outline: Any) -> bool:
    """Whether a frame has no outline: None, no vertices or an empty mask."""
    return outline is None or not (np.abs(as_numbers(outline, "outline")) > 0).any()


def real_contour(outline: Any, spacing: Any) -> Array:
    """The anticlockwise contour in real units. A mask gives its largest piece, without stairs."""
    outline = checked_outline(outline)
    if outline.dtype == bool:
        outline = _without_stairs(trace(outline))
    return outline * pixel_size(spacing)


def chords(contour: Array, origin: Array, direction: Array, depths: Array) -> Array:
    """Where lines square to an axis enter and leave the contour: (len(depths), 2, 2) points.

    The lines cross the axis at `origin + depth * direction`. One that misses has no length.
    """
    across = np.array([-direction[1], direction[0]])
    depth, offset = (contour - origin) @ direction, (contour - origin) @ across
    before, after = depth - depths[:, None], following(depth) - depths[:, None]
    crosses = (before <= 0) != (after <= 0)
    at = offset + (following(offset) - offset) * before / np.where(crosses, before - after, 1)
    ends = np.stack(
        [
            at.min(axis=1, where=crosses, initial=np.inf),
            at.max(axis=1, where=crosses, initial=-np.inf),
        ],
        axis=1,
    )
    ends[~crosses.any(axis=1)] = 0
    return origin + depths[:, None, None] * direction + ends[..., None] * across


def widths(ends: Array) -> Array:
    """The lengths of the (n, 2, 2) segments that `chords` gives."""
    return np.hypot(*(ends[:, 1] - ends[:, 0]).T)


def _without_stairs(contour: Array) -> Array:
    """Smooth a traced contour without shrinking it, by no more than the half pixel in doubt."""
    width = min(_STAIR_LENGTH, len(contour) / 16)
    blur = np.exp(-2 * (np.pi * width * np.fft.rfftfreq(len(contour))) ** 2)
    stairs = np.fft.irfft(np.fft.rfft(contour.T) * (1 - blur) ** 2, len(contour)).T
    return contour - stairs.clip(-0.5, 0.5)
