"""A prior's structures: which borders each has, how they lie, and how they make one label image.

A structure that wraps another, as a wall does its cavity, has as its border the outside of both.
The wrapped one is painted over it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import bounds_of_contour, rasterise
from napari_usseg.prior import outlines as ol

UNNAMED = "structure"
MAX_BORDERS = 12

# In object sizes, set by hand.
_NEAR = 0.15  # a point that should be shared, but lies farther than this from its neighbour, is not
_OVERLAP = 0.03  # how far a shared stretch is painted under its neighbour, so that no gap opens


class Border(NamedTuple):
    """One closed line of a prior.

    Attributes
    ----------
    structure : int
        The index of the structure that it bounds.
    is_hole : bool
    depth : int
        Borders of less depth are painted over those of more.
    has_base_plane : bool
        Whether it ends in a straight base, as a ventricle does.
    """

    structure: int
    is_hole: bool
    depth: int
    has_base_plane: bool = False


@dataclass(frozen=True, eq=False)
class Structures:
    """The structures that a prior outlines together.

    Attributes
    ----------
    values : dict
        The label value of each structure, by name.
    borders : tuple of Border
        The main border of each structure in turn, and then further pieces and holes.
    template : (borders, POINTS) complex array
        Their mean arrangement, upright.
    shared : (borders, POINTS) int array
        The border, painted above, on which each point lies; or -1.
    """

    values: dict[str, int]
    borders: tuple[Border, ...]
    template: Array
    shared: Array

    @classmethod
    def single(cls, has_base_plane: bool, template: Array) -> "Structures":
        """One unnamed structure of one piece."""
        border = Border(0, False, 0, has_base_plane)
        return cls({UNNAMED: 1}, (border,), template[None], np.full((1, ol.POINTS), -1))

    def index(self, structure: str | int) -> int:
        """The index of a structure, from its name or its label value."""
        for index, item in enumerate(self.values.items()):
            if structure in item:
                return index
        names = ", ".join(f"{name} ({value})" for name, value in self.values.items())
        raise InputError(f"The prior has no structure {structure!r}; it has {names}.")

    def counterparts(self, other: "Structures") -> tuple[int, ...]:
        """For each border, the most similar of the `other`'s: by name, or else by label value."""
        names, values = list(other.values), list(other.values.values())
        found = []
        for name, value in (list(self.values.items())[b.structure] for b in self.borders):
            by_value = values.index(value) if value in values else 0
            found.append(names.index(name) if name in names else by_value)
        return tuple(found)

    def around(self, border: int, outline: Array, mirror: bool = False) -> Array:
        """The upright outline set that is expected round one border's `outline`."""
        if len(self.borders) == 1:
            return outline[None]
        template = ol.mirrored(self.template) if mirror else self.template
        return ol.with_border(template, border, outline)

    def joined(self, outlines: Array) -> Array:
        """An outline set with its shared points moved exactly onto their neighbours."""
        outlines = outlines.copy()
        for border in np.argsort([border.depth for border in self.borders]):
            for other, points in self._shared_points(outlines, border):
                smooth = ol.smooth_contour(outlines[other], self.borders[other].has_base_plane)
                at = contours.nearest_on(smooth, ol.as_points(outlines[border, points]))[1]
                outlines[border, points] = ol.as_complex(contours.points_at(smooth, at))
        return outlines

    def paint(self, outlines: Array, labels: Array, exact: Mapping[int, Array]) -> None:
        """Paint an outline set, as complex pixels, into an image of `labels` that is all zeros.

        Neighbours neither overlap nor leave a gap along a shared stretch. `exact` holds, by the
        index of a border, a contour to paint in its place.
        """
        values = list(self.values.values())
        for index in np.argsort([-border.depth for border in self.borders]):
            border = self.borders[index]
            path = exact.get(index)
            if path is None:
                path = ol.smooth_contour(outlines[index], border.has_base_plane)
            path = self._tucked_under(outlines, index, path)
            rows, cols = bounds_of_contour(path)
            box = labels[rows, cols]
            inside = rasterise(path - (rows.start, cols.start), box.shape)
            value = values[border.structure]
            if border.is_hole:
                box[inside & (box == value)] = 0
            else:
                box[inside] = value

    def _shared_points(self, outlines: Array, border: int) -> list[tuple[int, Array]]:
        """Each neighbour of a border, with the indices of the points that lie on it."""
        found = []
        for other in set(self.shared[border].tolist()) - {-1}:
            points = np.flatnonzero(self.shared[border] == other)
            gaps = np.abs(outlines[border, points, None] - outlines[other]).min(axis=1)
            found.append((other, points[gaps < _NEAR * ol.size_of(outlines[other])]))
        return found

    def _tucked_under(self, outlines: Array, border: int, path: Array) -> Array:
        """The path with the inside of each shared stretch moved into its neighbour."""
        for other, points in self._shared_points(outlines, border):
            on = np.isin(np.arange(ol.POINTS), points)
            at = contours.nearest_on(ol.as_points(outlines[border]), path)[1]
            inner = np.interp(at, np.arange(ol.POINTS), on, period=ol.POINTS) > 0.99
            inner &= (
                np.interp(at, np.arange(ol.POINTS), on[ol.NEXT] & on[ol.PREVIOUS], period=ol.POINTS)
                > 0.4
            )
            nearest = np.abs(ol.as_complex(path)[:, None] - outlines[other]).argmin(axis=1)
            inward = -ol.normals_of(outlines[other])[nearest] * ol.size_of(outlines[other])
            path = path + _OVERLAP * inner[:, None] * ol.as_points(inward)
        return path
