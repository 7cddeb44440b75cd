"""Let a prior place its outline, unless the image cannot support one."""

from napari_usseg.base.confidence import CHECK_BELOW
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import extent_of
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import check_not_blank
from napari_usseg.prior.model import Prior
from napari_usseg.prior.placement import Placement
from napari_usseg.workflow.any_structure import place_with_edits
from napari_usseg.workflow.task import Task

_CELLS = 48  # across an outline and its surroundings, in which two grey levels are sought


def checked_placement(task: Task) -> Placement:
    """Where the task's prior expects the outline. A prior places one on any image, even a blank."""
    frame, prior = task.frame, task.prior
    assert prior is not None
    placement = place_with_edits(task) if prior.is_general else prior.place(frame, task.prompt)
    if task.prompt.kind == "none" and frame.fans and not _is_confident(placement):
        frame.sector, placement = _only_fan_that_fits(task, prior)
    check_not_blank(_grey_around(frame, placement.contour))
    return placement


def _only_fan_that_fits(task: Task, prior: Prior) -> tuple[Array, Placement]:
    """Of the fans of a dual or quad display, the one that shows the structure, and its outline."""
    frame, found = task.frame, []
    for fan in frame.fans:
        placement = prior.place(
            Frame(frame.pixels, frame.scale, frame.valid, fan, frame.hollows), task.prompt
        )
        if _is_confident(placement):
            found.append((fan, placement))
    if len(found) != 1:
        raise InputError(
            f"The image shows {len(frame.fans)} scans. Click or draw a box in the one you mean."
        )
    return found[0]


def _is_confident(placement: Placement) -> bool:
    return (placement.confidence or 0) >= CHECK_BELOW


def _grey_around(frame: Frame, contour: Array) -> Array:
    size = max(extent_of(contour * frame.aspect), _CELLS / 2)
    return frame.pick(Window.around(contour, frame.aspect, 2 * size / _CELLS, size / 2))
