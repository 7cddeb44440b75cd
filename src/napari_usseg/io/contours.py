"""Outlines as CSV and as ImageJ ROIs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from napari_usseg.base.checks import check_points, check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PathLike, SpacingLike
from napari_usseg.geometry.outline import KINDS, Outline
from napari_usseg.io.masks import Outlines, as_outline
from napari_usseg.io.scan import Scan
from napari_usseg.io.tables import read_table, write_table

CONTOUR_SUFFIXES = (".csv", ".zip", ".roi")
_COLUMNS = ("frame", "label", "vertex", "row", "col", "row_mm", "col_mm")
_SHAPE_COLUMNS = ("kind", "path", "hole")

_Spacings: TypeAlias = SpacingLike | Mapping[tuple[int, int], SpacingLike | None] | None
_Paths: TypeAlias = dict[tuple[int, int], tuple[str, list[Any]]]
"""The kind and the paths of each outline, by frame and label."""


def write_contours(
    path: PathLike, outlines: Outlines, like: Scan | None = None, *, spacing: _Spacings = None
) -> None:
    """Write outlines as CSV, as an ImageJ ROI set (`.zip`), or one as an ImageJ `.roi`.

    Parameters
    ----------
    path : str or path
    outlines : {frame: {label: Outline or (n, 2) closed contour}}
    like : Scan, optional
        The source, whose panes give each outline's millimetres in the CSV.
    spacing : optional
        A calibration to use instead, or a mapping that gives one for each (frame, label).
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in CONTOUR_SUFFIXES:
        raise InputError(f"Cannot write {path.name}: outlines are {', '.join(CONTOUR_SUFFIXES)}.")
    listed = {
        (frame, label): as_outline(outlines[frame][label])
        for frame in sorted(outlines)
        for label in sorted(outlines[frame])
    }
    if not listed:
        raise InputError(f"Cannot write {path.name}: there are no outlines.")
    if suffix == ".csv":
        plain = all(outline.is_polygon for outline in listed.values())
        columns = _COLUMNS if plain else _COLUMNS + _SHAPE_COLUMNS
        write_table(path, _vertices(listed, like, spacing), columns)
    else:
        from napari_usseg.io.rois import write_rois

        write_rois(path, listed)


def read_contours(path: PathLike) -> dict[int, dict[int, Outline | Array]]:
    """Read a CSV of outlines, or ImageJ ROIs, as {frame: {label: outline}}.

    A single polygon comes as its (n, 2) contour. A region with holes or several pieces, an open
    curve and a pair of points come as an `Outline`.
    """
    path = Path(path)
    if path.suffix.lower() == ".csv":
        found = _read_csv(path)
    else:
        from napari_usseg.io.rois import read_rois

        found = read_rois(path)
    outlines: dict[int, dict[int, Outline | Array]] = {}
    for (frame, label), (kind, paths) in found.items():
        checked = [check_points(points, f"outline in {path.name}") for points in paths]
        plain = kind == "region" and len(checked) == 1
        try:
            outline = checked[0] if plain else Outline.from_dict({"kind": kind, "paths": checked})
        except InputError as error:
            raise InputError(f"{path.name}, frame {frame}, label {label}: {error}") from error
        outlines.setdefault(frame, {})[label] = outline
    return outlines


def _vertices(
    listed: dict[tuple[int, int], Outline], like: Scan | None, spacing: _Spacings
) -> Iterator[dict[str, Any]]:
    for key, outline in listed.items():
        own = spacing.get(key) if isinstance(spacing, Mapping) else spacing
        scale = check_spacing(own) or (like and like.spacing_at(outline.vertices)) or np.nan
        for number, (points, hole) in enumerate(zip(outline.paths, outline.is_hole, strict=True)):
            for vertex, values in enumerate(np.hstack([points, points * scale]).tolist()):
                cells = (*key, vertex, *values, outline.kind, number, int(hole))
                yield dict(zip(_COLUMNS + _SHAPE_COLUMNS, cells, strict=True))


def _read_csv(path: Path) -> _Paths:
    kinds: dict[tuple[int, int], str] = {}
    points: dict[tuple[int, int], dict[int, list[Any]]] = {}
    for row in read_table(path, {"row", "col"}.issubset, "the columns row and col"):
        key = row.whole_number("frame", 0), row.whole_number("label", 1)
        kind = row.text("kind").lower() or "region"
        if kind not in KINDS or kinds.setdefault(key, kind) != kind:
            raise InputError(f"{row.place}: an outline has one kind, from {', '.join(KINDS)}.")
        vertices = points.setdefault(key, {}).setdefault(row.whole_number("path", 0), [])
        place = row.whole_number("vertex", len(vertices))  # a spreadsheet may have sorted the rows
        vertices.append((place, row.number("row"), row.number("col")))

    def in_order(vertices: list[Any]) -> list[Any]:
        numbered = len({vertex[0] for vertex in vertices}) == len(vertices)
        return [vertex[1:] for vertex in (sorted(vertices) if numbered else vertices)]

    return {
        key: (kinds[key], [in_order(paths[number]) for number in sorted(paths)])
        for key, paths in points.items()
    }
