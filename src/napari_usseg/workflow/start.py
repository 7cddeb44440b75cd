"""Where the outline starts, and how far from there the true border may lie."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.prior.placement import Placement
from napari_usseg.workflow.pool import deepest_point, pool_near
from napari_usseg.workflow.rays import outline_by_rays
from napari_usseg.workflow.task import Task

_SPREAD = 0.12  # radii between the expected outline and the border
_LANDMARKS_SPREAD = 0.08
_WIDEST = 0.41  # where a ventricle is widest, from its base (0) to its apex (1)
_VERTICES = 48
_BOX_TOLERANCE = 0.25  # of its size, between a side of a box and of the pool in it


@dataclass(frozen=True)
class Start:
    """What is known before an engine runs.

    Attributes
    ----------
    contour : (n, 2) array
        Where the snake starts: simple, anticlockwise, in image pixels.
    expected : Placement
        What the engines are held near.
    distinct : bool
        Whether that is a distinct pool of the maximum-likelihood map.
    """

    contour: Array
    expected: Placement
    distinct: bool = False


def start_contour(task: Task, polarity: str = "auto") -> Array:
    """A simple anticlockwise contour to start from, in image pixels."""
    return find_start(task, polarity).contour


def find_start(task: Task, polarity: str = "auto", seek_pool: bool = True) -> Start:
    """The start for any prompt, or for none. A drawn contour is always its own start."""
    if task.placement is not None:
        return Start(task.placement.contour, task.placement)
    frame, kind, points = task.frame, task.prompt.kind, task.prompt.points
    if kind == "none":
        kind, points = "point", deepest_point(frame, polarity)[None]
    if kind == "point":
        guess = outline_by_rays(frame, points[0], polarity)
    elif kind == "box":
        guess = contours.ellipse_in(points, _VERTICES)
    else:
        guess = _dome(points) if kind == "landmarks" else points
    pool = None
    if seek_pool and kind != "landmarks":
        pool = pool_near(frame, guess, polarity, widen=kind != "box")
    if pool is not None and kind == "box" and not _fills(pool, points):
        pool = None
    outline = guess if pool is None else pool
    radius = contours.size_of(outline * frame.aspect) / np.sqrt(np.pi)
    spread = radius * (_LANDMARKS_SPREAD if kind == "landmarks" else _SPREAD)
    expected = Placement(outline, np.full(len(outline), spread))
    return Start(guess if kind == "contour" else outline, expected, pool is not None)


def _fills(contour: Array, box: Array) -> bool:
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
