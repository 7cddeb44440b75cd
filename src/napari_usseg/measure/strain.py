"""Endocardial longitudinal strain (EACVI/ASE 2015): Lagrangian, against end-diastole."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.checks import check_choice
from napari_usseg.base.types import Array

WALLS = {"4CH": ("inferoseptal", "anterolateral"), "2CH": ("inferior", "anterior")}
"""The two walls of each view, as the 18-segment model names them."""

_LEVELS = ("basal", "mid", "apical")


@dataclass(frozen=True, eq=False)
class StrainCurves:
    """One beat's strain in percent on each of its `frames`; NaN where the outline is lost.

    `segments` holds a curve for each segment's name, and is empty without material points.
    """

    frames: Array
    whole_wall: Array
    segments: dict[str, Array]


def segment_names(view: str | None, first_wall: str | None, starts_left: bool) -> list[str]:
    """The six segments from the first hinge over the apex to the other.

    Unless both the view and its first wall are known, the walls are the image's left and right.
    """
    walls, first = ("left", "right"), "left" if starts_left else "right"
    if view is not None:
        check_choice(view, WALLS, "view")
        if first_wall is not None:
            check_choice(first_wall, WALLS[view], f"first wall of a {view} view")
            walls, first = WALLS[view], first_wall
    (second,) = set(walls) - {first}
    down = [f"{level}_{second}" for level in reversed(_LEVELS)]
    return [f"{level}_{first}" for level in _LEVELS] + down


def arc_lengths(paths: Array) -> Array:
    """The (frames, n) distances of the points along (frames, n, 2) open paths."""
    edges = np.linalg.norm(np.diff(paths, axis=1), axis=2)
    return np.cumsum(np.pad(edges, ((0, 0), (1, 0))), axis=1)


def segment_strains(arcs: Array, diastolic: Array, apex: int) -> Array:
    """The (frames, 6) strains of the thirds of both walls, from `arc_lengths` and those at ED.

    The thirds are equally long at ED, and their ends then move with the points on either side.
    """
    borders = np.interp(range(7), (0, 3, 6), diastolic[[0, apex, -1]])
    positions = np.interp(borders, diastolic, np.arange(len(diastolic)))
    edges = np.minimum(positions.astype(int), len(diastolic) - 2)
    moved = arcs[:, edges] + (positions - edges) * (arcs[:, edges + 1] - arcs[:, edges])
    return 100 * (np.diff(moved, axis=1) / np.diff(borders) - 1)
