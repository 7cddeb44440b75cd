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
    model still keeps to its pane.
    """
    sector, hollows = task.frame.sector, task.frame.hollows
    if task.placement is not None:
        if task.frame.pane is None or task.prior is None or not task.prior.is_general:
            return contour
        sector, hollows = task.frame.pane, ()
    moved, is_free = contour.copy(), ~is_among(contour, task.edits.pins)
    if (strays := is_free & contours.beyond(sector, contour)).any():
        moved[strays] = contours.points_at(sector, contours.nearest_on(sector, moved[strays])[1])
    for hollow in hollows:
        # A vertex that was just moved lies on the hollow's chord, up to rounding.
        strays = is_free & ~contours.beyond(hollow, moved + 1e-6 * (hollow.mean(axis=0) - moved))
        places = contours.nearest_on(hollow, moved[strays], closed=False)[1]
        moved[strays] = contours.points_at(hollow, places)
    if np.array_equal(moved, contour):
        return contour
    contour = moved[contours.edge_lengths(moved) > 1e-6]
    if len(contour) < 3 or not contours.signed_area(contour := contours.untangle(contour)) > 0:
        raise InputError("The prompt lies outside the scanned part of the image.")
    return contour


def check_pins(pins: Array, frame: Frame) -> None:
    """Refuse too many pins, and pins far outside the image."""
    if len(pins) > MAX_PINS:
        raise InputError(f"There are {len(pins)} pinned points; the limit is {MAX_PINS}.")
    size = np.array(frame.shape)
    if (np.abs(pins - size / 2) > 1.5 * size).any():
        raise InputError("A pinned point lies far outside the image.")
