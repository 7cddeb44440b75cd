"""Refit an outline to the image around a hand edit, and thin it to vertices that can be dragged."""

from dataclasses import replace
from typing import TypedDict, Unpack, overload

import numpy as np

from napari_usseg.base.checks import as_numbers, check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import finish
from napari_usseg.base.types import Array, ImageLike, MaskLike, PointLike, PointsLike, SpacingLike
from napari_usseg.geometry import contours
from napari_usseg.geometry.bending import bell, bend, bend_curve, is_among, main_vertices, thin_out
from napari_usseg.geometry.contours import arc_positions, points_at
from napari_usseg.geometry.outline import Outline, OutlineLike
from napari_usseg.geometry.prompt import Prompt, check_on_image
from napari_usseg.geometry.validity import is_valid, simplified
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.constraints.apply import REACH, apply_constraints
from napari_usseg.workflow.constraints.outlines import constrained_outline, pin_owners
from napari_usseg.workflow.segmenters.snake import snake_steps
from napari_usseg.workflow.segmenters.symmetry import symmetrically
from napari_usseg.workflow.task import Edits, Task, check_prior

HANDLES = 36

_FEWEST_HANDLES = 10  # of a small hole or piece
_SPARE_HANDLES = 1.4  # an outline may grow by this factor before it is thinned out again
_UNMOVED = 0.05  # pixels between a pin and an outline that already passes through it
_TRUST = 0.6  # of the way to the image's border: not all, as the user just overruled it


class _RefitOptions(TypedDict, total=False):
    spacing: SpacingLike
    prior: Prior | None
    inside: MaskLike | None
    outside: MaskLike | None
    valid: MaskLike | None
    dragged_from: PointLike | None
    deleted: PointLike | None


@overload
def refit(
    image: ImageLike, contour: Outline, pins: PointsLike | None, **options: Unpack[_RefitOptions]
) -> Outline: ...
@overload
def refit(
    image: ImageLike, contour: PointsLike, pins: PointsLike | None, **options: Unpack[_RefitOptions]
) -> Array: ...
def refit(
    image: ImageLike,
    contour: OutlineLike,
    pins: PointsLike | None,
    *,
    spacing: SpacingLike = None,
    prior: Prior | None = None,
    inside: MaskLike | None = None,
    outside: MaskLike | None = None,
    valid: MaskLike | None = None,
    dragged_from: PointLike | None = None,
    deleted: PointLike | None = None,
) -> Outline | Array:
    """Bend an outline to a hand edit, and refit it to the image around the edit.

    Parameters
    ----------
    image : (rows, cols) or (rows, cols, 3 or 4) array
    contour : Outline, (n, 2) array or (rows, cols) mask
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
    Outline or (k, 2) array
        With few enough vertices to edit, and every pin among them. An (n, 2) contour gives one
        simple polygon. An `Outline` or a mask gives an `Outline`, to which strokes may add holes
        and pieces.
    """
    check_prior(prior)
    frame = Frame(image, spacing, valid)
    edits = Edits.checked(frame.shape, pins, inside, outside)
    as_polygon = (
        not isinstance(contour, Outline) and as_numbers(contour, "contour").shape != frame.shape
    )
    start = Outline.of(check_points(contour, "contour") if as_polygon else contour, name="contour")
    check_on_image(start.vertices, frame.shape, "contour")
    frame.include(start.vertices, edits.pins, edits.inside)
    sources = edits.pins.copy()
    if dragged_from is not None:
        sources[-1:] = check_points([dragged_from], "dragged point")
    is_new = start.nearest_path(edits.pins)[1] > _UNMOVED
    gaps = check_points([] if deleted is None else [deleted], "deleted point")
    edited = np.vstack((edits.pins[is_new], gaps))

    def constrained(outline: Outline, sources: Array | None = None) -> Outline:
        if as_polygon:
            return outline.with_paths([apply_constraints(outline.contour, edits, frame, sources)])
        return constrained_outline(outline, edits, frame, sources)

    outline = constrained(start, sources)
    if outline.closed and len(edited):
        outline = _settled_paths(outline, edited, frame, edits, prior)
    outline = constrained(editable(outline, edits.pins))
    return outline.contour if as_polygon else outline


@overload
def editable(contour: Outline, pins: PointsLike | None = None, count: int = HANDLES) -> Outline: ...
@overload
def editable(
    contour: PointsLike, pins: PointsLike | None = None, count: int = HANDLES
) -> Array: ...
def editable(
    contour: OutlineLike, pins: PointsLike | None = None, count: int = HANDLES
) -> Outline | Array:
    """About `count` vertices for each path, which keep its shape, area, corners and `pins`.

    A path that has few enough already keeps its own. Shorter paths than the first get fewer.
    """
    points = check_points([] if pins is None else pins, "pins")
    if not isinstance(contour, Outline):
        return _editable_polygon(check_points(contour, "contour"), points, count)
    if contour.kind == "pair":
        return contour
    if contour.kind == "curve":
        return Outline.curve(_editable_curve(contour.contour, points, count))
    owners = contour.nearest_path(points)[0]
    lengths = np.array([contours.perimeter(path) for path in contour.paths])
    counts = np.clip(count * np.sqrt(lengths / lengths[0]), min(_FEWEST_HANDLES, count), count)

    def thinned(index: int, detail: int) -> Array:
        path, own = contour.paths[index], points[owners == index]
        return _editable_polygon(path, own, detail * round(counts[index]))

    return simplified(contour, thinned)


def _editable_polygon(polygon: Array, pins: Array, count: int) -> Array:
    if not is_among(pins, polygon).all():
        polygon = bend(contours.anticlockwise(polygon), np.unique(pins, axis=0), 0.0)
    if len(polygon) <= _SPARE_HANDLES * count:
        return polygon
    polygon = contours.anticlockwise(polygon)
    return thin_out(polygon, is_among(polygon, pins), count)


def _editable_curve(curve: Array, pins: Array, count: int) -> Array:
    if not is_among(pins, curve).all():
        curve = bend_curve(curve, pins, 0.0, pins)
    if len(curve) <= _SPARE_HANDLES * count:
        return curve
    keep = is_among(curve, pins)
    keep[[0, -1]] = True
    return curve[main_vertices(curve, keep, count)]


def _settled_paths(
    outline: Outline, edited: Array, frame: Frame, edits: Edits, prior: Prior | None
) -> Outline:
    """Settle each path that was edited, unless it would then cross another."""
    owners, pinned = (pin_owners(outline, each, frame.aspect) for each in (edited, edits.pins))
    for index in np.unique(owners):
        paths = list(outline.paths)
        task = Task(frame, Prompt("contour", paths[index].copy()), edits, prior)
        if not outline.is_polygon:  # the strokes and a prior describe the whole, not one border
            task = replace(task, edits=Edits(edits.pins[pinned == index]), prior=None)
        paths[index] = _settled(paths[index], edited[owners == index], task)
        if is_valid(settled := outline.with_paths(paths)):
            outline = settled
    return outline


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
    shift = points_at(border, contours.nearest_on(border, outline)[1]) - outline
    weight = _TRUST * bell(apart / (REACH * perimeter))
    moved = (outline + weight[:, None] * shift) / aspect
    return contours.anticlockwise(contours.untangle(moved))


def _border(task: Task) -> Array:
    """The border that the image shows near the prompt's contour."""
    if task.prior is not None and task.prior.has_appearance:
        return task.prior.refine(task.frame, task.prior.blind(task.frame, task.prompt)).contour
    return finish(symmetrically(snake_steps, replace(task, prior=None))).contour
