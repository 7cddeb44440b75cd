"""Refit an outline to the image around a hand edit, and thin it to vertices that can be dragged."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import finish
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.bending import bell, bend, is_among, thin_out
from napari_usseg.geometry.contours import arc_positions, points_at
from napari_usseg.geometry.prompt import Prompt, make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.constraints.apply import REACH, apply_constraints
from napari_usseg.workflow.segmenters.snake import snake_steps
from napari_usseg.workflow.segmenters.symmetry import symmetrically
from napari_usseg.workflow.task import Edits, Task, check_prior

HANDLES = 36

_SPARE_HANDLES = 1.4  # an outline may grow by this factor before it is thinned out again
_UNMOVED = 0.05  # pixels between a pin and an outline that already passes through it
_TRUST = 0.6  # of the way to the border that the image shows, which misled before at this place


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
    check_prior(prior)
    frame = Frame(image, spacing, valid)
    edits = Edits.checked(frame.shape, pins, inside, outside)
    start = make_prompt(frame.shape, frame.aspect, contour=contour).points
    sources = edits.pins.copy()
    if dragged_from is not None:
        sources[-1:] = check_points([dragged_from], "dragged point")
    is_new = contours.nearest_on(start, edits.pins)[0] > _UNMOVED
    gaps = check_points([] if deleted is None else [deleted], "deleted point")
    edited = np.vstack((edits.pins[is_new], gaps))

    outline = apply_constraints(start, edits, frame, sources)
    if len(edited):
        outline = _settled(outline, edited, Task(frame, Prompt("contour", outline), edits, prior))
    return apply_constraints(editable(outline, edits.pins), edits, frame)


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


def _settled(outline: Array, edited: Array, task: Task) -> Array:
    """Draw the stretches around the `edited` points towards the border that the image shows."""
    aspect, pins = task.frame.aspect, task.edits.pins
    try:
        border = _border(task)
    except InputError:  # the image shows nothing there, and the edit must stand all the same
        return outline
    outline = outline * aspect
    at, perimeter = arc_positions(outline)
    border = apply_constraints(border, Edits(pins), task.frame) * aspect
    centres, _ = arc_positions(outline, contours.nearest_on(outline, edited * aspect)[1])
    apart = contours.apart(at, centres, perimeter).min(axis=1)
    pull = points_at(border, contours.nearest_on(border, outline)[1]) - outline
    weight = _TRUST * bell(apart / (REACH * perimeter))
    moved = (outline + weight[:, None] * pull) / aspect
    return contours.anticlockwise(contours.untangle(moved))


def _border(task: Task) -> Array:
    """The border that the image shows near the prompt's contour."""
    if task.prior is not None and task.prior.has_appearance:
        return task.prior.refine(task.frame, task.prior.blind(task.frame, task.prompt)).contour
    return finish(symmetrically(snake_steps, replace(task, prior=None))).contour
