"""Where the outline starts, and how far from there the true border may lie."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.prior.placement import Placement
from napari_usseg.workflow.initialisation.edge_fit import EdgeFitter
from napari_usseg.workflow.initialisation.ml_initialisation import deepest_point, region_near
from napari_usseg.workflow.initialisation.rays import outline_by_rays
from napari_usseg.workflow.task import Task

# Set by hand.
_SPREAD = 0.12  # radii between the expected outline and the border
_LANDMARKS_SPREAD, _FITTED_SPREAD = 0.08, 0.07
_WIDEST = 0.41  # where a ventricle is widest, from its base (0) to its apex (1)
_VERTICES = 48
_BOX_ERROR = 0.05  # of its size
_RIM, _BEYOND_RIM = (0.8, 1.05), (1.1, 1.4)  # in radii of the ellipse in a box
_RIM_SAMPLES = 40  # along each side
_SECTOR_ERROR = 0.03  # of the image's longer side
_BOX_TOLERANCE = 0.25  # of its size, between a side of a box and of the region in it


@dataclass(frozen=True)
class Start:
    """What is known before an engine runs.

    Attributes
    ----------
    contour : (n, 2) array
        Where the snake starts: simple, anticlockwise, in image pixels.
    expected : Placement
        The outline that the engines are drawn towards.
    distinct : bool
        Whether that is a distinct region of the maximum-likelihood map.
    fitted : bool
        Whether it was fitted to the outer edge of a bright rim, which no noise model describes.
    """

    contour: Array
    expected: Placement
    distinct: bool = False
    fitted: bool = False


def start_contour(task: Task, polarity: str = "auto") -> Array:
    """A simple anticlockwise contour to start from, in image pixels."""
    return find_start(task, polarity).contour


def find_start(task: Task, polarity: str = "auto", seek_region: bool = True) -> Start:
    """The start for any prompt, or for none. A drawn contour is always its own start."""
    if task.placement is not None:
        return Start(task.placement.contour, task.placement)
    frame, kind, points = task.frame, task.prompt.kind, task.prompt.points
    if kind == "none":
        kind, points = "point", deepest_point(frame, polarity)[None]
    if kind == "point":
        check_in_scan(frame, points[0])
        guess = outline_by_rays(frame, points[0], polarity)
    elif kind == "box":
        guess = contours.ellipse_in(points, _VERTICES)
    else:
        guess = _dome(points) if kind == "landmarks" else points
    region = None
    if seek_region and kind != "landmarks":
        region = region_near(frame, guess, polarity, widen=kind != "box")
    if region is not None and kind == "box" and not _fills(region, points):
        region = None
    if region is None and kind == "box" and polarity != "dark" and _has_bright_rim(frame, points):
        return _on_bright_edges(frame, guess)
    outline = guess if region is None else region
    expected = _placed(outline, frame, _LANDMARKS_SPREAD if kind == "landmarks" else _SPREAD)
    return Start(guess if kind == "contour" else outline, expected, region is not None)


def _placed(outline: Array, frame: Frame, spread: float) -> Placement:
    radius = contours.size_of(outline * frame.aspect) / np.sqrt(np.pi)
    return Placement(outline, np.full(len(outline), spread * radius))


def _has_bright_rim(frame: Frame, box: Array) -> bool:
    """Whether the image darkens beyond the ellipse in a box, as around a skull but not a cavity."""
    at, step = np.linspace(-_BEYOND_RIM[1], _BEYOND_RIM[1], _RIM_SAMPLES, retstep=True)
    radii = (box[1] - box[0]) / 2
    grey = frame.pick(Window(box.mean(axis=0) + at[0] * radii, step * radii, (len(at), len(at))))
    distance = np.where(np.isnan(grey), np.inf, np.hypot(at[:, None], at))
    rim, beyond = (grey[(low < distance) & (distance < high)] for low, high in (_RIM, _BEYOND_RIM))
    return bool(rim.size and beyond.size and rim.mean() > beyond.mean())


def _on_bright_edges(frame: Frame, ellipse: Array) -> Start:
    """A box is rough and cannot tilt, so its ellipse is warped as a whole onto the outer edge."""
    error = _BOX_ERROR * contours.size_of(ellipse * frame.aspect)
    warped = EdgeFitter(frame, ellipse, error, "bright").fit(ellipse, error)[0]
    outline = contours.anticlockwise(contours.untangle(warped))
    return Start(outline, _placed(outline, frame, _FITTED_SPREAD), fitted=True)


def check_in_scan(frame: Frame, point: Array) -> None:
    """Refuse a click that lies clearly outside the scan."""
    sector = np.vstack([frame.sector, frame.sector[:1]])
    edges = [sector] if contours.beyond(frame.sector, point) else []
    edges += [hollow for hollow in frame.hollows if not contours.beyond(hollow, point)]
    for edge in edges:
        distance = contours.nearest_on(edge, point[None], closed=False)[0][0]
        if distance > _SECTOR_ERROR * max(frame.shape):
            raise InputError("The point lies outside the scanned part of the image.")


def _fills(contour: Array, box: Array) -> bool:
    """Whether the contour reaches about to each side of the box."""
    sides = contours.corners_of(contour)
    return bool((np.abs(sides - box) <= _BOX_TOLERANCE * (box[1] - box[0])).all())


def _dome(landmarks: Array) -> Array:
    """An ellipse through the apex, cut off between the hinges."""
    apex, first, second = landmarks
    base = (first + second) / 2
    cut = np.arccos(-_WIDEST / (1 - _WIDEST))
    angle = np.linspace(-cut, cut, _VERTICES + 1)[:, None]
    height = _WIDEST + (1 - _WIDEST) * np.cos(angle)
    return base + height * (apex - base) + np.sin(angle) / np.sin(cut) * (first - base)
