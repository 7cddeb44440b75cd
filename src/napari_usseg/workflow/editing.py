"""Hand edits: bend an outline through pinned points, and refit it to the image around an edit."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import finish
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.base_line import points_at
from napari_usseg.geometry.bending import arc_positions, bell, bend, is_among, thin_out
from napari_usseg.geometry.prompt import Prompt, clean_polygon
from napari_usseg.prior.model import Prior
from napari_usseg.speckle.frame import Frame
from napari_usseg.workflow.strokes import Strokes, respect
from napari_usseg.workflow.task import Edits, Task

HANDLES = 36
MAX_PINS = 500

_SPARE_HANDLES = 1.4  # an outline may grow by this factor before it is thinned out again
_UNMOVED = 0.05  # pixels between a pin and an outline that already passes through it
_REACH = 0.18  # of the perimeter, to either side of an edit
_TRUST = 0.6  # of the way to the border that the image shows, which misled before at this place


def honour(contour: Array, edits: Edits, frame: Frame) -> Array:
    """The contour with every pin as an exact vertex, and every stroke on its right side.

    It changes only near the edits and stays a simple polygon. Edits that contradict each other
    raise an `InputError`.
    """
    return _honour(contour, edits, frame, edits.pins)


def refit(
    image: Any,
    contour: Any,
    pins: Any,
    *,
    spacing: Any = None,
    prior: Prior | None = None,
    inside: Any = None,
    outside: Any = None,
    valid: Any = None,
    dragged_from: Any = None,
    deleted: Any = None,
) -> Array:
    """Let an outline follow a hand edit, and settle on the image around it.

    Parameters
    ----------
    image : (rows, cols) or (rows, cols, 3 or 4) array
    contour : (n, 2) array
        The outline before the edit, or without the vertex that was deleted.
    pins : (m, 2) array
        Every point that the user placed, the newest last. Those off the outline are the edit.
    spacing : (row_mm, col_mm), one number, or None
    prior : Prior, optional
        If it has learned appearance, that is the evidence; otherwise the snake's is.
    inside, outside, valid : (rows, cols) masks, optional
        As in `segment`.
    dragged_from : (row, col), optional
        Where the last pin was picked up. By default it pulls the outline's nearest point, which
        cannot slide a corner along the outline.
    deleted : (row, col), optional
        The vertex that was removed. The outline settles across the gap.

    Returns
    -------
    (k, 2) array
        A simple polygon with few enough vertices to edit. Every pin is one of them.
    """
    frame = Frame(image, spacing, valid)
    edits = Edits.checked(frame.shape, pins, inside, outside)
    start = clean_polygon(contour)
    sources = edits.pins.copy()
    if dragged_from is not None:
        sources[-1:] = check_points([dragged_from], "dragged point")
    is_new = contours.nearest_on(start, edits.pins)[0] > _UNMOVED
    gaps = check_points([] if deleted is None else [deleted], "deleted point")
    edited = np.vstack((edits.pins[is_new], gaps))

    outline = _honour(start, edits, frame, sources)
    if len(edited):
        outline = _settled(outline, edited, Task(frame, Prompt("contour", outline), edits, prior))
    return honour(editable(outline, edits.pins), edits, frame)


def editable(contour: Any, pins: Any = None, count: int = HANDLES) -> Array:
    """About `count` vertices that keep a contour's shape, area, corners and `pins`.

    A contour that has few enough already keeps its own.
    """
    points = check_points([] if pins is None else pins, "pins")
    outline = check_points(contour, "contour")
    if not is_among(points, outline).all():
        outline = bend(contours.anticlockwise(outline), np.unique(points, axis=0), 0.0)
    if len(outline) <= _SPARE_HANDLES * count:
        return outline
    outline = contours.anticlockwise(outline)
    return thin_out(outline, is_among(outline, points), count)


def _honour(contour: Array, edits: Edits, frame: Frame, sources: Array) -> Array:
    """`honour`, with each pin drawing the part of the contour that is nearest to its source."""
    _check_pins(edits.pins, frame)
    strokes = Strokes.around(contour, edits)
    if strokes is None and is_among(edits.pins, contour).all():
        return contour
    distinct = np.unique(edits.pins @ np.array([1, 1j]), return_index=True)[1]
    pins, aspect = edits.pins[distinct], frame.aspect
    outline = contours.anticlockwise(contour) * aspect
    reach = _REACH * contours.edge_lengths(outline).sum()
    outline = bend(outline, pins * aspect, reach, sources[distinct] * aspect) / aspect
    if strokes is not None:
        outline = respect(outline, strokes, pins, aspect, reach)
    for pin in pins:  # scaling by the aspect and back may have cost the last digit
        outline[np.abs(outline - pin).sum(axis=1).argmin()] = pin
    return outline


def _check_pins(pins: Array, frame: Frame) -> None:
    if len(pins) > MAX_PINS:
        raise InputError(f"There are {len(pins)} pinned points; the limit is {MAX_PINS}.")
    size = np.array(frame.shape)
    if (np.abs(pins - size / 2) > 1.5 * size).any():
        raise InputError("A pinned point lies far outside the image.")


def _settled(outline: Array, edited: Array, task: Task) -> Array:
    """Draw the stretches around the `edited` points towards the border that the image shows."""
    aspect, pins = task.frame.aspect, task.edits.pins
    try:
        border = _border(task)
    except InputError:  # the image shows nothing there, and the edit must stand all the same
        return outline
    outline = outline * aspect
    at, perimeter = arc_positions(outline)
    border = honour(border, Edits(pins), task.frame) * aspect
    centres, _ = arc_positions(outline, contours.nearest_on(outline, edited * aspect)[1])
    apart = np.abs((at[:, None] - centres + perimeter / 2) % perimeter - perimeter / 2).min(axis=1)
    pull = points_at(border, contours.nearest_on(border, outline)[1]) - outline
    weight = _TRUST * bell(apart / (_REACH * perimeter))
    moved = (outline + weight[:, None] * pull) / aspect
    return contours.anticlockwise(contours.untangle(moved))


def _border(task: Task) -> Array:
    """The border that the image shows near the prompt's contour."""
    if task.prior is not None and task.prior.has_appearance:
        return task.prior.refine(task.frame, task.prior.blind(task.frame, task.prompt)).contour
    from napari_usseg.workflow.by_snake import snake_steps  # which imports `honour` from here

    return finish(snake_steps(replace(task, prior=None))).contour
