"""The borders of the left heart on every frame of one apical view."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import as_numbers, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry.contours import along, arc_positions, nearest_on
from napari_usseg.geometry.outline import OutlineLike
from napari_usseg.measure.outlines import real_contour, real_outline
from napari_usseg.measure.plausibility import cavity_problem
from napari_usseg.measure.volume import find_discs

CAVITY, MYOCARDIUM, ATRIUM = 1, 2, 3

_POINTS = 61  # 30 on each wall, and the apex


@dataclass(frozen=True, eq=False)
class HeartOutlines:
    """Borders in (row, column) pixels. A frame on which one is not known holds NaN.

    Attributes
    ----------
    endocardium : (frames, n, 2) array
        From one mitral hinge over the apex to the other.
    epicardium : (frames, m, 2) array or None
        Likewise, from the base over the apex to the base.
    atrium : (frames, k, 2) array or None
        A closed contour.
    apex : int or None
        The apex's index in the endocardium; None for the middle point.
    atrial_hinges : (int, int)
        The hinges' indices in the atrium.
    lost : (frames,) bool array or None
    material : bool
        Whether each point follows one piece of tissue, as the strain of a segment needs.
    """

    endocardium: Array
    epicardium: Array | None = None
    atrium: Array | None = None
    apex: int | None = None
    atrial_hinges: tuple[int, int] = (0, -1)
    lost: Array | None = None
    material: bool = True

    def __post_init__(self) -> None:
        for name in ("endocardium", "epicardium", "atrium"):
            if (value := getattr(self, name)) is None:
                continue
            points = as_numbers(value, name).astype(np.float64)
            if points.ndim != 3 or points.shape[1] < 3 or points.shape[2] != 2 or not len(points):
                raise InputError(f"The {name} must be (frames, points, 2), not {points.shape}.")
            if len(points) != len(self.endocardium):
                raise InputError(f"The {name} and the endocardium differ in their frames.")
            points[~np.isfinite(points).all(axis=(1, 2))] = np.nan
            object.__setattr__(self, name, points)
        if not 0 < self.apex_index < self.endocardium.shape[1] - 1:
            raise InputError(f"The apex must lie between the hinges, not at index {self.apex}.")

    @property
    def apex_index(self) -> int:
        """The apex's index in the endocardium."""
        return self.endocardium.shape[1] // 2 if self.apex is None else self.apex

    @classmethod
    def from_labels(cls, labels: ArrayLike, spacing: SpacingLike = None) -> "HeartOutlines":
        """From (frames, rows, cols) labels: 1 cavity, 2 myocardium and 3 atrium.

        The hinges are the corners of the cavity's flat end, and the left one comes first. Labels
        do not show how the tissue moves along the wall, so the points are not `material`.
        """
        stack = as_numbers(labels, "labels")
        if stack.ndim != 3:
            raise InputError(f"The labels must be (frames, rows, cols), not {stack.shape}.")
        borders = []
        for index, frame in enumerate(stack):
            cavity, wall, atrium = (frame == value for value in (CAVITY, MYOCARDIUM, ATRIUM))
            try:
                borders.append(
                    frame_borders(
                        cavity if cavity.any() else None,
                        cavity | wall if wall.any() else None,
                        atrium if atrium.any() else None,
                        spacing,
                    )
                )
            except InputError as error:
                raise InputError(f"Frame {index}, label {CAVITY}: {error}") from None
        return cls.from_borders(borders)

    @classmethod
    def from_borders(cls, borders: Sequence[Array], lost: Array | None = None) -> "HeartOutlines":
        """From the `frame_borders` of each frame."""
        endo, epi, atrium = np.reshape(borders, (-1, 3, _POINTS, 2)).swapaxes(0, 1)
        others = (None if np.isnan(each).all() else each for each in (epi, atrium))
        return cls(endo, next(others), next(others), lost=lost, material=False)


def frame_borders(
    cavity: OutlineLike | None,
    epicardium: OutlineLike | None = None,
    atrium: OutlineLike | None = None,
    spacing: SpacingLike = None,
) -> Array:
    """One frame's three borders from hinge to hinge, as (3, n, 2) pixels; NaN where not known.

    `epicardium` is the region of the wall and the cavity together.
    """
    borders = np.full((3, _POINTS, 2), np.nan)
    if cavity is None:
        return borders
    real = real_outline(cavity, spacing)
    if problem := cavity_problem(real):
        raise InputError(problem)
    borders[0] = _ventricle(real.contour)
    if epicardium is not None:
        borders[1] = _ventricle(real_contour(epicardium, spacing))
    if atrium is not None:
        contour, hinges = real_contour(atrium, spacing), borders[0, [0, -1]]
        roof = contour[np.hypot(*(contour - hinges.mean(axis=0)).T).argmax()]
        borders[2] = _path(contour, hinges, roof)
    return borders / pixel_size(spacing)


def _ventricle(contour: Array) -> Array:
    discs = find_discs(contour)
    return _path(contour, discs.hinges[discs.hinges[:, 1].argsort()], discs.axis[1])


def _path(contour: Array, ends: Array, tip: Array) -> Array:
    """Points along the contour from one end to the other, of which the middle one is `tip`."""
    positions = nearest_on(contour, np.vstack([ends, tip]))[1]
    (first, last, middle), length = arc_positions(contour, positions)
    way = 1 if (middle - first) % length < (last - first) % length else -1
    stops = way * (way * (np.array([first, middle, last]) - first) % length)
    arc = first + np.interp(np.linspace(0, 2, _POINTS), range(3), stops)
    return along(np.vstack([contour, contour[:1]]), arc % length / length)
