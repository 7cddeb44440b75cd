"""Outline a structure with the multiscale snake."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.geometry.contours import signed_area
from napari_usseg.geometry.window import Window
from napari_usseg.snake.evidence import edge_evidence, region_evidence
from napari_usseg.snake.multiscale import descend
from napari_usseg.snake.nodes import Nodes
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.workflow.result import Outline
from napari_usseg.workflow.start import expected_outline
from napari_usseg.workflow.task import Task

B = dict(margin=0.5, hold=0.5, avg=0)


def snake_steps(task: Task, options: SnakeOptions | None = None) -> Steps[Outline]:
    options = options or SnakeOptions()
    expected = expected_outline(task)
    aspect = task.frame.aspect
    radius = np.sqrt(signed_area(expected.contour * aspect) / np.pi)
    cell = max(2 * radius / options.resolution, min(1.0, radius / 6))
    window = Window.around(expected.contour, aspect, cell, B["margin"] * radius)
    odds = expected.log_odds(window, aspect)
    if options.energy == "region":
        grey = task.frame.average(window) if B["avg"] else task.frame.pick(window)
        evidence = region_evidence(grey, odds, radius / cell, options)
        evidence = replace(evidence, gain=evidence.gain + B["hold"] * options.hold * odds)
    else:
        evidence = edge_evidence(task.frame.average(window), options)
    levels, energies = [], []
    for level in descend(evidence, Nodes.free(window.to_cells(expected.contour)), options):
        levels.append(window.to_image(level.nodes.points))
        energies.append(level.energies)
        yield Step(f"Level {level.index}", 1 / (1 + level.index), levels[-1])
    nodes = level.nodes.spline() if options.curve == "spline" else level.nodes
    return Outline(window.to_image(nodes.points), tuple(levels), tuple(energies))
