"""Outline a structure with the multiscale snake."""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.window import Window
from napari_usseg.snake.energy import Evidence
from napari_usseg.snake.evidence import edge_evidence, region_evidence
from napari_usseg.snake.multiscale import descend
from napari_usseg.snake.nodes import Nodes, is_outline
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.workflow.result import Outline
from napari_usseg.workflow.start import find_start
from napari_usseg.workflow.task import Task

B = dict(margin=0.5, hold=0.35, wall=0.5, learned=10.0, prior=1.0)
_FEWEST_CELLS = 12
_LONGEST = 4.0  # times the resolution: the most cells along a thin object


@dataclass(frozen=True)
class Problem:
    """A task as the snake sees it, in the cells of a window."""

    window: Window
    evidence: Evidence
    start: Nodes


def snake_steps(task: Task, options: SnakeOptions | None = None) -> Steps[Outline]:
    """Run the snake, with one step for each level."""
    options = options or SnakeOptions()
    problem = pose(task, options)
    levels, energies = [], []
    for level in descend(problem.evidence, problem.start, options):
        levels.append(problem.window.to_image(level.nodes.points))
        energies.append(level.energies)
        yield Step(f"Level {level.index}", len(levels) / (len(levels) + level.index), levels[-1])
    nodes = level.nodes.spline() if options.curve == "spline" else level.nodes
    contour = problem.window.to_image(nodes.points)
    if task.placement is None:  # a prior may carry the outline across the scan's edge
        contour = _within(task.frame.sector, contour, nodes.pinned)
    return Outline(contour, tuple(levels), tuple(energies))


def pose(task: Task, options: SnakeOptions) -> Problem:
    """Read the image around the start, and turn it, the prior and the edits into evidence."""
    frame, by_region = task.frame, options.energy == "region"
    start = find_start(task, options.polarity, seek_pool=by_region)
    expected = start.expected
    covered = np.concatenate((start.contour, expected.contour))
    radius = np.sqrt(contours.signed_area(expected.contour * frame.aspect) / np.pi)
    size = max(2 * radius, (np.ptp(covered, axis=0) * frame.aspect).max() / _LONGEST)
    cell = max(size / options.resolution, min(1.0, size / _FEWEST_CELLS))
    window = Window.around(covered, frame.aspect, cell, B["margin"] * size / 2)
    grey = frame.pick(window) if by_region else frame.average(window)
    if task.placement is None and not np.fmin.reduce(grey, None) < np.fmax.reduce(grey, None):
        raise InputError("The image is blank around the prompt: there is nothing to outline.")
    odds = expected.log_odds(window, frame.aspect)
    if by_region:
        if options.laws == "auto":
            options = replace(options, laws="global" if start.distinct else "local")
        evidence = region_evidence(grey, odds, radius / cell, options)
    else:
        evidence = edge_evidence(grey, odds, options)
    pull = B["hold"] * odds
    if task.placement is not None:
        pull *= B["learned"] if expected.learned else B["prior"]
    if task.prompt.kind == "box":
        pull -= B["wall"] * _beyond(window.to_cells(task.prompt.points), window)
    if options.hold:
        evidence = evidence.plus(options.hold * pull)
    nodes = Nodes.through(window.to_cells(start.contour), window.to_cells(task.edits.pins))
    return Problem(window, evidence, nodes)


def _beyond(box: Array, window: Window) -> Array:
    """How far each cell lies outside the box, in units of a hand's error."""
    rows, cols = (
        np.maximum(np.abs(np.arange(count) - (low + high) / 2) / (high - low) - 0.5, 0) / 0.06
        for count, low, high in zip(window.shape, *box, strict=True)
    )
    return np.maximum(rows[:, None], cols, dtype=np.float32)


def _within(sector: Array, contour: Array, pinned: Array) -> Array:
    """The contour with its free vertices outside the convex `sector` moved onto its edge."""
    edges = contours.following(sector) - sector
    outward = edges[:, ::-1] * (1, -1)
    strays = (contour @ outward.T > (sector * outward).sum(axis=1)).any(axis=1) & ~pinned
    if not strays.any():
        return contour
    _, position = contours.nearest_on(sector, contour[strays])
    edge = np.minimum(position.astype(int), len(sector) - 1)
    contour = contour.copy()
    contour[strays] = sector[edge] + (position - edge)[:, None] * edges[edge]
    contour = contour[contours.edge_lengths(contour) > 1e-6]
    if len(contour) < 3 or not is_outline(contour := contours.untangle(contour)):
        raise InputError("The prompt lies outside the scanned part of the image.")
    return contour
