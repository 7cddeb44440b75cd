"""From an image and a prompt to an outline."""

from typing import Any

import numpy as np

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps, finish
from napari_usseg.geometry.contours import anticlockwise, signed_area, untangle
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.prior.model import Prior
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.speckle.frame import Frame
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.workflow.by_snake import snake_steps
from napari_usseg.workflow.by_variational import variational_steps
from napari_usseg.workflow.confidence import judge
from napari_usseg.workflow.editing import honour
from napari_usseg.workflow.result import Outline, Segmentation
from napari_usseg.workflow.task import Edits, Task

METHODS = ("auto", "snake", "variational")


def segment(image: Any, point: Any = None, **arguments: Any) -> Segmentation:
    """Outline one structure in one frame.

    Give one of `point`, `box`, `contour` and `landmarks`, or none with a prior that was trained
    with images. Coordinates are (row, column) pixels. All but `image` and `point` are keywords.

    Parameters
    ----------
    image : (rows, cols) or (rows, cols, 3 or 4) array
        Any real dtype and grey scale. NaN, masked and coloured pixels are no evidence.
    point : (row, col)
        Inside the structure.
    box : (top, left, bottom, right)
    contour : (n, 2) array
        A rough outline.
    landmarks : (3, 2) array
        The apex and both hinges, in any order.
    spacing : (row_mm, col_mm) or float, optional
    prior : Prior, optional
        From `train_prior`, `load_prior` or `ventricle_prior`.
    method : {"auto", "snake", "variational"}
        "auto" runs what measures best: learned appearance where the prior has it, the variational
        engine with any other prior, and the snake without one.
    pins : (k, 2) array, optional
        Points that the outline passes through exactly.
    inside, outside : (rows, cols) masks, optional
        Strokes that end up inside and outside the outline.
    valid : (rows, cols) mask, optional
        False where the image is no evidence, such as another pane.
    snake : SnakeOptions, optional
    variational : VariationalOptions, optional
        The settings of each engine. With "auto", giving one selects its engine.

    Raises
    ------
    InputError
        A `ValueError` that names the cause.
    """
    return finish(segment_steps(image, point, **arguments))


def segment_steps(
    image: Any,
    point: Any = None,
    *,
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
    """`segment` as a generator of steps, for previews and cancelling."""
    check_choice(method, METHODS, "method")
    if not isinstance(prior, Prior | None):
        raise InputError(f"The prior must be a Prior, not {type(prior).__name__}; see load_prior.")
    frame = Frame(image, spacing, valid)
    prompt = make_prompt(
        frame.shape, frame.aspect, point=point, box=box, contour=contour, landmarks=landmarks
    )
    if prompt.kind == "none" and prior is None:
        raise InputError("Give a point, box, contour or landmarks, or a prior trained with images.")
    edits = Edits.checked(frame.shape, pins, inside, outside)
    placement = None if prior is None else prior.place(frame, prompt)
    task = Task(frame, prompt, edits, prior, placement)

    if method == "auto":
        method = "snake" if snake else "variational" if variational else _best_method(prior)
    if method == "appearance" and placement is not None:
        outline = Outline(placement.contour)
    elif method == "variational":
        outline = yield from variational_steps(task, variational)
    else:
        outline = yield from snake_steps(task, snake)

    found = honour(anticlockwise(untangle(outline.contour)), edits, frame)
    mask = rasterise(found, frame.shape)
    if not signed_area(found) > 0 or not _touches(mask, found):
        raise InputError("The outline found there holds no pixel of the image.")
    confidence, doubtful = judge(found, frame, placement)
    return Segmentation(mask, found, confidence, doubtful, method, outline.levels, outline.energies)


def _best_method(prior: Prior | None) -> str:
    return "snake" if prior is None else "appearance" if prior.has_appearance else "variational"


def _touches(mask: np.ndarray, contour: np.ndarray) -> bool:
    (top, left), (bottom, right) = np.maximum([contour.min(0), contour.max(0) + 1], 0).astype(int)
    return bool(mask[top:bottom, left:right].any())
