"""From an image and a prompt to an outline."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish, relayed
from napari_usseg.base.types import SpacingLike
from napari_usseg.geometry.contours import anticlockwise, signed_area, untangle
from napari_usseg.geometry.masks import bounds_of_contour, rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior.bundled import general_prior
from napari_usseg.prior.model import Prior
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.workflow.any_structure import suits_general_model
from napari_usseg.workflow.confidence import estimate_confidence
from napari_usseg.workflow.constraints.apply import apply_constraints, confined
from napari_usseg.workflow.placing import checked_placement
from napari_usseg.workflow.result import EngineResult, Segmentation
from napari_usseg.workflow.segmenters.registry import METHODS, SEGMENTERS
from napari_usseg.workflow.segmenters.symmetry import symmetrically
from napari_usseg.workflow.task import Edits, Task, check_optional, check_prior
from napari_usseg.workflow.vessel.finding import longitudinal_lumen


def segment(
    image: ArrayLike,
    point: ArrayLike | None = None,
    *,
    box: ArrayLike | None = None,
    contour: ArrayLike | None = None,
    landmarks: ArrayLike | None = None,
    spacing: SpacingLike = None,
    prior: Prior | None = None,
    method: str = "auto",
    pins: ArrayLike | None = None,
    inside: ArrayLike | None = None,
    outside: ArrayLike | None = None,
    valid: ArrayLike | None = None,
    snake: SnakeOptions | None = None,
    variational: VariationalOptions | None = None,
) -> Segmentation:
    """Outline one structure in one frame.

    Give one of `point`, `box`, `contour` and `landmarks`, in (row, column) pixels. A prior that was
    trained with images needs none. Nor does an engine that is named and has no prior: it starts
    from the main region of the coarsest maximum-likelihood map.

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
        From `train_prior` or `load_prior`, or a bundled one.
    method : {"auto", "snake", "variational", "appearance"}
        "auto" runs what measures best: learned appearance where the prior has it, the variational
        engine with any other prior, and `general_prior()` without one. Also without a prior,
        a `point` in a vessel that is seen along its axis gives the lumen between its two walls,
        and the snake takes `landmarks` and long or winding structures. An engine starts from the
        general model if you give that as the `prior`.
    pins : (k, 2) array, optional
        Points that the outline passes through exactly.
    inside, outside : (rows, cols) masks or (k, 2) points, optional
        Strokes or further clicks that end up inside and outside the outline.
    valid : (rows, cols) mask, optional
        False where the image is no evidence, such as another pane.
    snake : SnakeOptions, optional
    variational : VariationalOptions, optional
        The settings of each engine. With "auto", giving one selects its engine.

    Returns
    -------
    Segmentation
        `.mask`, `.contour`, `.confidence`, the `.doubtful` vertices and any `.alternatives`.

    Raises
    ------
    InputError
        A `ValueError` that names the cause.
    """
    return finish(segment_steps(**locals()))


def segment_steps(
    image: ArrayLike,
    point: ArrayLike | None = None,
    *,
    box: ArrayLike | None = None,
    contour: ArrayLike | None = None,
    landmarks: ArrayLike | None = None,
    spacing: SpacingLike = None,
    prior: Prior | None = None,
    method: str = "auto",
    pins: ArrayLike | None = None,
    inside: ArrayLike | None = None,
    outside: ArrayLike | None = None,
    valid: ArrayLike | None = None,
    snake: SnakeOptions | None = None,
    variational: VariationalOptions | None = None,
) -> Steps[Segmentation]:
    """`segment` as a generator of steps, for previews and cancelling."""
    check_choice(method, METHODS, "method")
    check_prior(prior)
    check_optional(snake, SnakeOptions, "snake setting")
    check_optional(variational, VariationalOptions, "variational setting")
    frame = Frame(image, spacing, valid)
    prompt = make_prompt(
        frame.shape, frame.aspect, point=point, box=box, contour=contour, landmarks=landmarks
    )
    settings = {"snake": snake, "variational": variational}
    if method == "auto":
        method = next((name for name, given in settings.items() if given), method)
    if method == "auto" and prompt.kind == "none" and prior is None:
        raise InputError("Give a point, box, contour or landmarks, or a prior trained with images.")
    edits = Edits.checked(frame.shape, pins, inside, outside)
    frame.include(prompt, edits.pins, edits.inside)
    if method == "auto" and prior is None and prompt.kind == "point":
        lumen = yield from symmetrically(_solve_vessel, Task(frame, prompt, edits))
        if lumen is not None:
            return lumen
    if (
        prior is None
        and method in ("auto", "appearance")
        and suits_general_model(prompt, frame.aspect)
    ):
        prior = general_prior()
    task = Task(frame, prompt, edits, prior)
    if prior is not None:
        task = replace(task, placement=checked_placement(task))
    method = _best_method(prior) if method == "auto" else method
    solve = partial(_solve, method=method, options=settings.get(method))
    return (yield from symmetrically(solve, task))


def _best_method(prior: Prior | None) -> str:
    if prior is None:
        return "snake"
    return "appearance" if prior.has_appearance else "variational"


def _solve(task: Task, method: str, options: object) -> Steps[Segmentation]:
    """The method's outline, and its outline from each other size that a click may mean."""
    segmenter = SEGMENTERS[method].segmenter
    result = _finished(task, (yield from segmenter(task, options)), method)
    alternatives, waiting = [], Step("Other sizes", 1.0, result.contour)
    for placement in () if task.placement is None else task.placement.alternatives:
        other = replace(task, placement=placement)
        with suppress(InputError):  # the hand edits rule it out
            outline = yield from relayed(segmenter(other, options), lambda _: waiting)
            alternatives.append(_finished(other, outline, method))
    return replace(result, alternatives=tuple(alternatives))


def _solve_vessel(task: Task) -> Steps[Segmentation | None]:
    """The lumen, if the click is in a vessel along its axis: no model of compact shapes fits it."""
    contour = longitudinal_lumen(task.frame, task.prompt.points[0])
    if contour is None:
        return None
    yield Step("Outlining the lumen", 1.0, contour)
    return _finished(task, EngineResult(contour), "vessel")


def _finished(task: Task, outline: EngineResult, method: str) -> Segmentation:
    found = anticlockwise(untangle(outline.contour))
    found = confined(found, task) if method == "appearance" else found
    found = apply_constraints(found, task.edits, task.frame)
    labels = None
    if task.prior is None or task.placement is None:
        mask = rasterise(found, task.frame.shape)
    else:
        labels = task.prior.labels(task.frame, task.placement, found)
        mask = labels == task.prior.value
    if not signed_area(found) > 0 or not mask[bounds_of_contour(found)].any():
        raise InputError("The outline found there holds no pixel of the image.")
    confidence, doubtful = estimate_confidence(found, task, is_whole=method != "vessel")
    progress = outline.levels, outline.energies
    return Segmentation(mask, found, confidence, doubtful, method, *progress, labels)
