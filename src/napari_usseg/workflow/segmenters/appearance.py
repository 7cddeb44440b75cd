"""Outline a structure with the appearance that a prior learned from images."""

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.workflow.result import EngineResult
from napari_usseg.workflow.task import Task


def appearance_steps(task: Task, options: None = None) -> Steps[EngineResult]:
    """Return the outline that the prior's networks placed. The method has no settings."""
    if task.placement is None or not task.placement.learned:
        raise InputError(
            "The appearance method needs a prior that was trained with images; "
            "without one, it takes only a click, or a box or outline that is not long and thin."
        )
    yield Step("Learned appearance", 1.0, task.placement.contour)
    return EngineResult(task.placement.contour)
