"""Make an untrained result the same for an image and its transpose.

Sweeps, searches and rounding all have a direction. Of a task and its transpose, the same one is
always solved, so none of that can show.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from napari_usseg.base.steps import Step, Steps, relayed
from napari_usseg.geometry.contours import transposed
from napari_usseg.workflow.result import EngineResult, Segmentation
from napari_usseg.workflow.task import Task

Result = TypeVar("Result", EngineResult, Segmentation, Segmentation | None)


def symmetrically(solve: Callable[[Task], Steps[Result]], task: Task) -> Steps[Result]:
    """`solve(task)`, computed on the transposed task where `_needs_transposing` says so."""
    if task.prior is not None or not _needs_transposing(task):
        return (yield from solve(task))
    other = Task(task.frame.transposed(), task.prompt.transposed(), task.edits.transposed())
    result = yield from relayed(solve(other), _transposed_step)
    return result if result is None else result.transposed()


def _transposed_step(step: Step) -> Step:
    return step if step.contour is None else replace(step, contour=transposed(step.contour))


def _needs_transposing(task: Task) -> bool:
    """True for exactly one of a task and its transpose: for most, that the image is tall."""
    frame = task.frame
    for down, across in (frame.shape, frame.aspect, task.prompt.points.max(axis=0, initial=0)):
        if down != across:
            return bool(down > across)
    sample = frame.sample()
    mirrored = sample.swapaxes(0, 1)
    return (sample > mirrored).tobytes() > (sample < mirrored).tobytes()
