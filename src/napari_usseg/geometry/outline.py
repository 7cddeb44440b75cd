"""One structure on one frame: a region, an open curve or a pair of points."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import as_numbers, check_choice, check_mask
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, MaskLike, PointLike, PointsLike, Shape
from napari_usseg.geometry import contours, topology
from napari_usseg.geometry.cleaning import clean_curve, clean_polygon, pixel_positions
from napari_usseg.geometry.masks import draw_path, rasterise, trace_all

OutlineKind: TypeAlias = Literal["region", "curve", "pair"]
KINDS = ("region", "curve", "pair")

MAX_PATHS = 5_000


@dataclass(frozen=True, eq=False, repr=False)
class Outline:
    """One structure on one frame, in (row, column) pixels. It cannot be changed in place.

    Make one with `region`, `curve`, `pair`, `from_mask` or `of`, which check what they are given.

    Attributes
    ----------
    kind : "region", "curve" or "pair"
    paths : tuple of read-only (n, 2) arrays
        A region has a simple anticlockwise polygon for each piece and each hole. They do not
        cross, and the first is the outside of the main piece. A curve has one open path, and a
        pair one path of two points.
    is_hole : tuple of bool
        Whether each path is the border of a hole.
    """

    kind: OutlineKind
    paths: tuple[Array, ...]
    is_hole: tuple[bool, ...] = (False,)

    def __post_init__(self) -> None:
        paths = tuple(np.array(path, dtype=np.float64, order="C") for path in self.paths)
        for path in paths:
            path.flags.writeable = False
        object.__setattr__(self, "paths", paths)

    @classmethod
    def region(cls, *paths: PointsLike) -> "Outline":
        """The region within closed paths. A path inside a piece is a hole.

        The paths keep their order, unless the first is a hole: then the largest moves to the front.
        """
        _check_count(len(paths))
        polygons = [clean_polygon(path, "outline") for path in paths]
        if len(polygons) > 1 and topology.find_crossing(polygons) is not None:
            raise InputError("Two borders of the outline cross each other.")
        return cls.nested(polygons)

    @classmethod
    def nested(cls, paths: Iterable[Array]) -> "Outline":
        """As `region`, for paths that are known to be simple, anticlockwise and not to cross."""
        polygons = list(paths)
        holes = _holes(topology.parents(polygons))
        if holes[0]:
            main = int(np.argmax([contours.signed_area(each) for each in polygons]))
            polygons.insert(0, polygons.pop(main))
            holes.insert(0, holes.pop(main))
        return cls("region", tuple(polygons), tuple(holes))

    @classmethod
    def curve(cls, points: PointsLike) -> "Outline":
        """The open curve through two or more points, in their order."""
        return cls("curve", (clean_curve(points),))

    @classmethod
    def pair(cls, first: PointLike, second: PointLike) -> "Outline":
        """Two points, such as the ends of a caliper."""
        return cls("pair", (clean_curve(as_numbers([first, second], "pair"), "pair"),))

    @classmethod
    def from_mask(cls, mask: MaskLike) -> "Outline":
        """Every piece and hole of a mask, largest first. `to_mask` gives the same pixels back."""
        paths, holes = trace_all(check_mask(mask))
        _check_count(len(paths))
        return cls("region", tuple(paths), tuple(holes))

    @classmethod
    def of(
        cls, value: "OutlineLike", shape: Shape | None = None, name: str = "outline"
    ) -> "Outline":
        """From an outline, an (n, 2) closed contour, or a mask, of `shape` if that is given."""
        if isinstance(value, Outline):
            return value
        array = as_numbers(value, name)
        if is_contour(array, shape):
            return cls("region", (clean_polygon(array, name),))
        mask = check_mask(array, shape, name)
        if not mask.any():
            raise InputError(f"The {name} is empty.")
        return cls.from_mask(mask)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Outline":
        """The outline that `to_dict` described."""
        if not isinstance(data, Mapping) or not isinstance(data.get("paths"), list | tuple):
            raise InputError("An outline needs a kind and a list of paths.")
        check_choice(data.get("kind"), KINDS, "kind of outline")
        return cls._checked(data["kind"], data["paths"])

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON: `{"kind": ..., "paths": [[[row, column], ...], ...]}`."""
        return {"kind": self.kind, "paths": [path.tolist() for path in self.paths]}

    @property
    def closed(self) -> bool:
        """Whether this is a region."""
        return self.kind == "region"

    @property
    def is_polygon(self) -> bool:
        """Whether this is a region of one piece without holes, so that `contour` is all of it."""
        return self.closed and len(self.paths) == 1

    @property
    def contour(self) -> Array:
        """A copy of the first path: the outside of the main piece, the curve, or the two points."""
        return self.paths[0].copy()

    @property
    def vertices(self) -> Array:
        """The (n, 2) vertices of all paths, one path after another."""
        return np.vstack(self.paths)

    def pieces(self) -> tuple["Outline", ...]:
        """Each piece as an outline of its own: its outside, and then its holes."""
        members = {i: [path] for i, path in enumerate(self.paths) if not self.is_hole[i]}
        if any(self.is_hole):
            for index, parent in enumerate(topology.parents(self.paths)):
                if self.is_hole[index] and parent in members:
                    members[parent].append(self.paths[index])
        return tuple(
            Outline(self.kind, tuple(paths), (False,) + (True,) * (len(paths) - 1))
            for paths in members.values()
        )

    def area(self) -> float:
        """The area in square pixels, less the holes; 0 for a curve or a pair."""
        if not self.closed:
            return 0.0
        areas = np.array([contours.signed_area(path) for path in self.paths])
        return float(np.where(self.is_hole, -areas, areas).sum())

    def to_mask(self, shape: Shape) -> Array:
        """The pixels whose centres lie in a region, those along a curve, or a pair's two."""
        if self.closed:
            return rasterise(self.paths, shape)
        return draw_path(self.paths[0], shape, joined=self.kind == "curve")

    def with_path(self, index: int, path: PointsLike) -> "Outline":
        """With one path replaced. Paths that would cross raise an `InputError`."""
        paths: list[PointsLike] = list(self.paths)
        paths[index] = path
        return self._checked(self.kind, paths)

    def with_paths(self, paths: Iterable[Array]) -> "Outline":
        """With `paths` in place of its own, one for one. Nothing is checked."""
        return replace(self, paths=tuple(paths))

    def with_vertices(self, vertices: Array) -> "Outline":
        """With `vertices` in place of its own, one for one. Nothing is checked."""
        ends = np.cumsum([len(path) for path in self.paths])
        return self.with_paths(np.split(vertices, ends[:-1]))

    def transformed(self, scale: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> "Outline":
        """With each vertex at `vertex * scale + offset`. A negative scale mirrors an axis."""
        factors = np.broadcast_to(np.asarray(scale, dtype=float), 2)
        way = -1 if self.closed and factors.prod() < 0 else 1
        return self.with_paths(path[::way] * factors + np.asarray(offset) for path in self.paths)

    def transposed(self) -> "Outline":
        """The outline in the transposed image."""
        way = -1 if self.closed else 1
        return self.with_paths(path[::way, ::-1] for path in self.paths)

    def nearest_path(self, points: PointsLike) -> tuple[Array, Array]:
        """For each of (n, 2) points: the number of the nearest path, and the distance to it."""
        at = pixel_positions(points, "points")
        distances = np.array([contours.nearest_on(path, at, self.closed)[0] for path in self.paths])
        return distances.argmin(axis=0), distances.min(axis=0)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Outline)
            and (self.kind, self.is_hole) == (other.kind, other.is_hole)
            and all(map(np.array_equal, self.paths, other.paths))
        )

    def __hash__(self) -> int:
        return hash((self.kind, self.is_hole, *map(len, self.paths)))

    def __repr__(self) -> str:
        holes = sum(self.is_hole)
        parts = f", pieces={len(self.paths) - holes}, holes={holes}" if self.closed else ""
        return f"Outline({self.kind}{parts}, vertices={len(self.vertices)})"

    @classmethod
    def _checked(cls, kind: OutlineKind, paths: Iterable[PointsLike]) -> "Outline":
        if kind == "region":
            return cls.region(*paths)
        curves = [clean_curve(path, kind) for path in paths]
        if len(curves) != 1 or (kind == "pair" and len(curves[0]) != 2):
            raise InputError("A curve has one path, and a pair one path of two points.")
        return cls(kind, tuple(curves))


OutlineLike: TypeAlias = Outline | ArrayLike
"""An `Outline`, an (n, 2) closed contour, or a (rows, cols) mask."""


def is_contour(array: Array, shape: Shape | None = None) -> bool:
    """Whether an array holds (n, 2) vertices, and not the mask of an image of `shape`."""
    return array.shape[1:] == (2,) and array.dtype != bool and array.shape != shape


def _check_count(count: int) -> None:
    if count == 0:
        raise InputError("A region needs at least one closed path.")
    if count > MAX_PATHS:
        raise InputError(f"The outline has {count} pieces and holes; the limit is {MAX_PATHS}.")


def _holes(parents: list[int | None]) -> list[bool]:
    """Which paths lie within an odd number of others."""
    holes = []
    for parent in parents:
        depth = 0
        while parent is not None:
            parent, depth = parents[parent], depth + 1
            if depth > len(parents):
                raise InputError("Two borders of the outline lie on top of each other.")
        holes.append(depth % 2 == 1)
    return holes
