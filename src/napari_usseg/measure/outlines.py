"""What is measured: an `Outline`, a contour or a mask, brought into real units."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.checks import as_numbers, check_mask, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry.outline import Outline, OutlineLike, is_contour

_STAIR_LENGTH = 3.0  # vertices of a traced contour: the width of the Gaussian that smooths them


def checked_outline(outline: OutlineLike) -> Outline | Array:
    """An `Outline`, unless it is a mask: that stays one, as a boolean array."""
    if isinstance(outline, Outline):
        return outline
    array = as_numbers(outline, "outline")
    if is_contour(array):
        return Outline.of(array)
    mask = check_mask(array)
    if array.dtype != bool and mask.any() and np.ptp(array[mask].astype(float)) > 0:
        raise InputError("The mask holds several labels; choose one, as in `labels == 1`.")
    return mask


def is_absent(outline: OutlineLike | None) -> bool:
    """Whether a frame has no outline: None, no vertices or an empty mask."""
    if isinstance(outline, Outline):
        return False
    return outline is None or not (np.abs(as_numbers(outline, "outline")) > 0).any()


def real_outline(outline: OutlineLike, spacing: SpacingLike) -> Outline:
    """The outline in real units. A mask gives every piece and hole, without the pixel stairs."""
    checked = checked_outline(outline)
    if not isinstance(checked, Outline):
        traced = Outline.of(checked, name="mask")
        checked = replace(traced, paths=tuple(map(_without_stairs, traced.paths)))
    return checked.transformed(pixel_size(spacing))


def real_region(outline: OutlineLike, spacing: SpacingLike) -> Outline:
    """`real_outline` for a measurement that a curve or a pair does not have."""
    real = real_outline(outline, spacing)
    if not real.closed:
        raise InputError(f"This measurement needs a closed outline, not a {real.kind}.")
    return real


def real_contour(outline: OutlineLike, spacing: SpacingLike) -> Array:
    """The anticlockwise outer border of a region's main piece, in real units."""
    return real_region(outline, spacing).contour


def chords(contour: Array, origin: Array, direction: Array, depths: Array) -> Array:
    """Where lines square to an axis enter and leave the contour: (len(depths), 2, 2) points.

    The lines cross the axis at `origin + depth * direction`. One that misses has no length. All
    four arguments may have a leading axis of frames.
    """
    across = direction[..., ::-1] * (-1, 1)
    local = np.swapaxes(contour - origin[..., None, :], -1, -2)
    local = np.concatenate((local, local[..., :1]), axis=-1)
    depth, offset = direction[..., None, :] @ local, across[..., None, :] @ local
    past = depth > depths[..., None]
    *line, edge = np.nonzero(past[..., :-1] != past[..., 1:])
    start, end = ((*line[:-1], 0, edge + step) for step in (0, 1))
    share = (depths[tuple(line)] - depth[start]) / (depth[end] - depth[start])
    at = offset[start] + share * (offset[end] - offset[start])
    ends = np.full((2, *depths.shape), np.nan)
    np.fmin.at(ends[0], tuple(line), at)
    np.fmax.at(ends[1], tuple(line), at)
    ends = np.moveaxis(np.nan_to_num(ends), 0, -1)
    centres = origin[..., None, :] + depths[..., None] * direction[..., None, :]
    return centres[..., None, :] + ends[..., None] * across[..., None, None, :]


def widths(ends: Array) -> Array:
    """The lengths of the segments that `chords` gives."""
    return np.linalg.norm(ends[..., 1, :] - ends[..., 0, :], axis=-1)


def _without_stairs(contour: Array) -> Array:
    """Smooth a traced contour without shrinking it, by no more than the half pixel in doubt."""
    width = min(_STAIR_LENGTH, len(contour) / 16)
    blur = np.exp(-2 * (np.pi * width * np.fft.rfftfreq(len(contour))) ** 2)
    stairs = np.fft.irfft(np.fft.rfft(contour.T) * (1 - blur) ** 2, len(contour)).T
    return contour - stairs.clip(-0.5, 0.5)
