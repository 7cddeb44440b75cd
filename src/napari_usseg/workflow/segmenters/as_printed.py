"""Set up a task as each paper does: on the pixels of the whole scan, with no position prior.

Neither paper has prompts. Here a prompt, or a prior's placement, only says where to start.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.bending import is_among
from napari_usseg.geometry.masks import draw_path, rasterise
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import GreyScale, check_not_blank
from napari_usseg.snake import paper
from napari_usseg.snake.multiscale import Level
from napari_usseg.snake.nodes import Nodes
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.variational.alternation import VariationalProblem, printed_data_term
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.workflow.constraints.apply import apply_constraints
from napari_usseg.workflow.initialisation.start import find_start
from napari_usseg.workflow.task import Task

# Set by hand.
_MOST_CELLS = 1024  # across the image; a larger one is thinned
_SEED_RADIUS = 0.04  # of the image's longer side: the disc that stands for a click


def snake_as_printed(task: Task, options: SnakeOptions) -> tuple[Window, Iterator[Level]]:
    """The scan's window, and the descent on it."""
    window, maps, contour = _snake_maps_and_start(task, options)
    contour = apply_constraints(contour, task.edits, task.frame)
    start = Nodes(window.to_cells(contour), is_among(contour, task.edits.pins))
    return window, paper.descend_as_printed(maps, start, options)


def start_as_printed(task: Task, options: SnakeOptions) -> Array:
    """The contour from which the paper's snake starts, in image pixels.

    The region snake starts from the coarsest maximum-likelihood map (section 4.1), unless it is
    given a contour, as in tracking, or a prior. The edge snake starts from the prompt (4.2).
    """
    return _snake_maps_and_start(task, options)[2]


def _snake_maps_and_start(task: Task, options: SnakeOptions) -> tuple[Window, Array, Array]:
    frame = task.frame
    window, grey = _whole_scan(frame, options.resolution)
    contour = _prompted_contour(task, options.polarity)
    seed = _cells_of(contour, window, grey)
    if options.energy == "edge":
        maps = paper.gradient_map(grey)
    else:
        maps = paper.likelihood_maps(grey)
        dark_at_prompt = np.nansum((maps[0] - maps[1])[seed]) < 0
        if options.polarity == "bright" or (options.polarity == "auto" and not dark_at_prompt):
            maps = maps[::-1]
    if options.energy == "region" and task.prompt.kind != "contour" and task.placement is None:
        contour = window.to_image(paper.ml_start(maps, seed, options))
    return window, maps, contour


def variational_as_printed(
    task: Task, options: VariationalOptions
) -> tuple[Window, Array, VariationalProblem]:
    """The scan's window, the first contour, and eq. 21 on grey levels from 0 to 1."""
    frame = task.frame
    window, grey = _whole_scan(frame, _MOST_CELLS)
    contour = apply_constraints(_prompted_contour(task, options.polarity), task.edits, frame)
    problem = VariationalProblem(
        partial(printed_data_term, np.minimum(GreyScale.of(grey).amplitudes(grey), 1), options),
        options.smoothness,
        options.shape_weight,
        _cells_of(contour, window, grey),
        -(~frame.scanned(window)).astype(np.float32),
        None if task.prior is None else task.prior.shape.in_plain_norm(),
    )
    return window, contour, problem


def _whole_scan(frame: Frame, most_cells: int) -> tuple[Window, Array]:
    """Square cells that each hold one pixel, and their grey levels."""
    extent = np.array(frame.shape) * frame.aspect
    cell = max(1.0, extent.max() / most_cells)
    rows, cols = np.ceil(extent / cell).astype(int).tolist()
    step = cell / frame.aspect
    window = Window((step - 1) / 2, step, (rows, cols))
    grey = frame.pick(window)
    check_not_blank(grey)
    return window, grey


def _prompted_contour(task: Task, polarity: str) -> Array:
    """The prior's placement, or the prompt's own contour. Only without either is the image read."""
    frame, prompt = task.frame, task.prompt
    if task.placement is not None:
        return contours.anticlockwise(contours.untangle(task.placement.contour))
    if prompt.kind == "box":
        return contours.ellipse_in(prompt.points)
    if prompt.kind == "point":
        radii = _SEED_RADIUS * (frame.aspect * frame.shape).max() / frame.aspect
        return contours.ellipse_in(np.vstack([prompt.points - radii, prompt.points + radii]))
    return find_start(task, polarity, seek_region=False).contour


def _cells_of(contour: Array, window: Window, grey: Array) -> Array:
    """The cells inside a contour or, if it is thinner than a cell, on it."""
    cells = window.to_cells(contour)
    inside = rasterise(cells, window.shape)
    inside = inside if inside.any() else draw_path(cells, window.shape)
    if np.isnan(grey[inside]).all():
        raise InputError("The prompt lies outside the scanned part of the image.")
    return inside
