"""Outline a structure with the multiscale snake."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.bending import is_among, snapped
from napari_usseg.geometry.window import Window
from napari_usseg.image.grey_scale import check_not_blank
from napari_usseg.snake.additions.descent import EnergyMaps, descend_on
from napari_usseg.snake.additions.evidence import evidence_of
from napari_usseg.snake.multiscale import Level
from napari_usseg.snake.nodes import Nodes
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.workflow.constraints.apply import (
    apply_constraints,
    confined,
    constrained_placement,
)
from napari_usseg.workflow.initialisation.start import find_start
from napari_usseg.workflow.result import EngineResult
from napari_usseg.workflow.segmenters.as_printed import snake_as_printed
from napari_usseg.workflow.task import Task

# The prior weights, per spread of distance, and the box's. Tuned by hand on the training
# ventricles, carotids and heads; validation ventricles also had a part in `_LEARNED_WEIGHT`.
_PROMPT_WEIGHT, _SHAPE_WEIGHT, _LEARNED_WEIGHT = 0.35, 0.5, 10.0
_BOX_WEIGHT = 12.0  # per box size beyond the box
_WITHIN_BOX = 0.65

# Set by hand.
_MARGIN = 0.25  # object sizes of image around the start
_FEWEST_CELLS = 12  # across an object; smaller ones get cells finer than a pixel
_LONGEST = 6.0  # times the resolution: the most cells along a thin object
_STROKE = 1000.0  # outweighs every other term

_DEFAULTS = SnakeOptions()


def snake_steps(task: Task, options: SnakeOptions | None = None) -> Steps[EngineResult]:
    """Run the snake, with one step for each level."""
    options = options or _DEFAULTS
    window, descent = (snake_as_printed if options.formulation == "paper" else snake_as_extended)(
        task, options
    )
    levels, energies = [], []
    for level in descent:
        levels.append(window.to_image(level.nodes.points))
        energies.append(level.energies)
        yield Step(f"Level {level.index}", len(levels) / (len(levels) + level.index), levels[-1])
    nodes = level.nodes.spline() if options.curve == "spline" else level.nodes
    contour = snapped(window.to_image(nodes.points), task.edits.pins)
    return EngineResult(confined(contour, task), tuple(levels), tuple(energies))


def snake_as_extended(task: Task, options: SnakeOptions) -> tuple[Window, Iterator[Level]]:
    """The window around the start, and the descent on the image, the prior and the edits there."""
    frame, by_region = task.frame, options.energy == "region"
    start = find_start(task, options.polarity, seek_region=by_region)
    if options.laws == "auto" and start.distinct:
        options = replace(options, laws="global")
    expected = constrained_placement(start.expected, task)
    contour = expected.contour
    if start.contour is not start.expected.contour:
        contour = apply_constraints(start.contour, task.edits, frame)

    covered = np.concatenate((contour, expected.contour))
    radius = contours.radius_of(expected.contour * frame.aspect)
    size = max(2 * radius, contours.extent_of(covered * frame.aspect) / _LONGEST)
    cell = max(size / options.resolution, min(1.0, size / _FEWEST_CELLS))
    freedom = 1 / min(max(options.hold, 1 / 3), 1)
    window = Window.around(covered, frame.aspect, cell, _MARGIN * freedom * size)
    # A mean would change the speckle's distribution, but it makes a better gradient.
    grey = frame.pick(window) if by_region else frame.average(window)
    if task.placement is None:
        check_not_blank(grey)

    odds = expected.log_odds(window, frame.aspect)
    evidence = evidence_of(grey, odds, radius / cell, options)
    if options.hold:
        evidence = evidence.plus(options.hold * _prior_term(task, window, odds, evidence))
    for strokes, weight in ((task.edits.inside, _STROKE), (task.edits.outside, -_STROKE)):
        if strokes is not None:
            evidence = evidence.plus(weight * window.share_of(strokes))
    nodes = Nodes(window.to_cells(contour), is_among(contour, task.edits.pins))
    return window, descend_on(evidence, nodes, options)


def _prior_term(task: Task, window: Window, odds: Array, evidence: EnergyMaps) -> Array:
    """The weighted log odds, by the prior or the prompt, that each cell is inside."""
    if task.placement is None:
        gain = _PROMPT_WEIGHT * odds
    else:
        gain = (_LEARNED_WEIGHT if task.placement.learned else _SHAPE_WEIGHT) * odds
    # A region, unlike an edge, can leak out of a box; and it may fill less of it than an ellipse.
    if task.prompt.kind == "box" and evidence.gain is not None:
        if task.placement is None:
            gain[odds > 0] *= _WITHIN_BOX
        gain -= _BOX_WEIGHT * window.beyond(task.prompt.points)
    return gain
