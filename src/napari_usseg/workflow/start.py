"""Where the outline starts, and how far from there the true border may lie."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.prior.placement import Placement
from napari_usseg.workflow.pool import outline_around
from napari_usseg.workflow.task import Task

S = dict(box=0.12, corner=0.0, contour=0.12, point=0.12, landmarks=0.1, widest=0.36, power=2.0)
_VERTICES = 48


def start_contour(task: Task) -> Array:
    """A simple anticlockwise contour to start from, in image pixels."""
    return expected_outline(task).contour


def expected_outline(task: Task) -> Placement:
    """The prior's placement or, without a prior, what the prompt alone says."""
    if task.placement is not None:
        return task.placement
    kind, points = task.prompt.kind, task.prompt.points
    if kind == "box":
        contour = contours.ellipse_in(points, _VERTICES)
    elif kind == "contour":
        contour = points
    elif kind == "landmarks":
        contour = _dome(points)
    else:
        contour = outline_around(task.frame, points[0])
    radius = np.sqrt(contours.signed_area(contour * task.frame.aspect) / np.pi)
    spread = np.full(len(contour), S[kind] * radius)
    if kind == "box":
        spread *= 1 + S["corner"] * np.sin(np.arange(_VERTICES) * (4 * np.pi / _VERTICES)) ** 2
    return Placement(contour, spread)


def _dome(landmarks: Array) -> Array:
    """An ellipse through the apex, cut off between the hinges."""
    apex, first, second = landmarks
    base = (first + second) / 2
    cut = np.arccos(-S["widest"] / (1 - S["widest"]))
    angle = np.linspace(-cut, cut, _VERTICES + 1)[:, None]
    height = S["widest"] + (1 - S["widest"]) * np.cos(angle)
    return base + height * (apex - base) + np.sin(angle) / np.sin(cut) * (first - base)
