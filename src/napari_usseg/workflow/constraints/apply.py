"""Apply hand edits and the scan's edge to one polygon, whichever engine found it."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.bending import bend, is_among, snapped
from napari_usseg.image.frame import Frame
from napari_usseg.prior.placement import Placement
from napari_usseg.workflow.constraints.strokes import Strokes, apply_strokes
from napari_usseg.workflow.task import Edits, Task

MAX_PINS = 500
REACH = 0.18
"""The share of the perimeter, to either side of an edit, that follows it."""


def apply_constraints(
    contour: Array, edits: Edits, frame: Frame, sources: Array | None = None
) -> Array:
    """The contour with every pin as an exact vertex, and every stroke on its right side.

    Each pin draws the part of the contour nearest to it, or to its entry in `sources`. The contour
    changes only near the edits and stays a simple polygon. Edits that contradict each other raise
    an `InputError`.
    """
    check_pins(edits.pins, frame)
    strokes = Strokes.around(contour, edits)
    if strokes is None and is_among(edits.pins, contour).all():
        return contour
    distinct = np.unique(edits.pins @ np.array([1, 1j]), return_index=True)[1]
    pins, aspect = edits.pins[distinct], frame.aspect
    sources = pins if sources is None else sources[distinct]
    outline = contours.anticlockwise(contour) * aspect
    reach = REACH * contours.perimeter(outline)
    outline = bend(outline, pins * aspect, reach, sources * aspect) / aspect
    if strokes is not None:
        outline = apply_strokes(outline, strokes, pins, aspect, reach)
    return snapped(outline, pins)


def constrained_placement(expected: Placement, task: Task) -> Placement:
    """An expected outline made simple and bent to the task's edits; its spread follows."""
    simple = contours.anticlockwise(contours.untangle(expected.contour))
    contour = apply_constraints(simple, task.edits, task.frame)
    if contour is expected.contour:
        return expected
    spread = expected.spread_at(contours.nearest_on(expected.contour, contour)[1])
    return replace(expected, contour=contour, spread=spread)


def confined(contour: Array, task: Task) -> Array:
    """The contour with its vertices outside the scan moved onto the scan's edge.

    Pins stay, and a prior may carry an outline across that edge, as experts do. The general
    model still keeps to its pane, and out of a curved probe.
    """
    if task.placement is not None and not (task.prior is not None and task.prior.is_general):
        return contour
    frame, is_free = task.frame, ~is_among(contour, task.edits.pins)
    limit = frame.sector if task.placement is None else frame.pane
    moved = contour.copy() if limit is None else _moved_into(limit, contour, is_free)
    for hollow in frame.hollows:
        # A vertex behind the probe lands on the hollow's chord, up to rounding.
        near = _moved_into(frame.sector, moved, is_free)
        strays = is_free & ~contours.beyond(hollow, near + 1e-6 * (hollow.mean(axis=0) - near))
        places = contours.nearest_on(hollow, near[strays], closed=False)[1]
        moved[strays] = contours.points_at(hollow, places)
    if np.array_equal(moved, contour):
        return contour
    contour = moved[contours.edge_lengths(moved) > 1e-6]
    if len(contour) < 3 or not contours.signed_area(contour := contours.untangle(contour)) > 0:
        raise InputError("The prompt lies outside the scanned part of the image.")
    return contour


def _moved_into(convex: Array, contour: Array, is_free: Array) -> Array:
    """A copy of the contour with its free vertices beyond a convex polygon moved onto it."""
    moved = contour.copy()
    if (strays := is_free & contours.beyond(convex, contour)).any():
        moved[strays] = contours.points_at(convex, contours.nearest_on(convex, moved[strays])[1])
    return moved


def check_pins(pins: Array, frame: Frame) -> None:
    """Refuse too many pins, and pins far outside the image."""
    if len(pins) > MAX_PINS:
        raise InputError(f"There are {len(pins)} pinned points; the limit is {MAX_PINS}.")
    size = np.array(frame.shape)
    if (np.abs(pins - size / 2) > 1.5 * size).any():
        raise InputError("A pinned point lies far outside the image.")
