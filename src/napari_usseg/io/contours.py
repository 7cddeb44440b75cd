"""Outlines as CSV and as ImageJ ROIs."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_points, check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike, atomic_path
from napari_usseg.base.types import Array
from napari_usseg.io import limits
from napari_usseg.io.masks import Outlines
from napari_usseg.io.scan import Scan
from napari_usseg.io.tables import read_table, write_table

CONTOUR_SUFFIXES = (".csv", ".zip", ".roi")
_COLUMNS = ("frame", "label", "vertex", "row", "col", "row_mm", "col_mm")
_PIXEL_CENTRE = 0.5  # ImageJ counts from a pixel's corner


def write_contours(
    path: PathLike, outlines: Outlines, like: Scan | None = None, *, spacing: Any = None
) -> None:
    """Write outlines as CSV, as an ImageJ ROI set (`.zip`), or one as an ImageJ `.roi`.

    Parameters
    ----------
    path : str or path
    outlines : {frame: {label: (n, 2) contour}}
    like : Scan, optional
        The source, whose panes give each outline's millimetres in the CSV.
    spacing : optional
        A calibration to use instead, or a mapping that gives one for each (frame, label).
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in CONTOUR_SUFFIXES:
        raise InputError(f"Cannot write {path.name}: outlines are {', '.join(CONTOUR_SUFFIXES)}.")
    listed = [
        (frame, label, check_points(contour, "outline"))
        for frame in sorted(outlines)
        for label, contour in sorted(outlines[frame].items())
    ]
    if not listed:
        raise InputError(f"Cannot write {path.name}: there are no outlines.")
    if suffix == ".csv":
        write_table(path, _vertices(listed, like, spacing), _COLUMNS)
        return
    if suffix == ".roi" and len(listed) > 1:
        raise InputError(f"Cannot write {path.name}: it holds one outline; use .zip for several.")
    import roifile

    rois = [_roi(*outline) for outline in listed]
    with atomic_path(path) as partial:
        roifile.roiwrite(partial, rois[0] if suffix == ".roi" else rois)


def read_contours(path: PathLike) -> dict[int, dict[int, Array]]:
    """Read what `write_contours` wrote: {frame: {label: (n, 2) contour}}."""
    path = Path(path)
    points: dict[tuple[int, int], Any] = {}
    if path.suffix.lower() == ".csv":
        for row in read_table(path, {"row", "col"}.issubset, "the columns row and col"):
            key = row.whole_number("frame", 0), row.whole_number("label", 1)
            points.setdefault(key, []).append((row.number("row"), row.number("col")))
    else:
        import roifile

        with limits.decoding(path):
            rois = roifile.roiread(path)
            for roi in rois if isinstance(rois, list) else [rois]:
                if roi.roitype.name not in ("POLYGON", "FREEHAND", "TRACED"):
                    raise InputError(f"{path.name} holds a {roi.roitype.name} ROI, not a polygon.")
                frame = max(roi.t_position or roi.position, 1) - 1
                named = re.search(r"label-(\d+)$", roi.name)
                label = int(named[1]) if named else 1
                while (frame, label) in points:
                    label += 1
                points[frame, label] = np.asarray(roi.coordinates())[:, ::-1] - _PIXEL_CENTRE
    outlines: dict[int, dict[int, Array]] = {}
    for (frame, label), vertices in points.items():
        outlines.setdefault(frame, {})[label] = check_points(vertices, f"outline in {path.name}")
    return outlines


def _vertices(
    listed: list[tuple[int, int, Array]], like: Scan | None, spacing: Any
) -> Iterator[dict[str, Any]]:
    for frame, label, contour in listed:
        own = spacing.get((frame, label)) if isinstance(spacing, Mapping) else spacing
        scale = check_spacing(own) or (like and like.spacing_at(contour)) or np.nan
        for vertex, values in enumerate(np.hstack([contour, contour * scale]).tolist()):
            yield dict(zip(_COLUMNS, (frame, label, vertex, *values), strict=True))


def _roi(frame: int, label: int, contour: Array) -> Any:
    import roifile

    xy = (contour[:, ::-1] + _PIXEL_CENTRE).astype(np.float32)
    roi = roifile.ImagejRoi.frompoints(xy, name=f"frame-{frame:04d}-label-{label}", position=frame)
    roi.roitype = roifile.ROI_TYPE.POLYGON
    return roi
