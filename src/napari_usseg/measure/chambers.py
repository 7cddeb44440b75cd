"""The geometry of the left heart on each frame, in real units. No frame depends on another."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_usseg.base.checks import pixel_size
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry.contours import anticlockwise, first_crossing
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.topology import contains
from napari_usseg.measure.beats import lost_flags
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.measure.plausibility import cavity_problem
from napari_usseg.measure.strain import arc_lengths
from napari_usseg.measure.volume import DISCS, DiscStacks

_GEOMETRY = ("endocardium", "arcs", "diameters", "lengths")


@dataclass(frozen=True, eq=False)
class Chambers:
    """Lengths are in mm, or in pixels without a `spacing`. They are NaN where a border is unknown.

    Attributes
    ----------
    endocardium : (frames, n, 2) array
    arcs : (frames, n) array
        The distance of each of its points from the first hinge, along the wall.
    diameters, lengths : (frames, 3, 20) and (frames, 3) arrays
        The discs and long axes of the cavity, the epicardium and the atrium.
    lost, apex, material
        As in `HeartOutlines`.
    """

    endocardium: Array
    arcs: Array
    diameters: Array
    lengths: Array
    lost: Array
    apex: int
    material: bool
    spacing: SpacingLike
    _problems: dict[tuple[int, int], str | None] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, outlines: HeartOutlines, spacing: SpacingLike) -> "Chambers":
        """Cut every frame's borders into discs."""
        count = len(outlines.endocardium)
        lost = lost_flags(outlines.lost, count)
        scale = pixel_size(spacing) * np.where(lost, np.nan, 1)[:, None, None]
        endo = outlines.endocardium * scale
        base, apex = endo[:, [0, -1]].mean(axis=1), endo[:, outlines.apex_index]
        epicardium = atrium = DiscStacks(np.full((count, DISCS), np.nan), np.full(count, np.nan))
        if outlines.epicardium is not None:
            epicardium = DiscStacks.cut(outlines.epicardium * scale, base, apex)
        if outlines.atrium is not None:
            border = outlines.atrium * scale
            annulus = border[:, list(outlines.atrial_hinges)].mean(axis=1)
            atrium = DiscStacks.cut(border, annulus, _centroids(border))
        stacks = DiscStacks.cut(endo, base, apex), epicardium, atrium
        return cls(
            endo,
            arc_lengths(endo),
            np.stack([each.diameters for each in stacks], axis=1),
            np.stack([each.lengths for each in stacks], axis=1),
            lost,
            outlines.apex_index,
            outlines.material,
            spacing,
        )

    @property
    def cavity(self) -> DiscStacks:
        """The discs within the endocardium."""
        return DiscStacks(self.diameters[:, 0], self.lengths[:, 0])

    @property
    def epicardium(self) -> DiscStacks:
        """The discs of the cavity and its wall together."""
        return DiscStacks(self.diameters[:, 1], self.lengths[:, 1])

    @property
    def atrium(self) -> DiscStacks:
        """The discs of the left atrium."""
        return DiscStacks(self.diameters[:, 2], self.lengths[:, 2])

    def with_frames(self, frames: Array, others: "Chambers") -> "Chambers":
        """A copy in which `frames` have the geometry of `others`, which holds only those."""
        arrays = {name: getattr(self, name).copy() for name in (*_GEOMETRY, "lost")}
        for name, array in arrays.items():
            array[frames] = getattr(others, name)
        changed = set(frames.tolist())
        kept = {pair: p for pair, p in self._problems.copy().items() if changed.isdisjoint(pair)}
        return replace(self, **arrays, _problems=kept)

    def unknown(self) -> "Chambers":
        """A copy with NaN for every length."""
        arrays = {name: getattr(self, name) * np.nan for name in _GEOMETRY}
        return replace(self, **arrays, _problems={})

    def cavity_problem(self, ed: int, es: int) -> str | None:
        """Why the outlines of these two frames are not one ventricle's cavity, or None."""
        if (ed, es) not in self._problems:
            self._problems[ed, es] = _cavity_problem(self.endocardium, ed, es)
        return self._problems[ed, es]


def _cavity_problem(endo: Array, ed: int, es: int) -> str | None:
    for frame in (ed, es):
        if first_crossing(endo[frame]) is not None:
            return f"Frame {frame}: The outline crosses itself. Correct it."
        if problem := cavity_problem(Outline("region", (anticlockwise(endo[frame]),))):
            return f"Frame {frame}: {problem}"
    if not contains(endo[ed], _centroids(endo[[es]]))[0]:
        return f"Frames {ed} and {es} outline different chambers. Correct one of them."
    return None


def _centroids(contours: Array) -> Array:
    after = np.roll(contours, -1, axis=1)
    cross = contours[..., :1] * after[..., 1:] - contours[..., 1:] * after[..., :1]
    with np.errstate(invalid="ignore", divide="ignore"):
        return (cross * (contours + after)).sum(axis=1) / (3 * cross.sum(axis=1))
