"""The start contour and both engines, from layers to layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Layer, Shapes
from napari.utils.colormaps import ensure_colormap

from napari_usseg.annotation.outlining import segmenting
from napari_usseg.base import palette
from napari_usseg.base.errors import InputError
from napari_usseg.base.ranges import Formulation
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt, make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.io.record import Record
from napari_usseg.plugin.functions.signatures import with_options
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.prompts import read_prompt
from napari_usseg.plugin.layers.stack import on_one_frame
from napari_usseg.plugin.layers.view import View, view_of
from napari_usseg.prior.model import Prior
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.speckle.noise import Polarity
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.workflow.editing import editable
from napari_usseg.workflow.initialisation.start import start_contour
from napari_usseg.workflow.result import Segmentation
from napari_usseg.workflow.segmenters.as_printed import start_as_printed
from napari_usseg.workflow.task import Task

ENGINE_OPTIONS: dict[str, Any] = {"snake": SnakeOptions, "variational": VariationalOptions}


def start_steps(
    view: View, prompt: Prompt | None, prior: Prior | None, **options: Any
) -> Steps[Array]:
    """The work of `start_layers`, for any thread."""
    snake = (SnakeOptions.paper if options["formulation"] == "paper" else SnakeOptions)(**options)
    frames, setting = view.frames, view.source.setting_at(() if prompt is None else prompt.points)
    marked = {} if prompt is None else {prompt.kind: prompt.points}

    def steps() -> Steps[Array]:
        yield Step("Placing the start contour", 0.0)
        frame = Frame(frames[view.frame], **setting)
        checked = make_prompt(frame.shape, frame.aspect, **marked)
        placement = None if prior is None else prior.place(frame, checked)
        task = Task(frame, checked, prior=prior, placement=placement)
        if snake.formulation == "paper":
            return start_as_printed(task, snake)
        return start_contour(task, snake.polarity)

    return steps()


def start_layers(
    image: Image,
    prompt: Layer | None = None,
    prior: Prior | None = None,
    *,
    polarity: Polarity = "auto",
    formulation: Formulation = "extended",
    frame: int | None = None,
) -> list[Layer]:
    """The contour from which the engines start, as a Shapes layer with few enough vertices to edit.

    Without a prompt or a prior, it comes from the coarsest maximum-likelihood map.

    Parameters
    ----------
    image, prompt, prior, frame
        As in `segment_layers`.
    polarity : "auto", "dark" or "bright"
        Whether the object is darker or brighter than what surrounds it.
    formulation : "extended" or "paper"
        "paper" traces the coarsest maximum-likelihood map at the prompt, even where it leaks.
        "extended" does so only where the map shows a distinct region.
    """
    view = view_of(image, frame)
    options = {"polarity": polarity, "formulation": formulation}
    contour = finish(start_steps(view, read_prompt(prompt, view), prior, **options))
    return [polygon_layer(view, "start", contour, palette.PROMPT)]


def segment_layers(
    image: Image,
    prompt: Layer | None = None,
    prior: Prior | None = None,
    *,
    frame: int | None = None,
    **options: Any,
) -> list[Layer]:
    """Outline one structure, or all those of the prior.

    Parameters
    ----------
    image : Image layer
    prompt : Points, Shapes or Labels layer, optional
        One point, three landmarks, a box, an ellipse, a polygon or a painted label.
    prior : Prior, optional
    frame : int, optional
    **options
        Further arguments of `napari_usseg.segment`.

    Returns
    -------
    list of layers
        Labels and Shapes. Each holds the `Segmentation` in `metadata["segmentation"]`. Where there
        are several structures, holes or pieces, the shapes have a "label" feature.
    """
    view = view_of(image, frame)
    record = Record(prompt=required_prompt(prompt, view))
    result = finish(segmenting(view.source, view.frame, record, prior, **options))
    return _result_layers(view, result, prior)


def engine_arguments(method: str, **options: Any) -> dict[str, Any]:
    """The arguments of `napari_usseg.segment` that run the snake or the variational engine."""
    return {"method": method, method: ENGINE_OPTIONS[method](**options)}


@with_options(SnakeOptions)
def snake_layers(
    image: Image,
    prompt: Layer | None = None,
    prior: Prior | None = None,
    *,
    show_levels: bool = False,
    frame: int | None = None,
    **options: Any,
) -> list[Layer]:
    """`segment_layers` by the multiscale snake.

    Parameters
    ----------
    image, prompt, prior, frame
        As in `segment_layers`.
    show_levels : bool
        Add a Shapes layer with the contour after each level.
    """
    layers = segment_layers(
        image, prompt, prior, frame=frame, **engine_arguments("snake", **options)
    )
    if show_levels:
        view, result = view_of(image, frame), layers[0].metadata["segmentation"]
        layers.append(style.new_shapes(view, "levels", palette.PROMPT))
        show_series(layers[-1], view, result.levels)
    return layers


@with_options(VariationalOptions)
def variational_layers(
    image: Image,
    prompt: Layer | None = None,
    prior: Prior | None = None,
    *,
    frame: int | None = None,
    **options: Any,
) -> list[Layer]:
    """`segment_layers` by the variational engine.

    Parameters
    ----------
    image, prompt, prior, frame
        As in `segment_layers`.
    """
    arguments = engine_arguments("variational", **options)
    return segment_layers(image, prompt, prior, frame=frame, **arguments)


def required_prompt(layer: Layer | None, view: View, label: int = 1) -> Prompt | None:
    """`read_prompt`, but a layer that marks nothing on the frame is an error."""
    prompt = read_prompt(layer, view, label)
    if layer is not None and prompt is None:
        raise InputError(f"{layer.name} marks nothing on frame {view.frame} of {view.layer.name}.")
    return prompt


def polygon_layer(view: View, name: str, contour: Array, colour: str) -> Shapes:
    """A Shapes layer with one editable polygon."""
    layer = style.new_shapes(view, name, colour)
    style.set_shapes(layer, view, [editable(contour)])
    return layer


def show_series(layer: Shapes, view: View, contours: Sequence[Array]) -> None:
    """Draw successive contours, from violet for the first to yellow for the last."""
    colours = ensure_colormap("plasma").map(np.linspace(1, 0.25, len(contours) or 1)[::-1])
    paths = [np.vstack([contour, contour[:1]]) for contour in contours]
    layer.current_edge_width = style.line_width(view) / 2
    style.set_shapes(layer, view, paths, "path", colours)


def _result_layers(view: View, result: Segmentation, prior: Prior | None) -> list[Layer]:
    """The prompted structure's shapes come first."""
    first, labels = 1 if prior is None else prior.value, result.labels
    others = (int(label) for label in np.unique(labels) if label not in (0, first))
    outlines = {first: result.outline} | {n: Outline.from_mask(labels == n) for n in others}
    paths = [(label, path) for label, each in outlines.items() for path in editable(each).paths]
    shapes = style.new_shapes(view, "outline", palette.colour_of(first))
    colours = [palette.colour_of(label) for label, _ in paths]
    style.set_shapes(shapes, view, [path for _, path in paths], colours=colours)
    if len(paths) > 1:
        shapes.features = {"label": [label for label, _ in paths]}
    layers = [style.new_labels(view, "mask", on_one_frame(view, labels)), shapes]
    for layer in layers:
        layer.metadata["segmentation"] = result
    return layers
