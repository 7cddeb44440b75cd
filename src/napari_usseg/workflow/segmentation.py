"""From an image and a prompt to an outline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps, finish
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.prior.model import Prior
from napari_usseg.speckle.frame import Frame
from napari_usseg.workflow.result import Segmentation
from napari_usseg.workflow.task import Edits, Task

if TYPE_CHECKING:
    from napari_usseg.snake.options import SnakeOptions
    from napari_usseg.variational.options import VariationalOptions

METHODS = ("auto", "snake", "variational")


def segment_steps(
    image: Any,
    *,
    point: Any = None,
    box: Any = None,
    contour: Any = None,
    landmarks: Any = None,
    spacing: Any = None,
    prior: Prior | None = None,
    method: str = "auto",
    pins: Any = None,
    inside: Any = None,
    outside: Any = None,
    valid: Any = None,
    snake: SnakeOptions | None = None,
    variational: VariationalOptions | None = None,
) -> Steps[Segmentation]:
    """`segment` as a generator of steps."""
    check_choice(method, METHODS, "method")
    frame = Frame(image, spacing, valid)
    prompt = make_prompt(
        frame.shape, frame.aspect, point=point, box=box, contour=contour, landmarks=landmarks
    )
    if prompt.kind == "none" and prior is None:
        raise InputError("Give a point, box, contour or landmarks, or a prior trained with images.")
    edits = Edits.checked(frame.shape, pins, inside, outside)
    task = Task(frame, prompt, edits, prior, None if prior is None else prior.place(frame, prompt))
    if method == "variational":
        from napari_usseg.workflow.by_variational import variational_steps

        outline = yield from variational_steps(task, variational)
    else:
        from napari_usseg.workflow.by_snake import snake_steps

        outline = yield from snake_steps(task, snake)
    found = outline.contour
    doubtful = np.zeros(len(found), dtype=bool)
    mask = rasterise(found, frame.shape)
    return Segmentation(mask, found, 0.0, doubtful, method, outline.levels, outline.energies)


def segment(image: Any, **arguments: Any) -> Segmentation:
    """Outline one structure."""
    return finish(segment_steps(image, **arguments))
