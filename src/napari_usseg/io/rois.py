"""ImageJ's ROIs, through roifile."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import roifile
from roifile import ROI_TYPE, ImagejRoi

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import atomic_path
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.outline import Outline
from napari_usseg.io import limits

_PIXEL_CENTRE = 0.5  # ImageJ counts areas from a pixel's corner, but lines from its centre
_MOVE, _LINE, _CLOSE = 0, 1, 4  # the segment types of Java's PathIterator
_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL)
_CURVES = (ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE)
_PAIRS = (ROI_TYPE.LINE, ROI_TYPE.POINT)
_SLICE_IN_NAME = re.compile(r"(\d{4,})-\d{4,}-")  # as the ROI Manager names them
_OVAL_VERTICES = 64


def write_rois(path: Path, outlines: Mapping[tuple[int, int], Outline]) -> None:
    """Write outlines, by frame and label, as a ROI set or a single `.roi`."""
    single = path.suffix.lower() == ".roi"
    if single and len(outlines) > 1:
        raise InputError(f"Cannot write {path.name}: it holds one outline; use .zip for several.")
    rois = []
    for (frame, label), outline in outlines.items():
        roi = _roi_of(outline)
        # A hyperstack goes by the time position; a plain stack by the position or the name.
        roi.position = roi.t_position = int(frame) + 1
        roi.name = f"{frame + 1:04d}-{label:04d}-label-{label}"
        rois.append(roi)
    with atomic_path(path) as partial:
        roifile.roiwrite(partial, rois[0] if single else rois)


def read_rois(path: Path) -> dict[tuple[int, int], tuple[str, list[Array]]]:
    """The kind and the (row, column) paths of each ROI, by frame and label."""
    found: dict[tuple[int, int], tuple[str, list[Array]]] = {}
    with limits.decoding(path):
        stored = roifile.roiread(path)
        rois = stored if isinstance(stored, list) else [stored]
        for roi, frame in zip(rois, _frames_of(path, rois), strict=True):
            named = re.search(r"label-(\d+)$", roi.name)
            label = int(named[1]) if named else 1
            while (frame, label) in found:
                label += 1
            found[frame, label] = _paths_of(path, roi)
    return found


def _roi_of(outline: Outline) -> ImagejRoi:
    offset = _PIXEL_CENTRE if outline.closed else 0
    paths = [(points[:, ::-1] + offset).astype(np.float32) for points in outline.paths]
    roi = ImagejRoi.frompoints(np.vstack(paths))
    if outline.is_polygon or outline.kind == "curve":
        roi.roitype = ROI_TYPE.POLYGON if outline.closed else ROI_TYPE.POLYLINE
        return roi
    roi = ImagejRoi(left=roi.left, top=roi.top, right=roi.right, bottom=roi.bottom)
    if outline.kind == "pair":
        roi.roitype = ROI_TYPE.LINE
        roi.x1, roi.y1, roi.x2, roi.y2 = paths[0].ravel().tolist()
        return roi
    # A composite ROI is a rectangle with a path, which ImageJ fills by the even-odd rule.
    segments = []
    for points in paths:
        types = [_MOVE, *[_LINE] * (len(points) - 1)]
        segments += [np.column_stack([types, points]).ravel(), np.array([_CLOSE])]
    roi.roitype = ROI_TYPE.RECT
    roi.multi_coordinates = np.concatenate(segments).astype(np.float32)
    roi.shape_roi_size = len(roi.multi_coordinates)
    return roi


def _frames_of(path: Path, rois: list[ImagejRoi]) -> list[int]:
    """Each ROI's frame. A hyperstack may hold its frames as time points, slices or channels."""
    axes = [[getattr(roi, f"{axis}_position") for roi in rois] for axis in "tzc"]
    if all(len(set(positions) - {0}) > 1 for positions in axes[:2]):
        raise InputError(f"{path.name} has ROIs over both slices and time, so it is not of a cine.")
    # Only as many channels as a colour image has are taken for channels.
    least = (1, 1, limits.MOST_CHANNELS)
    moving = (own for own, low in zip(axes, least, strict=True) if max(own, default=0) > low)
    frames = []
    for roi, position in zip(rois, next(moving, axes[0]), strict=True):
        named = _SLICE_IN_NAME.match(roi.name)
        in_hyperstack = roi.c_position or roi.z_position or roi.t_position
        number = position if in_hyperstack else roi.position or (int(named[1]) if named else 0)
        frames.append(max(number, 1) - 1)
    return frames


def _paths_of(path: Path, roi: ImagejRoi) -> tuple[str, list[Array]]:
    if roi.roitype not in _AREAS + _CURVES + _PAIRS or roi.subtype.name in ("TEXT", "IMAGE"):
        raise InputError(f"{path.name} holds a ROI that is no outline ({roi.name}).")
    paths = [np.asarray(points, np.float64)[:, ::-1] for points in roi.coordinates(multi=True)]
    if roi.roitype not in _AREAS:
        return "curve" if roi.roitype in _CURVES else "pair", paths
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL) and roi.multi_coordinates is None:
        box = np.array([[roi.top, roi.left], [roi.bottom, roi.right]], np.float64)
        if roi.subpixelrect:
            box = np.cumsum([[roi.yd, roi.xd], [roi.heightd, roi.widthd]], axis=0)
        corners = np.column_stack([box[[0, 1, 1, 0], 0], box[[0, 0, 1, 1], 1]])
        paths = [ellipse_in(box, _OVAL_VERTICES) if roi.roitype == ROI_TYPE.OVAL else corners]
    return "region", [points - _PIXEL_CENTRE for points in paths]
