"""Left-ventricular volume by the method of discs (ASE/EACVI 2015)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_points, check_spacings, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PointsLike, SpacingLike
from napari_usseg.geometry.base_line import apex_direction, base_corners
from napari_usseg.geometry.contours import (
    arc_positions,
    following,
    nearest_on,
    perimeter,
    points_at,
)
from napari_usseg.geometry.outline import OutlineLike
from napari_usseg.measure.outlines import chords, real_contour, real_outline, widths
from napari_usseg.measure.plausibility import cavity_problem

DISCS = 20
MM3_PER_ML = 1000.0

_MIDDLES = (np.arange(DISCS) + 0.5) / DISCS
_FARTHEST_HINGE = 0.05  # from the outline, as a share of its perimeter
_EQUAL_REACH = 0.95  # where both sides of the hinges reach this equally far, the apex is the upper


@dataclass(frozen=True)
class Discs:
    """One apical view, cut into discs. Points are in image pixels; lengths in mm or pixels.

    Attributes
    ----------
    hinges : (2, 2) array
        The ends of the mitral line.
    axis : (2, 2) array
        The long axis: the middle of the base, then the apex.
    chords : (20, 2, 2) array
        The ends of each disc's diameter, from base to apex.
    diameters : (20,) array
    length : float
        Of the long axis, L.
    wall_length : float
        Of the endocardium, from hinge to hinge through the apex.
    """

    hinges: Array
    axis: Array
    chords: Array
    diameters: Array
    length: float
    wall_length: float

    def volume(self, other: "Discs | None" = None) -> float:
        """(π/4)(L/20) Σ aᵢbᵢ in cubed units of length, with the longer L of the two views."""
        other = other or self
        stacks = [DiscStacks(each.diameters, np.array(each.length)) for each in (self, other)]
        return float(stacks[0].volumes(stacks[1]))


@dataclass(frozen=True, eq=False)
class DiscStacks:
    """One chamber on many frames: (frames, 20) `diameters` and (frames,) `lengths`."""

    diameters: Array
    lengths: Array

    @classmethod
    def cut(cls, contours: Array, bases: Array, tips: Array) -> "DiscStacks":
        """Cut (frames, n, 2) contours from each base, towards its tip, to the contour's far end."""
        with np.errstate(invalid="ignore"):
            directions = (tips - bases) / np.linalg.norm(tips - bases, axis=1, keepdims=True)
        lengths = ((contours - bases[:, None]) @ directions[..., None]).max(axis=(1, 2))
        return cls(
            widths(chords(contours, bases, directions, _MIDDLES * lengths[:, None])), lengths
        )

    def mean(self, frames: list[int]) -> "DiscStacks":
        """One stack: the mean of those of `frames` that are known."""
        known = [frame for frame in frames if np.isfinite(self.lengths[frame])] or frames
        return DiscStacks(self.diameters[known].mean(axis=0), self.lengths[known].mean())

    def volumes(self, other: "DiscStacks | None" = None) -> Array:
        """The volume on each frame; with a second view, the biplane volume. See `Discs.volume`."""
        other = other or self
        heights = np.maximum(self.lengths, other.lengths) / DISCS
        return np.pi / 4 * heights * (self.diameters * other.diameters).sum(axis=-1)


def find_discs(
    outline: OutlineLike, spacing: SpacingLike = None, hinges: PointsLike | None = None
) -> Discs:
    """Find the mitral line and the apex of a cavity at any tilt, and cut it into discs.

    Parameters
    ----------
    outline : `Outline`, (n, 2) contour or 2D mask
    spacing : (row_mm, col_mm), one number, or None
    hinges : (2, 2) array, optional
        The mitral hinges in pixels. The line between them then closes the cavity. By default they
        are the corners of the outline's flat end.
    """
    size = pixel_size(spacing)
    contour = real_contour(outline, spacing)
    if hinges is None:
        positions = base_corners(contour)
        ends = points_at(contour, positions)
    else:
        ends = check_points(hinges, "hinges") * size
        if len(ends) != 2 or not np.ptp(ends, axis=0).any():
            raise InputError("The hinges must be two different (row, column) points.")
        if nearest_on(contour, ends)[0].max() > _FARTHEST_HINGE * perimeter(contour):
            raise InputError("The hinges must lie on the outline or next to it.")
        contour = _cut_along(contour, ends)
        positions = nearest_on(contour, ends)[1]
    direction = apex_direction(contour, ends)
    middle = ends.mean(axis=0)
    across = np.array([direction[1], -direction[0]])
    start, length = (chords(contour, middle, across, np.zeros(1))[0] - middle) @ direction
    # Rounded corners lie up the wall, so hinges that were only found cut nothing off the cavity.
    start = min(start, 0.0) if hinges is None else 0.0
    base, length = middle + start * direction, float(length - start)
    cuts = chords(contour, base, direction, _MIDDLES * length)
    axis = np.array([base, base + length * direction])
    wall = _wall_length(contour, positions, axis[1])
    return Discs(ends / size, axis / size, cuts / size, widths(cuts), length, wall)


def lv_volume(
    four_chamber: OutlineLike,
    two_chamber: OutlineLike | None = None,
    spacing: SpacingLike | Sequence[SpacingLike] = None,
    *,
    hinges: PointsLike | Sequence[PointsLike | None] | None = None,
) -> float:
    """The left ventricle's volume in millilitres, from one apical view or two.

    Parameters
    ----------
    four_chamber, two_chamber : `Outline`, 2D mask or (n, 2) contour
        The cavity in the same phase. One view alone gives the single-plane volume.
    spacing : (row_mm, col_mm) or one number, or a list with one for each view
        Two bare numbers always mean (row_mm, col_mm).
    hinges : (2, 2) points, or one such pair for each view, optional
        See `find_discs`.

    Raises
    ------
    InputError
        If an outline is no cavity: a horseshoe, a ring, several pieces or a curve.
    """
    outlines = [four_chamber] if two_chamber is None else [four_chamber, two_chamber]
    spacings = check_spacings(spacing, len(outlines))
    if None in spacings:
        raise InputError("A volume in millilitres needs the pixel spacing of every view.")
    marked: Any = [hinges] * len(outlines) if hinges is None or two_chamber is None else hinges
    if len(marked) != len(outlines):
        raise InputError("Give one pair of hinges for each view.")
    for outline, scale in zip(outlines, spacings, strict=True):
        if problem := cavity_problem(real_outline(outline, scale), may_be_round=True):
            raise InputError(problem)
    views = [find_discs(*view) for view in zip(outlines, spacings, marked, strict=True)]
    return views[0].volume(views[-1]) / MM3_PER_ML


def _cut_along(contour: Array, hinges: Array) -> Array:
    """The part of the contour on the side of the hinges' line where it reaches farthest."""
    normal = (hinges[1] - hinges[0])[::-1] * (1, -1)
    heights = (contour - hinges[0]) @ (normal if normal[0] < 0 else -normal)
    if heights.max() < -_EQUAL_REACH * heights.min():
        heights = -heights
    after = following(heights)
    crosses = heights * after < 0
    share = heights / np.where(crosses, heights - after, 1)
    crossings = contour + share[:, None] * (following(contour) - contour)
    return np.stack([contour, crossings], axis=1)[np.stack([heights >= 0, crosses], axis=1)]


def _wall_length(contour: Array, hinge_positions: Array, apex: Array) -> float:
    """The length of the way from hinge to hinge that passes the apex."""
    positions = np.concatenate((np.sort(hinge_positions), nearest_on(contour, apex[None])[1]))
    (first, second, tip), length = arc_positions(contour, positions)
    return float(second - first if first < tip < second else length - (second - first))
