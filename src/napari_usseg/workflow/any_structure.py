"""When the general model applies, and how further clicks steer it."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import some_pixels
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.geometry.topology import contains
from napari_usseg.prior.placement import Placement
from napari_usseg.workflow.constraints.apply import apply_constraints
from napari_usseg.workflow.initialisation.start import check_in_scan
from napari_usseg.workflow.task import Edits, Task

# Set by hand.
_LONGEST_PERIMETER = 6.6  # object sizes: that of an ellipse seven times as long as it is wide
_OUTLINE_POINTS = 48  # a shaky hand adds no length at this spacing
_CHANGE_COST = 0.2  # object sizes by which another outline must fit the edits better
_DOUBT_COST = 0.04  # and more of them, for each unit of log odds by which it is less confident
_OVERRULED = 0.1  # object sizes by which edits move an outline that is then judged afresh
_MOST_PIXELS = 200  # of a stroke, that are tested


def is_compact(contour: Array, aspect: Array) -> bool:
    """Whether the general model's 32 points can describe a contour: it is not long or winding."""
    ring = contours.resample(contour * aspect, _OUTLINE_POINTS)
    return contours.perimeter(ring) < _LONGEST_PERIMETER * contours.size_of(ring)


def suits_general_model(prompt: Prompt, aspect: Array) -> bool:
    """Whether a prompt may mark a compact structure. Landmarks mark a ventricle's anatomy."""
    if prompt.kind == "box":
        return is_compact(contours.ellipse_in(prompt.points), aspect)
    return is_compact(prompt.points, aspect) if prompt.kind == "contour" else prompt.kind == "point"


def place_with_edits(task: Task) -> Placement:
    """The general model's outline that agrees best with the hand edits, refitted to them."""
    frame, prior, edits = task.frame, task.prior, task.edits
    assert prior is not None
    if task.prompt.kind == "point":
        check_in_scan(frame, task.prompt.points[0])
    first = prior.place(frame, task.prompt)
    options = [replace(first, alternatives=()), *first.alternatives]
    marks = some_pixels(edits.inside, _MOST_PIXELS), some_pixels(edits.outside, _MOST_PIXELS)
    misfits = np.array([_misfit(each.contour, frame.aspect, edits, *marks) for each in options])
    best = int((misfits + _switching_costs(options)).argmin())
    chosen = options.pop(best)
    if misfits[best] > 0:
        bent = apply_constraints(chosen.contour, edits, frame)
        if is_compact(bent, frame.aspect):
            refitted = prior.place(frame, Prompt("contour", contours.anticlockwise(bent)))
            chosen = replace(refitted, confidence=chosen.confidence)
    if misfits[best] > _OVERRULED:
        # The search judged an outline that the edits have since changed.
        forced = contours.anticlockwise(apply_constraints(chosen.contour, edits, frame))
        confidence = prior.confidence_in(frame, task.prompt, forced)
        chosen = replace(chosen, confidence=min(confidence, chosen.confidence or 0.0))
    rivals = np.delete(misfits, best) <= misfits[best] + _CHANGE_COST
    return replace(
        chosen, alternatives=tuple(x for x, ok in zip(options, rivals, strict=True) if ok)
    )


def _switching_costs(options: list[Placement]) -> Array:
    """Counts against leaving the first outline. Any tiny one obeys a click outside, for example."""
    confidences = np.clip([each.confidence or 0.0 for each in options], 1e-9, 1 - 1e-9)
    odds = np.log(confidences / (1 - confidences))
    return np.append(0, _CHANGE_COST + _DOUBT_COST * np.maximum(odds[0] - odds[1:], 0))


def _misfit(contour: Array, aspect: Array, edits: Edits, inside: Array, outside: Array) -> float:
    """How far the contour must move to obey the edits, in object sizes."""
    wrong = [edits.pins, inside[~contains(contour, inside)], outside[contains(contour, outside)]]
    distances = contours.nearest_on(contour * aspect, np.vstack(wrong) * aspect)[0]
    return float(distances.max(initial=0) / contours.size_of(contour * aspect))
